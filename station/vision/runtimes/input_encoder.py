"""Turning an image into the numbers that a model takes."""

from functools import cached_property

import cv2
import numpy as np

from station.domain import Array, as_8_bit
from station.vision.model_spec import ModelInput


class InputEncoder:
    """Orders and normalises the channels for one model. It raises ValueError if the manifest does not fit the file.

    A float input gets all 16 bits of an image that has them. A grey image goes to every channel.
    """

    def __init__(self, dtype: str, channels: int, spec: ModelInput) -> None:
        self._dtype, self._channels, self._spec = dtype, channels, spec
        if spec.needs_colour and channels != 3:
            raise ValueError(f"input.channels is {spec.channels}, but the model has one channel. Remove input.channels")
        plain = ModelInput()
        if dtype == "uint8" and (spec.white, spec.mean, spec.std) != (plain.white, plain.mean, plain.std):
            raise ValueError("the model takes uint8. Remove input.white, input.mean and input.std")
        if not {len(spec.mean), len(spec.std)} <= {1, channels}:
            raise ValueError(f"input.mean and input.std need one value, or one for each of its channels ({channels})")
        self._table_of_8_bits = self._table(255)

    def encode(self, image: Array) -> Array:
        """The image as (channels, height, width), with the model's margin around it."""
        if margin := self._spec.margin:
            image = np.pad(image, [(margin, margin)] * 2 + [(0, 0)] * (image.ndim - 2), "reflect")
        takes_bytes = self._dtype == "uint8"
        image = as_8_bit(image) if takes_bytes else image
        table = self._table_of_8_bits if image.dtype == np.uint8 else self._table_of_16_bits
        if image.ndim == 2:
            return image[None] if takes_bytes and self._channels == 1 else table.take(image, 1)
        planes = cv2.split(image)[:: -1 if self._spec.channels == "rgb" else 1]
        return np.stack(planes if takes_bytes else [own.take(plane) for own, plane in zip(table, planes, strict=True)])

    @cached_property
    def _table_of_16_bits(self) -> Array:
        return self._table(65535)

    def _table(self, highest: int) -> Array:
        """For each channel, the number that stands for each value of a pixel."""
        values, spec = np.tile(np.arange(highest + 1), (self._channels, 1)), self._spec
        if self._dtype == "uint8":
            return values.astype(self._dtype)
        mean, std = np.array(spec.mean)[:, None], np.array(spec.std)[:, None]
        return np.asarray((values * spec.white / highest - mean) / std, self._dtype)
