"""A recipe together with the manifests and calibrations that it names, checked against each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from station.core.calibration import Calibration
from station.core.errors import InputError
from station.core.library import Library
from station.core.manifest import MODEL_FILE, Manifest
from station.core.recipe import Recipe, Region, View
from station.core.yamlfile import Key, YamlFile, fingerprint


@dataclass(frozen=True)
class ModelFiles:
    manifest: Manifest
    onnx: Path


@dataclass(frozen=True)
class Product:
    """`models` and `calibrations` are keyed by the names that the recipe uses."""

    name: str
    recipe: Recipe
    models: Mapping[str, ModelFiles]
    calibrations: Mapping[str, Calibration]

    @cached_property
    def model_versions(self) -> dict[str, str]:
        return {name: files.manifest.sha256[:16] for name, files in self.models.items()}

    @cached_property
    def calibration_versions(self) -> dict[str, str]:
        return {name: calibration.version for name, calibration in self.calibrations.items()}

    @cached_property
    def version(self) -> str:
        """Changes with anything that can change a verdict."""
        manifests = [files.manifest.version for files in self.models.values()]
        return fingerprint(self.recipe.version, *manifests, *self.calibration_versions.values())

    @property
    def checksum(self) -> int:
        """The version's first 32 bits, for the PLC."""
        return int(self.version[:8], 16)

    @property
    def title(self) -> str:
        rendered = any(files.manifest.trained_on == "rendered parts" for files in self.models.values())
        return self.name + (" (its model has seen only rendered parts)" if rendered else "")

    def only(self, view: str) -> "Product":
        """For judging one view's pictures apart from the others."""
        views = tuple(each for each in self.recipe.views if each.name == view)
        return replace(self, recipe=self.recipe.model_copy(update={"views": views}))


def find_recipe(name_or_path: str) -> Path:
    """A file's path, a recipe of the station in the current folder, or a shipped recipe."""
    return Library(Path(), Path()).recipe(name_or_path)


def load_product(path: Path) -> Product:
    file = YamlFile(path)
    recipe = file.read(Recipe)
    library = Library.around(path)
    models: dict[str, ModelFiles] = {}
    calibrations: dict[str, Calibration] = {}
    problems: list[tuple[Key, str]] = []
    for v, view in enumerate(recipe.views):
        try:
            if view.calibration and view.calibration not in calibrations:
                calibrations[view.calibration] = YamlFile(library.calibration(view.calibration)).read(Calibration)
        except InputError as error:
            problems += [(("views", v, "calibration"), problem) for problem in error.problems]
        for r, region in enumerate(view.regions):
            key = ("views", v, "regions", r)
            try:
                if region.model not in models:
                    manifest = library.manifest(region.model)
                    models[region.model] = ModelFiles(YamlFile(manifest).read(Manifest), manifest.parent / MODEL_FILE)
            except InputError as error:
                problems += [((*key, "model"), problem) for problem in error.problems]
            problems += _rule_problems((*key, "rules"), view, region, models.get(region.model))
    if problems:
        raise InputError(*(file.problem(key, message) for key, message in problems))
    return Product(path.stem, recipe, models, calibrations)


def _rule_problems(key: Key, view: View, region: Region, model: ModelFiles | None) -> Iterator[tuple[Key, str]]:
    for n, rule in enumerate(region.rules):
        if model and rule.kind not in model.manifest.classes:
            known = ", ".join(model.manifest.classes)
            yield (*key, n, "class"), f"the model has no class {rule.kind!r}; it has {known}"
        if rule.zone and rule.zone not in region.zones:
            yield (*key, n, "zone"), f"the region has no zone {rule.zone!r}"
        for name, value in (("area_mm2", rule.area_mm2), ("length_mm", rule.length_mm)):
            if value and not view.calibration:
                yield (*key, n, name), f"{value:g} is in millimetres, but the view names no calibration"
