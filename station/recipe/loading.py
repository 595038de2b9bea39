"""Loading a recipe together with the models, calibrations, appearance checks and other files that it uses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from station.config import STATION_FILE, Key, StationConfig, YamlFile, fingerprint
from station.domain import InputError, OperationError
from station.recipe.appearance_files import example_appearance, picture_hash, released_appearance_path
from station.recipe.library import RecipeLibrary
from station.recipe.plc_checks import plc_output_problems
from station.recipe.rule_checks import master_problems, rule_problems, tool_problems
from station.recipe.schema import Recipe, Region, View
from station.recipe.step_files import find_step_files, read_recipe_and_step_files
from station.vision.appearance import AppearanceFile
from station.vision.calibration import Calibration, calibration_name, measured_calibration_path
from station.vision.models import AppearanceEntry, ModelFiles, load_model
from station.vision.steps import StepFile


@dataclass(frozen=True)
class LoadedRecipe:
    """A recipe with all the files that it uses, which have been checked against each other.

    `models` and `calibrations` are keyed by the names in the recipe. `appearances` are the appearance checks that a
    release fitted, or that come with an example without a model, by the names of the view and the region.
    """

    name: str
    recipe: Recipe
    models: Mapping[str, ModelFiles]
    calibrations: Mapping[str, Calibration]
    appearances: Mapping[tuple[str, str], AppearanceFile] = field(default_factory=dict)
    is_unfinished: bool = False
    """Whether it was loaded only to try its steps. Otherwise a region with no model and no tool never passes."""

    @cached_property
    def model_versions(self) -> dict[str, str]:
        return {name: files.manifest.sha256[:16] for name, files in self.models.items()}

    @cached_property
    def calibration_versions(self) -> dict[str, str]:
        return {name: calibration.version for name, calibration in self.calibrations.items()}

    @cached_property
    def version(self) -> str:
        """The recipe version: a hash that changes with anything that can change a verdict."""
        manifests = [files.manifest.version for files in self.models.values()]
        calibrations = self.calibration_versions.values()
        return fingerprint(
            self.recipe.version, *manifests, *calibrations, *self.appearance_versions, *self.step_file_versions
        )

    @cached_property
    def step_files(self) -> dict[str, StepFile]:
        """The files that the recipe's steps name, by their names."""
        return find_step_files(self.recipe)

    @property
    def step_file_versions(self) -> list[str]:
        return [file.sha256 for file in self.step_files.values()]

    @cached_property
    def appearance_versions(self) -> list[str]:
        """The hashes of the appearance checks that a release fitted. A model's own check is in its manifest."""
        return [self.appearances[place].sha256 for place in sorted(self.appearances)]

    def appearance_of(self, view: View, region: Region) -> AppearanceFile | None:
        """A check that a release fitted takes the place of the one that came with a model."""
        taught = (
            self.models[name].appearance_for(picture_hash(region, colour=view.colour))
            for name in region.models
            if name in self.models
        )
        return self.appearances.get((view.name, region.name)) or next(filter(None, taught), None)

    def model_of(self, view: View, region: Region) -> ModelFiles:
        """The region's model together with the region's appearance check, so that a copy can keep both."""
        files = self.models[region.required_model]
        if not (check := self.appearance_of(view, region)):
            return files
        entry = AppearanceEntry(sha256=check.sha256, picture=picture_hash(region, colour=view.colour))
        return replace(files, manifest=files.manifest.model_copy(update={"appearance": entry}), appearance=check)

    @property
    def appearance_files(self) -> list[AppearanceFile]:
        return [*filter(None, (files.appearance for files in self.models.values())), *self.appearances.values()]

    @property
    def regions_without_appearance(self) -> list[str]:
        """The names of the regions that have no appearance check."""
        return [
            f"{view.name}/{region.name}" for view, region in self.recipe.regions if not self.appearance_of(view, region)
        ]

    def view(self, name: str | None) -> View:
        """The view with this name, or the first view if the name is None."""
        views = self.recipe.views
        if found := next((view for view in views if name in (None, view.name)), None):
            return found
        raise OperationError(
            "no_such_view", f"{self.name} has no view {name!r}; it has {', '.join(v.name for v in views)}"
        )

    def calibration_of(self, view: View) -> Calibration | None:
        return calibration_for_view(self.calibrations, view)

    @cached_property
    def with_calibrated_exposures(self) -> Recipe:
        """The recipe for the cameras, in which each exposure is corrected by its calibration."""
        views = tuple(_with_calibrated_exposure(view, self.calibration_of(view)) for view in self.recipe.views)
        return self.recipe.model_copy(update={"views": views})

    def lacks_scale(self, view: View) -> bool:
        """Whether the view has a limit in millimetres, but no calibrated scale."""
        calibration = self.calibration_of(view)
        return any(region.needs_scale for region in view.regions) and not (calibration and calibration.mm_per_pixel)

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
        """The same facts as `title`, for scripts."""
        return {"recipe": self.name, "rendered_only": self.rendered_only}

    def without_appearance(self) -> "LoadedRecipe":
        """A copy for measuring what the models find by themselves. The line never runs it."""
        models = {name: replace(files, appearance=None) for name, files in self.models.items()}
        return replace(self, models=models, appearances={})

    def only_view(self, view: str) -> "LoadedRecipe":
        """A copy with only this view, for inspecting its pictures without the other views."""
        views = tuple(each for each in self.recipe.views if each.name == view)
        return replace(self, recipe=self.recipe.model_copy(update={"views": views}))


