"""The draft recipe that comes with a taught model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from station.core.calibration import Calibration
from station.core.errors import InputError
from station.core.library import Library
from station.core.recipe import Gates, Recipe, Region
from station.core.yamlfile import YamlFile, write_yaml
from station.dataset.scoring import Thresholds
from station.vision.gates import Quality

_WHOLE_FRAME = {
    "number": 100,
    "views": [{"name": "top", "camera": "main", "exposure_us": 1000, "regions": [{"name": "part", "model": "new"}]}],
}


@dataclass(frozen=True)
class Draft:
    """A recipe of one region, whose model is still to be made."""

    recipe: Recipe
    calibration: Calibration | None = None

    @classmethod
    def starting_from(cls, path: Path | None) -> "Draft":
        if path is None:
            return cls(Recipe.model_validate(_WHOLE_FRAME))
        recipe = YamlFile(path).read(Recipe)
        if sum(len(view.regions) for view in recipe.views) > 1:
            raise InputError(f"{path}: teach one region at a time, from a recipe that has only that one")
        name = recipe.views[0].calibration
        return cls(recipe, YamlFile(Library.around(path).calibration(name)).read(Calibration) if name else None)

    @property
    def region(self) -> Region:
        return self.recipe.views[0].regions[0]

    def sized_for(self, shapes: Sequence[tuple[int, ...]]) -> "Draft":
        """Without steps, nothing would tell a scrap of a picture from a part."""
        if self.region.steps:
            return self
        height, width = (min(sides) // 2 for sides in zip(*shapes, strict=True))
        recipe = self.recipe.model_dump(mode="json", exclude_unset=True)
        recipe["views"][0]["regions"][0]["steps"] = [{"step": "frame", "min_width": width, "min_height": height}]
        return replace(self, recipe=Recipe.model_validate(recipe))

    def write(self, folder: Path, name: str, classes: Sequence[str], gates: Gates, thresholds: Thresholds) -> Path:
        """Classes that have no rule yet get one that rejects."""
        recipe = {"format": 1, **self.recipe.model_dump(mode="json", exclude_unset=True)}
        view = recipe["views"][0]
        region = view["regions"][0]
        rules = [rule for rule in region.pop("rules", []) if rule["class"] in classes]
        ruled = {rule["class"] for rule in rules}
        rules += [{"class": kind, "verdict": "reject"} for kind in classes if kind not in ruled]
        region.update(model=name, gates=gates.model_dump(), **vars(thresholds), rules=rules)
        if self.calibration:
            view["calibration"] = name
            write_yaml(folder / "calibration" / f"{name}.yaml", self.calibration.model_dump(mode="json"))
        write_yaml(folder / "recipes" / f"{name}.yaml", recipe)
        return folder / "recipes" / f"{name}.yaml"

    def gates_for(self, seen: Sequence[Quality]) -> Gates:
        """The recipe's own gates if it has any, or else a margin around the pictures seen."""
        if "gates" in self.region.model_fields_set:
            return self.region.gates
        return Gates(
            min_brightness=max(5, round(0.6 * min(q.brightness for q in seen))),
            max_saturated=min(0.8, round(0.05 + 1.3 * max(q.saturated for q in seen), 2)),
            min_contrast=max(1, round(0.6 * min(q.contrast for q in seen), 1)),
            max_noise=min(0.9, round(0.05 + 1.2 * max(q.noise for q in seen), 2)),
            max_blank_rows=min(0.5, round(0.05 + max(q.blank_rows for q in seen), 2)),
            max_blank_area=min(0.8, round(0.1 + 1.3 * max(q.blank_area for q in seen), 2)),
            min_sharpness=max(0.5, round(0.75 * min(q.sharpness for q in seen), 1)),
        )
