"""Pretrained backbones, from the model hub or from files."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import timm
from torch import nn

from station.domain import InputError
from station.vision import ModelInput

MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"


@dataclass(frozen=True)
class Backbone:
    """The weights that training starts from. `files` hold them on a PC with no internet. `depth` picks a ResNet."""

    pretrained: bool = True
    files: tuple[Path, ...] = ()
    depth: int | None = None
    channels: int = 1
    """1 for grey images, and 3 for colour."""

    def for_input(self, spec: ModelInput) -> "Backbone":
        return replace(self, channels=3 if spec.needs_colour else 1)

    def has_weights_of(self, name: str) -> bool:
        """False if there are `files`, but none of them is for this network."""
        return not self.files or self._from_files(name) is not None

    def create(self, name: str = MOBILENET) -> nn.Module:
        """The timm network of that name."""
        page = f"https://huggingface.co/timm/{name}"
        if self.files:
            if (network := self._from_files(name)) is None:
                files = ", ".join(map(str, self.files))
                raise InputError(f"{files}: this is not the model.safetensors of {page}, which this network needs")
            return network
        try:
            return timm.create_model(name, self.pretrained, in_chans=self.channels)
        except Exception as error:  # The hub's client and the weight loaders share no base class.
            cause = str(error).strip().partition("\n")[0]
            raise InputError(
                f"the backbone's weights cannot be downloaded ({cause}). "
                f"Download model.safetensors from {page} on another PC, and name it with --backbone"
            ) from error

    def _from_files(self, name: str) -> nn.Module | None:
        for file in self.files:
            with suppress(Exception):  # The weight loaders' errors share no base class.
                source = {"file": str(file)}
                return timm.create_model(name, pretrained=True, pretrained_cfg_overlay=source, in_chans=self.channels)
        return None


def licence_of(name: str) -> str:
    return str(timm.get_pretrained_cfg(name).license)  # type: ignore[union-attr]
