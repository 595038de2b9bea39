"""A store that parts are written to, and the MQTT service on a thread."""

import threading
from contextlib import contextmanager
from dataclasses import replace

from station.config.station_file import StationContext
from station.config.yaml_file import write_yaml
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.plant.mqtt.service import serve_mqtt
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.store.records.entries import PartRecord
from station.store.records.record_store import RecordStore
from station.system.clock import now_ms
from tests.kit import write_recipe

GOOD = InspectionResult(Verdict.ACCEPT, Reason.OK, score=0.1)
BAD = InspectionResult(Verdict.REJECT, Reason.DEFECT, "pit scores 0.900 in face (rule 1)", 0.9)
DARK = InspectionResult(Verdict.REJECT, Reason.DARK, "the mean is 3")


def station_with(folder, **sections):
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    write_yaml(folder / "station.yaml", {"name": "line1", "recipe": "plate", "cameras": cameras} | sections)
    return StationContext.load(folder)


def publishing_station(folder, port, **mqtt):
    return station_with(folder, mqtt={"host": "127.0.0.1", "port": port} | mqtt)


class Parts:
    """One session of the line. Part IDs count up from `first`."""

    def __init__(self, context, first=1):
        write_recipe(context.folder)
        self.store, self._loaded_recipe = (
            RecordStore(context.database),
            load_recipe(RecipeLibrary.of(context).recipe("plate")),
        )
        self.store.write([])
        self._number = first - 1

    def make(self, count=1, result=GOOD, **changes):
        numbers, verdict = range(self._number + 1, self._number + count + 1), (result, result.verdict, result.reason)
        records = [PartRecord(n, 1, n, n, "", now_ms(), self._loaded_recipe, *verdict, {"total": 30}) for n in numbers]
        self.store.write([replace(record, **changes) for record in records])
        self._number += count

    def end(self):
        self.store.end_session()
        self.store.close()


@contextmanager
def serving(context, service=serve_mqtt):
    stopping, started = threading.Event(), threading.Event()
    thread = threading.Thread(target=service, args=(context, stopping, started.set))
    thread.start()
    try:
        assert started.wait(20)
        yield
        assert thread.is_alive()
    finally:
        stopping.set()
        thread.join()
