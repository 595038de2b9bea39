"""Choosing the largest grid of patches that runs within a time budget on this PC."""

import math
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from station.config import InferenceConfig
from station.domain import Array
from station.training.anomaly.fitting import ENSEMBLE_SIZE, fit_anomaly
from station.training.export.onnx_export import SingleImageNetwork, as_onnx
from station.training.features.good_patches import AXES, BANK_PATCHES, nearest_examples
from station.training.features.transformer import DINOV2, LEVELS, PATCH, PatchGrid
from station.training.networks.backbone import Backbone
from station.vision.findings import Tiles
from station.vision.models import Manifest
from station.vision.runtimes import OnnxRunner

_CHOICES = (100, 140, 200, 280, 360, 450, 550, 670, 800, 950, 1150, 1350, 1600)
_MOST_ENLARGED = 1.5
_TIMINGS = 4
_TRIAL_SIDE = 64


def grid_for(patches: int, shape: Sequence[float]) -> PatchGrid:
    """A grid of at most this many patches, which are about square on a tile of this height and width."""
    height, width = shape[:2]
    short = min(max(2, round(math.sqrt(patches * min(height, width) / max(height, width)))), math.isqrt(patches))
    rows, columns = (short, patches // short) if height <= width else (patches // short, short)
    return PatchGrid(rows, columns, math.sqrt(height * width / (rows * columns)) / PATCH)


def patches_within(
    budget_ms: float, tiles: Sequence[Array], manifest: Manifest, backbone: Backbone, inference: InferenceConfig
) -> int:
    """The most patches for each of a region's `tiles`, or 0 if not even the fewest fit into the time.

    `manifest` is that of an anomaly model with the right input.
    """
    tile = tiles[0]
    samples = [np.ascontiguousarray(np.roll(tile[:_TRIAL_SIDE, :_TRIAL_SIDE], n, 0)) for n in range(ENSEMBLE_SIZE)]
    (compact,) = fit_anomaly(samples, [""] * len(samples), [range(len(samples))], backbone, 0, Tiles())

    def runner_of(module: nn.Module) -> OnnxRunner:
        return OnnxRunner(as_onnx(module, manifest), inference, manifest.input)

    left_ms = budget_ms / len(tiles) - _shortest_ms(runner_of(compact), tile)
    if left_ms <= 0:
        return 0
    runner, useful = (
        runner_of(_TimingNetwork(backbone.create(DINOV2))),
        _MOST_ENLARGED**2 * math.prod(tile.shape[:2]) / PATCH**2,
    )

    def fits(patches: int) -> bool:
        strip = np.zeros((PATCH, PATCH * patches, *tile.shape[2:]), tile.dtype)
        return patches <= max(useful, _CHOICES[0]) and _shortest_ms(runner, strip) <= left_ms

    return max(takewhile(fits, _CHOICES), default=0)


def _shortest_ms(runner: OnnxRunner, image: Array) -> float:
    """The shortest of several runs depends least on what else the PC is doing."""
    times = []
    for _ in range(_TIMINGS):
        start = time.perf_counter()
        runner.run(image)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


class _TimingNetwork(SingleImageNetwork):
    """Computes as much as the transformer and the patch bank do, but for any number of patches."""

    def __init__(self, pretrained: Any) -> None:
        super().__init__()
        self.embedding, self.blocks = pretrained.patch_embed.proj, pretrained.blocks
        self.examples = torch.ones(len(LEVELS), AXES + 1, BANK_PATCHES)

    def forward(self, image: Tensor) -> Tensor:
        tokens = self.blocks(self.embedding(image.float()).flatten(2).transpose(1, 2))
        points = torch.cat([tokens[..., n : n + AXES] for n in range(len(LEVELS))])
        return nearest_examples(points, self.examples)[None, None, None]
