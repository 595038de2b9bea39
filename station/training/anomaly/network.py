"""The anomaly network: frozen features, and two ways of finding what good parts do not show."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from station.training.export.onnx_export import SingleImageNetwork
from station.training.networks.blocks import brightness

CELL = 8
EDGE_OF_NORMAL = 2
"""In standard deviations above a typical good image."""
_OVERVIEW = (256, 256)
_BORDER_REACHES = (1, 3, 10)
_MAX_SAMPLES, _MAX_EXAMPLES, _SKETCH_CHANNELS = 20_000, 800, 48


def _resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    return functional.interpolate(maps, size=size, mode="bilinear")


def _smoothed(maps: Tensor, side: int) -> Tensor:
    return functional.avg_pool2d(maps, side, 1, side // 2, count_include_pad=False)


def _contrast(image: Tensor, mean: Tensor) -> Tensor:
    """Each pixel against its surroundings, so that a defect looks alike in a glare and in a shadow."""
    around = _resized(_smoothed(functional.avg_pool2d(image, CELL), 7), image.shape[2:])
    return 12 * (image - around) / (image + around + 0.4 * mean) + 1.5 * (around / mean - 1)


def _nearness_to_borders(maps: Tensor) -> Tensor:
    ones = torch.ones_like(maps[:, :1])
    counts = [(ones.cumsum(axis), ones.sum(axis, keepdim=True)) for axis in (2, 3)]
    distances = torch.cat([distance for count, total in counts for distance in (count - 1, total - count)], 1)
    return torch.cat([torch.exp(distances / -reach) for reach in _BORDER_REACHES], 1)


class FeatureExtractor(nn.Module):
    """Computes two sets of features with the early layers of MobileNetV4, each as (1, rows, columns, channels)."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.down4 = nn.Sequential(*map(backbone.get_submodule, ("conv_stem", "bn1", "blocks.0")))
        self.down8 = backbone.get_submodule("blocks.1")
        self.down16 = nn.Sequential(*map(backbone.get_submodule, ("blocks.2.0", "blocks.2.1")))
        self.deeper = nn.Sequential(*map(backbone.get_submodule, ("blocks.2.2", "blocks.2.3")))

    def cells(self, image: Tensor, mean: Tensor | None = None) -> Tensor:
        """Fine detail, at the image's own scale and in strong contrast. A window needs the `mean` of its whole tile."""
        pixels = image.float()
        at4 = self.down4(_contrast(pixels, brightness(pixels) if mean is None else mean))
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        peaks, means = functional.max_pool2d(at4, 2), functional.avg_pool2d(at4, 2)
        cells = [_nearness_to_borders(at8), peaks, means, at8, _resized(at16, at8.shape[2:])]
        return torch.cat([maps.permute(0, 2, 3, 1) for maps in cells], 3)

    def overview(self, image: Tensor) -> Tensor:
        """Shapes, on a fixed grid. The contrast is weak so that the grain of good parts does not drown them."""
        pixels = image.float()
        softened = _resized(_smoothed(pixels / brightness(pixels) - 1, 3), _OVERVIEW)
        return _smoothed(self.deeper(self.down16(self.down8(self.down4(softened)))), 3).permute(0, 2, 3, 1)


class CellClassifier(nn.Module):
    """Tells defective cells from good ones. It is sensitive, but knows only defects like the synthetic ones."""

    mean: Tensor
    spread: Tensor

    def __init__(self, good_cells: Tensor) -> None:
        super().__init__()
        spread = good_cells.std(0)
        self.register_buffer("mean", good_cells.mean(0))
        self.register_buffer("spread", spread + 0.05 * spread.mean())
        self.first = nn.Linear(good_cells.shape[1], 64)
        self.rest = nn.Sequential(nn.ReLU(), nn.Linear(64, 32), nn.ReLU(), nn.Linear(32, 1))

    def logits(self, cells: Tensor) -> Tensor:
        # Standardising the weights is far less work than standardising the cells.
        weight = self.first.weight / self.spread
        hidden = functional.linear(cells, weight, self.first.bias - (weight * self.mean).sum(1))
        logits: Tensor = self.rest(hidden)
        return logits.squeeze(-1)

    def forward(self, cells: Tensor) -> Tensor:
        """Scores add up over neighbouring cells, and a plainly good neighbour takes none away."""
        return _smoothed(functional.softplus(self.logits(cells) + 4)[:, None], 3)


