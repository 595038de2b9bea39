"""The good-parts-only network: frozen features, and two ways of finding what good parts do not show."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

CELL = 8
_GRID = (20, 20)
_BORDER_REACHES = (1, 3, 10)
_MOST_SAMPLES = 16_000


def _resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    return functional.interpolate(maps, size=size, mode="bilinear")


def _smoothed(maps: Tensor, side: int) -> Tensor:
    return functional.avg_pool2d(maps, side, 1, side // 2, count_include_pad=False)


def _contrast(image: Tensor) -> Tensor:
    """Each pixel against its surroundings, so that a flaw looks alike in a glare and in a shadow."""
    mean = image.mean((2, 3), keepdim=True).clamp(min=1)
    around = _resized(_smoothed(functional.avg_pool2d(image, CELL), 7), image.shape[2:])
    return 12 * (image - around) / (image + around + 0.4 * mean) + 1.5 * (around / mean - 1)


def _nearness_to_borders(maps: Tensor) -> Tensor:
    ones = torch.ones_like(maps[:, :1])
    counts = [(ones.cumsum(axis), ones.sum(axis, keepdim=True)) for axis in (2, 3)]
    distances = torch.cat([distance for count, total in counts for distance in (count - 1, total - count)], 1)
    return torch.cat([torch.exp(distances / -reach) for reach in _BORDER_REACHES], 1)


class Features(nn.Module):
    """The early layers of MobileNetV4. Later ones cost time and add nothing here."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.down4 = nn.Sequential(*map(backbone.get_submodule, ("conv_stem", "bn1", "blocks.0")))
        self.down8 = backbone.get_submodule("blocks.1")
        self.down16 = nn.Sequential(*map(backbone.get_submodule, ("blocks.2.0", "blocks.2.1")))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """A vector for each cell, and one for each place of a fixed grid, both as (1, rows, columns, channels)."""
        at4 = self.down4(_contrast(image.float()))
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        peaks, means = functional.max_pool2d(at4, 2), functional.avg_pool2d(at4, 2)
        cells = [_nearness_to_borders(at8), peaks, means, at8, _resized(at16, at8.shape[2:])]
        grid = [_resized(_smoothed(maps, 3), _GRID) for maps in (means, at16)]
        return torch.cat([maps.permute(0, 2, 3, 1) for maps in cells], 3), torch.cat(grid, 1).permute(0, 2, 3, 1)


class Spotter(nn.Module):
    """Tells flawed cells from good ones. It is the keener of the two, but knows only flaws like those it was shown."""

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
        """Evidence adds up over neighbouring cells, and a plainly good neighbour takes none away."""
        return _smoothed(functional.softplus(self.logits(cells) + 4)[:, None], 3)


class Template(nn.Module):
    """How far each place is from that place on good parts: the log of a Mahalanobis distance.

    It finds what is no flaw in itself, such as a missing hole or another product.
    """

    mean: Tensor
    whitening: Tensor
    usual: Tensor

    def __init__(self, good_grids: Tensor) -> None:
        super().__init__()
        self.register_buffer("mean", good_grids.mean(0))
        samples = (good_grids - self.mean).flatten(0, 2)
        samples = samples[torch.randperm(len(samples))[:_MOST_SAMPLES]]
        variances, axes = torch.linalg.eigh((samples.T @ samples).double() / len(samples))
        # The second term keeps identical images from making every distance infinite.
        floor = 0.01 * variances.mean() + 1e-4 * self.mean.square().mean() + 1e-12
        self.register_buffer("whitening", (axes / (variances + floor).sqrt()).float())
        self.register_buffer("usual", _smoothed(self._distances(good_grids).mean(0, keepdim=True), 3))

    def _distances(self, grids: Tensor) -> Tensor:
        return ((grids - self.mean) @ self.whitening).square().mean(3)[:, None] + 0.05

    def forward(self, grids: Tensor) -> Tensor:
        return torch.log(self._distances(grids) / self.usual)


class Panel(nn.Module):
    """The mean of several judges of one kind: 0 at the edge of normal, and -1 for a typical good image."""

    def __init__(self, judges: Sequence[nn.Module], typical: float, edge: float) -> None:
        super().__init__()
        self.judges = nn.ModuleList(judges)
        self.typical, self.edge = typical, edge

    def forward(self, features: Tensor) -> Tensor:
        mean = torch.stack([judge(features) for judge in self.judges]).mean(0)
        return (mean - self.edge) / (self.edge - self.typical)


class AnomalyNet(nn.Module):
    """From uint8 (1, 1, height, width) to a score of 0-1 for each cell, where 0.5 is the edge of normal."""

    def __init__(self, features: Features, spotters: Panel, templates: Panel) -> None:
        super().__init__()
        self.features, self.spotters, self.templates = features, spotters, templates

    def forward(self, image: Tensor) -> Tensor:
        cells, grid = self.features(image)
        # The templates' scale is steeper, so that their noise on normal images stays below the spotters' scores.
        excess = torch.maximum(self.spotters(cells), 3 * _resized(self.templates(grid), cells.shape[1:3]))
        # A sigmoid would round all gross defects to 1.
        return 0.5 + 0.5 * excess / (1 + excess.abs())
