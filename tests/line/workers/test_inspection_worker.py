"""Parallel inspections must give exactly the results of a single one, and each to its own part."""

import queue
import random
import threading
import time

import numpy as np
import pytest

from station.config.station_file import InferenceConfig
from station.domain.frame import Frame
from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.line.recipes import switching
from station.line.tracking.part import Finished, Part, PartIdentity
from station.line.workers.inference_pool import InferencePool, with_half_the_threads
from station.line.workers.inspection_worker import InspectionWorker
from station.line.workers.worker import Worker
from station.recipe.loading import load_recipe
from station.system.clock import now_ms
from station.system.stopwatch import Stopwatch
from station.vision.runtimes.onnx_runner import OnnxRunner
from tests.kit import eventually, plate, region_of, view_of, write_recipe
from tests.line.commands.test_commands import gate
from tests.line.running import BAD, GOOD, PATIENT, recorded, running, write_station

TWO = InferenceConfig(threads=2)
SCENES = [GOOD, BAD, plate(256, 192, (9, 9, 12, 12, 255)), plate(256, 192, (70, 9, 8, 8, 20)), np.zeros_like(GOOD)]


def opened_pool(loaded_recipe, inference):
    return InferencePool(loaded_recipe, inference).open()


def calls_of(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a: (calls.append(threading.get_ident()), function(*a))[1])
    return calls


@pytest.fixture
def second():
    (worker := Worker("second")).start()
    yield worker
    assert worker.stop(20)


@pytest.mark.parametrize("views", [2, 5, 6])
def test_a_part_split_between_two_threads_gets_the_same_result(tmp_path, monkeypatch, second, views):
    shots = [view_of(name=f"v{n}", exposure_us=100 + n) for n in range(views)]
    loaded_recipe = load_recipe(write_recipe(tmp_path, views=shots))
    pool, single, dice = opened_pool(loaded_recipe, TWO), Pipeline(loaded_recipe, TWO), random.Random(views)
    threads, reasons = calls_of(monkeypatch, OnnxRunner, "run"), set()
    for _ in range(40):
        frames = {
            f"v{n}": Frame(dice.choices(SCENES, (8, 1, 1, 1, 1))[0]) for n in range(views) if dice.random() > 0.03
        }
        result, wanted = pool.inspect_on_all_cores(frames, Stopwatch(), second), single.inspect(frames, Stopwatch())
        assert (result.as_json(), result.image_metrics) == (wanted.as_json(), wanted.image_metrics)
        reasons.add(result.reason)
    assert len(set(threads)) == 2 and reasons >= {Reason.OK, Reason.DEFECT, Reason.DARK, Reason.FRAME_MISSING}


def test_views_that_show_one_place_are_noticed_on_different_threads(tmp_path, second):
    pool = opened_pool(load_recipe(write_recipe(tmp_path, views=[view_of(), view_of(name="next")])), TWO)
    reasons = [
        pool.inspect_on_all_cores({"top": Frame(GOOD), "next": Frame(plate(seed=seed))}, Stopwatch(), second).reason
        for seed in (0, 1)
    ]
    assert pool.has_halves and reasons == [Reason.PART_NOT_MOVED, Reason.OK]


def test_a_large_region_beside_a_small_one_keeps_all_cores(tmp_path, monkeypatch, second):
    sizes = {"large": 192, "small": 64}
    steps = {name: [{"step": "resize", "width": side, "height": side}] for name, side in sizes.items()}
    view = {"regions": [region_of(name=name, steps=own) for name, own in steps.items()]}
    pool = opened_pool(load_recipe(write_recipe(tmp_path, view=view)), TWO)
    threads = calls_of(monkeypatch, OnnxRunner, "run")
    assert pool.inspect_on_all_cores({"top": Frame(GOOD)}, Stopwatch(), second).verdict == Verdict.ACCEPT
    assert threads == [threading.get_ident()] * 2


