"""A manifest: everything that belongs to one model."""

from typing import Annotated, Literal

from pydantic import Field

from station.core.yamlfile import Name, Section

MANIFEST_FILE = "manifest.yaml"
MODEL_FILE = "model.onnx"
GOOD = "good"
ANOMALY = "anomaly"

Task = Literal["segmentation", "instances", "boxes", "classification", "anomaly"]


class ModelInput(Section):
    """One grey image, 8 bits, as (1, 1, height, width), padded so that both sides are multiples."""

    size_multiple: Annotated[int, Field(ge=1, le=128)] = 16


class Reference(Section):
    """Evenly spaced values of each output, for a test pattern of this size."""

    width: Annotated[int, Field(ge=16, le=4096)]
    height: Annotated[int, Field(ge=16, le=4096)]
    outputs: Annotated[dict[Name, Annotated[tuple[float, ...], Field(min_length=8)]], Field(min_length=1)]


class Manifest(Section):
    format: Literal[1] = 1
    task: Literal["segmentation"]
    classes: Annotated[tuple[Name, ...], Field(min_length=1, max_length=254)]
    input: ModelInput = ModelInput()
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]
    trained_on: Literal["photographs", "rendered parts"] = "photographs"
    example: bool = False
    reference: Reference
