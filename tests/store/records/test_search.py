import random
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from station.domain.errors import OperationError
from station.domain.reasons import Reason
from station.domain.result import Defect, InspectionResult, Verdict
from station.operations.parts import lookup
from station.operations.production import counts
from station.store.records.entries import PartRecord, RetainedState
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from station.store.records.search import PartSearch, stored_defect_classes
from station.store.records.stored_parts import PART_OUTCOMES, part_by_id
from station.system.clock import now_ms
from tests.line.tracking.bench import loaded_recipe_of
from tests.store.inspected_parts import station_in

PRODUCT = loaded_recipe_of()
NOON = datetime(2025, 3, 31, 12, tzinfo=UTC)


def record(number, verdict=Verdict.ACCEPT, kinds=(), **changes):
    reason = Reason.OK if verdict == Verdict.ACCEPT else Reason.DEFECT
    judged = InspectionResult(verdict, reason, defects=tuple(Defect(kind, 0.9, (1, 1, 2, 2), 4, 2) for kind in kinds))
    return replace(PartRecord(number, 1, 1, number, "", now_ms(), PRODUCT, judged, verdict, reason, {}), **changes)


def random_record(dice):
    verdict, kinds = Verdict(dice.randint(1, 3)), dice.choices(["pit", "burr", "划痕'%"], k=dice.randint(0, 3))
    made = record(dice.randrange(120), verdict, kinds, part_id=dice.randrange(4), serial=dice.choice(["", "2", "A%"]))
    late = {"sent": Verdict.REJECT, "sent_reason": Reason.DEADLINE}
    return replace(made, **dice.choice([{}, {}, {}, late, {"purpose": "master"}, {"purpose": "capture"}]))


def all_pages(context, wanted):
    found = [lookup.search_parts(context, wanted, 7)]
    while found[-1].last:
        found.append(lookup.search_parts(context, wanted, 7, found[-1].last))
    return [part.id for page in found for part, _ in page.parts]


def test_searches_and_counts_agree_with_reading_every_record(tmp_path, monkeypatch):
    """Records are replaced, times repeat, and the clock steps back."""
    context, dice = station_in(tmp_path), random.Random(1)
    monkeypatch.setattr("station.store.records.record_store.now_ms", lambda: 0)
    store = RecordStore(context.database, time_of_day=lambda: NOON.timestamp() + 30 * dice.randrange(8))
    store.write([replace(random_record(dice), triggered_ms=0) for _ in range(200)])
    everything = [part_by_id(context, row["id"]) for row in query_records(context.database, "SELECT id FROM parts")]
    moments = [None, None, *(NOON + timedelta(seconds=30 * n) for n in (1, 3, 6))]
    sizes = []
    for _ in range(80):
        outcomes = dice.choice([PART_OUTCOMES, PART_OUTCOMES, [dice.choice(PART_OUTCOMES)]])
        text, kind = dice.choice(["", "", "", "2", "A%", "A"]), dice.choice(["", "pit", "划痕'%"])
        wanted = PartSearch(text, dice.choice(moments), dice.choice(moments), outcomes, kind)
        expected = sorted(filter(wanted.matches, everything), key=lambda part: (not text and part.time, part.id))
        assert all_pages(context, wanted) == [part.id for part in reversed(expected)], wanted
        sizes.append(len(expected))
    assert sum(size > 7 for size in sizes) > 10
    tally, later = counts.current_counts(context, moments[2] + timedelta(seconds=30)), NOON + timedelta(minutes=1)
    counted = [sum(part.outcome == name and part.time >= later for part in everything) for name in PART_OUTCOMES[:4]]
    assert [tally.accept, tally.reject, tally.rework, tally.faults] == counted
    assert stored_defect_classes(context) == ["burr", "pit", "划痕'%"]


