"""The whole line in this process, with simulated cameras and lights below the real drivers."""

import asyncio
import threading
from contextlib import contextmanager
from dataclasses import replace

import pytest

from station.app.checks.station_check import check_station
from station.app.line_process import create_devices, run_line
from station.config.cameras import CameraConfig
from station.config.station_file import StationContext
from station.devices.cameras.basler.driver import BaslerCamera
from station.domain.plc_interface import CommandOutcome, PlcCommand
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.tracking.events import FramesCaptured
from station.line.tracking.part import Part, PartIdentity
from station.line.workers.camera_worker import CameraWorker
from station.sim.cameras.camera import SimulatedCamera, with_noise
from station.sim.demo.demo_station import free_port
from station.sim.lights.controller import simulated_lights
from tests.kit import eventually, json_lines, plate, station, view_of, write_recipe
from tests.line.tracking.bench import loaded_recipe_of
from tests.line.workers.event_list import EventList
from tests.scenarios.running import Panel, write_station

PATIENT = {"deadline_ms": 3000, "span_ms": 1100, "interval_ms": 2000}
GOOD, BAD = plate(), plate(256, 192, (40, 40, 10, 10, 0))


@contextmanager
def line_with(folder, cameras):
    context, loop, stop = StationContext.load(folder), asyncio.new_event_loop(), asyncio.Event()
    devices = create_devices(context)
    devices = replace(devices, camera=lambda name: BaslerCamera(context.camera(name), cameras[name].connect))
    thread = threading.Thread(target=loop.run_until_complete, args=[run_line(context, devices, stop, lambda: None)])
    with simulated_lights(context.config) as lights:
        thread.start()
        try:
            with Panel(context.config.plc.port) as panel:
                panel.arm()
                yield panel, lights
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join()
            loop.close()


def write_line(folder, cameras, **changes):
    sections = {name: {"transport": "emulator", "serial": name} | keys for name, keys in cameras.items()}
    write_station(folder, {"link": "tcp_server", "port": free_port(), "window_ms": 800}, cameras=sections, **changes)


def lit(name, channel, **changes):
    return view_of(name=name, lights=[{"controller": "ring", "channel": channel, "intensity": 60}], **changes)


def wired_part(panel, camera):
    threading.Event().wait(0.05)  # for the camera to turn back to its first view
    camera.edge()
    return panel.part()


@pytest.mark.parametrize("trigger", [{}, {"trigger": {"line": 1}}], ids=["modbus", "wired"])
def test_a_defect_that_only_the_second_light_shows_rejects_the_part(tmp_path, trigger):
    ring = {"protocol": "gardasoft_rt", "port": str(tmp_path / "ring")}
    write_line(tmp_path, {"main": trigger, "side": {}}, lights={"ring": ring})
    write_recipe(tmp_path, views=[lit("flat", 1), lit("raking", 2), view_of(name="side", camera="side")], **PATIENT)
    write_recipe(tmp_path, "other", number=8, views=[lit("flat", 3)], **PATIENT)
    part, seen = [GOOD], []

    def scene(_):
        seen.append([lights[0].intensity(channel) for channel in (1, 2, 3)])
        return with_noise(part[0] if seen[-1][1] else GOOD)

    main = SimulatedCamera("ace2", "main", scene, (256, 192))
    side = SimulatedCamera("ace_gige", "side", lambda _: with_noise(GOOD), (256, 192))
    with line_with(tmp_path, {"main": main, "side": side}) as (panel, lights):

        def verdict():
            eventually(lambda: not lights[0].intensity(2))
            result = wired_part(panel, main) if trigger else panel.part()
            return result.verdict, result.reason

        assert verdict() == (Verdict.ACCEPT, Reason.OK)
        assert seen == [[60, 0, 0], [0, 60, 0]]
        part[0] = BAD
        assert verdict() == (Verdict.REJECT, Reason.DEFECT)
        part[0] = GOOD
        side.fail_next_buffer()
        assert verdict() == (Verdict.REJECT, Reason.GRAB_FAILED)

        assert panel.command(PlcCommand.CHANGE_RECIPE, 8) == CommandOutcome.DONE
        assert verdict() == (Verdict.ACCEPT, Reason.OK), "the first trigger after ready"
        assert seen[-1] == [0, 0, 60] and not side.is_held


