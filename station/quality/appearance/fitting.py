"""Fitting an appearance check, with limits that come from good parts which were left out of the fit."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np
from numpy.random import Generator

from station.core.arrays import Array
from station.quality.appearance.flaws import with_drift, with_flaw
from station.quality.appearance.network import CELLS, averaged, train
from station.quality.appearance.regions import GoodRegion
from station.vision.appearance.check import AppearanceCheck
from station.vision.appearance.comparison import Spread, Variation, compare, features_of
from station.vision.appearance.features import CELL, PIXELS, cell_means, reduced, smoothed

FOLDS = 3
MOST_IMAGES = 400

_FEWEST_PIXELS, _MOST_ENLARGED, _FEWEST_CELLS, _MOST_CELLS = 20_000, 2, 4, 256
_COMPONENTS, _FEWEST_EXAMPLES = 24, 60
_STEPS_FOR_AN_IMAGE, _FEWEST_STEPS, _MOST_STEPS, _FLAWS_FOR_A_STEP = 12, 200, 800, 2.5
_SIZE_MARGIN = 1.25
_PERCENTILES = (98.5, 99.5, 99.5)
_MARGINS = (1, 1.25, 1.25)
_LEAST_LIMITS = (4, 5, 2)


@dataclass(frozen=True)
class Fit:
    """`stopped` of the `images` were over a limit when their part was left out of the fit."""

    check: AppearanceCheck
    images: int
    stopped: int

    def as_text(self) -> str:
        return (
            f"fitted on {self.images:,} good images, of which it stops {self.stopped:,} "
            "when their parts are left out of the fit"
        )


def fit_check(regions: Sequence[GoodRegion], seed: int = 0) -> Fit:
    """It takes `FOLDS` regions or more."""
    rng = np.random.default_rng(seed)
    sizes = np.array([region.size for region in regions])
    regions = [regions[n] for n in rng.permutation(len(regions))[:MOST_IMAGES]]
    grid = _grid_for(np.median(sizes, 0))
    ignored = regions[0].ignored(grid)
    images = [reduced(region.image, (grid[0] * CELL, grid[1] * CELL)) for region in regions]
    copies = max(1, _FEWEST_EXAMPLES // len(images))
    images += [with_drift(image, region.turns, rng) for image, region in zip(images * copies, cycle(regions))]
    template = np.mean([cells / max(1, cells.mean()) for cells in map(cell_means, images)], 0)
    folds = np.tile(_folds([region.part for region in regions]), 1 + copies)

    def describe(image: Array) -> Array:
        return features_of(image, template, ignored)

    features = np.stack([describe(image) for image in images])
    usual = features.mean(0)

    def inspected(features: Array) -> Array:
        return features if ignored is None else np.where(ignored, usual, features)

    features = inspected(features)
    variations = [_variation(features[folds != fold]) for fold in range(FOLDS)]
    spread = _spread(features, [variations[fold] for fold in folds])
    good = [compare(each, variations[fold], spread) for each, fold in zip(features, folds, strict=True)]

    steps, flaws = min(_MOST_STEPS, max(_FEWEST_STEPS, _STEPS_FOR_AN_IMAGE * len(regions))), []
    for n, other in rng.integers(len(images), size=(round(_FLAWS_FOR_A_STEP * steps), 2)):
        flawed, mask = with_flaw(images[n], images[other], rng)
        changed = inspected(describe(flawed))
        if (cells := _showing(np.abs(changed - features[n]), mask, rng)) is not None:
            flaws.append(compare(changed, variations[folds[n]], spread).inputs[:, cells].T)
    networks = [
        train([each.inputs for each, own in zip(good, folds, strict=True) if own != fold], np.stack(flaws), steps, rng)
        for fold in range(FOLDS)
    ]

    left_out = zip(good[: len(regions)], folds, strict=False)
    scores = np.array([(networks[fold].scores(each).max(), each.local.max(), each.overall) for each, fold in left_out])
    limits = _limits(scores, len({region.part for region in regions}))
    allowed = np.array([sizes.min(0) / _SIZE_MARGIN, sizes.max(0) * _SIZE_MARGIN])
    check = AppearanceCheck(template, _variation(features), spread, averaged(networks), limits, allowed)
    return Fit(check, len(regions), int((scores >= limits).any(1).sum()))


def _grid_for(size: Array) -> tuple[int, int]:
    """A small region is enlarged, or its damage would be smaller than a cell."""
    scale = min(_MOST_ENLARGED, math.sqrt(np.clip(size.prod(), _FEWEST_PIXELS, PIXELS) / size.prod()))
    columns, rows = np.rint(size * scale / CELL).clip(_FEWEST_CELLS, _MOST_CELLS).astype(int).tolist()
    return columns, rows


def _folds(parts: Sequence[str]) -> Array:
    """Whole parts go to each fold, where there are enough of them."""
    numbers = {part: number for number, part in enumerate(dict.fromkeys(parts))}
    return np.array([(numbers[part] if len(numbers) >= FOLDS else n) % FOLDS for n, part in enumerate(parts)])


def _variation(features: Array) -> Variation:
    mean = features.mean(0)
    scale = (features - mean).std((0, 2, 3))[:, None, None] + 0.01
    deviations = ((features - mean) / scale).reshape(len(features), -1)
    # There are far fewer images than values in one, so the components come from the products of the images.
    strengths, mixes = np.linalg.eigh(deviations @ deviations.T)
    count = min(_COMPONENTS, len(features) // 3)
    components = mixes[:, -count:].T @ deviations / np.sqrt(strengths[-count:, None].clip(0) + 1e-3)
    return Variation(mean, scale, components)


def _spread(features: Array, variations: Sequence[Variation]) -> Spread:
    """Each image comes with a variation that was fitted without its part."""
    unexplained = np.stack([each.unexplained(own) for own, each in zip(features, variations, strict=True)])
    variance = np.square(unexplained).mean(0)
    floor = 0.05 * np.median(variance, (1, 2), keepdims=True) + 1e-4
    cells = np.sqrt((variance + smoothed(variance, 3)) / 2 + floor)
    local = _whitening(smoothed(each / cells, 3).reshape(len(cells), -1) for each in unexplained)
    overall = _whitening(
        (own - each.mean).mean((1, 2))[:, None] for own, each in zip(features, variations, strict=True)
    )
    from_border = [np.minimum(index, index[::-1, ::-1]) for index in np.indices(cells.shape[1:])]
    mean, brightness, texture = features.mean(0), 0, 3
    context = [*np.exp(np.divide(from_border, -2)), *mean[[brightness, texture]], *np.log(cells[[brightness, texture]])]
    return Spread(cells, local, overall, np.array(context, np.float32))


def _whitening(samples: Iterable[Array]) -> Array:
    """The matrix that gives columns like these a spread of 1 in every direction."""
    variances, axes = np.linalg.eigh(np.mean([each @ each.T / each.shape[1] for each in samples], 0, np.float64))
    return np.asarray((axes / np.sqrt(variances.clip(0) + 0.002 * variances.mean() + 1e-6)).T, np.float32)


def _showing(change: Array, mask: Array, rng: Generator) -> Array | None:
    """Some cells in which a flaw shows. A dark flaw on a dark ground shows in none, and must not be learned."""
    near = cv2.dilate(cell_means(mask), np.ones((3, 3), np.uint8)) > 0
    strength = (np.maximum(2 * change[[0, -3, -2]].max(0), change[1:-3].mean(0)) * near).ravel()
    cells = np.flatnonzero(strength > 0.4 * max(1, strength.max()))
    return rng.choice(cells, CELLS) if len(cells) >= 4 else None


def _limits(scores: Array, parts: int) -> Array:
    """For each column of scores. Few parts show little of how good parts vary, so their limits are wider."""
    limits = []
    for column, percentile, margin, least in zip(scores.T, _PERCENTILES, _MARGINS, _LEAST_LIMITS, strict=True):
        # A damaged part among the good ones must not open the limit.
        usual = column[column <= max(2 * least, 4 * np.median(column))]
        limits.append(max(least, margin * (1 + 2 / parts) * np.percentile(usual, percentile)))
    return np.array(limits, np.float32)
