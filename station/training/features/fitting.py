"""Fitting a feature model to good parts, and improving it with class labels."""

import functools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from station.domain import Array
from station.system import ProgressListener
from station.training.anomaly.fitting import ENSEMBLE_SIZE, as_batch, fit_anomaly, in_turns, tiles_of
from station.training.anomaly.network import AnomalyNetwork
from station.training.data.example import TrainingExample
from station.training.features.good_patches import ImagePatches, PatchBank, mean_with_next_highest
from station.training.features.label_weight import LabelledImage, LabelTrial, fit_labels
from station.training.features.network import FeatureNetwork, PeakStatistics
from station.training.features.presence_template import PresenceTemplate
from station.training.features.transformer import DINOV2, PatchGrid, PatchTransformer
from station.training.networks.backbone import Backbone
from station.vision import GOOD
from station.vision.findings import Tiles

_BANK_IMAGES, _CALIBRATION_IMAGES, _LABELLED_IMAGES = 100, 40, 200
_MAX_PATCHES = 250_000
"""Of the good images, and again of the defective ones. The features of a patch take 3 kB."""
_MIN_SPREAD_SHARE = 0.04
"""A few images may agree by chance, so their standard deviation counts as at least this share of their mean."""


def fit_feature_models(
    examples: Sequence[TrainingExample],
    subsets: Sequence[Sequence[int]],
    defect_classes: Sequence[str],
    grid: PatchGrid,
    backbone: Backbone,
    seed: int,
    tiles: Tiles,
    progress: ProgressListener,
) -> tuple[list[nn.Module], LabelTrial | None]:
    """Fit a model to each subset of the examples. Without `defect_classes`, it is an anomaly model.

    It also gives what the labels added to the first model.
    """
    keys = [zlib.crc32(example.image.tobytes(), seed % 2**32) for example in examples]
    patches = grid.patches * max(len(tiles_of(example.image, tiles)) for example in examples)
    most = max(ENSEMBLE_SIZE, min(_MAX_PATCHES // patches, _LABELLED_IMAGES if defect_classes else _BANK_IMAGES))
    ordered = [_varied_first(sorted(subset, key=keys.__getitem__), examples) for subset in subsets]
    goods = [[n for n in own if examples[n].label == GOOD][:most] for own in ordered]
    bads = [[n for n in own if examples[n].label != GOOD][:most] for own in ordered]

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        transformer, needed = PatchTransformer(backbone.create(DINOV2), grid), set().union(*goods, *bads)
        progress.begin("Computing features", len(needed))
        images = {}
        for n in needed:
            # A classifier gets the image with its ignored areas filled in, and cannot tell where they are.
            example = replace(examples[n], ignored=()) if defect_classes else examples[n]
            images[n] = _patches_of(example, transformer, tiles)
            progress.advance()

        progress.begin("Fitting", 1 + len(subsets))
        pixels, parts = [example.image for example in examples], [example.part for example in examples]
        compacts = fit_anomaly(pixels, parts, goods, backbone, seed, tiles)
        progress.advance()
        models: list[nn.Module] = []
        trials: list[LabelTrial | None] = []
        for compact, good, bad in zip(compacts, goods, bads, strict=True):
            torch.manual_seed(seed)
            own = dict(zip(good + bad, _with_enough_parts([images[n] for n in good + bad]), strict=True))
            base, distances_of = _fit_good_parts(transformer, compact, [own[n] for n in good[:_BANK_IMAGES]])
            labelled = (LabelledImage(each, distances_of(each), tiles_of(pixels[n], tiles)) for n, each in own.items())
            model, trial = fit_labels(base, [*labelled], defect_classes) if defect_classes else (base, None)
            models.append(model.eval())
            trials.append(trial)
            progress.advance()
    return models, trials[0]


def _varied_first(indices: Sequence[int], examples: Sequence[TrainingExample]) -> list[int]:
    """The classes take turns. Within a class, one image of every part comes first, then a second of each."""
    by_part = in_turns(indices, [(each.label, each.part) for each in examples])
    return in_turns(by_part, [each.label for each in examples])


def _patches_of(example: TrainingExample, transformer: PatchTransformer, tiles: Tiles) -> ImagePatches:
    inspected, grid = np.full(example.image.shape[:2], 255, np.uint8), transformer.grid
    for area in example.ignored:
        inspected[area.window][... if area.mask is None else area.mask] = 0

    def on_grid(mask: Array) -> Tensor:
        return torch.tensor(cv2.resize(mask, (grid.columns, grid.rows), interpolation=cv2.INTER_AREA) > 0).flatten()

    features = torch.stack([transformer(as_batch(tile)).half() for tile in tiles_of(example.image, tiles)])
    return ImagePatches(features, torch.stack([*map(on_grid, tiles_of(inspected, tiles))]), example.part, example.label)


def _with_enough_parts(images: Sequence[ImagePatches]) -> Sequence[ImagePatches]:
    """If there are too few good parts to leave some out, each image counts as a part of its own."""
    if len({image.part for image in images if image.label == GOOD}) >= ENSEMBLE_SIZE:
        return images
    return [replace(image, part=str(n)) for n, image in enumerate(images)]


def _fit_good_parts(
    transformer: PatchTransformer, compact: AnomalyNetwork, goods: Sequence[ImagePatches]
) -> tuple[FeatureNetwork, Callable[[ImagePatches], Tensor]]:
    """The network, and a function for the distances that an image would have if its part were new."""
    bank = PatchBank(goods)
    distances_of = functools.cache(bank.distances_as_unseen)
    peaks = torch.stack(
        [
            (torch.stack([*map(mean_with_next_highest, distances_of(good))]) * good.inspected).max()
            for good in goods[:_CALIBRATION_IMAGES]
        ]
    )
    typical = float(peaks.median())
    usual = PeakStatistics(typical, max(float(peaks.std()), _MIN_SPREAD_SHARE * typical, 1e-3))
    return FeatureNetwork(transformer, compact, bank, PresenceTemplate(goods, transformer.grid), usual), distances_of
