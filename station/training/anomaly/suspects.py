"""Finding the suspect places in large images whose labels name a defect, but do not say where it lies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import nn

from station.datasets import MarkedDefect
from station.domain import PixelLayout
from station.system import ProgressListener
from station.training.anomaly.fitting import ENSEMBLE_SIZE, anomaly_input, fit_anomaly
from station.training.anomaly.network import CELL
from station.training.batches.whole_regions import SUSPECTS
from station.training.data.example import TrainingExample
from station.training.export.onnx_export import TorchRunner
from station.training.networks.backbone import Backbone
from station.vision import GOOD
from station.vision.decoding import cut_tiles, run_tiled
from station.vision.findings import Tiles
from station.vision.tasks import AnomalyTask

_APART_CELLS = 6


def with_suspects(
    examples: Sequence[TrainingExample],
    subsets: Sequence[Sequence[int]],
    backbone: Backbone,
    seed: int,
    progress: ProgressListener,
) -> list[list[TrainingExample]]:
    """Each subset's examples. One that has no marks gets some where it differs most from that subset's good parts.

    Good examples get them too, so that the classifier also learns the unusual places that are no defects.
    """
    progress.begin("Finding suspect places", sum(map(len, subsets)))
    references = [[n for n in subset if examples[n].label == GOOD] or subset for subset in subsets]
    references = [own if len(own) >= ENSEMBLE_SIZE else [*own] * ENSEMBLE_SIZE for own in references]
    images, parts = [example.image for example in examples], [example.part for example in examples]

    def marked(example: TrainingExample, model: nn.Module) -> TrainingExample:
        progress.advance()
        return example if example.marks else replace(example, marks=_suspects(example, model))

    models = fit_anomaly(images, parts, references, backbone, seed, Tiles())
    return [[marked(examples[n], model) for n in subset] for subset, model in zip(subsets, models, strict=True)]


def _suspects(example: TrainingExample, model: nn.Module) -> tuple[MarkedDefect, ...]:
    layout = PixelLayout(colour=example.image.ndim == 3, deep=example.image.dtype != np.uint8)
    tiles, runner = cut_tiles(example.image, anomaly_input(), Tiles()), TorchRunner(model, AnomalyTask(), layout)
    scores = run_tiled(lambda images: map(runner.run, images), tiles)["defect"][0]
    marks = []
    for _ in range(SUSPECTS):
        row, column = map(int, np.unravel_index(scores.argmax(), scores.shape))
        marks.append(MarkedDefect("", (column * CELL, row * CELL, CELL, CELL)))
        top, left = max(0, row - _APART_CELLS), max(0, column - _APART_CELLS)
        scores[top : row + _APART_CELLS + 1, left : column + _APART_CELLS + 1] = 0
    return tuple(marks)