def test_a_network_whose_last_digit_follows_the_threads_is_not_run_in_parallel(tmp_path, monkeypatch):
    loaded_recipe, run = load_recipe(write_recipe(tmp_path)), OnnxRunner.run
    assert (
        opened_pool(loaded_recipe, TWO).has_halves
        and not opened_pool(loaded_recipe, InferenceConfig(threads=1)).has_halves
    )
    assert with_half_the_threads(InferenceConfig(device="cuda", threads=4)) is None

    def nudged(network, image):
        return {
            name: np.nextafter(each, network._inference.threads * 2 - 3) for name, each in run(network, image).items()
        }

    monkeypatch.setattr(OnnxRunner, "run", nudged)
    assert not opened_pool(loaded_recipe, TWO).has_halves


def answers_to(jobs, count):
    """All of them wait before the first is begun."""
    answers = queue.SimpleQueue()
    worker = InspectionWorker(answers)
    for job in jobs:
        worker.inspect(*job)
    worker.start()
    worker.second.start()
    given = [answers.get(timeout=20) for _ in range(count)]
    assert worker.stop(20) and worker.second.stop(20) and answers.empty()
    return [(event.part_number, event.result) for event in given]


def slow_halves(monkeypatch, seed=0):
    """Either half may overtake the other. Returns the half that each call has used."""
    used, on_half, dice = [], InferencePool._half, random.Random(seed)

    def slowly(pool, half):
        used.append(half)
        time.sleep(dice.choice((0.001, 0.01)))
        return on_half(pool, half)

    monkeypatch.setattr(InferencePool, "_half", slowly)
    return used


