"""The function block, its Python twin, the line's logic and the store together."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from station.domain.plc_interface import REPORT_RANGE
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.operations.production import counts
from station.plant.metric_counters import update_counters
from station.sim.plc.function_block import PlcRejectCause
from station.store.records import feed, production_counts
from station.store.records.entries import RetainedState
from station.store.records.record_store import RecordStore
from station.store.records.search import PartSearch, find_parts
from tests.line.tracking.bench import BAD, GOOD, MENDABLE, Bench
from tests.plc.twins import Twins
from tests.store.made_records import station_at


class Line(Bench):
    def __init__(self, context, memory=None):
        self.context, self.store = context, RecordStore(context.database)
        super().__init__(memory)

    def stored(self):
        self.store.write(self.entries)
        self.entries.clear()
        return {part.part_id: part for part in find_parts(self.context, PartSearch(), 1000)}


class Belt:
    """Each step takes 10 ms. Without `writes` or `reads`, that half of the exchange is lost."""

    def __init__(self, context):
        self.line, self.twins = Line(context), Twins(40, 200, rework=400)
        self.status, self.parts = self.line.status, []
        self.step(5)

    def step(self, count=1, judged=None, recipe=7, writes=True, reads=True, interrupted=False):
        line = self.line
        for n in range(count):
            line.now += 10
            part = (int(line.now), recipe, "", False) if judged and not n else None
            self.parts += self.twins.scan(int(line.now), self.status, part, interrupted=interrupted and not n)
            if writes:
                line.line.take_block(self.twins.plc.block(int(line.now)))
            while line.exposures:
                line.inspected(number := line.shoot(), judged or GOOD)
                line.committed(number)
            self.status = line.status if reads else self.status


@pytest.fixture
def context(tmp_path):
    return station_at(tmp_path)


def test_records_and_yield_match_what_left_the_line(context):
    belt = Belt(context)
    for judged, recipe in ((GOOD, 7), (GOOD, 8), (MENDABLE, 8), (BAD, 7), (BAD, 8)):
        belt.step(10, judged, recipe)
    belt.step(30, MENDABLE)
    belt.step(20, interrupted=True)
    parts = [part for _, part in sorted(belt.line.stored().items())]
    assert [part.outcome for part in parts] == ["accept", "fault", "fault", "reject", "reject", "fault"]
    assert [part.plc_refusal for part in parts] == [0, 4, 4, 0, 0, 8]
    assert (parts[1].sent, parts[1].reason) == (Verdict.ACCEPT, Reason.PLC_REFUSED)
    tally = counts.current_counts(context)
    assert (tally.accept, tally.reject, tally.rework, tally.faults) == (1, 2, 0, 3)


def test_a_refusal_reaches_its_own_record_after_the_station_has_restarted(context):
    belt = Belt(context)
    belt.step(30, GOOD)
    belt.step(1, GOOD, reads=False)
    belt.step(250, writes=False, reads=False)
    old = belt.line
    old.stored()
    belt.line = Line(context, RetainedState(run=old.memory.run))
    belt.line.now = old.now
    belt.step(3)
    belt.step(10, GOOD), belt.step(40, GOOD)
    assert [part.plc_refusal for _, part in sorted(belt.line.stored().items())] == [
        0,
        PlcRejectCause.NO_RESULT.code,
        0,
        0,
    ]


@pytest.mark.parametrize("seed", range(3))
def test_with_a_bad_link_the_recorded_accepts_are_those_that_passed_the_gate(context, seed):
    belt, chance = Belt(context), random.Random(seed)
    for _ in range(40):
        link = {"writes": chance.random() > 0.2, "reads": chance.random() > 0.25}
        judged, recipe = chance.choice([GOOD, GOOD, GOOD, MENDABLE]), chance.choice([7, 7, 7, 8])
        belt.step(chance.choice([4, 10, 10, 10, 30]), judged, recipe, **link, interrupted=chance.random() < 0.05)
    belt.step(250)
    stored = belt.line.stored()
    for verdict in (Verdict.ACCEPT, Verdict.REWORK):
        passed = {part.part_id for part in belt.parts if part.gate == verdict}
        assert {part_id for part_id, part in stored.items() if part.outcome == verdict.slug} == passed
    assert Counter(part.outcome for part in stored.values())["accept"] and belt.twins.plc.run > 1


@pytest.mark.parametrize("in_the_block_of_its_trigger", [False, True])
def test_a_refusal_that_comes_before_the_verdict_is_kept(context, in_the_block_of_its_trigger):
    line = Line(context)
    line.write(run=1)
    if not in_the_block_of_its_trigger:
        line.trigger(5)
    line.write(trigger=1, part_id=5, refusal=2 * REPORT_RANGE + 1)
    line.inspected(number := line.shoot(), GOOD)
    line.stored()
    line.committed(number)
    assert line.stored()[5].outcome == "fault"


def test_the_feed_corrects_a_refused_accept_once_and_that_is_no_gap(context):
    line = Line(context)
    line.write(run=1)
    line.run_part(GOOD, 5)
    line.stored()
    (first,) = feed.read_feed(context, feed.FeedCursor())
    for value in (2 * REPORT_RANGE + 1, 0, 2 * REPORT_RANGE + 1):
        line.write(refusal=value)
    line.run_part(GOOD, 6)
    line.stored()
    correction, following = (item.as_json() for item in feed.read_feed(context, first.cursor))
    assert first.as_json()["outcome"] == "accept" and correction["feed_id"] != first.id
    assert [correction[name] for name in ("kind", "corrects", "outcome")] == ["correction", first.id, "fault"]
    assert (correction["sequence"], following["sequence"], following["part_id"]) == (2, 3, 6)
    assert not production_counts.stored_gaps(
        context, datetime(2000, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)
    )
    assert (update_counters(context).gaps, update_counters(context).outcomes) == (0, {"accept": 1, "fault": 1})
    with closing(sqlite3.connect(context.database)) as records, records:
        records.execute("DELETE FROM parts WHERE id = 1")
    assert [item.as_json()["kind"] for item in feed.read_feed(context, first.cursor)] == ["dropped", "part"]


def test_without_reports_or_with_one_on_an_unknown_part_nothing_changes(context):
    line = Line(context)
    line.write(run=1)
    line.run_part(GOOD, 5)
    before = line.stored()[5]
    for value in (1, 2 * REPORT_RANGE + 2, 15 * REPORT_RANGE + 9, 2 * REPORT_RANGE + 1, 0):
        line.line.take_block(replace(line.block, refusal=value))
    assert line.stored() == {5: before} and before.outcome == "accept"


def test_a_refusal_that_waits_for_its_part_is_written_when_the_plc_restarts(context):
    line = Line(context)
    line.write(run=1)
    line.trigger(5)
    line.write(refusal=2 * REPORT_RANGE + 1)
    line.write(run=2, trigger=0, refusal=0)
    record, report = line.entries[-2:]
    assert (record.part_id, record.sent, report.run, report.trigger) == (5, Verdict.NONE, 1, 1)
