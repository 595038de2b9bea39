"""The station file: everything that belongs to one machine."""

from typing import Annotated, Literal

from pydantic import Field

from station.core.yamlfile import Section


class Inference(Section):
    """With `threads` at 0, ONNX Runtime uses every physical core."""

    device: Literal["cpu", "cuda", "tensorrt"] = "cpu"
    threads: Annotated[int, Field(ge=0, le=256)] = 0
