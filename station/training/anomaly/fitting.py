"""Fitting an anomaly model on good parts alone."""

import functools
import zlib
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from station.domain import Array
from station.training.anomaly.network import (
    CELL,
    AnomalyNetwork,
    CellClassifier,
    FeatureExtractor,
    MemoryBank,
    ScoreScale,
    combined_scores,
    means_by,
)
from station.training.anomaly.synthetic_defects import draw_synthetic_defects
from station.training.data.example import channels_first
from station.training.networks.backbone import Backbone
from station.training.networks.blocks import brightness
from station.vision import ModelInput
from station.vision.decoding import cut_tiles
from station.vision.findings import Tiles

ENSEMBLE_SIZE = 3
"""The classifiers and the memory banks in a model. Each leaves out some parts, which show how unseen parts score."""

_FIT_PIXELS, _FIT_TILES = 20_000_000, 250
_MAX_PIXELS = 520_000
"""Of a larger image, only the cells of this many pixels are kept, and defects are drawn only in a window."""
_WINDOW, _SURROUNDINGS = 384, 64
TILE_POSITIONS = 16
_SYNTHETIC_IMAGES, _MIN_COPIES, _MAX_COPIES = 120, 2, 16
_STEPS, _RATE = 200, 4e-3
_DEFECT_CELLS, _HARD_CELLS, _PLAIN_CELLS = 8, 16, 64
_MIN_CLASSIFIER_SPREAD, _MIN_BANK_SPREAD = 1.0, 0.15


@dataclass(frozen=True, eq=False)
class _GoodImageFeatures:
    """A good image, its features, and the features of synthetic defects that were drawn on copies of it.

    `overviews` has one for each tile. `cells` is a list of all the image's cells, or of a choice from a large image.
    """

    image: Array
    cells: Tensor
    overviews: Tensor
    defects: Tensor


def anomaly_input(scale: float | None = None) -> ModelInput:
    """Good images do not show how small a defect can be, so a region keeps its size unless the user gives a scale."""
    return ModelInput(size_multiple=CELL, scale=scale or 1)


