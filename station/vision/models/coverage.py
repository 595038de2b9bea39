"""Testing that a model looks at its whole input, and that its map shows each place where it is.

A crop inside the graph, or convolutions without padding, leave a border uninspected. The tests paint parts of a test
image and watch the output. A model whose output does not react to that is judged by the size of its map alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from station.domain.arrays import Array
from station.vision.decoding.class_scores import translate
from station.vision.decoding.output_checks import file_names
from station.vision.models.manifest import BOX_TASKS, MAP_TASKS, OUTPUTS, Manifest
from station.vision.runtimes.onnx_runner import OnnxRunner

_EDGES = ("top", "bottom", "left", "right")
_SPOTS = np.array([(3, 11), (11, 3)]) / 16
"""Centres of two squares, as x and y. A mirrored or transposed map moves both, and so does a cropped one."""
_SPOT_SIDE = 1 / 8
_FAR = 0.2
_STRIPS_INSIDE = 5
_EXPORT_AGAIN = "export the model again so that its output covers its whole input"


def includes_margin(network: OnnxRunner, manifest: Manifest, image: Array) -> bool:
    """Whether the map covers `input.margin` too. Raises ValueError if a part of the image is left out."""
    y, x = np.indices(image.shape)
    test = _Test(network, manifest, np.asarray(130 + (x * 37 + y * y) % 23, np.uint8))
    if problem := test.unseen_border():
        raise ValueError(problem)
    if manifest.task not in MAP_TASKS or "defect" not in file_names(test.plain, manifest):
        return False
    problem = test.misplaced_map()
    if manifest.input.margin and manifest.output.includes_margin is None:
        output = manifest.output.model_copy(update={"includes_margin": True})
        trimmed = replace(test, manifest=manifest.model_copy(update={"output": output}))
        in_doubt = not problem and test.may_include_margin()
        if (problem or (in_doubt and trimmed.lines_up())) and not trimmed.misplaced_map():
            return True
        if in_doubt:
            problem = (
                "its map has the size of its whole input; set output.includes_margin in the manifest to true if the "
                "map shows the margin too, or to false if the model enlarges the centre to this size"
            )
    if problem:
        raise ValueError(problem)
    return bool(manifest.output.includes_margin)


@dataclass(frozen=True)
class _Test:
    network: OnnxRunner
    manifest: Manifest
    surface: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.surface.shape

    @cached_property
    def plain(self) -> dict[str, Array]:
        return self.network.run(self.surface)

    def unseen_border(self) -> str | None:
        """What is wrong, if painting an edge changes nothing although painting as much further inside always does."""
        if not self._reacts(np.s_[:, :]):
            return None
        depths = []
        for axis, side in enumerate(self.shape):
            near, far = (self._unseen_depth(axis, end) for end in (False, True))
            width = max(1, min(max(near, far) // 2, side - near - far))
            starts = np.linspace(near, side - far - width, _STRIPS_INSIDE).astype(int)
            sure = (near or far) and all(self._reacts(_strip(axis, start, start + width)) for start in starts)
            depths += [near, far] if sure else [0, 0]
        # A detector reports nothing under some size, and that size may be a little larger at an edge.
        if (deepest := max(depths)) <= (min(self.shape) / 32 if self.manifest.task in BOX_TASKS else 0):
            return None
        unseen = f"it does not look at {deepest} px along the {_EDGES[depths.index(deepest)]} edge of its input"
        # A margin is the same on all sides, so it would shift a map that is cropped unevenly.
        uneven = self.manifest.task in MAP_TASKS and deepest - min(depths) > max(self.shape) / 16
        return f"{unseen}; {_EXPORT_AGAIN if uneven else self._remedy(deepest)}"

    def misplaced_map(self) -> str | None:
        """What is wrong, if the map is not the image at another scale."""
        spec, (rows, columns), size = self.manifest.input, self._plain_map.shape, np.array(self.shape[::-1])
        if blank := self._blank_border():
            return f"its map is blank for {blank} px along its edges; {self._remedy(blank)}"
        lines_up = self.lines_up()
        if (found := self._spots_on_map) is not None:
            if np.abs(found - _SPOTS).max(1).min() > _FAR:
                return f"its map is mirrored, transposed or shifted; {_EXPORT_AGAIN}, as (height, width)"
            # Each coordinate of each spot gives the border that a map of the centre alone would lack.
            borders = size * (_SPOTS - found) / (1 - 2 * found + 1e-9)
            border = float(np.median(borders))
            # The map may reach a little into a margin that is wider than needed.
            matters = border > 0 or (spec.margin and -border > min(size) / 32)
            if matters and not lines_up and spec.margin != 0 and np.ptp(borders) < abs(border) / 2:
                if border < 0:
                    return f"its map reaches {-border:.0f} px into the margin; make input.margin smaller by as much"
                return f"its map leaves out {border:.0f} px along each edge of its input; {self._remedy(round(border))}"
        if lines_up or spec.margin is not None or _is_strided(self.shape, (rows, columns)):
            return None
        doubt = "its map of {}x{} may not cover its input of {}x{} px".format(columns, rows, *size)
        if not spec.size:
            return f"{doubt}; set input.width and input.height in the manifest to the size that it was trained at"
        stride = 2 ** max(0, int(math.log2(min(size / (columns, rows)))))
        guess = max(size - stride * np.array((columns, rows))) // 2
        return (
            f"{doubt}. If it crops the image or has convolutions without padding, set input.margin in the manifest to "
            f"the pixels that it leaves out along each edge{f', probably {guess}' * bool(guess > 0)}. "
            "If it only resizes the image, set input.margin: 0"
        )

    def lines_up(self) -> bool:
        """Whether the map shows both squares where they are, to half a cell and a pixel."""
        size = np.array(self.shape[::-1])
        slack = 1 + max(size / self._plain_map.shape[::-1]) / 2
        return self._spots_on_map is not None and bool((np.abs(self._spots_on_map - _SPOTS) * size).max() <= slack)

    def may_include_margin(self) -> bool:
        whole, cells = tuple(side + 2 * (self.manifest.input.margin or 0) for side in self.shape), self._plain_map.shape
        return _is_strided(whole, cells) and not _is_strided(self.shape, cells) and not self.lines_up()

    def _remedy(self, border: int) -> str:
        spec = self.manifest.input
        if self.manifest.task in BOX_TASKS or border <= 0 or 4 * border > min(self.shape) + 16:
            return _EXPORT_AGAIN
        size = "" if spec.size else ", with input.width and input.height,"
        return (
            f"set input.margin: {(spec.margin or 0) + border}{size} in the manifest, so that it sees the whole region"
        )

    @cached_property
    def _on_rough_surface(self) -> "_Test":
        """Scores are often clipped at 0, which hides a small change on a surface that looks good."""
        y, x = np.indices(self.shape) // 3
        return replace(self, surface=np.asarray(40 + (x * x * 31 + y * y * 57 + x * y) % 181, np.uint8))

    def _painted(self, where: tuple[slice, ...]) -> Iterator[dict[str, Array]]:
        """The outputs with this part of the surface black, white and chequered."""
        y, x = np.indices(self.surface[where].shape)
        for paint in (0, 255, (x // 2 + y // 2) % 2 * 255):
            image = self.surface.copy()
            image[where] = paint
            yield self.network.run(image)

    def _reacts(self, where: tuple[slice, ...]) -> bool:
        names = file_names(self.plain, self.manifest)
        if self.manifest.task in BOX_TASKS:
            watched = [name for name in self.plain if name not in self.manifest.output.ignore]
        else:
            watched = [names.get(OUTPUTS[self.manifest.task][0]) or names["score"]]
        return any(not np.array_equal(raw[name], self.plain[name]) for raw in self._painted(where) for name in watched)

    def _unseen_depth(self, axis: int, from_end: bool) -> int:
        """A model that shrinks its input may skip the last pixel or two, which does not count."""
        side = self.shape[axis]

        def edge(depth: int) -> tuple[slice, ...]:
            return _strip(axis, side - depth, side) if from_end else _strip(axis, 0, depth)

        unseen, seen = 2 + side // 256, side
        if self._reacts(edge(unseen)) or self._on_rough_surface._reacts(edge(unseen)):
            return 0
        while seen - unseen > 1:
            middle = (unseen + seen) // 2
            unseen, seen = (unseen, middle) if self._reacts(edge(middle)) else (middle, seen)
        return unseen

    def _map(self, raw: dict[str, Array]) -> Array:
        maps = translate(raw, self.manifest, (self.shape[1], self.shape[0]))
        return np.asarray(maps.get("own_map", maps["defect"])[0])

    @cached_property
    def _plain_map(self) -> Array:
        return self._map(self.plain)

    def _change(self, where: tuple[slice, ...]) -> Array:
        return np.asarray(np.max([np.abs(self._map(raw) - self._plain_map) for raw in self._painted(where)], 0))

    def _blank_border(self) -> int:
        """In pixels. Some models pad a smaller map with a constant, which never shows a defect."""
        changed = (self._change(np.s_[:, :]) > 0).view(np.uint8)
        x, y, across, down = cv2.boundingRect(changed)
        if not across or changed.sum() < 0.9 * across * down:
            return 0
        rows, columns = changed.shape
        shares = np.array([min(y, rows - y - down) / rows, min(x, columns - x - across) / columns])
        return math.ceil(max(shares * self.shape)) if shares.min() > 1 / 32 else 0

    @cached_property
    def _spots_on_map(self) -> Array | None:
        """Where the map shows each square, as fractions of its sides. None unless each makes one small patch."""
        found = []
        for spot in _SPOTS:
            corners = np.round((spot + np.array([[-0.5], [0.5]]) * _SPOT_SIDE) * self.shape[::-1]).astype(int)
            change = self._change(np.s_[corners[0, 1] : corners[1, 1], corners[0, 0] : corners[1, 0]])
            patch = (change > change.max() / 2).view(np.uint8)
            if self.manifest.input.margin and patch.any():
                # The margin may hold a mirror image of the square, which lies further from the centre.
                _, patches, _, centres = cv2.connectedComponentsWithStats(patch)
                distances = np.hypot(*(centres[1:] - np.divide(patch.shape[::-1], 2)).T)
                patch = (patches == 1 + distances.argmin()).view(np.uint8)
            box = np.array(cv2.boundingRect(patch)).reshape(2, 2)
            corner, sides = box / change.shape[::-1]
            if not 0 < sides.max() <= 3 * _SPOT_SIDE:
                return None
            found.append(corner + sides / 2)
        return np.array(found)


def _strip(axis: int, start: int, end: int) -> tuple[slice, ...]:
    return np.s_[:, start:end] if axis else np.s_[start:end, :]


def _is_strided(shape: tuple[int, ...], cells: tuple[int, ...]) -> bool:
    """Whether one stride, a whole factor or a power of two with rounding, gives a map of this size."""
    strides = {shape[0] / cells[0]} if shape[0] % cells[0] == 0 or cells[0] % shape[0] == 0 else set()
    return any(
        all(abs(side / stride - count) < 1 for side, count in zip(shape, cells, strict=True))
        for stride in strides | {2**n for n in range(8)}
    )
