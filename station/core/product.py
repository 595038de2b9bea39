"""A recipe together with the manifests and calibrations that it names, checked against each other."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from station.core.calibration import Calibration
from station.core.errors import InputError
from station.core.library import Library
from station.core.manifest import GOOD, MODEL_FILE, Manifest
from station.core.recipe import Recipe, Region, Rule, View
from station.core.yamlfile import Key, YamlFile, fingerprint


@dataclass(frozen=True)
class ModelFiles:
    manifest: Manifest
    onnx: Path

    def read(self) -> bytes:
        try:
            return self.onnx.read_bytes()
        except OSError as error:
            raise InputError(f"{self.onnx}: {error.strerror}") from error


def load_model(manifest: Path) -> ModelFiles:
    """A manifest without a hash takes the file's, so that versions follow the file all the same."""
    files = ModelFiles(YamlFile(manifest).read(Manifest), manifest.parent / MODEL_FILE)
    sha256 = files.manifest.sha256 or hashlib.sha256(files.read()).hexdigest()
    return replace(files, manifest=files.manifest.model_copy(update={"sha256": sha256}))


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
    def rendered_only(self) -> bool:
        """Whether one of its models has never seen a real part."""
        return any(files.manifest.rendered_only for files in self.models.values())

    @property
    def title(self) -> str:
        return self.name + (" (its model has seen only rendered parts)" if self.rendered_only else "")

    def as_json(self) -> dict[str, object]:
        """What `title` says, for scripts."""
        return {"recipe": self.name, "rendered_only": self.rendered_only}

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
            problems += _load_models(key, region, library, models)
            problems += _rule_problems((*key, "rules"), view, region, models.get(region.model))
    if problems:
        raise InputError(*(file.problem(key, message) for key, message in problems))
    return Product(path.stem, recipe, models, calibrations)


def _load_models(key: Key, region: Region, library: Library, models: dict[str, ModelFiles]) -> list[tuple[Key, str]]:
    """Add the region's models to `models`, and return what is wrong with them."""
    problems = []
    for name, place in zip(region.models, [(*key, "model"), (*key, "anomaly", "model")], strict=False):
        try:
            if name not in models:
                models[name] = load_model(library.manifest(name))
        except InputError as error:
            problems += [(place, problem) for problem in error.problems]
    if region.anomaly and (beside := models.get(region.anomaly.model)) and beside.manifest.task != "anomaly":
        problems.append(((*key, "anomaly", "model"), f"its task is {beside.manifest.task}, not anomaly"))
    return problems


def _class_problems(rule: Rule, manifest: Manifest) -> Iterator[tuple[str, str]]:
    if rule.kind == GOOD:
        yield "class", f"{GOOD!r} is no defect, so it takes no rule"
    elif rule.kind not in manifest.classes:
        yield "class", f"the model has no class {rule.kind!r}; it has {', '.join(manifest.defect_classes)}"
    if manifest.task == "classification":
        for limit in rule.model_dump(exclude_defaults=True, exclude={"kind", "verdict", "score"}):
            yield limit, "a classifier does not measure, place or count defects, so this limit could pass a bad part"


def _rule_problems(key: Key, view: View, region: Region, model: ModelFiles | None) -> Iterator[tuple[Key, str]]:
    for n, rule in enumerate(region.rules):
        if model:
            yield from (((*key, n, name), problem) for name, problem in _class_problems(rule, model.manifest))
        if rule.zone and rule.zone not in region.zones:
            yield (*key, n, "zone"), f"the region has no zone {rule.zone!r}"
        for name, value in (("area_mm2", rule.area_mm2), ("length_mm", rule.length_mm)):
            if value and not view.calibration:
                yield (*key, n, name), f"{value:g} is in millimetres, but the view names no calibration"
