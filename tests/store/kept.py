"""A station folder whose parts are judged, recorded and kept as the line would, with no threads and no devices."""

from dataclasses import replace

from station.core.clock import now_ms
from station.core.config import Inference, Site
from station.core.control import Actor
from station.core.product import load_product
from station.core.records import PartRecord
from station.core.stopwatch import Stopwatch
from station.core.yamlfile import write_yaml
from station.line.evidence import EvidenceKeeper
from station.store import archive
from station.store.database import Store
from station.store.parts import part_by_number
from station.vision.pipeline import Pipeline
from tests.kit import plate, write_recipe

ENGINEER = Actor("engineer1", "page")
PIT, BURR = (40, 60, 12, 8, 5), (150, 100, 6, 20, 250)


def site_in(folder, **evidence):
    if not (folder / "recipes" / "plate.yaml").exists():
        write_recipe(folder)
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    settings = {"accepts_one_in": 1, "min_free_mb": 100} | evidence
    write_yaml(folder / "station.yaml", {"recipe": "plate", "cameras": cameras, "evidence": settings})
    return Site.load(folder)


class Inspection:
    def __init__(self, site, recipe="plate", **store):
        self.site, self.number = site, 0
        self.pipeline = Pipeline(load_product(site.library.recipe(recipe)), Inference(threads=1))
        archive.keep(site, self.pipeline.product)
        self.store = Store(site.database, **store)
        self.keeper = EvidenceKeeper(site, self.store.stamp)
        self.keeper.submit = lambda job: job()

    def record(self, frames, **changes):
        self.number += 1
        judged, product = self.pipeline.inspect(frames, Stopwatch()), self.pipeline.product
        verdict = judged.verdict, judged.reason
        record = PartRecord(self.number, 1, self.number, 100 + self.number, "", now_ms(), product, judged, *verdict, {})
        return replace(record, **changes)

    def run(self, *marks, frames=None, **changes):
        """The part as it is stored."""
        frames = frames or {"top": plate(256, 192, *marks, seed=self.number)}
        self.last = self.record(frames, **changes)
        self.store.write([self.last])
        self.keeper.offer(self.last, frames)
        return part_by_number(self.site, self.store.session, self.number)
