"""The pretrained vision transformer, which describes each patch of an image with four feature vectors."""

from dataclasses import dataclass
from typing import Any

import torch
from timm.layers.pos_embed import resample_abs_pos_embed
from torch import Tensor, nn
from torch.nn import functional

from station.training.networks.blocks import brightness

DINOV2 = "vit_small_patch14_reg4_dinov2.lvd142m"
PATCH = 14
LEVELS = (3, 6, 9, 12)
"""The blocks whose outputs are used. The early ones describe texture, and the late ones describe shapes."""


@dataclass(frozen=True)
class PatchGrid:
    """The patches into which each tile is divided. `shrink` is how many times larger a usual tile is than the grid."""

    rows: int
    columns: int
    shrink: float

    @property
    def patches(self) -> int:
        return self.rows * self.columns


def in_16_bits(values: Tensor) -> Tensor:
    """The values, rounded so that the exported file can hold them in half the space."""
    return values.half().float()


class PatchTransformer(nn.Module):
    """Takes one image of any size. Gives vectors of length 1, as (levels, patches, channels)."""

    position_embedding: Tensor
    extra_tokens: Tensor

    def __init__(self, pretrained: Any, grid: PatchGrid) -> None:
        super().__init__()
        self.grid, self.embedding, self.blocks = grid, pretrained.patch_embed.proj, pretrained.blocks
        places = resample_abs_pos_embed(pretrained.pos_embed, [grid.rows, grid.columns], num_prefix_tokens=0)
        self.register_buffer("position_embedding", places.detach())
        self.register_buffer("extra_tokens", torch.cat([pretrained.cls_token, pretrained.reg_token], 1).detach())
        for weights in self.blocks.parameters():
            weights.data = in_16_bits(weights.data)
        self.eval().requires_grad_(False)

    def forward(self, image: Tensor) -> Tensor:
        patches = self.embedding(self._resized(image)).flatten(2).transpose(1, 2)
        tokens, levels = torch.cat([self.extra_tokens, patches + self.position_embedding], 1), []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in LEVELS:
                levels.append(tokens[:, self.extra_tokens.shape[1] :])
        return functional.normalize(torch.cat(levels), dim=2)

    def _resized(self, image: Tensor) -> Tensor:
        """Each new pixel is a mean of several, so that no thin line is lost between two of them."""
        pixels, times = image.float(), int(self.grid.shrink) + 1
        size = (self.grid.rows * PATCH * times, self.grid.columns * PATCH * times)
        resized = functional.avg_pool2d(functional.interpolate(pixels, size=size, mode="bilinear"), times)
        return 2 * (resized / brightness(pixels) - 1)
