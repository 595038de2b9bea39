"""Counts where defects lie in their regions. A region follows the part, wherever that lay in the frame."""

import base64
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from station.config import StationContext
from station.domain import Array, Fault, OperationError, Reason
from station.store import load_archived_recipe
from station.store.images import read_stored_image, stored_images_of
from station.store.records import stored_defects
from station.vision.defects import as_jpeg, draw_defects
from station.vision.steps import Step, cut_region

MOST_PARTS = 15_000
MOST_DEFECTS = 40_000
_CELLS = 1200
_PICTURE_SIDE = 1000
_PICTURES_TRIED = 8


@dataclass(frozen=True)
class RegionLayout:
    """The region of one map. Positions compare only if the `steps` were the same, or else the `version`."""

    recipe: str
    view: str
    region: str
    steps: tuple[Step, ...] | None
    version: str


@dataclass
class DefectPositions:
    """The defects of one map. `cells` counts them by column, row and class. `keys` has their parts, by record."""

    version: str = ""
    size: tuple[int, int] = (0, 0)
    grid: tuple[int, int] = (0, 0)
    cells: Counter[tuple[int, int, str]] = field(default_factory=Counter)
    unplaced: int = 0
    keys: dict[int, str] = field(default_factory=dict)

    def add(self, defect: Mapping[str, Any]) -> None:
        if not (place := defect.get("place")):
            self.unplaced += 1
            return
        if not self.cells:
            width, height = self.size = tuple(defect["region_size"])
            side = (width * height / _CELLS) ** 0.5
            self.grid = (min(80, max(4, round(width / side))), min(80, max(4, round(height / side))))
        columns, rows = self.grid
        self.cells[min(int(place[0] * columns), columns - 1), min(int(place[1] * rows), rows - 1), defect["class"]] += 1


@dataclass(frozen=True)
class DefectSurvey:
    """The defects of all maps. For each recipe, `read` of its `not_accepted` parts were looked at."""

    layouts: Mapping[RegionLayout, DefectPositions]
    read: Mapping[str, int]
    not_accepted: Mapping[str, int]


def survey_defects(context: StationContext, not_accepted: Mapping[str, Sequence[int]], kind: str) -> DefectSurvey:
    """Past the limits, each recipe gets a random sample, which is the same for the same parts."""
    steps_in = cache(lambda version: _steps_in(context, version))
    layouts: defaultdict[RegionLayout, DefectPositions] = defaultdict(DefectPositions)

    @cache
    def positions_in(recipe: str, version: str, view: str, region: str) -> DefectPositions:
        steps = steps_in(version).get((view, region))
        positions = layouts[RegionLayout(recipe, view, region, steps, version if steps is None else "")]
        positions.version = positions.version or version
        return positions

    read: Counter[str] = Counter()
    for recipe, records in not_accepted.items():
        left = MOST_DEFECTS // len(not_accepted)
        sample = random.Random(0).sample(sorted(records), min(len(records), MOST_PARTS // len(not_accepted)))
        for part in stored_defects(context, sample):
            for defect in part.defects:
                if kind in ("", defect["class"]):
                    positions = positions_in(recipe, part.recipe_version, defect["view"], defect["region"])
                    positions.add(defect)
                    positions.keys[part.id] = part.key
            read[recipe] += 1
            if (left := left - len(part.defects)) <= 0:
                break
    return DefectSurvey(layouts, dict(read), {recipe: len(records) for recipe, records in not_accepted.items()})


def region_picture(context: StationContext, layout: RegionLayout, positions: DefectPositions) -> str | None:
    """The region image of one of the newest of these parts, as a data URL, if one is stored."""
    for record in sorted(positions.keys, reverse=True)[:_PICTURES_TRIED] if layout.steps is not None else ():
        if file := stored_images_of(context, positions.keys[record]).images.get(layout.view):
            with suppress(OperationError, Fault):
                region = _first_region(context, layout, positions.version, read_stored_image(file))
                jpeg = as_jpeg(draw_defects(region, (), min(_PICTURE_SIDE, max(region.shape))))
                return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return None


def _first_region(context: StationContext, layout: RegionLayout, version: str, frame: Array) -> Array:
    view = load_archived_recipe(context, version).view(layout.view)
    region = next(each for each in view.regions if each.name == layout.region)
    for each in view.regions_in(frame, region).values():
        with suppress(Fault):
            return cut_region(frame, each.steps)[0].image
    raise Fault(Reason.NO_PART, "No part was found in the frame.")


def _steps_in(context: StationContext, version: str) -> dict[tuple[str, str], tuple[Step, ...]]:
    try:
        views = load_archived_recipe(context, version).recipe.views
    except OperationError:
        return {}
    return {(view.name, region.name): region.steps for view in views for region in view.regions}
