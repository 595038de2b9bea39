"""Fits an appearance check. Its limits come from the scores of good parts that were left out of the fit."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, cycle

import cv2
import numpy as np
from numpy.random import Generator

from station.domain import Array, as_grey
from station.quality.appearance.flaws import with_drift, with_flaw
from station.quality.appearance.network import CELLS, averaged, train
from station.quality.appearance.regions import GoodRegion
from station.quality.appearance.statistics import (
    FIT_FOLDS,
    distances_from_median,
    distances_from_typical,
    spread_of,
    variation_of,
)
from station.vision.appearance import (
    APPEARANCE_CELL_PX,
    APPEARANCE_MAX_PIXELS,
    GREY_FEATURES,
    AppearanceCheck,
    appearance_features,
    cell_means,
    compare_features,
    reduce_image,
)

MAX_FIT_IMAGES = 400

_FEWEST_PIXELS, _MOST_ENLARGED, _FEWEST_CELLS, _MOST_CELLS = 20_000, 2, 4, 256
_FEWEST_EXAMPLES, _FEWEST_FOR_OUTLIERS, _MOST_NAMED = 60, 10, 5
_UNLIKE = 25
"""An image is unlike the others if its squared distance from the median image is this many times the usual one."""
_STEPS_FOR_AN_IMAGE, _FEWEST_STEPS, _MOST_STEPS, _FLAWS_FOR_A_STEP = 12, 200, 800, 2.5
_SIZE_MARGIN = 1.25
_PERCENTILES = (98.5, 99.5, 99.5)
_MARGINS = (1, 1.25, 1.25)
_LEAST_LIMITS = (4, 5, 2)


@dataclass(frozen=True)
class AppearanceFit:
    """A fitted check. It rejected `stopped` of the `images` when their part was left out of the fit.

    `outliers` and `learned_outliers` name the images that differ strongly from the others. The check has not learned
    the first. It has learned the second as another form of good part, because they are too many to leave out.
    """

    check: AppearanceCheck
    images: int
    stopped: int
    outliers: Sequence[str]
    learned_outliers: Sequence[str]

    def as_text(self) -> str:
        text = (
            f"It was fitted on {self.images:,} good images. In a test on parts left out, it rejected {self.stopped:,}."
        )
        if self.outliers:
            text += f" It has not learned {_some_of(self.outliers)}, which may be damaged."
        if self.learned_outliers:
            text += f" It has learned {_some_of(self.learned_outliers)} as good, although they differ strongly from the"
            text += " other images. Look at them. If they are damaged, sort them as bad and fit the check again."
        return text


def fit_appearance_check(regions: Sequence[GoodRegion], seed: int = 0) -> AppearanceFit:
    """Needs `FIT_FOLDS` regions or more. A damaged part among them must not teach the check to accept that damage."""
    rng = np.random.default_rng(seed)
    regions = [regions[n] for n in rng.permutation(len(regions))[:MAX_FIT_IMAGES]]
    grid = _grid_for(np.median([region.size for region in regions], 0))
    typical, unlike = _without_outliers(regions, grid)
    check, scores = _fit(typical, grid, rng)
    # The network also finds fainter damage, if no other image has the same.
    usual = [region for region, own in zip(typical, _are_usual(scores), strict=True) if own.all()]
    unlike |= set(typical) - set(usual)
    if len(usual) < len(typical) and _are_most(usual, regions):
        typical = usual
        check, scores = _fit(typical, grid, rng)
    outliers, learned = set(regions) - set(typical), unlike & set(typical)
    stopped = int((scores >= check.limits).any(1).sum()) + len(outliers)
    return AppearanceFit(
        check, len(regions), stopped, *(sorted({r.name for r in some}) for some in (outliers, learned))
    )


def _some_of(names: Sequence[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)


def _without_outliers(regions: Sequence[GoodRegion], grid: tuple[int, int]) -> tuple[list[GoodRegion], set[GoodRegion]]:
    """The regions to learn, and all regions that are unlike the others, whether they are learned or not."""
    images = _reduced(regions, grid)
    features = np.stack(list(map(_describer(images, regions[0].ignored(grid))[1], images)))
    rough = distances_from_median(features)
    unlike = set(compress(regions, rough > _UNLIKE * max(1, np.median(rough))))
    if len({region.part for region in regions}) < _FEWEST_FOR_OUTLIERS:  # even one part would be over a tenth
        return list(regions), unlike
    distances = distances_from_typical(features, rough, _folds(regions))
    # If many good parts lie far from the typical ones, as parts at any angle do, that is no sign of damage.
    limit = max(3.5 * np.median(distances), 2.5 * np.percentile(distances, 85), _LEAST_LIMITS[1])
    typical = list(compress(regions, distances <= limit))
    return typical if _are_most(typical, regions) else list(regions), unlike | (set(regions) - set(typical))


def _are_most(kept: Sequence[GoodRegion], regions: Sequence[GoodRegion]) -> bool:
    """If over a tenth of the images or parts differ, they are taken for a second form of good part."""
    parts, all_parts = ({region.part for region in some} for some in (kept, regions))
    return 10 * len(kept) >= 9 * len(regions) and 10 * len(parts) >= 9 * len(all_parts)


def _fit(regions: Sequence[GoodRegion], grid: tuple[int, int], rng: Generator) -> tuple[AppearanceCheck, Array]:
    """The check, and each region's three scores from a fit without its part."""
    images = _reduced(regions, grid)
    copies = max(1, _FEWEST_EXAMPLES // len(images))
    images += [with_drift(image, region.turns, rng) for image, region in zip(images * copies, cycle(regions))]
    folds = np.tile(_folds(regions), 1 + copies)
    template, describe = _describer(images, regions[0].ignored(grid))
    features = np.stack([describe(image) for image in images])
    variations = [variation_of(features[folds != fold]) for fold in range(FIT_FOLDS)]
    spread = spread_of(features, [variations[fold] for fold in folds])
    good = [compare_features(each, variations[fold], spread) for each, fold in zip(features, folds, strict=True)]

    steps, flaws = min(_MOST_STEPS, max(_FEWEST_STEPS, _STEPS_FOR_AN_IMAGE * len(regions))), []
    for n, other in rng.integers(len(images), size=(round(_FLAWS_FOR_A_STEP * steps), 2)):
        flawed, mask = with_flaw(images[n], images[other], rng)
        changed = describe(flawed)
        if (cells := _showing(np.abs(changed - features[n]), mask, rng)) is not None:
            flaws.append(compare_features(changed, variations[folds[n]], spread).inputs[:, cells].T)
    networks = [
        train([each.inputs for each in compress(good, folds != fold)], np.stack(flaws), steps, rng)
        for fold in range(FIT_FOLDS)
    ]

    left_out = zip(good[: len(regions)], folds, strict=False)
    scores = np.array([(networks[fold].scores(each).max(), each.local.max(), each.overall) for each, fold in left_out])
    limits = _limits(scores, len({region.part for region in regions}))
    sizes = np.array([region.size for region in regions])
    allowed = np.array([sizes.min(0) / _SIZE_MARGIN, sizes.max(0) * _SIZE_MARGIN])
    return AppearanceCheck(template, variation_of(features), spread, averaged(networks), limits, allowed), scores


def _reduced(regions: Sequence[GoodRegion], grid: tuple[int, int]) -> list[Array]:
    return [
        reduce_image(region.image, (grid[0] * APPEARANCE_CELL_PX, grid[1] * APPEARANCE_CELL_PX)) for region in regions
    ]


def _describer(images: Sequence[Array], ignored: Array | None) -> tuple[Array, Callable[[Array], Array]]:
    """The mean of the images, and a function that gives an image's features. Ignored cells are the same in all."""
    template = np.mean([cells / max(1, cells.mean()) for cells in map(cell_means, map(as_grey, images))], 0)
    if ignored is None:
        return template, partial(appearance_features, template=template, skipped=None)
    usual = np.mean([appearance_features(image, template, ignored) for image in images], 0)
    return template, lambda image: np.where(ignored, usual, appearance_features(image, template, ignored))


def _grid_for(size: Array) -> tuple[int, int]:
    """A small region is enlarged, or its damage would be smaller than a cell."""
    scale = min(_MOST_ENLARGED, math.sqrt(np.clip(size.prod(), _FEWEST_PIXELS, APPEARANCE_MAX_PIXELS) / size.prod()))
    columns, rows = np.rint(size * scale / APPEARANCE_CELL_PX).clip(_FEWEST_CELLS, _MOST_CELLS).astype(int).tolist()
    return columns, rows


def _folds(regions: Sequence[GoodRegion]) -> Array:
    """Whole parts go to each fold, where there are enough of them."""
    parts = [region.part for region in regions]
    numbers = {part: number for number, part in enumerate(dict.fromkeys(parts))}
    return np.array([(numbers[part] if len(numbers) >= FIT_FOLDS else n) % FIT_FOLDS for n, part in enumerate(parts)])


def _showing(change: Array, mask: Array, rng: Generator) -> Array | None:
    """Some cells in which a flaw shows. A dark flaw on a dark ground shows in none, and must not be learned."""
    near = cv2.dilate(cell_means(mask), np.ones((3, 3), np.uint8)) > 0
    grey, colour = change[:GREY_FEATURES], change[GREY_FEATURES:].max(0, initial=0)
    strength = (np.maximum(2 * np.maximum(grey[[0, -3, -2]].max(0), colour), grey[1:-3].mean(0)) * near).ravel()
    cells = np.flatnonzero(strength > 0.4 * max(1, strength.max()))
    return rng.choice(cells, CELLS) if len(cells) >= 4 else None


def _are_usual(scores: Array) -> Array:
    return np.asarray(scores <= np.maximum(2 * np.array(_LEAST_LIMITS), 4 * np.median(scores, 0)))


def _limits(scores: Array, parts: int) -> Array:
    """For each column of scores. Few parts show little of how good parts vary, so their limits are wider."""
    columns = zip(scores.T, _are_usual(scores).T, _PERCENTILES, strict=True)
    highest = np.array([np.percentile(column[usual], percentile) for column, usual, percentile in columns])
    return np.asarray(np.maximum(_LEAST_LIMITS, highest * _MARGINS * (1 + 2 / parts)), np.float32)
