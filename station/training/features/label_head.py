"""Learning from class labels which patches show a defect, and the name of that defect."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from station.training.features.good_patches import ImagePatches
from station.vision import GOOD

TOP_PATCHES = 4
"""An image scores as the mean of this many of its highest patches."""
PRIOR_WEIGHT = 0.3
"""How much the score from good parts alone counts in the head. So the labels start from that score."""

_ROUNDS, _NEW_PATCHES, _STEPS = 4, 12, 15
_DECAY, _NAMING_DECAY = 0.03, 1e-4
_LEFT_OUT = -1e3


def head_input(features: Tensor) -> Tensor:
    """From (..., levels, patches, channels) to one vector for each patch. The first level does not help."""
    return features[..., 1:, :, :].transpose(-3, -2).flatten(-2)


def head_scores(image: ImagePatches, anomaly: Tensor, weights: Tensor) -> Tensor:
    """The score of each patch of each tile, for a head with these weights."""
    return head_input(image.features).float() @ weights + PRIOR_WEIGHT * anomaly


def fit_head(images: Sequence[ImagePatches], anomalies: Sequence[Tensor]) -> Tensor:
    """The weights of a linear head. `anomalies` are the patches' scores from good parts alone, as (tiles, patches).

    No label says which patch shows the defect. So each round adds every image's highest patches to those it fits on.
    """
    is_bad = torch.tensor([float(image.label != GOOD) for image in images])
    shares = torch.where(is_bad > 0, 0.5 / is_bad.sum(), 0.5 / (1 - is_bad).sum())
    weights, bias = torch.zeros(head_input(images[0].features).shape[-1]), torch.zeros(1)
    chosen = torch.empty(len(images), 0, dtype=torch.long)
    for _ in range(_ROUNDS):
        scores = (head_scores(*each, weights).flatten() for each in zip(images, anomalies, strict=True))
        chosen = torch.cat([chosen, torch.stack([each.topk(_NEW_PATCHES).indices for each in scores])], 1)
        patches = torch.stack([patches_at(*each) for each in zip(images, chosen, strict=True)])
        patches -= patches.mean((0, 1))
        repeated = (chosen[:, :, None] == chosen[:, None]).tril(-1).any(2)
        priors = torch.stack([each.flatten()[own] for each, own in zip(anomalies, chosen, strict=True)])
        offsets = PRIOR_WEIGHT * priors + _LEFT_OUT * repeated

        def loss(patches: Tensor = patches, offsets: Tensor = offsets) -> Tensor:
            logits = (patches @ weights + offsets).topk(TOP_PATCHES).values.mean(1) + bias
            error = functional.binary_cross_entropy_with_logits(logits, is_bad, shares, reduction="sum")
            return error + _DECAY / is_bad.sum() * weights.square().sum()

        _minimise(loss, [weights, bias], _STEPS)
    return weights


def patches_at(image: ImagePatches, numbers: Tensor) -> Tensor:
    """The head's input for some patches, which are counted through all tiles."""
    tiles, patches = torch.unravel_index(numbers, image.inspected.shape)
    return head_input(image.features[tiles, :, patches].transpose(0, 1)).float()


def fit_naming(defects: Tensor, kinds: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The weights and biases that give a defect's class from its patches. A class without examples is never named."""
    counts, mean = torch.bincount(kinds, minlength=classes), defects.mean(0)
    weights, absent = torch.zeros(defects.shape[1], classes), _LEFT_OUT * (counts == 0)
    biases = torch.zeros(classes)

    def loss() -> Tensor:
        error = functional.cross_entropy((defects - mean) @ weights + biases + absent, kinds, 1 / counts.clamp(min=1))
        return error + _NAMING_DECAY * weights.square().sum()

    _minimise(loss, [weights, biases], _ROUNDS * _STEPS)
    return weights, biases + absent - mean @ weights


def _minimise(loss: Callable[[], Tensor], values: list[Tensor], steps: int) -> None:
    optimiser = torch.optim.LBFGS([each.requires_grad_() for each in values], 1, steps, line_search_fn="strong_wolfe")

    def with_gradient() -> Tensor:
        optimiser.zero_grad()
        (value := loss()).backward()
        return value

    optimiser.step(with_gradient)
    for each in values:
        each.requires_grad_(False)
