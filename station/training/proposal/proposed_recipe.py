"""The recipe that is proposed together with a new model."""

import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from station.config import YamlFile, write_yaml
from station.datasets.scores import Thresholds
from station.domain import InputError
from station.recipe import (
    MAX_DEADLINE_MS,
    LoadedRecipe,
    Recipe,
    RecipeLibrary,
    Region,
    View,
    calibration_for_view,
    copy_step_files,
    find_calibration,
    find_step_files,
    read_recipe_and_step_files,
    station_folder_for,
    views_share_correction,
    with_step_files,
)
from station.training.proposal.rule_transfer import transfer_rules
from station.vision.calibration import Calibration, ShadingCorrection, calibration_name, measured_calibration_path
from station.vision.checks import SeenPicture, limits_around
from station.vision.locators import PatternLocator
from station.vision.models import MANIFEST_FILE, Manifest, ModelFiles

_DEADLINE_FACTOR, _FULLEST_DEADLINE = 2, 0.8
_DEFAULT_RECIPE = {
    "number": 100,
    "views": [{"name": "top", "camera": "main", "exposure_us": 1000, "regions": [{"name": "part", "model": "new"}]}],
}


@dataclass(frozen=True)
class ProposedRecipe:
    """A recipe in which one region gets a new model. `source` is the library that the recipe came from.

    `places` holds the region's view and its number in it. There are several places if views repeat one region, as the
    shots around a groove do.
    """

    recipe: Recipe
    source: RecipeLibrary | None
    places: Sequence[tuple[int, int]]
    calibrations: Mapping[str, Calibration]

    @classmethod
    def starting_from(
        cls, path: Path | None, region: str | None, blank: Recipe | None = None, station: Path | None = None
    ) -> "ProposedRecipe":
        """Start from a recipe file, from the views of a capture (`blank`) in a `station`'s folder, or from nothing."""
        recipe = read_recipe_and_step_files(YamlFile(path)) if path else blank or Recipe.model_validate(_DEFAULT_RECIPE)
        places = {
            f"{view.name}/{each.name}": (v, r)
            for v, view in enumerate(recipe.views)
            for r, each in enumerate(view.regions)
        }
        chosen = [place for name, place in places.items() if region in (None, name, name.partition("/")[2])]
        views, regions = [recipe.views[v] for v, _ in chosen], [recipe.views[v].regions[r] for v, r in chosen]
        if not regions or any(each != regions[0] for each in regions):
            raise InputError(f"say with --region which of the recipe's regions to teach: {', '.join(places)}")
        source = RecipeLibrary.around(path) if path else _calibrated_in(station or Path(), blank) if blank else None
        library, home = source or RecipeLibrary(Path(), Path()), station_folder_for(path) if path else None
        calibrations = {
            calibration_name(view): found for view in views if (found := find_calibration(view, library, home))
        }
        if not views_share_correction(calibrations, views):
            raise InputError(
                f"the views are calibrated differently, so say with --region which one to teach: {', '.join(places)}"
            )
        return cls(recipe, source, chosen, calibrations)

    @property
    def shading(self) -> ShadingCorrection | None:
        return ShadingCorrection.of(calibration_for_view(self.calibrations, self.view), self.view)

    @property
    def view(self) -> View:
        return self.recipe.views[self.places[0][0]]

    @property
    def region(self) -> Region:
        return self.view.regions[self.places[0][1]]

    def with_locator(self, locator: PatternLocator) -> "ProposedRecipe":
        """Make the locator the region's only step. Its picture is written together with the recipe."""
        image = locator.image
        while image.name in find_step_files(self.recipe):
            image = replace(image, name=f"new-{image.name}")
        recipe = self._with(steps=[{"step": locator.step, "image": image.name}]).recipe
        return replace(self, recipe=with_step_files(recipe, lambda file: image if file.name == image.name else file))

    def with_image_checks(self, seen: Sequence[SeenPicture], sizes: Sequence[tuple[int, int]]) -> "ProposedRecipe":
        """Add image checks and a minimum frame size that fit the images seen, unless the recipe has its own."""
        width, height = (min(sides) // 2 for sides in zip(*sizes, strict=True))
        steps = {} if self.region.steps else {"steps": [{"step": "frame", "min_width": width, "min_height": height}]}
        gates = {"gates": limits_around(seen).model_dump(exclude_unset=True)} if seen else {}
        return self._with(**steps, **gates)

    def with_model(self, name: str, manifest: Manifest, thresholds: Thresholds) -> "ProposedRecipe":
        """Use the new model, and keep the recipe's rules as far as that model can apply them."""
        rules = transfer_rules(self.view, self.region, manifest)
        return self._with(model=name, **vars(rules.covered_by(thresholds)), rules=rules.kept)

    def with_anomaly_model(self, name: str, thresholds: Thresholds) -> "ProposedRecipe":
        """Add this anomaly model beside the region's own model."""
        own = self.region.anomaly.model_dump(exclude_unset=True) if self.region.anomaly else {}
        return self._with(anomaly={"verdict": "rework", **own, "model": name, "threshold": thresholds.accept_below})

    def with_model_copy(self, name: str, move: Callable[[float], float] = float) -> "ProposedRecipe":
        """Use a copy of the model. `move` changes the scores from which a part is no longer accepted."""
        if self.region.doubt:
            return self._with(model=name, doubt=move(self.region.doubt))
        rules = [
            rule.model_dump(exclude_unset=True) | ({"score": move(rule.score)} if rule.score else {})
            for rule in self.region.rules
        ]
        return self._with(model=name, threshold=move(self.region.threshold), rules=rules)

    @property
    def scan_ms(self) -> float | None:
        """How much of the deadline the line scans take. None if an encoder decides that."""
        scans = [view.line_scan for view in self.recipe.views if view.line_scan]
        times = [1000 * scan.lines / scan.rate_hz for scan in scans if scan.rate_hz]
        return sum(times) if len(times) == len(scans) else None

    def with_time_for(self, region_ms: float, budget_ms: int | None = None) -> "ProposedRecipe":
        """Extend the deadline if the new model cannot keep it, because every part would be rejected as late.

        `budget_ms` is the time after the scans for which the model's size was chosen, if the user gave one.
        """
        deadline, scan_ms, part_ms = self.recipe.deadline_ms, self.scan_ms, region_ms * len(self.places)
        if budget_ms:
            deadline = max(deadline, math.ceil(budget_ms + (deadline if scan_ms is None else scan_ms)))
        if part_ms > _FULLEST_DEADLINE * (deadline - (scan_ms or 0)):
            deadline = 100 * math.ceil((_DEADLINE_FACTOR * part_ms + (scan_ms or 0)) / 100)
        if deadline == self.recipe.deadline_ms:
            return self
        return self._from_data({**self._as_data(), "deadline_ms": min(MAX_DEADLINE_MS, deadline)})

    def single_region(self, files: ModelFiles) -> LoadedRecipe:
        """A recipe with only this region and this model, which is what training measures."""
        region = self.region.model_copy(update={"anomaly": None, "tools": ()})
        view = self.view.model_copy(update={"regions": (region,)})
        recipe = self.recipe.model_copy(update={"views": (view,)})
        return LoadedRecipe(region.required_model, recipe, {region.required_model: files}, self.calibrations)

    def require_own_name(self, name: str) -> None:
        """Refuse a name under which another region would use the new model, which was not measured for it."""
        names = [model for _, region in self.recipe.regions for model in region.models]
        for _ in self.places if self.region.model else ():
            names.remove(self.region.required_model)
        if name in names and not _find_or_none(RecipeLibrary.manifest, self.source, name):
            raise InputError(f"--name {name}: another region names a missing model of that name. Choose another name")

    def write(self, path: Path, *, beside: bool) -> None:
        """Write the recipe. Its other models and its other files are copied too, unless they are found from there."""
        home = RecipeLibrary.around(path)
        recipe = replace(self, recipe=copy_step_files(self.recipe, home))._as_data()
        taken = {_number_of(other) for other in home.recipes()}
        if self.recipe.number in taken:
            taken |= {_number_of(other) for other in home.named_recipes()}
        recipe["number"] = next(number for number in count(self.recipe.number) if number not in taken)
        new = [own["anomaly"] if beside else own for own in self._regions_in(recipe)]
        for view in recipe["views"]:
            self._copy_along(view, "calibration", RecipeLibrary.calibration, home, path.stem)
            for holder in (each for region in view["regions"] for each in (region, region.get("anomaly"))):
                if holder and not any(holder is each for each in new):
                    self._copy_along(holder, "model", RecipeLibrary.manifest, home, path.stem)
        write_yaml(path, {"format": 1, **recipe})

    def _copy_along(
        self,
        holder: dict[str, Any],
        key: str,
        find: Callable[[RecipeLibrary, str], Path],
        home: RecipeLibrary,
        prefix: str,
    ) -> None:
        found, here = (_find_or_none(find, library, holder.get(key)) for library in (self.source, home))
        if found is None or found == here:
            return
        is_model = found.name == MANIFEST_FILE
        wanted = f"{prefix}-{found.parent.name if is_model else found.stem}"
        # Another recipe may use a different file of the wanted name, which must not be overwritten.
        for number in count(1):
            holder[key] = name = wanted if number == 1 else f"{wanted}-{number}"
            copy = home.root / (f"models/{name}/{MANIFEST_FILE}" if is_model else f"calibration/{name}.yaml")
            if not (copy.parent if is_model else copy).exists():
                break
            if copy.is_file() and copy.read_bytes() == found.read_bytes():
                return
        if is_model:
            shutil.copytree(found.parent, copy.parent)
        else:
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(found, copy)

    def _as_data(self) -> dict[str, Any]:
        return self.recipe.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    def _with(self, **settings: object) -> "ProposedRecipe":
        recipe = self._as_data()
        for region in self._regions_in(recipe):
            region.update(settings)
        return self._from_data(recipe)

    def _from_data(self, recipe: dict[str, Any]) -> "ProposedRecipe":
        files = find_step_files(self.recipe)
        loaded = with_step_files(Recipe.model_validate(recipe), lambda file: files.get(file.name, file))
        return replace(self, recipe=loaded)

    def _regions_in(self, recipe: dict[str, Any]) -> list[dict[str, Any]]:
        return [recipe["views"][v]["regions"][r] for v, r in self.places]


def _calibrated_in(folder: Path, blank: Recipe) -> RecipeLibrary:
    """The station's library, which must hold the capture's calibrations. A shipped one must not stand in for them."""
    for name in (view.calibration for view in blank.views if view.calibration):
        file = measured_calibration_path(folder, name)
        if not (file.is_file() and YamlFile(file).read(Calibration).measured):
            raise InputError(f"the capture was taken with calibration {name}. Copy the station's file to {file}")
    return RecipeLibrary(folder, folder)


def _find_or_none(
    find: Callable[[RecipeLibrary, str], Path], library: RecipeLibrary | None, name: str | None
) -> Path | None:
    """None is no error, because another region's model may not have been trained yet."""
    try:
        return find(library, name).resolve() if library and name else None
    except InputError:
        return None


def _number_of(recipe: Path) -> int | None:
    try:
        return YamlFile(recipe).read(Recipe).number
    except InputError:
        return None
