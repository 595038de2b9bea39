"""A station folder whose parts are judged, recorded and kept as the line would, with no threads and no devices."""

from dataclasses import replace

from station.config.station_file import InferenceConfig, StationContext
from station.config.yaml_file import write_yaml
from station.domain.frame import frames_from_pixels
from station.domain.status import Actor
from station.inspection.pipeline import Pipeline
from station.line.workers.image_writer import ImageWriter
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store import recipe_archive
from station.store.images.stored_frames import read_stored_image
from station.store.images.stored_images import stored_images_of
from station.store.records.entries import PartRecord
from station.store.records.record_store import RecordStore
from station.store.records.stored_parts import part_by_number
from station.system.clock import now_ms
from station.system.stopwatch import Stopwatch
from tests.kit import plate, write_recipe

ENGINEER = Actor("engineer1", "page")
PIT, BURR = (40, 60, 12, 8, 5), (150, 100, 6, 20, 250)


def station_in(folder, **evidence):
    if not (folder / "recipes" / "plate.yaml").exists():
        write_recipe(folder)
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    settings = {"accepts_one_in": 1, "min_free_mb": 100} | evidence
    write_yaml(folder / "station.yaml", {"recipe": "plate", "cameras": cameras, "evidence": settings})
    return StationContext.load(folder)


def stored_frames_of(context, part):
    """The part's lossless frames, by view."""
    return {view: read_stored_image(file) for view, file in stored_images_of(context, part.key).files.items()}


class Inspection:
    def __init__(self, context, recipe="plate", **store):
        self.context, self.number = context, 0
        self.pipeline = Pipeline(load_recipe(RecipeLibrary.of(context).recipe(recipe)), InferenceConfig(threads=1))
        recipe_archive.archive_recipe(context, self.pipeline.loaded_recipe)
        self.store = RecordStore(context.database, **store)
        self.keeper = ImageWriter(context, self.store.stamp)
        self.keeper.submit = lambda job: job()

    def record(self, frames, **changes):
        self.number += 1
        result, loaded_recipe = (
            self.pipeline.inspect(frames_from_pixels(frames), Stopwatch()),
            self.pipeline.loaded_recipe,
        )
        verdict = result.verdict, result.reason
        record = PartRecord(
            self.number, 1, self.number, 100 + self.number, "", now_ms(), loaded_recipe, result, *verdict, {}
        )
        return replace(record, **changes)

    def run(self, *marks, frames=None, **changes):
        """The part as it is stored."""
        frames = frames or {"top": plate(256, 192, *marks, seed=self.number)}
        self.last = self.record(frames, **changes)
        self.store.write([self.last])
        self.keeper.offer(self.last, frames)
        return part_by_number(self.context, self.store.session, self.number)