class MemoryBank(nn.Module):
    """Measures how far each place of the overview is from anything on good parts, as a multiple of `usual`.

    It finds what does not look like a defect by itself, such as a missing hole, an uneven finish or another product.
    `mean` and `usual` have an entry for each position of a tile in the region. A tile is compared with the nearest.
    """

    mean: Tensor
    whitening: Tensor
    examples: Tensor
    usual: Tensor

    def __init__(self, good_overviews: Tensor, positions: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", means_by(good_overviews, positions))
        samples = (good_overviews - self.mean[positions]).flatten(0, 2)
        samples = samples[torch.randperm(len(samples))[:_MAX_SAMPLES]]
        variances, axes = torch.linalg.eigh((samples.T @ samples).double() / len(samples))
        # The later terms keep identical images from making every distance infinite.
        floor = variances.mean() + 1e-6 * self.mean.square().mean() + 1e-12
        self.register_buffer("whitening", (axes / (variances + floor).sqrt()).float())
        examples = _farthest_apart(samples @ self.whitening, min(_MAX_EXAMPLES, len(samples) // 16))
        self.register_buffer("examples", examples)
        self.tiled = len(self.mean) > 1
        self.register_buffer("usual", torch.ones(len(self.mean), 1, *self.mean.shape[1:3]))

    def forward(self, overviews: Tensor) -> Tensor:
        mean, usual = self.mean, self.usual
        if self.tiled:
            position = torch.stack([(overviews - each).square().sum((1, 2, 3)) for each in mean]).argmin(0)
            mean, usual = mean[position], usual[position]
        points = (overviews - mean) @ self.whitening
        nearest = functional.linear(points, -2 * self.examples, self.examples.square().sum(1)).amin(3)
        return ((nearest + points.square().sum(3)).clamp(min=0) + 1).sqrt()[:, None] / usual


def means_by(values: Tensor, positions: Tensor) -> Tensor:
    return torch.stack([values[positions == position].mean(0) for position in positions.unique()])


def _farthest_apart(points: Tensor, count: int) -> Tensor:
    """Choose points that lie far apart. They cover the rare but good places, which cause most false alarms."""
    sketches = torch.randn(_SKETCH_CHANNELS, points.shape[1]) @ points.T
    lengths = sketches.square().sum(0)
    gaps = torch.full_like(lengths, torch.inf)
    chosen = [0]
    while len(chosen) < count:
        last = chosen[-1]
        gaps = torch.minimum(gaps, torch.addmv(lengths + lengths[last], sketches.T, sketches[:, last], alpha=-2))
        chosen.append(int(gaps.argmax()))
    return points[chosen]


def combined_scores(classified: Tensor, distances: Tensor, weight: float) -> Tensor:
    """A classifier's map and a memory bank's map as one."""
    return classified + weight * _resized(distances, classified.shape[2:])


@dataclass(frozen=True)
class ScoreScale:
    """The weight of the memory banks, and the mean and the standard deviation of good images' combined scores."""

    weight: float
    typical: float
    spread: float


def as_score(deviations: Tensor) -> Tensor:
    """From standard deviations above a typical good image to a score from 0 to 1, where 0.5 is the edge of normal."""
    excess = deviations / EDGE_OF_NORMAL - 1
    # A sigmoid would round all gross defects to 1.
    return 0.5 + 0.5 * excess / (1 + excess.abs())


class AnomalyNetwork(SingleImageNetwork):
    """Gives each cell of an image (1, channels, height, width) a score from 0 to 1."""

    def __init__(
        self,
        features: FeatureExtractor,
        classifiers: Sequence[CellClassifier],
        banks: Sequence[MemoryBank],
        scale: ScoreScale,
    ) -> None:
        super().__init__()
        self.features, self.scale = features, scale
        self.classifiers, self.banks = nn.ModuleList(classifiers), nn.ModuleList(banks)

    def forward(self, image: Tensor) -> Tensor:
        return as_score(self.deviations(image))

    def deviations(self, image: Tensor) -> Tensor:
        cells, overview = self.features.cells(image), self.features.overview(image)
        classified = torch.stack([classifier(cells) for classifier in self.classifiers]).mean(0)
        distances = torch.stack([bank(overview) for bank in self.banks]).mean(0)
        return (combined_scores(classified, distances, self.scale.weight) - self.scale.typical) / self.scale.spread
