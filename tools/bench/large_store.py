"""Makes a station folder with a large number of made-up records, for timings."""

import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from station.config.retention import ImageStoreConfig
from station.config.station_file import StationContext
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Decision, Defect, InspectionResult, ReachedLimit, Verdict
from station.recipe.library import RecipeLibrary
from station.recipe.loading import LoadedRecipe, load_recipe
from station.sim.example_station import create_example_station
from station.store.database.migrations import open_database
from station.store.free_space import MB, free_bytes
from station.store.recipe_archive import archive_recipe
from station.store.records.entries import PartRecord
from station.store.records.part_rows import part_rows
from station.store.records.schema import RECORDS_MIGRATIONS
from station.system.timestamps import stored_time
from station.vision.defects.rules import describe_score

INTERVAL_S = 0.103
"""280,000 parts in eight hours."""
PART_IDS = 2**16
_MARKER = "made-up-records"
_PARTS_IN_A_SESSION = 1_000_000
_BYTES_WHILE_MADE = 600
_SAMPLES = 20_011
SERIALS = 2**36
_SCATTER = 25_214_903_917
_REGION_SIZE = 1024, 640
_TIMINGS = {"grab": 6.1, "locate": 2.4, "gates": 0.9, "network": 14.2, "decode": 0.6, "rules": 0.1, "total": 24.6}


def station_with_records(folder: Path, parts: int) -> StationContext:
    """Make the station, or reuse one that was made earlier. Any other folder is refused, and never written to."""
    marker = folder / _MARKER
    if marker.is_file():
        if (held := marker.read_text("utf-8").strip()) != str(parts):
            raise InputError(f"{folder}: holds {held[:20]} made-up parts, not {parts}. Name another folder")
        context = StationContext.load(folder)
        open_database(context.database, RECORDS_MIGRATIONS).close()  # an earlier release may have made it
        return context
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: is neither empty nor a finished store of made-up parts. Name another folder")
    folder.mkdir(parents=True, exist_ok=True)
    if free_bytes(folder) < (needed := parts * _BYTES_WHILE_MADE + ImageStoreConfig().min_free_mb * MB):
        raise InputError(f"{folder}: needs {needed // MB:,} MB free. Name a folder on another disk with --keep")
    create_example_station(folder)
    context = StationContext.load(folder)
    archive_recipe(context, loaded_recipe := loaded_recipe_of(context))
    with closing(open_database(context.database, RECORDS_MIGRATIONS)) as connection:
        _fill(connection, loaded_recipe, parts)
    marker.write_text(f"{parts}\n", "utf-8")
    return context


def loaded_recipe_of(context: StationContext) -> LoadedRecipe:
    return load_recipe(RecipeLibrary.of(context).recipe(context.config.recipe))


def random_record(loaded_recipe: LoadedRecipe, generator: random.Random) -> PartRecord:
    """Make up a record. 5% of the parts have defects, a few of those have 100, and one in 500 is a fault."""
    draw, verdict = generator.random(), InspectionResult(Verdict.ACCEPT, Reason.OK, score=generator.random() / 2)
    if draw < 0.05:
        verdict = _defective_result(
            loaded_recipe, generator, 100 if draw < 0.0002 else generator.choice((1, 1, 1, 2, 3))
        )
    elif draw > 0.998:
        verdict = InspectionResult(Verdict.REJECT, Reason.NO_PART, "no part of the right size is in view")
    timings = {stage: ms * generator.uniform(0.9, 1.2) for stage, ms in _TIMINGS.items()}
    record = PartRecord(0, 1, 0, 0, "", 0, loaded_recipe, verdict, verdict.verdict, verdict.reason, timings)
    return replace(record, cameras={view.name: "0815-0000" for view in loaded_recipe.recipe.views})


def _defective_result(loaded_recipe: LoadedRecipe, generator: random.Random, count: int) -> InspectionResult:
    view = loaded_recipe.recipe.views[0]
    region = view.regions[0]
    rule = generator.choice(region.rules)
    defects = tuple(_defect(rule.kind, view.name, region.name, generator) for _ in range(count))
    first, number = defects[0], region.rules.index(rule) + 1
    readings, stated = (ReachedLimit("score", first.score, 0.862),), f"class: {rule.kind}, verdict: {rule.verdict}"
    decision = Decision("rule", view.name, region.name, number, stated, readings, first.box)
    verdict = Verdict[rule.verdict.upper()]
    detail = f"{describe_score(verdict, rule.kind, region.name, readings[0])} (rule {number})"
    return InspectionResult(verdict, Reason.DEFECT, detail, first.score, defects, decision=decision)


