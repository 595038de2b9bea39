"""A backup of a line at work, and a spare that is made of it."""

import asyncio
import shutil
from contextlib import closing
from dataclasses import replace
from itertools import count, takewhile

import pytest

from station.config.station_file import InferenceConfig, StationContext
from station.domain.reasons import Reason
from station.recipe.loading import load_recipe
from station.sim.demo.part_frames import PartFrames
from station.sim.demo.unattended import UnattendedDemo
from station.store.images.stored_images import with_stored_images
from station.store.records.reading import query_records
from station.store.records.record_store import RecordStore
from station.store.records.search import PartSearch, find_parts
from tests.kit import json_lines, plate, station, write_recipe
from tests.store.inspected_parts import BURR, PIT

pytestmark = pytest.mark.patient
MARKS = ((), (PIT,), (), (BURR,))
JUDGED = ("verdict", "reason", "detail", "score", "defects", "decision", "offered", "recipe_version")


def picture(number):
    return PartFrames(str(number), {"top": plate(256, 192, *MARKS[number % 4], seed=number)})


def rows(context):
    return query_records(context.database, "SELECT * FROM parts ORDER BY id")


def test_a_backup_under_load_restores_to_the_same_records_and_verdicts(tmp_path):
    line, backup, spare = (tmp_path / name for name in ("line", "backup", "spare"))
    recipe = write_recipe(tmp_path / "old", deadline_ms=20_000, span_ms=20_000)
    demo, seen, jobs = UnattendedDemo(line, recipe, load_recipe(recipe), InferenceConfig(threads=1)), [], []

    def on_answer(answer):
        seen.append(answer)
        if len(seen) == 20:
            jobs.append(asyncio.create_task(asyncio.to_thread(station, "backup", backup, line, "--json")))

    parts = takewhile(lambda _: not (jobs and jobs[0].done()), map(picture, count()))
    asyncio.run(demo.run(parts, 0.02, on_answer))
    ((made,), original) = json_lines(jobs[0].result()), rows(demo.context)
    shutil.rmtree(line), shutil.rmtree(tmp_path / "old")

    json_lines(station("restore", backup, spare, "--json"))

    last = made["last_record"]
    assert 20 <= last < len(original) == len(seen) and not any(answer.is_fault for answer in seen)
    demo.context = StationContext.load(spare)
    assert rows(demo.context) == original[:last] and not any(row["plc_refusal"] for row in original)
    (replay,) = json_lines(station("replay", spare, "--json"))
    with_frames = sum(row["frames_due"] for row in original[:last])
    assert (replay["parts"], replay["replayed"], replay["changed"]) == (last, with_frames, 0) and with_frames >= 10
    stored = with_stored_images(demo.context, find_parts(demo.context, PartSearch(), last))
    assert with_frames < made["frames"] == sum(bool(images.images) for _, images in stored)

    with closing(RecordStore(demo.context.database)) as store:
        assert store.retained_state().stop == Reason.RECIPE_DIFFERS
        store.write([replace(store.retained_state(), stop=0, restored="")])
        store.end_session()
    again = []
    asyncio.run(demo.run(map(picture, range(20)), 0, again.append))
    assert [answer.verdict for answer in again] == [answer.verdict for answer in seen[:20]]
    judged = [[[row[name] for name in JUDGED] for row in some] for some in (rows(demo.context)[last:], original[:20])]
    assert judged[0] == judged[1] and {row[0] for row in judged[0]} == {"accept", "reject", "rework"}
    (gap,) = query_records(demo.context.database, "SELECT cause FROM gaps")
    assert f"parts after record {last} are missing" in gap["cause"]