def calibration_for_view(calibrations: Mapping[str, Calibration], view: View) -> Calibration | None:
    found = calibrations.get(calibration_name(view))
    return found if found and (view.calibration or found.measured) else None


def views_share_correction(calibrations: Mapping[str, Calibration], views: Iterable[View]) -> bool:
    """Whether the views share a calibration and a flat field, so that a frame of one can stand for the others."""
    found = ((view, calibration_for_view(calibrations, view)) for view in views)
    return len({(calibration_name(view), own.lighting_for(view).flat) if own else None for view, own in found}) == 1


def _with_calibrated_exposure(view: View, calibration: Calibration | None) -> View:
    factor = calibration.lighting_for(view).exposure_factor if calibration else 1
    return view if factor == 1 else view.model_copy(update={"exposure_us": round(view.exposure_us * factor, 2)})


def calibration_problems(loaded_recipe: LoadedRecipe, config: StationConfig) -> list[str]:
    """The reasons why the recipe must be calibrated before it runs. The line can load it for that purpose."""
    problems = []
    for view in loaded_recipe.recipe.views:
        name, calibration, camera = (
            calibration_name(view),
            loaded_recipe.calibration_of(view),
            config.cameras.get(view.camera),
        )
        if calibration is None and view.calibration:
            problems.append(f"calibration {name} has not been made yet")
        elif calibration and camera and not calibration.is_for_camera(camera):
            problems.append(f"calibration {name} was made for camera {calibration.serial}, not {camera.serial}")
        elif loaded_recipe.lacks_scale(view):
            problems.append(f"view {view.name} has limits in millimetres, but calibration {name} has no scale yet")
    return list(dict.fromkeys(problems))


def find_calibration(view: View, library: RecipeLibrary, home: Path | None = None) -> Calibration | None:
    """A calibration that the station in `home` measured takes the place of the file that the view names."""
    for folder in dict.fromkeys([home or library.root, library.root]):
        own = measured_calibration_path(folder, calibration_name(view))
        if own.is_file() and (calibration := YamlFile(own).read(Calibration)).measured:
            return calibration
    return YamlFile(library.calibration(view.calibration)).read(Calibration) if view.calibration else None


def station_folder_for(recipe: Path | None) -> Path | None:
    """A recipe from outside any station uses the calibrations of the station in the current folder."""
    has_own = recipe is not None and (RecipeLibrary.around(recipe).root / STATION_FILE).is_file()
    return Path() if not has_own and Path(STATION_FILE).is_file() else None


def find_recipe(name_or_path: str) -> Path:
    """Find a recipe by its path, among the recipes in the current folder, or among the shipped recipes."""
    return RecipeLibrary(Path(), Path()).recipe(name_or_path)