def test_the_tally_is_of_todays_production_with_faults_apart(tmp_path):
    context = station_in(tmp_path)
    assert (
        counts.current_counts(context).total,
        counts.current_counts(context).yield_share,
        counts.recent_rejects(context),
    ) == (
        0,
        None,
        [],
    )
    RecordStore(context.database).write(
        [
            record(1, Verdict.REJECT, triggered_ms=now_ms() - 25 * 3600e3),
            *(record(number) for number in (2, 3, 4, 5)),
            record(5, sent=Verdict.REJECT, sent_reason=Reason.DEADLINE),
            record(6, Verdict.REWORK),
            record(7, Verdict.REJECT, purpose="master"),
            record(8, Verdict.REJECT, purpose="capture"),
        ]
    )
    tally = counts.current_counts(context, datetime.now(UTC) - timedelta(hours=1))
    assert (tally.accept, tally.reject, tally.rework, tally.faults) == (3, 0, 1, 1)
    assert (tally.yield_share, tally.per_minute) == (0.75, 5)
    assert counts.current_counts(context).reject == 0 and counts.current_counts(context, recipe="another").total == 0
    assert [part.part_id for part in counts.recent_rejects(context)] == [6, 5, 1]


def test_no_search_reads_more_of_a_larger_store(tmp_path, monkeypatch):
    context, steps = station_in(tmp_path), []
    store = RecordStore(context.database, time_of_day=lambda: time.time() - 3 * 86400)

    class Counting(sqlite3.Connection):
        def set_progress_handler(self, *_):
            super().set_progress_handler(lambda: steps.append(1), 10)

    def work(numbers):
        store.write([record(n, Verdict(1 + n % 2), ["pit"] * (n % 2), serial=f"S{n}") for n in numbers])
        steps.clear()
        for wanted in (
            PartSearch(),
            PartSearch("7"),
            PartSearch("S7"),
            PartSearch(kind="pit"),
            PartSearch(kind="burr"),
        ):
            lookup.search_parts(context, wanted, 5)
        lookup.search_parts(context, PartSearch(outcomes=["rework"]), 5)
        lookup.search_parts(context, PartSearch(), 5, after=50)
        counts.current_counts(context), counts.recent_rejects(context), stored_defect_classes(context)
        return len(steps)

    monkeypatch.setattr(
        "station.store.records.reading.open_read_only", lambda path: sqlite3.connect(path, factory=Counting)
    )
    assert 1.3 * work(range(100)) > work(range(100, 3000)) > 0


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be changed")
def test_times_are_entered_in_local_time(tmp_path):
    context = station_in(tmp_path)
    RecordStore(context.database, time_of_day=lambda: NOON.timestamp() + 30).write([record(1)])
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "CST-8")
            time.tzset()
            local, utc = (
                PartSearch.as_entered("", f"2025-03-31T{h}:00", f"2025-03-31 {h}:01", PART_OUTCOMES, "")
                for h in (20, 12)
            )
            assert (all_pages(context, local), all_pages(context, utc)) == ([1], [])
    finally:
        time.tzset()


def test_a_store_of_the_first_release_opens_whole(tmp_path):
    context = station_in(tmp_path)
    context.database.parent.mkdir()
    with closing(sqlite3.connect(context.database)) as connection:
        connection.executescript((Path(__file__).parents[1] / "released.sql").read_text("utf-8"))
    tables = ("sessions", "parts", "gaps", "memory")
    before = [query_records(context.database, f"SELECT * FROM {table}") for table in tables]
    with pytest.raises(OperationError, match="to upgrade it"):
        counts.current_counts(context)
    store = RecordStore(context.database)
    for table, rows in zip(tables, before, strict=True):
        assert rows and query_records(context.database, f"SELECT {', '.join(rows[0])} FROM {table}") == rows
    assert store.retained_state() == RetainedState(run=3, recipe="plate") and not store.stopped_in_order
    tally = counts.current_counts(context, NOON)
    assert (tally.accept, tally.reject, tally.rework, tally.faults) == (1, 1, 0, 1)
    (pitted, _), *others = lookup.search_parts(context, PartSearch(kind="pit"), 5).parts
    assert not others and (pitted.serial, pitted.result.defects[0].box) == ("SN-2", (40, 60, 12, 8))
    store.write([record(1)])
    assert len({part.key for part, _ in lookup.search_parts(context, PartSearch(), 5).parts}) == 4


@pytest.mark.parametrize("until", ["2025-03-30", "2025-03-31"])
def test_a_period_that_holds_no_time_is_refused_rather_than_found_empty(until):
    with pytest.raises(OperationError, match="must end after it starts"):
        PartSearch.as_entered("", "2025-03-31", until, PART_OUTCOMES, "")
