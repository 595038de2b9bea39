"""An appearance check that was fitted on good parts, and how it is saved and loaded."""

import io
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np

from station.domain import Array, InputError, PixelLayout, ReachedLimit, image_size
from station.vision.appearance.comparison import (
    FeatureComparison,
    FeatureSpread,
    FeatureVariation,
    appearance_features,
    compare_features,
)
from station.vision.appearance.features import APPEARANCE_CELL_PX, GREY_FEATURES, reduce_image, smooth_cells
from station.vision.appearance.file import AppearanceFile

_FORMAT = 1
_EVEN_ODDS = 4
"""The score of a cell that the network finds as likely damaged as good. Plainly good cells score near 0."""
_NEAR_AND_FAR = 0.7

_Arrays = TypeVar("_Arrays", FeatureVariation, FeatureSpread, "CellNetwork")


@dataclass(frozen=True, eq=False)
class CellNetwork:
    """A network of one hidden layer, which tells damaged cells from good ones."""

    hidden_weights: Array
    hidden_bias: Array
    weights: Array
    bias: Array

    def logits(self, inputs: Array) -> Array:
        hidden = self.hidden_weights @ inputs
        hidden += self.hidden_bias[:, None]
        return np.asarray(self.weights @ np.maximum(hidden, 0, out=hidden) + self.bias)

    def scores(self, comparison: FeatureComparison) -> Array:
        """Signs of damage add up over near cells, and over far cells for wide damage. A good cell cancels none."""
        logits = self.logits(comparison.inputs).reshape(comparison.local.shape) + _EVEN_ODDS
        evidence = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        return np.asarray(_NEAR_AND_FAR * (smooth_cells(evidence, 3) + smooth_cells(evidence, 7)))


@dataclass(frozen=True, eq=False)
class AppearanceCheck:
    """Measures how much a region differs from the good parts that the check was fitted on.

    `limits` are for the network's score, the local distance and the overall distance.
    `sizes` holds the smallest width and height that a region may have, and then the largest.
    """

    template: Array
    variation: FeatureVariation
    spread: FeatureSpread
    network: CellNetwork
    limits: Array
    sizes: Array

    @property
    def grid(self) -> tuple[int, int]:
        return self.template.shape[1], self.template.shape[0]

    @property
    def has_colour(self) -> bool:
        return len(self.variation.mean) > GREY_FEATURES

    def reached_size_limit(self, size: tuple[int, int]) -> ReachedLimit | None:
        """The limit that a region of this width and height lies outside of, if there is one."""
        for name, side, low, high in zip(("width_px", "height_px"), size, *self.sizes.tolist(), strict=True):
            if not low <= side <= high:
                return ReachedLimit(name, side, round(low if side < low else high, 1))
        return None

    def differences(self, image: Array, skipped: Array | None = None) -> Array:
        """How much each cell differs, where 1 is the limit. A region of the wrong size is over 1 in all cells."""
        size = image_size(image)
        if (misfit := max(*(self.sizes[0] / size), *(size / self.sizes[1]))) > 1:
            return np.full(self.template.shape, misfit)
        features = appearance_features(
            reduce_image(
                PixelLayout(self.has_colour).reduce(image),
                (self.grid[0] * APPEARANCE_CELL_PX, self.grid[1] * APPEARANCE_CELL_PX),
            ),
            self.template,
            skipped,
        )
        if skipped is not None:
            features = self.variation.filled(features, skipped)
        comparison = compare_features(features, self.variation, self.spread)
        cells = np.maximum(self.network.scores(comparison) / self.limits[0], comparison.local / self.limits[1])
        if skipped is not None:
            cells[skipped] = 0
        overall = comparison.overall / self.limits[2]
        return np.full_like(cells, overall) if cells.max() < 1 <= overall else np.asarray(cells)

    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {
            "format": _FORMAT,
            "template": self.template,
            "limits": self.limits,
            "sizes": self.sizes,
        }
        for group in ("variation", "spread", "network"):
            arrays |= {f"{group}.{name}": array for name, array in vars(getattr(self, group)).items()}
        # The components are nine tenths of the file, and need no more digits than this.
        arrays["variation.components"] = self.variation.components.astype(np.float16)
        file = io.BytesIO()
        np.savez(file, **arrays)
        return file.getvalue()

    @classmethod
    def load(cls, file: AppearanceFile) -> "AppearanceCheck":
        try:
            return cls.from_bytes(file.read())
        except ValueError as error:
            raise InputError(
                f"{file.path}: the appearance check cannot be used, because {error}. "
                "Copy it from a backup, or delete it and release the recipe again."
            ) from error

    @classmethod
    def from_bytes(cls, data: bytes) -> "AppearanceCheck":
        """A file that is damaged, or is of another format, is a ValueError."""
        try:
            with np.load(io.BytesIO(data)) as file:
                arrays = {name: file[name].astype(np.float32) for name in file}

            def read(kind: type[_Arrays], group: str) -> _Arrays:
                return kind(*(arrays[f"{group}.{field.name}"] for field in fields(kind)))

            if arrays["format"] == _FORMAT:
                groups = (
                    read(FeatureVariation, "variation"),
                    read(FeatureSpread, "spread"),
                    read(CellNetwork, "network"),
                )
                return cls(arrays["template"], *groups, arrays["limits"], arrays["sizes"])
        except Exception as error:  # the readers of zip files and of arrays share no base class
            raise ValueError("the file is damaged") from error
        raise ValueError("a later version of Station wrote it")