def fit_anomaly(
    images: Sequence[Array],
    parts: Sequence[str],
    subsets: Sequence[Sequence[int]],
    backbone: Backbone,
    seed: int,
    tiles: Tiles,
) -> list[AnomalyNetwork]:
    """Fit a model to each subset of the images. The subsets share an image's features, which depend on it alone."""
    keys = [zlib.crc32(image.tobytes(), seed % 2**32) for image in images]
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        features = FeatureExtractor(backbone.create()).eval().requires_grad_(False)
        features.to(memory_format=torch.channels_last)

        @functools.cache
        def extract(index: int, copies: int) -> _GoodImageFeatures:
            return _extract(features, images[index], tiles, copies, np.random.default_rng(keys[index]))

        models = []
        for subset in subsets:
            torch.manual_seed(seed)
            chosen = _spread_over_parts(sorted(subset, key=keys.__getitem__), images, parts, tiles)
            copies = min(_MAX_COPIES, max(_MIN_COPIES, _SYNTHETIC_IMAGES // len(chosen)))
            goods = [extract(index, copies) for index in chosen]
            models.append(_fit(features, _groups(goods, [parts[index] for index in chosen]), tiles))
    return models


def in_turns(indices: Sequence[int], groups: Sequence[Hashable]) -> list[int]:
    """The first index of every group, then the second of each, and so on. `groups` has the group of each index."""
    taken, turns = Counter[Hashable](), {}
    for index in indices:
        turns[index] = taken[groups[index]]
        taken[groups[index]] += 1
    return sorted(indices, key=turns.__getitem__)


def _spread_over_parts(
    indices: Sequence[int], images: Sequence[Array], parts: Sequence[str], tiles: Tiles
) -> list[int]:
    """One image of every part, then a second of each, and so on while there is time for them."""
    chosen: list[int] = []
    pixels = count = 0
    for index in in_turns(indices, parts):
        pixels, count = pixels + min(_area(images[index]), _MAX_PIXELS), count + len(tiles_of(images[index], tiles))
        if len(chosen) >= ENSEMBLE_SIZE and (pixels >= _FIT_PIXELS or count > _FIT_TILES):
            break
        chosen.append(index)
    return chosen


def tiles_of(image: Array, tiles: Tiles) -> list[Array]:
    """What the model will be shown on the line."""
    return [tile.image for tile in cut_tiles(image, anomaly_input(), tiles)]


def as_batch(image: Array) -> Tensor:
    return torch.tensor(channels_first(image))[None]


def _area(image: Array) -> int:
    return int(image.shape[0] * image.shape[1])


def _extract(
    features: FeatureExtractor, image: Array, tiles: Tiles, copies: int, rng: np.random.Generator
) -> _GoodImageFeatures:
    shown = tiles_of(image, tiles)
    most = max(_HARD_CELLS, _MAX_PIXELS // CELL**2 // len(shown))
    cells = [_subsample(features.cells(as_batch(tile)).flatten(0, 2), most, rng).half() for tile in shown]
    defects = [
        defect
        for _ in range(copies)
        for defect in _synthetic_defect_cells(features, shown[rng.integers(len(shown))], rng)
    ]
    overviews = [features.overview(as_batch(tile)) for tile in shown]
    return _GoodImageFeatures(image, torch.cat(cells), torch.cat(overviews), torch.stack(defects))


def _subsample(cells: Tensor, most: int, rng: np.random.Generator) -> Tensor:
    """Half are drawn by chance. The others are the most unusual ones, which would raise false alarms."""
    if len(cells) <= most:
        return cells
    spread = cells.std(0)
    unusual = ((cells - cells.mean(0)) / (spread + 0.05 * spread.mean())).norm(dim=1).topk(most // 2).indices
    return torch.cat([cells[unusual], cells[rng.choice(len(cells), most // 2, replace=False)]])


def _synthetic_defect_cells(features: FeatureExtractor, tile: Array, rng: np.random.Generator) -> list[Tensor]:
    """Some cells of each defect on one copy. Of a large tile, only a window and its surroundings are looked at."""
    if _area(tile) <= _MAX_PIXELS:
        painted, places = draw_synthetic_defects(tile, CELL, rng)
        cells = features.cells(as_batch(painted))[0]
    else:
        # The window often lies at a border, and is aligned with the network's coarsest cells.
        last = np.maximum(np.subtract(tile.shape[:2], _WINDOW), 0)
        start = rng.integers(-_WINDOW // 2, last + _WINDOW).clip(0, last) // (2 * CELL) * (2 * CELL)
        end, before = np.where(start + 2 * CELL > last, tile.shape[:2], start + _WINDOW), start.clip(max=_SURROUNDINGS)
        around = tile[_span(start - before, end + _SURROUNDINGS)].copy()
        around[_span(before, before + end - start)], places = draw_synthetic_defects(tile[_span(start, end)], CELL, rng)
        cells = features.cells(as_batch(around), brightness(as_batch(tile).float()))[0]
        cells = cells[_span(before // CELL, (before + end - start) // CELL)]
    defective = cells.flatten(0, 1)
    return [defective[rng.choice(place, _DEFECT_CELLS, replace=len(place) < _DEFECT_CELLS)] for place in places]


def _span(start: Array, end: Array) -> tuple[slice, ...]:
    return tuple(map(slice, start.tolist(), end.tolist()))


def _groups(goods: Sequence[_GoodImageFeatures], parts: Sequence[str]) -> list[list[_GoodImageFeatures]]:
    """Whole parts go to each group, where there are enough of them."""
    numbers = {part: number for number, part in enumerate(dict.fromkeys(parts))}
    turns = [numbers[part] for part in parts] if len(numbers) >= ENSEMBLE_SIZE else range(len(goods))
    return [
        [good for good, turn in zip(goods, turns, strict=True) if turn % ENSEMBLE_SIZE == n]
        for n in range(ENSEMBLE_SIZE)
    ]


def _fit(features: FeatureExtractor, groups: Sequence[Sequence[_GoodImageFeatures]], tiles: Tiles) -> AnomalyNetwork:
    seen = [[good for group in groups if group is not unseen for good in group] for unseen in groups]
    classifiers = [_fit_classifier(goods) for goods in seen]
    banks = [MemoryBank(torch.cat([good.overviews for good in goods]), _positions(goods)) for goods in seen]
    # A bank holds its own images' odd places, so only unseen images show how far each place usually is.
    distances = {good: bank(good.overviews) for bank, unseen in zip(banks, groups, strict=True) for good in unseen}
    maps = []
    for classifier, bank, goods, unseen in zip(classifiers, banks, seen, groups, strict=True):
        bank.usual = means_by(torch.cat([distances[good] for good in goods]), _positions(goods))
        maps += [(_classifier_maps(features, classifier, good, tiles), bank(good.overviews)) for good in unseen]
    return AnomalyNetwork(features, classifiers, banks, _scale(maps)).eval().requires_grad_(False)


def _positions(goods: Sequence[_GoodImageFeatures]) -> Tensor:
    """A number for each tile of each image. Tiles from the same part of the region get the same number."""
    return torch.cat([torch.arange(len(good.overviews)) % TILE_POSITIONS for good in goods])


def _classifier_maps(
    features: FeatureExtractor, classifier: CellClassifier, good: _GoodImageFeatures, tiles: Tiles
) -> Tensor:
    """The classifier's map of each tile. A large image's features were not all kept, so they are computed again."""
    shown = tiles_of(good.image, tiles)
    rows, columns = (side // CELL for side in shown[0].shape[:2])
    if len(good.cells) == len(shown) * rows * columns:
        return torch.as_tensor(classifier(good.cells.float().view(len(shown), rows, columns, -1)))
    return torch.cat([classifier(features.cells(as_batch(tile))) for tile in shown])


def _scale(unseen_maps: Sequence[tuple[Tensor, Tensor]]) -> ScoreScale:
    """Fit the scale of the scores to unseen images.

    A memory bank counts half as much as a classifier. A few images may agree by chance, so each spread has a minimum.
    """
    classified, distances = torch.tensor([[one.max() for one in maps] for maps in unseen_maps]).std(0).tolist()
    weight = 0.5 * max(classified, _MIN_CLASSIFIER_SPREAD) / max(distances, _MIN_BANK_SPREAD)
    scores = torch.stack([combined_scores(*maps, weight).max() for maps in unseen_maps])
    typical, spread = float(scores.mean()), max(float(scores.std()), _MIN_CLASSIFIER_SPREAD)
    return ScoreScale(weight, typical, spread)


def _fit_classifier(goods: Sequence[_GoodImageFeatures]) -> CellClassifier:
    """An image scores as its worst cell does, so training keeps looking for each good image's worst cells."""
    cells = [good.cells for good in goods]
    defects = torch.cat([good.defects for good in goods])
    plain = torch.stack([own[torch.randint(len(own), (_PLAIN_CELLS,))] for own in cells]).float()
    hard = plain[:, : 2 * _HARD_CELLS].clone()
    classifier = CellClassifier(plain.flatten(0, 1))
    optimiser = torch.optim.AdamW(classifier.parameters(), _RATE, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _RATE, total_steps=_STEPS, pct_start=0.1)
    for step in range(_STEPS):
        for search in (2 * step, 2 * step + 1):
            lap, image = divmod(search, len(cells))
            own = cells[image].float()
            worst = own[classifier.logits(own).topk(min(_HARD_CELLS, len(own))).indices]
            # The last lap's finds stay too, or the network would swing between two sets of mistakes.
            hard[image, lap % 2 :: 2][: len(worst)] = worst
        images = torch.randint(len(cells), (32,))
        good = torch.cat([_random_cells(hard, images, 16), _random_cells(plain, images, 4)], 1)
        with torch.enable_grad():
            optimiser.zero_grad()
            _loss(classifier.logits(good), classifier.logits(defects[torch.randint(len(defects), (64,))])).backward()
        optimiser.step()
        schedule.step()
    return classifier


def _random_cells(cells: Tensor, images: Tensor, count: int) -> Tensor:
    return cells[images[:, None], torch.randint(cells.shape[1], (len(images), count))]


def _loss(good: Tensor, defective: Tensor) -> Tensor:
    """No cell of a good image may stand out, and the cells of a defect must on average."""
    return functional.softplus(good.logsumexp(1) - 2).mean() + functional.softplus(-defective.mean(1)).mean()