@pytest.mark.parametrize("family", ["racer", "racer2"])
@pytest.mark.parametrize("ends", ["count", "signal"])
def test_a_line_scan_gives_one_verdict_for_each_part(tmp_path, family, ends):
    write_line(tmp_path, {"main": {"trigger": {"line": 1}, "encoder": {}}})
    scan = {"lines": 192 if ends == "count" else 400, "ends": ends, "strip_lines": 50, "stall_ms": 300}
    write_recipe(tmp_path, view={"line_scan": scan}, **PATIENT)
    part = [GOOD]
    camera = SimulatedCamera(family, "main", lambda _: with_noise(part[0]), (256, 192))
    with line_with(tmp_path, {"main": camera}) as (panel, _):
        assert wired_part(panel, camera).verdict == Verdict.ACCEPT
        part[0] = plate(256, 192, (40, 45, 10, 10, 0))
        assert wired_part(panel, camera).reason == Reason.DEFECT
        part[0] = GOOD
        camera.lose_lines(3)
        assert wired_part(panel, camera).reason == Reason.LINES_LOST
        camera.stop_belt(after_lines=70)
        assert wired_part(panel, camera).reason == Reason.BELT_STOPPED
        camera.start_belt()
        assert wired_part(panel, camera).verdict == Verdict.ACCEPT


def test_the_first_trigger_after_each_replug_is_inspected(tmp_path):
    write_line(tmp_path, {"main": {}})
    camera = SimulatedCamera("ace_usb", "main", lambda _: with_noise(GOOD), (256, 192))
    with line_with(tmp_path, {"main": camera}) as (panel, _):
        for _ in range(3):
            camera.unplug()
            eventually(lambda: panel.read().fault == Reason.CAMERA_LOST)
            assert panel.part().reason == Reason.CAMERA_LOST
            camera.plug()
            eventually(lambda: panel.read().ready)
            assert panel.part().verdict == Verdict.ACCEPT


def test_check_says_what_a_slow_link_and_a_fast_recipe_allow(tmp_path):
    missing = str(tmp_path / "absent")
    write_station(
        tmp_path, {"link": "rtu_server", "device": missing}, lights={"l": {"protocol": "dollar", "port": missing}}
    )
    write_recipe(tmp_path, interval_ms=100)
    problems = {check.subject: check.problems[0] for check in check_station(tmp_path) if check.problems}
    assert problems.keys() == {"recipe plate", "light l", "PLC link", "part rate"}
    assert "needs at least 125 ms" in problems["recipe plate"]
    assert "at most 2.6 parts a second" in problems["part rate"]


def test_the_demo_simulates_a_recipes_lights(tmp_path):
    write_station(tmp_path)
    recipe = write_recipe(tmp_path, views=[lit("flat", 1), lit("raking", 2)], **PATIENT)
    (summary,) = json_lines(station("demo", "-r", recipe, "--images", tmp_path / "plate.png", "--parts", 2, "--json"))
    assert summary["accept"] == 2


def test_parts_queued_behind_a_lost_frame_do_not_hide_its_fault():
    events = EventList()
    camera = SimulatedCamera("ace_usb", "main", lambda _: GOOD, (256, 192))
    config, loaded_recipe = CameraConfig(transport="emulator", serial="main"), loaded_recipe_of(deadline_ms=50)
    worker = CameraWorker("main", lambda _: BaslerCamera(config, camera.connect), [], events, wired=False)
    worker.prepare(loaded_recipe.recipe)
    camera.lose_next_frame()
    for number in (1, 2):
        worker.take_frames(Part(number, PartIdentity(), loaded_recipe, 0))
    worker.start()
    assert worker.stop(10)
    assert [event.capture.fault.reason for event in events.of(FramesCaptured)] == [
        Reason.FRAME_MISSING,
        Reason.CAMERA_LOST,
    ]
    assert events.faults[-1].reason == Reason.FRAME_MISSING
