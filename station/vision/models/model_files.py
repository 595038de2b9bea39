"""The files in a model's folder. Loading them reads the manifest, and does not open the model."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from station.config import YamlFile
from station.vision.appearance.file import APPEARANCE_FILE, AppearanceFile
from station.vision.models.manifest import MODEL_FILE, Manifest
from station.vision.models.onnx_file import read_onnx


@dataclass(frozen=True)
class ModelFiles:
    """A model's manifest, and where its ONNX file and its appearance check lie."""

    manifest: Manifest
    onnx: Path
    appearance: AppearanceFile | None = None

    def read(self) -> bytes:
        """The model with all its weights, also those from other files. The manifest's hash is of these bytes."""
        return read_onnx(self.onnx)

    def appearance_for(self, picture: str) -> AppearanceFile | None:
        """The model's appearance check, if its good images were cut by the steps that have this picture hash."""
        entry = self.manifest.appearance
        return self.appearance if entry and entry.picture == picture else None


def load_model(manifest_file: Path) -> ModelFiles:
    """Read a manifest. If it has no hash, it gets that of the ONNX file, so that its version follows that file too."""
    manifest, folder = YamlFile(manifest_file).read(Manifest), manifest_file.parent
    sha256 = manifest.sha256 or hashlib.sha256(read_onnx(folder / MODEL_FILE)).hexdigest()
    appearance = AppearanceFile(folder / APPEARANCE_FILE, manifest.appearance.sha256) if manifest.appearance else None
    return ModelFiles(manifest.model_copy(update={"sha256": sha256}), folder / MODEL_FILE, appearance)
