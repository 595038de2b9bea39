"""Time how a large store of made-up records finds parts, makes a report, commits and deletes.

python tools/bench/time_store.py --records 10000000 --keep big-store
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any, cast

from typer import Option, Typer

from large_store import PART_IDS, SERIALS, loaded_recipe_of, random_record, station_with_records
from station.bench.figures import percentiles
from station.cli.main import run_program
from station.cli.shared.options import JsonOption
from station.cli.shared.output import print_result
from station.cli.simulation.bench_tables import print_times
from station.config.station_file import StationContext
from station.line.workers.retention import BATCHES_PER_CHECKPOINT, COMMITS_PER_CHECKPOINT
from station.operations.reports.production_report import build_production_report
from station.quality.reports.formats import report_html
from station.quality.reports.periods import PeriodChoice
from station.store.database.write_ahead_log import run_checkpoint
from station.store.free_space import MB
from station.store.records.deletion import DELETION_BATCH_SIZE
from station.store.records.entries import PartRecord
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from station.store.records.search import PartSearch, find_parts
from station.store.records.stored_parts import part_by_id, parts_by_key
from station.store.retention.expiry import AgeCutoff, batch_over_age_limit
from station.system.clock import now_ms
from station.system.timestamps import stored_time
from station.web.translations.translator import Translator

LOOK_UPS, REPORTS, COMMITS = 100, 3, 2000
_PAGE = 25
_SHIFT = timedelta(hours=8)


class _Timings(defaultdict[str, list[float]]):
    @contextmanager
    def of(self, what: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self[what].append(1000 * (time.perf_counter() - start))


app = Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command(help=__doc__)
def main(
    records: Annotated[int, Option(min=10_000, max=10**8, help="The number of made-up records.")],
    keep: Annotated[Path | None, Option(help="Keep the store in this folder, and reuse it the next time.")] = None,
    json: JsonOption = False,
) -> None:
    with nullcontext(keep) if keep else TemporaryDirectory() as folder:
        report = time_store(station_with_records(Path(folder), records), records)
    if not json:
        print_times("What", report["times_ms"])
    size = "{records:,} made-up parts take {megabytes:,} MB. The shift's report has {shift_parts:,} of them."
    commit = "A commit takes {commit_over_empty} times as long as in an empty store."
    print_result(json, report, size.format(**report), commit.format(**report))


def time_store(context: StationContext, parts: int) -> dict[str, Any]:
    """Time the store. As many records are deleted as are added, so a store that is kept stays the same size."""
    times = _Timings(list)
    _look_up(context, times)
    shift_parts = _report(context, parts, times)
    with closing(RecordStore(context.database, simulated=True)) as store:
        _commit(context, store, times)
        _drop(context, store, times)
        store.end_session()
    return {
        "records": parts,
        "megabytes": context.database.stat().st_size // MB,
        "shift_parts": shift_parts,
        "times_ms": {what: percentiles(each) for what, each in times.items()},
        "commit_over_empty": round(median(times["commit"]) / median(times["commit_when_empty"]), 2),
    }


def _look_up(context: StationContext, times: _Timings) -> None:
    [ids] = query_records(
        context.database, "SELECT (SELECT min(id) FROM parts) AS first, (SELECT max(id) FROM parts) AS last"
    )
    for _ in range(LOOK_UPS):
        part = part_by_id(context, random.randint(ids["first"], ids["last"]))
        assert part
        with times.of("find_by_part_id"):
            by_id = find_parts(context, PartSearch(str(part.part_id)), _PAGE)
        with times.of("find_by_serial"):
            by_serial = find_parts(context, PartSearch(part.serial), _PAGE)
        with times.of("find_by_key"):
            by_key = list(parts_by_key(context, [part.key]))
        assert by_id and part in by_serial and by_key == [part]


def _report(context: StationContext, parts: int, times: _Timings) -> int:
    """Time the report of the last eight hours of the made-up parts, and return how many parts it counted."""
    last = part_by_id(context, parts) or find_parts(context, PartSearch(), 1)[0]
    choice = PeriodChoice(since=stored_time(last.time - _SHIFT), until=stored_time(last.time))
    for _ in range(REPORTS):
        with times.of("shift_report"):
            report_html(report := build_production_report(context, choice), Translator("en").report_text)
    return sum(cast(int, report.facts[name]) for name in ("judged", "faults"))


def _commit(context: StationContext, store: RecordStore, times: _Timings) -> None:
    """Time commits in turns with an empty store. Checkpoints are timed apart, as the line has a thread for them."""
    loaded_recipe, generator = loaded_recipe_of(context), random.Random()
    with (
        TemporaryDirectory(dir=context.database.parent) as folder,
        closing(RecordStore(Path(folder, "empty"))) as empty,
    ):
        sides = [("", store, context.database), ("_when_empty", empty, Path(folder, "empty"))]
        first_id = generator.randrange(PART_IDS)
        for number in range(1, COMMITS + 1):
            part_id, serial = (first_id + number) % PART_IDS, f"SN{generator.randrange(SERIALS):09X}"
            record = replace(random_record(loaded_recipe, generator), number=number, part_id=part_id, serial=serial)
            record = replace(record, triggered_ms=now_ms())
            sides.reverse()
            for ending, side, file in sides:
                _commit_one(side, record, times, ending)
                if 2 * number % COMMITS_PER_CHECKPOINT == 0:
                    with times.of(f"fold_log{ending}"):
                        run_checkpoint(file)


def _commit_one(store: RecordStore, record: PartRecord, times: _Timings, ending: str) -> None:
    provisional = replace(record, provisional=True)
    with times.of(f"commit{ending}"):
        store.write([provisional])
    with times.of(f"confirm{ending}"):
        store.write([record])


def _drop(context: StationContext, store: RecordStore, times: _Timings) -> None:
    for number in range(COMMITS // DELETION_BATCH_SIZE):
        if batch := batch_over_age_limit(context, AgeCutoff(last_id=2**63 - 1), []):
            with times.of(f"drop_{DELETION_BATCH_SIZE}_records"):
                store.delete(batch)
        if number % BATCHES_PER_CHECKPOINT == 0:
            run_checkpoint(context.database)


if __name__ == "__main__":
    run_program(app, "time_store.py")
