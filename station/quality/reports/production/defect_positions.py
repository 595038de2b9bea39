"""Where on the part defects lie: in their regions, which follow the part wherever it lay in the frame."""

import base64
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from station.config.station_file import StationContext
from station.domain.errors import Fault, OperationError
from station.store.images.stored_frames import read_stored_image
from station.store.images.stored_images import stored_images_of
from station.store.recipe_archive import load_archived_recipe
from station.store.records.production_counts import stored_defects
from station.vision.defects.drawing import as_jpeg, draw_defects
from station.vision.steps.cutting import cut_region
from station.vision.steps.step import Step

MOST_PARTS = 15_000
MOST_DEFECTS = 40_000
_CELLS = 1200
_PICTURE_SIDE = 1000
_PICTURES_TRIED = 8


@dataclass(frozen=True)
class RegionLayout:
    """Places compare only among regions that were cut by the same steps. Where those are lost, `version` stands in."""

    recipe: str
    view: str
    region: str
    steps: tuple[Step, ...] | None
    version: str


@dataclass
class DefectPositions:
    """`cells` counts defects by column, row and class. `keys` names the parts that have them, by their records."""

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
    """`read` of a recipe's `refused` parts were looked at."""

    layouts: Mapping[RegionLayout, DefectPositions]
    read: Mapping[str, int]
    refused: Mapping[str, int]


def survey(context: StationContext, refused: Mapping[str, Sequence[int]], kind: str) -> DefectSurvey:
    """Past the limits, each recipe gets a random sample, which is the same for the same parts."""
    steps_in = cache(lambda version: _steps_in(context, version))
    layouts: defaultdict[RegionLayout, DefectPositions] = defaultdict(DefectPositions)

    @cache
    def places_in(recipe: str, version: str, view: str, region: str) -> DefectPositions:
        steps = steps_in(version).get((view, region))
        places = layouts[RegionLayout(recipe, view, region, steps, version if steps is None else "")]
        places.version = places.version or version
        return places

    read: Counter[str] = Counter()
    for recipe, records in refused.items():
        left = MOST_DEFECTS // len(refused)
        sample = random.Random(0).sample(sorted(records), min(len(records), MOST_PARTS // len(refused)))
        for part in stored_defects(context, sample):
            for defect in part.defects:
                if kind in ("", defect["class"]):
                    places = places_in(recipe, part.recipe_version, defect["view"], defect["region"])
                    places.add(defect)
                    places.keys[part.id] = part.key
            read[recipe] += 1
            if (left := left - len(part.defects)) <= 0:
                break
    return DefectSurvey(layouts, dict(read), {recipe: len(records) for recipe, records in refused.items()})


def backdrop(context: StationContext, layout: RegionLayout, places: DefectPositions) -> str | None:
    """The region of one of the newest of these parts, as a data address, if its image is kept."""
    for key in _newest(places) if layout.steps is not None else ():
        if file := stored_images_of(context, key).images.get(layout.view):
            with suppress(OperationError, Fault):
                region = cut_region(read_stored_image(file), layout.steps or ())[0].image
                jpeg = as_jpeg(draw_defects(region, (), min(_PICTURE_SIDE, max(region.shape))))
                return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return None


def _newest(places: DefectPositions) -> Iterator[str]:
    return (places.keys[record] for record in sorted(places.keys, reverse=True)[:_PICTURES_TRIED])


def _steps_in(context: StationContext, version: str) -> dict[tuple[str, str], tuple[Step, ...]]:
    try:
        views = load_archived_recipe(context, version).recipe.views
    except OperationError:
        return {}
    return {(view.name, region.name): region.steps for view in views for region in view.regions}