@pytest.mark.parametrize("seed", range(3))
def test_waiting_parts_keep_their_own_recipe_result_and_order(tmp_path, monkeypatch, second, seed):
    lenient = {"rules": [{"class": kind, "verdict": "rework"} for kind in ("pit", "burr")]}
    recipes = [
        opened_pool(load_recipe(write_recipe(tmp_path, **PATIENT)), TWO),
        opened_pool(
            load_recipe(
                write_recipe(tmp_path, "halved", views=[view_of(lenient), view_of(name="b", gain_db=1)], **PATIENT)
            ),
            TWO,
        ),
        opened_pool(
            load_recipe(write_recipe(tmp_path, "single", region=lenient, **PATIENT)), InferenceConfig(threads=1)
        ),
    ]
    dice, jobs, wanted = random.Random(seed), [], []
    for n in range(45):
        pool, frames = recipes[n // 7 % 3], {"top": Frame(dice.choice(SCENES)), "b": Frame(dice.choice(SCENES))}
        state = Finished(None, Verdict.REJECT, Reason.DEADLINE) if dice.random() < 0.15 else None
        jobs.append((pool, Part(n, PartIdentity(), pool.loaded_recipe, now_ms() + 60_000, state=state), frames))
        wanted += [] if state else [(n, pool.inspect_on_all_cores(frames, Stopwatch(), second).as_json())]
    used = slow_halves(monkeypatch, seed)

    assert [(n, result.as_json()) for n, result in answers_to(jobs, len(wanted))] == wanted
    assert set(used) == {0, 1}


def test_no_part_shares_the_cores_at_the_cost_of_its_deadline(tmp_path, monkeypatch):
    pool, clock, on_all_cores = (
        opened_pool(load_recipe(write_recipe(tmp_path, deadline_ms=440)), TWO),
        [0.0],
        InferencePool.inspect_on_all_cores,
    )
    monkeypatch.setattr("station.line.workers.inspection_worker.now_ms", lambda: clock[0])
    monkeypatch.setattr(
        InferencePool, "inspect_on_all_cores", lambda *a: (clock.__setitem__(0, clock[0] + 130), on_all_cores(*a))[1]
    )
    used = slow_halves(monkeypatch)
    answers = answers_to(
        [(pool, Part(n, PartIdentity(), pool.loaded_recipe, 0), {"top": Frame(GOOD)}) for n in range(4)], 4
    )
    assert [result.reason for _, result in answers] == [Reason.OK] * 3 + [Reason.OVERLOAD] and not used


def test_parallel_work_goes_on_after_a_backlog_and_then_a_part_gets_all_cores_again(tmp_path, monkeypatch):
    pool, clock, on_all_cores = (
        InferencePool(load_recipe(write_recipe(tmp_path, **PATIENT)), TWO).open(),
        [0.0],
        InferencePool.inspect_on_all_cores,
    )
    monkeypatch.setattr("station.line.workers.inspection_worker.now_ms", lambda: clock[0])
    monkeypatch.setattr(
        InferencePool, "inspect_on_all_cores", lambda *a: (clock.__setitem__(0, clock[0] + 10), on_all_cores(*a))[1]
    )
    used, answers = slow_halves(monkeypatch), queue.SimpleQueue()
    worker = InspectionWorker(answers)
    worker.start()
    worker.second.start()

    def count_parallel(count):
        used.clear()
        worker.submit((gathered := threading.Event()).wait)
        for n in range(count):
            worker.inspect(pool, Part(n, PartIdentity(), pool.loaded_recipe, clock[0]), {"top": Frame(GOOD)})
        gathered.set()
        assert [answers.get(timeout=20).part_number for _ in range(count)] == list(range(count))
        return len(used)

    assert [count_parallel(count) for count in (1, 1, 3, 1)] == [0, 0, 3, 1]
    clock[0] += 1000
    assert count_parallel(1) == 0
    assert worker.stop(20) and worker.second.stop(20)


def test_on_the_line_a_backlog_reaches_the_plc_and_the_records_part_by_part(tmp_path, monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 2)
    context, scenes = write_station(tmp_path), [GOOD, GOOD, BAD, BAD, GOOD]
    with running(context) as rig:
        used = slow_halves(monkeypatch)
        _, opened = gate(monkeypatch, Pipeline, "inspect")
        for scene in scenes:
            trigger = rig.trigger(scene)
            eventually(lambda trigger=trigger: rig.read().exposed == trigger)
        opened.set()
        verdicts = [rig.result(n).verdict for n in range(1, 6)]
    assert verdicts == [Verdict.ACCEPT if scene is GOOD else Verdict.REJECT for scene in scenes] and 1 in used
    assert recorded(context, "part_id, score > 0") == [(n, scene is BAD) for n, scene in enumerate(scenes, 1)]


def test_a_switch_by_the_plc_does_not_wait_for_the_halves_to_load(tmp_path, monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: 2)
    context = write_station(tmp_path)
    write_recipe(tmp_path, "next", number=8, view={"regions": [region_of(name=n) for n in "ab"]}, **PATIENT)
    with running(context) as rig:
        monkeypatch.setattr(switching, "SWITCH_S", 30)
        monkeypatch.setattr(switching, "_DEVICES_SHARE", 1)
        opening, opened = gate(monkeypatch, InferencePool, "open")
        assert rig.command(PlcCommand.CHANGE_RECIPE, 8) == CommandOutcome.DONE and opening.wait(20)
        assert rig.part() == (Verdict.ACCEPT, Reason.OK) and rig.read().recipe == 8
        used = slow_halves(monkeypatch)
        opened.set()
        eventually(lambda: rig.part() == (Verdict.ACCEPT, Reason.OK) and 1 in used)


def test_a_model_that_is_replaced_before_the_halves_load_never_reaches_them(tmp_path, second):
    pool = InferencePool(load_recipe(write_recipe(tmp_path)), TWO)
    (tmp_path / "models/toy/model.onnx").write_bytes(b"half copied")
    assert not pool.open().has_halves
    assert pool.inspect_on_all_cores({"top": Frame(GOOD)}, Stopwatch(), second).verdict == Verdict.ACCEPT