def load_recipe(
    path: Path, home: Path | None = None, *, uncalibrated: bool = False, unfinished: bool = False, name: str = ""
) -> LoadedRecipe:
    """Load a recipe, or raise an `InputError` that lists all of its problems.

    `home` is the station's folder. With `uncalibrated`, a calibration that has not been made yet is no error.
    With `unfinished`, a region needs no model and no tool.
    `name` is the recipe's name, if the file is a draft with another name.
    """
    file = YamlFile(path)
    recipe = read_recipe_and_step_files(file)
    library = RecipeLibrary.around(path)
    home, name = home or station_folder_for(path), name or path.stem
    models: dict[str, ModelFiles] = {}
    calibrations: dict[str, Calibration] = {}
    appearances: dict[tuple[str, str], AppearanceFile] = {}
    problems: list[tuple[Key, str]] = []
    for v, view in enumerate(recipe.views):
        try:
            if calibration_name(view) not in calibrations and (found := find_calibration(view, library, home)):
                calibrations[calibration_name(view)] = found
        except InputError as error:
            if not (uncalibrated and _is_missing(view, library, home)):
                problems += [(("views", v, "calibration"), problem) for problem in error.problems]
        calibration = calibration_for_view(calibrations, view)
        scaled = uncalibrated or bool(calibration.mm_per_pixel if calibration else view.calibration)
        for r, region in enumerate(view.regions):
            key = ("views", v, "regions", r)
            if not (region.model or region.tools or unfinished):
                remedy = "Give it a model, or at least one entry under tools. To try its steps, use station inspect"
                problems.append((key, f"nothing inspects this region. {remedy}"))
            problems += _load_models(key, region, library, models)
            problems += _colour_problems(key, view, region, models)
            manifest = models[region.model].manifest if region.model and region.model in models else None
            problems += rule_problems((*key, "rules"), view, region, manifest, scaled)
            problems += tool_problems((*key, "tools"), view, region, scaled)
            fitted = (
                released_appearance_path(folder, name, view, region) for folder in (home or library.root, library.root)
            )
            if check := next(filter(Path.is_file, fitted), None):
                appearances[view.name, region.name] = AppearanceFile.found_at(check)
            elif example := example_appearance(view, region):
                appearances[view.name, region.name] = example
    manifests = [files.manifest for files in models.values()]
    problems = problems or [*master_problems(recipe, manifests), *plc_output_problems(recipe, manifests)]
    if problems:
        raise InputError(*(file.problem(key, message) for key, message in problems))
    return LoadedRecipe(name, recipe, models, calibrations, appearances, unfinished)


def _is_missing(view: View, library: RecipeLibrary, home: Path | None) -> bool:
    """Whether the calibration does not exist. It may otherwise be damaged."""
    try:
        library.calibration(calibration_name(view))
    except InputError:
        return not measured_calibration_path(home or library.root, calibration_name(view)).exists()
    return False


def _colour_problems(key: Key, view: View, region: Region, models: Mapping[str, ModelFiles]) -> list[tuple[Key, str]]:
    remedy = "Give the view colour: true and a colour pixel_format, or use a grey model"
    return [
        (key, f"model {name} needs colour images, but view {view.name} is grey. {remedy}")
        for name in region.models
        if not view.colour and name in models and models[name].manifest.input.needs_colour
    ]


def _load_models(
    key: Key, region: Region, library: RecipeLibrary, models: dict[str, ModelFiles]
) -> list[tuple[Key, str]]:
    """Add the region's models to `models`, and return what is wrong with them."""
    problems = []
    for name, place in zip(region.models, [(*key, "model"), (*key, "anomaly", "model")], strict=False):
        try:
            if name not in models:
                models[name] = load_model(library.manifest(name))
        except InputError as error:
            problems += [(place, problem) for problem in error.problems]
    if region.anomaly and (beside := models.get(region.anomaly.model)) and not beside.manifest.task.good_parts_only:
        problems.append(((*key, "anomaly", "model"), f"its task is {beside.manifest.task}, not anomaly"))
    return problems
