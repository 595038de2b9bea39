"""The archive of every recipe version that has run, with its models. A file that versions share is stored once."""

import hashlib
import json
import logging
import re
from pathlib import Path
from typing import Any

from station.config import Section, StationContext
from station.domain import InputError, OperationError
from station.recipe import LoadedRecipe, Recipe, with_step_files
from station.system import write_atomically
from station.vision.appearance import AppearanceFile
from station.vision.calibration import Calibration
from station.vision.models import Manifest, ModelFiles, read_onnx
from station.vision.steps import StepFile

log = logging.getLogger(__name__)


def archive_recipe(context: StationContext, loaded_recipe: LoadedRecipe) -> None:
    """Writes the files of this version that are missing or damaged. Raises InputError or OSError."""
    for files in loaded_recipe.models.values():
        _archive_model(context, files.onnx, files.manifest.sha256)
    for file in _other_files(loaded_recipe):
        if not matches_checksum(_file_by_checksum(context, file.sha256)):
            _write(_file_by_checksum(context, file.sha256), file.read())
    entry = archived_recipe_file(context, loaded_recipe.version)
    content = {
        "name": loaded_recipe.name,
        "recipe": section_values(loaded_recipe.recipe),
        "manifests": {name: section_values(files.manifest) for name, files in loaded_recipe.models.items()},
        "calibrations": {name: section_values(calibration) for name, calibration in loaded_recipe.calibrations.items()},
        "appearances": [[*place, check.sha256] for place, check in sorted(loaded_recipe.appearances.items())],
    }
    if loaded_recipe.step_files:
        content["step_files"] = {name: file.sha256 for name, file in loaded_recipe.step_files.items()}
    data = json.dumps(content, indent=1).encode()
    if not entry.is_file() or entry.read_bytes() != data:
        write_atomically(entry, data)


def archive_recipe_if_missing(context: StationContext, loaded_recipe: LoadedRecipe) -> None:
    """Archives the version again if somebody has cleared the archive. It is quick enough for every part."""
    if not archived_recipe_file(context, loaded_recipe.version).is_file():
        archive_recipe(context, loaded_recipe)


def load_archived_recipe(context: StationContext, version: str) -> LoadedRecipe:
    if not re.fullmatch("[0-9a-f]{16}", version) or not (entry := archived_recipe_file(context, version)).is_file():
        raise OperationError("not_archived", f"Version {version[:40]!r} is not in the archive")
    try:
        content = json.loads(entry.read_bytes())
        manifests = {name: Manifest.model_validate(values) for name, values in content["manifests"].items()}
        loaded_recipe = LoadedRecipe(
            content["name"],
            with_step_files(
                Recipe.model_validate(content["recipe"]),
                lambda file: _step_file(context, file.name, content["step_files"][file.name]),
            ),
            {name: _model(context, manifest) for name, manifest in manifests.items()},
            {name: Calibration.model_validate(values) for name, values in content["calibrations"].items()},
            {
                (view, region): _appearance_file(context, sha256)
                for view, region, sha256 in content.get("appearances", ())
            },
        )
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise OperationError("not_archived", f"{entry} cannot be read. Run 'station repair'") from error
    if loaded_recipe.version != version:
        raise OperationError("not_archived", f"{entry} has been changed since it was archived. Run 'station repair'")
    return loaded_recipe


def load_and_verify_archived_recipe(context: StationContext, version: str) -> LoadedRecipe:
    """Loads a version, and also compares its models and other files with their checksums."""
    loaded_recipe = load_archived_recipe(context, version)
    if damaged := [file for file in archived_files(context, loaded_recipe)[1:] if not matches_checksum(file)]:
        raise OperationError("not_archived", f"{damaged[0]} is missing, or has been changed since it was archived")
    return loaded_recipe


def _model(context: StationContext, manifest: Manifest) -> ModelFiles:
    check = _appearance_file(context, manifest.appearance.sha256) if manifest.appearance else None
    return ModelFiles(manifest, _file_by_checksum(context, manifest.sha256), check)


def _appearance_file(context: StationContext, sha256: str) -> AppearanceFile:
    return AppearanceFile(_file_by_checksum(context, sha256), sha256)


def _step_file(context: StationContext, name: str, sha256: str) -> StepFile:
    return StepFile(name, sha256, _file_by_checksum(context, sha256))


def _other_files(loaded_recipe: LoadedRecipe) -> list[AppearanceFile | StepFile]:
    """All files of the version besides its models."""
    return [*loaded_recipe.appearance_files, *loaded_recipe.step_files.values()]


def archived_versions(context: StationContext) -> list[str]:
    """The versions that have a recipe file in the archive, even a damaged one."""
    return [path.stem for path in archived_recipe_file(context, "any").parent.glob("[0-9a-f]" * 16 + ".json")]


def archived_files(context: StationContext, loaded_recipe: LoadedRecipe) -> list[Path]:
    """The files of this version in the archive. The recipe's own file comes first."""
    hashes = [each.manifest.sha256 for each in loaded_recipe.models.values()]
    hashes += [file.sha256 for file in _other_files(loaded_recipe)]
    return [
        archived_recipe_file(context, loaded_recipe.version),
        *(_file_by_checksum(context, sha256) for sha256 in hashes),
    ]


def matches_checksum(file: Path) -> bool:
    return file.is_file() and hashlib.sha256(file.read_bytes()).hexdigest() == file.name


def _archive_model(context: StationContext, source: Path, sha256: str) -> None:
    target = _file_by_checksum(context, sha256)
    if matches_checksum(target):
        return
    data = read_onnx(source)
    if hashlib.sha256(data).hexdigest() != target.name:
        raise InputError(f"{source} has changed since it was loaded. Load the recipe again")
    _write(target, data)


def _write(target: Path, data: bytes) -> None:
    if target.exists():
        log.warning("%s was damaged, and is archived again. Check the disk, and run 'station check'", target)
    write_atomically(target, data)


def section_values(section: Section) -> dict[str, Any]:
    return section.model_dump(mode="json", exclude_defaults=True)


def archived_recipe_file(context: StationContext, version: str) -> Path:
    return context.database.with_name("archive") / "products" / f"{version}.json"


def _file_by_checksum(context: StationContext, sha256: str) -> Path:
    return context.database.with_name("archive") / "files" / sha256.lower()