def _defect(kind: str, view: str, region: str, generator: random.Random) -> Defect:
    x, y, side = round(generator.betavariate(2, 4), 4), round(generator.betavariate(3, 3), 4), generator.randint(8, 60)
    box = int(x * _REGION_SIZE[0]), int(y * _REGION_SIZE[1]), side, side // 2
    sizes = side**2 / 3, side * 1.1, side**2 / 7500, side * 0.022
    return Defect(kind, generator.uniform(0.87, 1), box, *sizes, (), view, region, (x, y), _REGION_SIZE)


def _fill(connection: sqlite3.Connection, loaded_recipe: LoadedRecipe, parts: int) -> None:
    generator = random.Random(0)
    rows = [part_rows(random_record(loaded_recipe, generator))[0] for _ in range(min(parts, _SAMPLES))]
    for setting in ("journal_mode = OFF", "synchronous = OFF", "cache_size = -500000"):
        connection.execute(f"PRAGMA {setting}")
    connection.execute(f"CREATE TEMP TABLE samples ({', '.join(rows[0])})")
    connection.executemany(f"INSERT INTO samples VALUES (:{', :'.join(rows[0])})", rows)
    start = time.time() - parts * INTERVAL_S
    with _without_triggers(connection):
        for done in range(0, parts, _PARTS_IN_A_SESSION):
            last = min(parts, done + _PARTS_IN_A_SESSION)
            began, ended = (stored_time(datetime.fromtimestamp(start + n * INTERVAL_S, UTC)) for n in (done, last))
            session = connection.execute(
                "INSERT INTO sessions (started, stopped, software, simulated, stamp) VALUES (?, ?, ?, 1, ?)",
                (began, ended, version("station"), generator.randbytes(8).hex()),
            ).lastrowid
            values = {"done": done, "last": last, "session": session, "start": start, "samples": len(rows)}
            connection.execute(_many_parts(list(rows[0])), values)
    connection.execute("""
        INSERT INTO part_classes SELECT DISTINCT json_extract(value, '$.class'), outcome, time, parts.id
        FROM parts, json_each(defects) WHERE outcome IN ('reject', 'rework') ORDER BY 1, 2, 3, 4""")
    connection.execute(
        "INSERT INTO part_counts SELECT substr(time, 1, 16), ?, outcome, count(*) FROM parts GROUP BY 1, 3",
        (loaded_recipe.name,),
    )
    connection.commit()
    connection.execute("PRAGMA journal_mode = WAL")


def _many_parts(columns: list[str]) -> str:
    values = {column: column for column in columns} | {
        "session": ":session",
        "number": "n - :done",
        "time": f"strftime('%Y-%m-%dT%H:%M:%f+00:00', :start + n * {INTERVAL_S}, 'unixepoch')",
        "trigger_number": f"(n - :done) % {PART_IDS}",
        "part_id": f"n % {PART_IDS}",
        "serial": f"printf('SN%09X', n * {_SCATTER} % {SERIALS})",
    }
    return f"""
        WITH RECURSIVE numbers (n) AS (SELECT :done + 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :last)
        INSERT INTO parts ({", ".join(values)}) SELECT {", ".join(values.values())}
        FROM numbers CROSS JOIN samples ON samples.rowid = n % :samples + 1"""


@contextmanager
def _without_triggers(connection: sqlite3.Connection) -> Iterator[None]:
    """Remove the triggers for a while. The indexes stay, because rebuilt ones would make later inserts slower."""
    statement = "SELECT name, sql FROM sqlite_master WHERE tbl_name = 'parts' AND type = 'trigger'"
    triggers = dict(connection.execute(statement))
    for name in triggers:
        connection.execute(f"DROP TRIGGER {name}")
    yield
    for creation in triggers.values():
        connection.execute(creation)
