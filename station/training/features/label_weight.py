"""Adding class labels to a model of good parts, only as far as they help on parts that were left out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from station.domain import Array
from station.training.anomaly.fitting import ENSEMBLE_SIZE, as_batch
from station.training.features.good_patches import ImagePatches
from station.training.features.label_head import TOP_PATCHES, fit_head, fit_naming, head_input, head_scores, patches_at
from station.training.features.network import MIN_SCORE, FeatureClassifier, FeatureNetwork, LabelHead, PeakStatistics
from station.vision import GOOD

_WEIGHTS = (0.0, 0.5, 1.0, 2.0, 4.0)
_SOFTNESS = 0.25
_MIN_HEAD_SPREAD = 0.3


@dataclass(frozen=True)
class LabelledImage:
    """An image's features, their distances from other good parts as (tiles, patches), and its tiles."""

    patches: ImagePatches
    distances: Tensor
    tiles: Sequence[Array]


@dataclass(frozen=True)
class LabelTrial:
    """The AUROC on training images whose parts the head did not see, without the labels and with them."""

    without: float
    with_labels: float
    weight: float

    def as_text(self) -> str:
        if not self.weight:
            return (
                "The defective images are too few, or did not make the model better on unseen parts. So it finds "
                "defects by their difference from good parts. The labels only name them and set the thresholds."
            )
        return (
            f"While teaching, the defective images changed the AUROC from {self.without:.3f} with good parts alone "
            f"to {self.with_labels:.3f}. The model uses both."
        )


def fit_labels(
    base: FeatureNetwork, labelled: Sequence[LabelledImage], defect_classes: Sequence[str]
) -> tuple[FeatureClassifier, LabelTrial]:
    images = [each.patches for each in labelled]
    is_good = torch.tensor([image.label == GOOD for image in images])
    anomalies = [base.usual.deviations(each.distances) for each in labelled]
    plain = [
        torch.stack(
            [base.patch_scores(tile.float(), each.distances[n]) for n, tile in enumerate(each.patches.features)]
        )
        for each in labelled
    ]
    head, by_head = _fit_unseen(images, anomalies, is_good)
    added = [torch.stack([*map(head.added_score, tiles)]) for tiles in by_head]

    compact = torch.tensor([max(base.compact.deviations(as_batch(t)).max() for t in each.tiles) for each in labelled])
    # The compact network has seen these good images and scores them too low, so their mean is shifted to 0.
    compact = base.compact_weight * (compact - is_good * compact[is_good].mean()).clamp(min=MIN_SCORE)
    scores = {
        weight: compact + torch.stack([(own + weight * more).max() for own, more in zip(plain, added, strict=True)])
        for weight in _WEIGHTS
    }
    aurocs = {weight: _auroc(each, is_good, 0) for weight, each in scores.items()}
    no_worse = [weight for weight in _WEIGHTS if aurocs[weight] >= aurocs[0]]
    best = max(no_worse, key=lambda weight: _auroc(scores[weight], is_good, _SOFTNESS))

    bad = [n for n, image in enumerate(images) if image.label != GOOD]
    tops = ((plain[n] + best * added[n]).flatten().topk(TOP_PATCHES).indices for n in bad)
    defects = torch.stack([patches_at(images[n], top).mean(0) for n, top in zip(bad, tops, strict=True)])
    kinds = torch.tensor([defect_classes.index(images[n].label) for n in bad])
    classifier = FeatureClassifier(
        base, replace(head, score_factor=best), fit_naming(defects, kinds, len(defect_classes))
    )
    return classifier, LabelTrial(aurocs[0], aurocs[best], best)


def _fit_unseen(
    images: Sequence[ImagePatches], anomalies: Sequence[Tensor], is_good: Tensor
) -> tuple[LabelHead, list[Tensor]]:
    """The mean of several heads, and each image's scores from the head that did not see its part.

    With too few defective parts for that, the head adds nothing.
    """
    parts = dict.fromkeys(image.part for image in sorted(images, key=lambda image: image.label == GOOD))
    turns = {part: number % ENSEMBLE_SIZE for number, part in enumerate(parts)}
    groups = [turns[image.part] for image in images]
    seen = [[n for n, own in enumerate(groups) if own != group] for group in range(ENSEMBLE_SIZE)]
    if any(is_good[own].all() or not is_good[own].any() for own in seen):
        no_weights = torch.zeros(head_input(images[0].features).shape[-1])
        return LabelHead(no_weights, PeakStatistics(0, 1), 0), list(anomalies)
    heads = [fit_head([images[n] for n in own], [anomalies[n] for n in own]) for own in seen]

    def peak(scores: Tensor) -> Tensor:
        return scores.topk(TOP_PATCHES).values.mean(1).max()

    # Each head has its own level for good parts.
    good = is_good.nonzero()[:, 0].tolist()
    levels = [torch.stack([peak(head_scores(images[n], anomalies[n], head)) for n in good]).median() for head in heads]
    scores = [head_scores(images[n], anomalies[n], heads[group]) - levels[group] for n, group in enumerate(groups)]
    level, peaks = torch.stack(levels).mean(), torch.stack([peak(scores[n]) for n in good])
    usual = PeakStatistics(float(level + peaks.median()), max(float(peaks.std()), _MIN_HEAD_SPREAD))
    return LabelHead(torch.stack(heads).mean(0), usual, 1), [each + level for each in scores]


def _auroc(scores: Tensor, is_good: Tensor, softness: float) -> float:
    """With a `softness`, in standard deviations of the good images, a pair counts less the closer its scores are."""
    gaps = scores[~is_good, None] - scores[is_good]
    return float((gaps / (softness * scores[is_good].std() + 1e-9)).sigmoid().mean())
