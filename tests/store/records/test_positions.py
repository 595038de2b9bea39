"""Measurements, codes and the positions of a frame in the records."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.domain.status import Actor
from station.line.workers.image_writer import ImageWriter
from station.operations.parts.marking import mark_wrong, undo_mark
from station.operations.production.counts import current_counts
from station.store.audit.marks import VerdictMark
from station.store.images.stored_frames import parts_with_images
from station.store.images.stored_images import image_usage, keys_with_frames_due, stored_images_of
from station.store.records import measurements
from station.store.records.entries import RefusalReport, RetainedState
from station.store.records.feed import FeedCursor, read_feed
from station.store.records.production_counts import count_production, returned_parts
from station.store.records.reading import query_records
from station.store.records.search import PartSearch, find_parts
from station.store.records.stored_parts import part_by_id, parts_in_frame
from tests.store.made_records import (
    DAY,
    EMPTY_NEST,
    GOOD,
    NOON,
    PITTED,
    PRODUCT,
    Session,
    measured,
    record,
    station_at,
    tray,
)

START = datetime.fromtimestamp(NOON, UTC) - timedelta(hours=1)
END = START + timedelta(days=1)
REWORK = InspectionResult(Verdict.REWORK, Reason.OUT_OF_TOLERANCE)
MIXED = tray(EMPTY_NEST, measured(10.0, "S-2"), measured(10.01, "S-3", PITTED), measured(10.2, "S-4", REWORK))
ENGINEER = Actor("engineer1", "page")


@pytest.fixture
def line(tmp_path):
    return Session(station_at(tmp_path, records={"max_days": 2}))


def stored(line):
    return [part_by_id(line.context, each) for each in line.ids]


def found(line, text):
    return [part.id for part in find_parts(line.context, PartSearch(text), 10)]


def with_frame(line, result):
    written, writer = line.add(1, result, frames_due=True), ImageWriter(line.context, line.store.stamp)
    writer.submit = lambda job: job()
    writer.offer(written, {written.loaded_recipe.recipe.views[0].name: np.full((192, 256), 90, np.uint8)})
    writer.finish()


def test_measurements_and_codes_come_back_with_their_limits(line):
    results = [measured(10.03, "A\x1d<b>零"), measured(None), measured(float("nan"))]
    line.store.write([record(n, each, serial="PLC") for n, each in enumerate(results, 1)])
    first, missing, not_a_number = stored(line)
    assert (first.result.measurements, first.result.codes) == (results[0].measurements, results[0].codes)
    assert missing.result.measurements == not_a_number.result.measurements == results[1].measurements
    assert (first.serial, first.plc_serial, first.position) == ("A\x1d<b>零", "PLC", None)
    assert (missing.serial, missing.plc_serial) == ("PLC", "PLC")
    assert (found(line, "A\x1d<b>零"), found(line, "PLC")) == ([1], [3, 2, 1])


def test_each_position_is_a_part_and_an_empty_nest_is_none(line):
    line.store.write([RetainedState(count_number=1)])
    line.add(1, MIXED, serial="TRAY")
    parts = stored(line)
    assert [(part.position.name, part.outcome, part.serial) for part in parts] == [
        ("A1", "empty", "TRAY"),
        ("A2", "accept", "S-2"),
        ("A3", "reject", "S-3"),
        ("A4", "rework", "S-4"),
    ]
    assert len({part.key for part in parts}) == 4
    assert {(part.frame_key, part.time, part.purpose) for part in parts} == {
        (parts[0].key, parts[0].time, "production")
    }
    assert parts_in_frame(line.context, parts[2]) == parts
    assert (found(line, "S-3"), found(line, "TRAY"), found(line, "1")) == ([3], [4, 3, 2, 1], [4, 3, 2, 1])
    counts = current_counts(line.context, START)
    assert (counts.accept, counts.reject, counts.rework, counts.faults) == (1, 1, 1, 0)
    causes = count_production(line.context, [(START, END)], None).grounds.causes
    assert sorted(cause.reason for cause in causes) == ["defect", "out_of_tolerance"]
    assert [verdict for verdict, _ in line.store.counted_parts(9)] == [Verdict.ACCEPT, Verdict.REJECT, Verdict.REWORK]


@pytest.mark.parametrize("result", [MIXED, InspectionResult(Verdict.REJECT, Reason.LIGHT_LOST)])
def test_a_fault_after_the_provisional_record_reaches_every_position(line, result):
    first = line.add(1, MIXED, provisional=True)
    assert read_feed(line.context, FeedCursor()) == []
    assert [part.confirmed for part in stored(line)] == [True, False, True, False]
    line.store.write([replace(first, provisional=False, result=result, sent_reason=Reason.LIGHT_LOST)])
    items = read_feed(line.context, FeedCursor())
    assert [(item.sequence, item.part.position.number, item.part.sent) for item in items] == [
        (n, n, Verdict.REJECT) for n in (1, 2, 3, 4)
    ]
    assert [item.part.outcome for item in items[1:]] == ["fault"] * 3


def test_a_fault_reaches_every_position_if_it_is_committed_together_with_the_provisional_record(line):
    first, fault = record(1, MIXED, provisional=True), InspectionResult(Verdict.REJECT, Reason.LIGHT_LOST)
    line.store.write([first, replace(first, provisional=False, result=fault, sent_reason=Reason.LIGHT_LOST)])
    assert [part.outcome for part in stored(line)] == ["fault"] * 4


def test_a_late_result_adds_the_other_positions_as_faults(line):
    first = line.add(1, InspectionResult(Verdict.REJECT, Reason.DEADLINE))
    line.add()
    line.store.write([replace(first, result=tray(measured(10, "S-1"), GOOD))])
    assert [part.outcome for part in stored(line)] == ["fault", "accept", "fault"]
    assert [part.id for part in parts_in_frame(line.context, stored(line)[0])] == [1, 3]
    assert found(line, "S-1") == [1]


def test_no_position_of_a_master_is_sent_as_an_accept(line):
    line.add(1, tray(GOOD, InspectionResult(Verdict.REJECT, Reason.BLURRED), EMPTY_NEST), purpose="master")
    assert {(part.outcome, part.sent) for part in stored(line)} == {("master", Verdict.REJECT)}


def test_a_refusal_makes_faults_of_the_accepts_and_reworks_of_its_trigger_only(line):
    line.add(3, MIXED)
    line.store.write([RefusalReport(run=1, trigger=2, code=3)])
    assert [part.id for part in stored(line) if part.outcome == "fault"] == [6, 8]
    assert [item.part.id for item in read_feed(line.context, FeedCursor())[12:]] == [6, 8]


def test_a_neighbour_in_the_tray_is_not_the_reworked_part_coming_back(line):
    line.add(1, tray(REWORK, GOOD, measured(10.2, "S", REWORK)), serial="TRAY")
    line.add(1, tray(REWORK, GOOD), part_id=7)
    assert returned_parts(line.context, START, END) == []
    line.add(1, tray(PITTED, measured(10, "S")), serial="TRAY")
    assert sorted(part.outcome for part in returned_parts(line.context, START, END)) == ["accept", "reject"]


def test_the_frame_is_stored_once_and_stays_while_any_position_is_marked(line):
    with_frame(line, MIXED)
    with_frame(line, MIXED)
    parts = stored(line)
    assert image_usage(line.context).kept == 2
    assert keys_with_frames_due(line.context, "another start") == [parts[0].key, parts[4].key]
    mark_wrong(line.context, ENGINEER, 3, VerdictMark(Verdict.ACCEPT))
    mark_wrong(line.context, ENGINEER, 4, VerdictMark(Verdict.ACCEPT))
    undo_mark(line.context, ENGINEER, 4)
    assert image_usage(line.context).marked_bytes
    assert [each.part.id for each in parts_with_images(line.context, parts[0].recipe)] == [3, 5, 6, 7, 8, 1, 2, 4]
    line.wait(3 * DAY)
    line.add()
    assert line.tidy() == [1, 2, 3, 4, 9]
    assert [bool(stored_images_of(line.context, part.key).files) for part in parts] == [True] * 4 + [False] * 4


def test_deleted_records_leave_no_serials_behind(line):
    line.add(1, MIXED, serial="TRAY")
    line.wait(3 * DAY)
    line.add()
    assert line.tidy() == [5]
    assert query_records(line.context.database, "SELECT * FROM plc_serials") == []


def test_the_measurements_of_a_period_are_read_in_order(line):
    line.add(1, tray(*(measured(10 + n / 100) for n in range(5))))
    line.add(1, MIXED)
    line.add(1, measured(1), purpose="master")
    line.add(1, measured(2), sent=Verdict.REJECT, sent_reason=Reason.LIGHT_LOST)
    line.add(3)
    line.add(1, measured(9.95))
    line.wait(DAY)
    line.add(1, measured(3))

    def values(recipe=None, most_parts=100):
        runs = measurements.measurement_runs(line.context, [(START, END)], recipe, most_parts)
        return [each.value for _, run in runs for _, each in run]

    assert values() == values(PRODUCT.name) == [10, 10.01, 10.02, 10.03, 10.04, 10, 10.01, 10.2, 9.95]
    assert (values("another"), values(most_parts=2)) == ([], [10, 10.01])
