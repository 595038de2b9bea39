import asyncio
import json

import pytest

from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.domain.result import Verdict
from station.recipe.loading import load_recipe
from station.sim.demo.part_frames import PartFrames, photographed_parts
from station.sim.demo.unattended import UnattendedDemo
from station.sim.plc.feeder import PlcFeeder, PlcPartResult
from station.store.records.reading import query_records
from station.system.clock import now_ms
from station.system.image_files import write_image
from tests.kit import plate, view_of, write_recipe

pytestmark = pytest.mark.realtime

SCAN = {"camera": "scanner", "line_scan": {"lines": 192, "strip_lines": 80}}
VIEWS = [*(view_of(name=name, gain_db=n) for n, name in enumerate(["a", "b/../c", "d"])), view_of(name="scan", **SCAN)]
NAMES = [view["name"] for view in VIEWS]


def place(part, view):
    return [10 * part, 20 + 40 * NAMES.index(view), 8, 8]


def marked(part, **changes):
    """A burr's place tells which part and view the picture is of."""
    return PartFrames(str(part), {view: plate(256, 192, (*place(part, view), 255)) for view in NAMES} | changes)


def run_demo(folder, parts, **recipe):
    path = write_recipe(folder, views=VIEWS, **recipe)
    demo, answers = UnattendedDemo(folder / "demo", path, load_recipe(path), InferenceConfig(threads=1)), []
    asyncio.run(demo.run(iter(parts), 0, answers.append))
    rows = query_records(demo.context.database, "SELECT part_id, defects FROM parts WHERE NOT fault")
    return answers, {row["part_id"]: {d["view"]: d["box"] for d in json.loads(row["defects"])} for row in rows}


def test_each_shot_shows_its_own_part_and_view_also_after_shots_that_failed(tmp_path):
    spoiled = {2: {"a": None}, 4: {"b/../c": None}, 6: {"scan": None}, 8: {"scan": plate(256, 193)}}
    parts = [marked(part, **spoiled.get(part, {})) for part in range(1, 13)]

    answers, seen = run_demo(tmp_path, parts, deadline_ms=5000, span_ms=5000)

    faults = {answer.part_id: answer.reason.slug for answer in answers if answer.is_fault}
    assert faults == {2: "grab_failed", 4: "grab_failed", 6: "lines_lost", 8: "lines_lost"}
    assert seen == {part: {view: place(part, view) for view in NAMES} for part in range(1, 13) if part not in spoiled}


def test_the_next_part_waits_for_the_shots_of_one_that_the_plc_gave_up(tmp_path, monkeypatch):
    """The PLC gives part 2 up before the station has heard of it."""
    feed = PlcFeeder.feed

    async def given_up(feeder, part_id, name, recipe):
        if part_id != 2:
            return await feed(feeder, part_id, name, recipe)
        feeder.plc.feed(round(now_ms()), part_id, recipe)
        return PlcPartResult(part_id, name, Verdict.REJECT, None, None)

    monkeypatch.setattr(PlcFeeder, "feed", given_up)
    _, seen = run_demo(tmp_path, map(marked, (1, 2, 3)), deadline_ms=5000, span_ms=5000)
    assert seen == {part: {view: place(part, view) for view in NAMES} for part in (1, 2, 3)}


def test_files_that_end_in_the_names_of_views_are_one_part_and_any_other_is_a_part_by_itself(tmp_path):
    files = [tmp_path / f"{name}.png" for name in ("p_1_left_side", "p_1_side", "q")]
    for n, file in enumerate(files):
        write_image(file, plate(20 + n, 20))

    parts = photographed_parts(files, ["side", "left_side"])

    widths = [{view: frame.shape[1] for view, frame in next(parts).frames.items()} for _ in range(3)]
    assert widths == [{"left_side": 20, "side": 21}, {"left_side": 22, "side": 22}, {"left_side": 20, "side": 21}]
    assert next(photographed_parts(files, ["side"])).name == str(files[0])
    with pytest.raises(InputError, match=r"p_1_\*.png: the part has no picture for view left_side"):
        photographed_parts(files[1:], ["side", "left_side"])


def test_a_scan_that_a_signal_ends_is_refused_by_name(tmp_path):
    path = write_recipe(tmp_path, view={"line_scan": {"lines": 192, "ends": "signal"}})
    with pytest.raises(InputError, match="no trigger wire"):
        UnattendedDemo(tmp_path / "demo", path, load_recipe(path), InferenceConfig())
