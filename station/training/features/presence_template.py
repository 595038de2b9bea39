"""Finding that something is absent which every good part has in one place, such as a hole."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from station.training.anomaly.fitting import TILE_POSITIONS
from station.training.features.good_patches import ImagePatches
from station.training.features.transformer import PatchGrid, in_16_bits

_LEVEL = 1
_FEWEST_TILES = 3
_SURROUNDINGS = 5
_SPREAD_FLOOR = 2
_LOWEST_LIMIT, _LIMIT_SPREADS = 3.0, 3


class PresenceTemplate(nn.Module):
    """Knows how each place of a good part stands out from its surroundings, and scores how much of that is lacking.

    A patch bank cannot find this, because the plain surface in the place of a hole is a good patch somewhere else.
    The score is 1 at the limit of what good parts lack. Each position of a tile in the region has its own template, and
    a new tile is compared with the one that it fits best.
    """

    directions: Tensor
    usual: Tensor
    allowed: Tensor

    def __init__(self, goods: Sequence[ImagePatches], grid: PatchGrid) -> None:
        super().__init__()
        self.grid = grid
        positions = (
            [tile for good in goods for tile in good.features[n::TILE_POSITIONS]] for n in range(TILE_POSITIONS)
        )
        fits = [self._fit(tiles) for tiles in positions if len(tiles) >= _FEWEST_TILES]
        for name, values in zip(("directions", "usual", "allowed"), zip(*fits, strict=True), strict=True):
            self.register_buffer(name, torch.cat(values))

    def forward(self, features: Tensor) -> Tensor:
        """Takes (levels, patches, channels), and gives a score for each patch."""
        lacking = (self.usual - _presence(self._contrast(features), self.directions)) / self.allowed
        return lacking[lacking.relu().square().sum(1).argmin()]

    def _fit(self, tiles: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        total = sum((self._contrast(tile.float()) for tile in tiles), torch.zeros(1))
        contrasts = (self._contrast(tile.float()) for tile in tiles)
        # Each tile is compared with the others alone, as a new one will be.
        found = torch.cat([_presence(own, functional.normalize(total - own)) for own in contrasts])
        count, deviations = len(found), found - found.mean(0)
        others_squares = deviations.square().sum(0) - deviations.square() * count / (count - 1)
        floor = _SPREAD_FLOOR * found.std(0).median() + 1e-3
        lacking = -deviations * count / (count - 1) / (others_squares.clamp(min=0) / (count - 2)).sqrt().hypot(floor)
        worst = lacking.amax(1)
        limit = max(_LOWEST_LIMIT, float(worst.mean() + _LIMIT_SPREADS * worst.std()))
        return in_16_bits(functional.normalize(total)), found.mean(0)[None], limit * found.std(0).hypot(floor)[None]

    def _contrast(self, features: Tensor) -> Tensor:
        maps = features[_LEVEL].T.reshape(1, -1, self.grid.rows, self.grid.columns)
        return maps - functional.avg_pool2d(maps, _SURROUNDINGS, 1, _SURROUNDINGS // 2, count_include_pad=False)


def _presence(contrast: Tensor, directions: Tensor) -> Tensor:
    """How strongly each place shows what is expected there. It may lie one patch away."""
    rows, columns = directions.shape[2:]
    padded = functional.pad(contrast, (1, 1, 1, 1))
    shifted = (padded[..., y : y + rows, x : x + columns] for y in range(3) for x in range(3))
    return torch.stack([(each * directions).sum(1) for each in shifted]).amax(0).flatten(1)
