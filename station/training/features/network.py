"""The feature model's networks, for good parts alone and for class labels.

All scores in here count standard deviations above a typical good image.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from station.training.anomaly.network import EDGE_OF_NORMAL, AnomalyNetwork, as_score
from station.training.export.onnx_export import SingleImageNetwork
from station.training.features.good_patches import PatchBank, mean_with_next_highest
from station.training.features.label_head import PRIOR_WEIGHT, TOP_PATCHES, head_input
from station.training.features.presence_template import PresenceTemplate
from station.training.features.transformer import PatchTransformer

MIN_SCORE = -1.0
"""A low score from one method must not cancel a high score from another."""
_TEMPLATE_SLOPE = 8
_LEAST_COMPACT_WEIGHT, _MOST_COMPACT_WEIGHT = 0.5, 2


@dataclass(frozen=True)
class PeakStatistics:
    """The usual highest value of a good image's map, and its standard deviation."""

    typical: float
    spread: float

    def deviations(self, values: Tensor) -> Tensor:
        return (values - self.typical) / self.spread


class FeatureNetwork(SingleImageNetwork):
    """Scores each cell of an image from 0 to 1, from good parts alone.

    The transformer sees the region at a reduced size. So the compact anomaly network runs beside it at the full size,
    and counts for more the more the region is reduced.
    """

    def __init__(
        self,
        transformer: PatchTransformer,
        compact: AnomalyNetwork,
        bank: PatchBank,
        template: PresenceTemplate,
        usual: PeakStatistics,
    ) -> None:
        super().__init__()
        self.transformer, self.compact, self.bank, self.template = transformer, compact, bank, template
        self.usual = usual
        self.compact_weight = min(max(transformer.grid.shrink / 2, _LEAST_COMPACT_WEIGHT), _MOST_COMPACT_WEIGHT)

    def forward(self, image: Tensor) -> Tensor:
        features = self.transformer(image)
        return as_score(self.with_compact(self.patch_scores(features, self.bank(features)), image))

    def patch_scores(self, features: Tensor, distances: Tensor) -> Tensor:
        missing = EDGE_OF_NORMAL + _TEMPLATE_SLOPE * (self.template(features) - 1)
        return torch.maximum(self.usual.deviations(mean_with_next_highest(distances)), missing).clamp(min=MIN_SCORE)

    def with_compact(self, patch_scores: Tensor, image: Tensor) -> Tensor:
        compact, weight = self.compact.deviations(image).clamp(min=MIN_SCORE), self.compact_weight
        return (self.as_map(patch_scores[:, None], compact) + weight * compact) / math.hypot(1, weight)

    def as_map(self, values: Tensor, like: Tensor) -> Tensor:
        """From (patches, channels) to maps of the same size as `like`."""
        maps = values.T.reshape(1, -1, self.transformer.grid.rows, self.transformer.grid.columns)
        return torch.as_tensor(functional.interpolate(maps, size=like.shape[2:], mode="bilinear"))


@dataclass(frozen=True)
class LabelHead:
    """What was learned from the labels. With a `score_factor` of 0, they did not help to find defects."""

    weights: Tensor
    usual: PeakStatistics
    score_factor: float

    def added_score(self, scores: Tensor) -> Tensor:
        """It is never negative, so the labels cannot hide a kind of defect that they did not show."""
        return self.score_factor * self.usual.deviations(mean_with_next_highest(scores, TOP_PATCHES)).relu()


class FeatureClassifier(SingleImageNetwork):
    """Gives the probabilities of `good` and of each defect class, and a heat map for each defect class."""

    def __init__(self, base: FeatureNetwork, head: LabelHead, naming: tuple[Tensor, Tensor]) -> None:
        super().__init__()
        self.base, self.head, self.naming = base, head, naming

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        base, features = self.base, self.base.transformer(image)
        distances, patches = base.bank(features), head_input(features)
        by_head = patches @ self.head.weights + PRIOR_WEIGHT * base.usual.deviations(distances)
        scores = base.patch_scores(features, distances) + self.head.added_score(by_head)
        cells = base.with_compact(scores, image)
        defective, logits = as_score(cells.max()), patches @ self.naming[0] + self.naming[1]
        kinds = logits[scores.topk(TOP_PATCHES).indices].mean(0).softmax(0)
        heat = (cells - cells.min()) / (cells.max() - cells.min() + 1e-6) * base.as_map(logits.softmax(1), cells)
        return torch.cat([1 - defective[None], defective * kinds])[None], heat.clamp(0, 1)
