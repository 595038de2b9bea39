"""Pretrained backbones, from the model hub or from a file."""

from dataclasses import dataclass
from pathlib import Path

import timm
from torch import nn

from station.domain import InputError

MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"


@dataclass(frozen=True)
class Backbone:
    """The weights that training starts from. `file` holds them on a PC with no internet. `depth` picks a ResNet."""

    pretrained: bool = True
    file: Path | None = None
    depth: int | None = None
    channels: int = 1
    """1 for grey images, and 3 for colour."""

    def create(self, name: str = MOBILENET) -> nn.Module:
        """The timm network of that name."""
        source = {"file": str(self.file)} if self.file else None
        try:
            return timm.create_model(name, self.pretrained, pretrained_cfg_overlay=source, in_chans=self.channels)
        except Exception as error:  # The hub's client and the weight loaders share no base class.
            page, cause = f"https://huggingface.co/timm/{name}", str(error).strip().partition("\n")[0]
            if self.file:
                raise InputError(
                    f"{self.file}: this is not the model.safetensors of {page}, which this network needs"
                ) from error
            raise InputError(
                f"the backbone's weights cannot be downloaded ({cause}). "
                f"Download model.safetensors from {page} on another PC, and name it with --backbone"
            ) from error


def licence_of(name: str) -> str:
    return str(timm.get_pretrained_cfg(name).license)  # type: ignore[union-attr]
