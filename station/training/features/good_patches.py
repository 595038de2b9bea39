"""What the patches of good parts look like, and how far a new patch is from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from station.training.features.transformer import LEVELS, in_16_bits

BANK_PATCHES, AXES = 10_000, 96
_CANDIDATES, _RANDOM_PATCHES, _ROUNDS, _CHUNK = 40_000, 4_000, 3, 1_000
_GROUND_WEIGHT = 0.15
_RANKS = 6


@dataclass(frozen=True, eq=False)
class ImagePatches:
    """The features of one image, as (tiles, levels, patches, channels). `inspected` is (tiles, patches)."""

    features: Tensor
    inspected: Tensor
    part: str
    label: str


class PatchBank(nn.Module):
    """A choice of good patches. It gives each new patch's distance from the nearest, added up over the levels.

    The search uses only the main axes of the features. What the axes leave out is added to the distance.
    """

    mean: Tensor
    axes: Tensor
    examples: Tensor

    def __init__(self, goods: Sequence[ImagePatches]) -> None:
        super().__init__()
        candidates, weights, owners = _candidates(goods)
        first = candidates[:, :_RANDOM_PATCHES].float()
        self.register_buffer("mean", first.mean(1, keepdim=True))
        centred = first - self.mean
        self.register_buffer("axes", torch.linalg.eigh(centred.mT @ centred)[1][..., -AXES:].contiguous())
        points = torch.cat([(each.float() - self.mean) @ self.axes for each in candidates.split(_CHUNK, 1)], 1)
        chosen = _with_rare_patches(points, weights)
        self.register_buffer("examples", in_16_bits(_as_examples(points[:, chosen])))
        self.parts = {
            good.part: torch.tensor([each.part == good.part for each in goods])[owners[chosen]] for good in goods
        }

    def forward(self, features: Tensor) -> Tensor:
        """Takes (levels, patches, channels), and gives a distance for each patch."""
        return self._distances(features, self.examples)

    def distances_as_unseen(self, image: ImagePatches) -> Tensor:
        """The distances of each tile, without the examples that come from the image's own part."""
        own = self.parts.get(image.part)
        examples = self.examples if own is None else self.examples[..., ~own]
        return torch.stack([self._distances(tile.float(), examples) for tile in image.features])

    def _distances(self, features: Tensor, examples: Tensor) -> Tensor:
        centred = features - self.mean
        return nearest_examples(centred @ self.axes, examples) + centred.square().sum((0, 2))


def nearest_examples(points: Tensor, examples: Tensor) -> Tensor:
    """Each point's squared distance from the nearest example, less its own squared length, added up over the levels."""
    points = torch.cat([points, torch.ones_like(points[..., :1])], 2)
    return torch.stack([(points[level] @ examples[level]).amin(1) for level in range(len(LEVELS))]).sum(0)


def _as_examples(points: Tensor) -> Tensor:
    """With a row of squared lengths, a single matrix product gives the distances."""
    return torch.cat([-2 * points, points.square().sum(2, keepdim=True)], 2).mT.contiguous()


def _candidates(goods: Sequence[ImagePatches]) -> tuple[Tensor, Tensor, Tensor]:
    """Patches of all images in a random order, with the weight of each and the number of its image."""
    samples, weights, owners = [], [], []
    for number, good in enumerate(goods):
        own = good.inspected.flatten().float().clamp(min=_GROUND_WEIGHT)
        chosen = torch.multinomial(own, min(len(own), _CANDIDATES // len(goods)))
        tiles, patches = torch.unravel_index(chosen, good.inspected.shape)
        samples.append(good.features[tiles, :, patches])
        weights.append(own[chosen])
        owners.append(torch.full_like(chosen, number))
    order = torch.randperm(sum(map(len, owners)))
    return torch.cat(samples)[order].transpose(0, 1), torch.cat(weights)[order], torch.cat(owners)[order]


def _with_rare_patches(points: Tensor, weights: Tensor) -> Tensor:
    """The first points, and then those that lie furthest from all chosen so far. They would cause false alarms."""
    count, lengths = len(weights), points.square().sum((0, 2))
    if count <= BANK_PATCHES:
        return torch.arange(count)
    rounds, gaps = [torch.arange(_RANDOM_PATCHES)], torch.full((count,), torch.inf)
    for _ in range(_ROUNDS):
        examples = _as_examples(points[:, rounds[-1]])
        nearest = torch.cat([nearest_examples(each, examples) for each in points.split(_CHUNK, 1)])
        gaps = torch.minimum(gaps, nearest + lengths).index_fill(0, rounds[-1], -torch.inf)
        rounds.append((gaps * weights.sqrt()).topk((BANK_PATCHES - _RANDOM_PATCHES) // _ROUNDS).indices)
    return torch.cat(rounds)


def mean_with_next_highest(scores: Tensor, ranks: int = _RANKS) -> Tensor:
    """Each score becomes the mean of itself and the next lower ones. One odd patch is common, but several are not."""
    ordered, order = scores.sort(descending=True)
    padded = torch.cat([ordered, ordered[-1:].expand(ranks - 1)])
    means = torch.stack([padded[n : n - ranks + 1 or None] for n in range(ranks)]).mean(0)
    return scores.scatter(0, order, means)
