"""From a trained network to a model folder that the line can load."""

import hashlib
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from station.core.config import Inference
from station.core.manifest import MANIFEST_FILE, MODEL_FILE
from station.core.yamlfile import write_yaml
from station.teach.compact import SIZE_MULTIPLE, CompactNet
from station.vision.runtime import Network, reference_pattern, sample_output

_OPSET = 17
_REFERENCE_SIZE = (160, 96)
_REFERENCE_VALUES = 32


class _FromPixels(nn.Module):
    """Normalisation goes inside the file, so that no caller can do it differently."""

    def __init__(self, network: CompactNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        image = image.float()
        defect, classes = self.network(image, image.mean((2, 3), keepdim=True).clamp(min=1))
        return defect.sigmoid(), classes


def export(network: CompactNet, classes: Sequence[str], folder: Path, *, rendered: bool) -> None:
    """Write the ONNX file, and a manifest whose reference output is PyTorch's own."""
    module = _FromPixels(network).eval()
    names = ["defect", "classes"]
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        # The newer exporter writes this machine's source paths into the file.
        torch.onnx.export(
            module,
            (torch.zeros(1, 1, 64, 64, dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET,
            input_names=["image"],
            output_names=names,
            dynamic_axes={name: {2: f"{name}_height", 3: f"{name}_width"} for name in ["image", *names]},
        )
    pattern = reference_pattern(*_REFERENCE_SIZE)
    with torch.no_grad():
        outputs = module(torch.from_numpy(pattern)[None, None])
    expected = {name: output[0].numpy() for name, output in zip(names, outputs, strict=True)}
    for name, output in Network(file.getvalue(), Inference()).run(pattern).items():
        np.testing.assert_allclose(output, expected[name], atol=2e-3, err_msg="the export differs from PyTorch")

    samples = {name: sample_output(output, _REFERENCE_VALUES).tolist() for name, output in expected.items()}
    manifest = {
        "format": 1,
        "task": "segmentation",
        "classes": list(classes),
        "input": {"size_multiple": SIZE_MULTIPLE},
        "sha256": hashlib.sha256(file.getvalue()).hexdigest(),
        "trained_on": "rendered parts" if rendered else "photographs",
        "reference": {
            "width": _REFERENCE_SIZE[0],
            "height": _REFERENCE_SIZE[1],
            "outputs": {name: [round(value, 4) for value in values] for name, values in samples.items()},
        },
    }
    write_yaml(folder / MANIFEST_FILE, manifest)
    (folder / MODEL_FILE).write_bytes(file.getvalue())
