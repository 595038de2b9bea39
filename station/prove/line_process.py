"""Runs the line's process during a proof: the real line, with devices that fail when they are told to."""

import asyncio
import json
import pickle
import random
import socket
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from station.app import create_devices, run_line
from station.config import StationContext, TcpServerConfig
from station.devices.cameras import BaslerCamera
from station.domain import Array, Fault, InspectionResult, Reason, image_size
from station.inspection import Pipeline
from station.prove.belt import ProofBelt
from station.prove.setups import frame_of
from station.sim.cameras import SimulatedCamera
from station.store.records import RecordStore
from station.system import now_ms
from station.vision.runtimes import OnnxRunner

BELT_FILE = "belt.pickle"


class PcFaults:
    """Holds the active faults of the PC itself. Each lasts until a time on the station's clock."""

    def __init__(self) -> None:
        self._until_ms: dict[str, float] = {}
        self._clock_step_s = 0.0

    def begin(self, name: str, duration_ms: float) -> None:
        self._until_ms[name] = now_ms() + duration_ms

    def until(self, name: str, end_ms: float) -> None:
        self._until_ms[name] = end_ms

    def left_s(self, name: str) -> float:
        return max(0, self._until_ms.get(name, 0) - now_ms()) / 1000

    def step_clock(self, seconds: float) -> None:
        self._clock_step_s += seconds

    def time_of_day(self) -> float:
        return time.time() + self._clock_step_s


class FaultyStore(RecordStore):
    """Runs the real record store on a disk that can be made slow or full."""

    def __init__(self, path: Path, pc_faults: PcFaults) -> None:
        super().__init__(path, simulated=True, time_of_day=pc_faults.time_of_day)
        self._pc_faults = pc_faults

    def require_writable(self) -> None:
        time.sleep(self._pc_faults.left_s("disk_stalled"))
        if self._pc_faults.left_s("disk_full"):
            raise Fault(Reason.STORE_FAILED, "database or disk is full")
        super().require_writable()


async def run_line_with_faults(context: StationContext, stop: asyncio.Event, on_started: Callable[[], None]) -> None:
    """Runs the line. Orders to inject a fault arrive on the UDP port with the same number as the Modbus port."""
    folder, pc_faults = context.folder, PcFaults()
    belt: ProofBelt = pickle.loads((folder / BELT_FILE).read_bytes())

    def scene(side: int, at_ms: float) -> Array:
        # Under the wrong light an image passes every image check, and shows no defect.
        return frame_of(belt.cleanest if pc_faults.left_s("wrong_light") else belt.part(belt.in_view(at_ms))[side])

    size = image_size(frame_of(belt.cleanest))
    cameras = {
        name: SimulatedCamera(name, config.serial, partial(scene, side), size, colour=belt.has_trays)
        for side, (name, config) in enumerate(context.config.cameras.items())
    }
    for camera in cameras.values():
        camera.refuse_opens(1)  # as a camera does that a killed process still holds

    def open_camera(name: str) -> BaslerCamera:
        camera = BaslerCamera(context.camera(name), cameras[name].connect)
        cameras[name].set_counter(2**32 - 40)
        return camera

    devices = replace(
        create_devices(context),
        store=partial(FaultyStore, context.database, pc_faults),
        camera=open_camera,
        time_of_day=pc_faults.time_of_day,
    )
    run_network, inspect, rng = OnnxRunner.run, Pipeline.inspect, random.Random(belt.seed)

    def delay() -> None:
        # The delay varies, so that either of the two inference threads may overtake the other.
        intervals = 2 if pc_faults.left_s("slow") else rng.uniform(0.9, 1.3) if pc_faults.left_s("backlog") else 0
        time.sleep(pc_faults.left_s("inference_hung") or intervals * belt.interval_ms / 1000)

    def delayed_inspect(*arguments: Any, **keywords: Any) -> InspectionResult:
        delay()
        return inspect(*arguments, **keywords)

    def faulty_run(network: OnnxRunner, image: Array) -> dict[str, Array]:
        delay()
        if pc_faults.left_s("model_broken"):
            raise Fault(Reason.MODEL_FAILED, "simulated")
        return run_network(network, image)

    with (
        socket.socket(type=socket.SOCK_DGRAM) as orders,
        # The tray's recipe has no model.
        patch.object(Pipeline, "inspect", delayed_inspect)
        if belt.has_trays
        else patch.object(OnnxRunner, "run", faulty_run),
        # The watchdog prints every thread's stack as it ends a hung line, and here the hang is on purpose.
        (folder / "stacks.txt").open("a", encoding="utf-8") as stacks,
        patch.object(sys, "__stderr__", stacks),
    ):
        assert isinstance(context.config.plc, TcpServerConfig)
        orders.bind(("127.0.0.1", context.config.plc.port))
        threading.Thread(target=_execute_orders, args=(orders, {"pc": pc_faults, **cameras}), daemon=True).start()
        await run_line(context, devices, stop, on_started)


def _execute_orders(orders: socket.socket, targets: dict[str, Any]) -> None:
    allowed = {"begin", "until", "step_clock", "edge", "unplug", "plug", "hang", "delay_frames"}
    allowed |= {"fail_next_buffer", "lose_next_frame", "ignore_next_trigger", "freeze", "unfreeze"}
    while True:
        try:
            target, method, *arguments = json.loads(orders.recv(1024))
        except OSError:
            return
        if method in allowed:
            getattr(targets[target], method)(*arguments)
