"""Packing one part's frames, record and exact recipe version into a folder in which `station inspect` runs."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from station.config import STATION_FILE, StationContext, as_yaml, fingerprint
from station.operations.parts.lookup import part_details
from station.operations.parts.zip_stream import stream_zip
from station.recipe import STEP_FILES_FOLDER, LoadedRecipe, released_appearance_path, with_step_files
from station.store import load_and_verify_archived_recipe, section_values
from station.system import encode_image, require_empty
from station.vision.appearance import APPEARANCE_FILE
from station.vision.calibration import measured_calibration_path
from station.vision.defects import as_jpeg
from station.vision.models import MANIFEST_FILE, MODEL_FILE

_PICTURE_SIDE = 2048
_NO_STATION = b"# No station runs here. This file keeps another station's calibrations from replacing this folder's.\n"
_README = """Part {name}, record {part.id}: {outcome}, by version {part.recipe_version} of {part.recipe}.

record.json  the record
frames/      what the cameras delivered, without loss
found/       the same, or else the compressed images, with the defects drawn
recipes/, models/, calibration/, patterns/, appearance/  the recipe version that inspected it

{advice}
"""


@dataclass(frozen=True)
class PartPackage:
    """The `files` of one part by their path in the folder, and the `commands` that inspect its frames again there."""

    files: Mapping[str, bytes]
    recipe: str
    commands: list[str]

    @property
    def advice(self) -> str:
        if self.commands:
            return "To inspect its frames again, run in the folder:"
        return "No lossless frame of the part is stored, so it cannot be inspected again."


def package_part_to_folder(context: StationContext, record: int, folder: Path) -> PartPackage:
    require_empty(folder)
    package = _gather(context, record)
    for name, data in package.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return package


def package_part_as_zip(context: StationContext, record: int) -> Iterator[bytes]:
    return stream_zip(_gather(context, record).files.items())


def _gather(context: StationContext, record: int) -> PartPackage:
    details = part_details(context, record)
    loaded_recipe = load_and_verify_archived_recipe(context, details.part.recipe_version)
    recipe = f"recipes/{_safe_file_name(details.part.recipe)}.yaml"
    files = {
        STATION_FILE: _NO_STATION,
        recipe: _recipe_file(loaded_recipe),
        **dict(_named_files(loaded_recipe, Path(recipe).stem)),
    }
    commands = []
    for number, view in enumerate((view.name for view in loaded_recipe.recipe.views), 1):
        if view in details.stored_images.files:
            frame = f"frames/{number}-{_safe_file_name(view)}.png"
            files[frame] = encode_image(details.frame(view), ".png")
            commands.append(shlex.join(["station", "inspect", "--recipe", recipe, "--view", view, frame]))
        if view in details.stored_images.images:
            files[f"found/{number}-{_safe_file_name(view)}.jpg"] = as_jpeg(details.picture(view, _PICTURE_SIDE))
    package = PartPackage(files, recipe, commands)
    files["record.json"] = json.dumps(details.as_json(), indent=1).encode()
    outcome = details.part.outcome + ("" if details.part.confirmed else " (unconfirmed)")
    name = str(details.part.part_id) + (f", position {details.part.position.name}" if details.part.position else "")
    advice = "\n".join([package.advice, *commands])
    files["README.txt"] = _README.format(part=details.part, name=name, outcome=outcome, advice=advice).encode()
    return package


def _recipe_file(loaded_recipe: LoadedRecipe) -> bytes:
    values = section_values(
        with_step_files(loaded_recipe.recipe, lambda file: replace(file, name=_safe_file_name(file.name)))
    )
    for view in values["views"]:
        if "calibration" in view:
            view["calibration"] = _safe_file_name(view["calibration"])
        for region in view["regions"]:
            for user in (region, region.get("anomaly")):
                if user and "model" in user:
                    user["model"] = _safe_file_name(user["model"])
    return as_yaml(values)


def _named_files(loaded_recipe: LoadedRecipe, recipe: str) -> Iterator[tuple[str, bytes]]:
    for name, model in loaded_recipe.models.items():
        yield f"models/{_safe_file_name(name)}/{MODEL_FILE}", model.read()
        yield f"models/{_safe_file_name(name)}/{MANIFEST_FILE}", as_yaml(section_values(model.manifest))
        if model.appearance:
            yield f"models/{_safe_file_name(name)}/{APPEARANCE_FILE}", model.appearance.read()
    for name, file in loaded_recipe.step_files.items():
        yield f"{STEP_FILES_FOLDER}/{_safe_file_name(name)}", file.read()
    for view in loaded_recipe.recipe.views:
        for region in view.regions:
            if check := loaded_recipe.appearances.get((view.name, region.name)):
                yield released_appearance_path(Path(), recipe, view, region).as_posix(), check.read()
        if calibration := loaded_recipe.calibration_of(view):
            name = _safe_file_name(view.calibration) if view.calibration else view.camera
            yield measured_calibration_path(Path(), name).as_posix(), as_yaml(section_values(calibration))


def _safe_file_name(name: str) -> str:
    """Makes a file name. A recipe may name a model or a calibration by a path, which would lead out of the folder."""
    plain = re.sub(r'[\x00-\x1f"%*/:<>?\\|]', "_", name).strip(". ")[-60:]
    return name if plain == name else f"{plain}-{fingerprint(name)[:8]}"
