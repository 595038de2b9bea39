"""A whole line on a thread of the test's process, with a simulated camera and a PLC link that is a plain call."""

import asyncio
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

from station.app.line_process import create_devices, run_line
from station.config.station_file import StationContext
from station.config.yaml_file import write_yaml
from station.devices.cameras.basler.driver import BaslerCamera
from station.domain.plc_interface import CommandOutcome, PlcBlock
from station.domain.status import Actor
from station.operations.production import line as operations
from station.sim.cameras.camera import SimulatedCamera, with_noise
from station.store.audit.audit_database import audit_entries
from station.store.records.reading import query_records
from tests.kit import eventually, plate, write_recipe

GOOD, BAD = plate(), plate(256, 192, (40, 40, 10, 10, 0))
PATIENT = {"deadline_ms": 5000, "span_ms": 4000}
OPERATOR = Actor("operator1", "page")


def write_station(folder, camera=None, window_ms=40, **recipe):
    write_recipe(folder, **PATIENT | recipe)
    cameras = {"main": {"transport": "emulator", "serial": "main"} | (camera or {})}
    plc = {"link": "tcp_server", "window_ms": window_ms}
    write_yaml(folder / "station.yaml", {"recipe": "plate", "cameras": cameras, "plc": plc})
    return StationContext.load(folder)


class Rig:
    def __init__(self, context, family, noise=False):
        self.context, self.scene, self.loop = context, GOOD, asyncio.new_event_loop()
        self.camera = SimulatedCamera(
            family, "main", lambda _: with_noise(self.scene) if noise else self.scene, (256, 192)
        )
        self.noise = noise
        self.block, self.is_wired = PlcBlock(), bool(context.config.cameras["main"].trigger)

    def open_camera(self, name):
        """Without noise, it shows the test's pictures exactly and repeats them, as the emulator does."""
        camera = BaslerCamera(self.context.camera(name), self.camera.connect)
        camera.replays_files |= not self.noise
        return camera

    def link(self, endpoint):
        self.endpoint = endpoint
        return self

    async def open(self):
        pass

    async def serve(self):
        pass

    async def close(self):
        pass

    def on_loop(self, function):
        async def call():
            return function()

        return asyncio.run_coroutine_threadsafe(call(), self.loop).result(20)

    def read(self):
        return self.on_loop(self.endpoint.status)

    def write(self, **fields):
        self.block = replace(self.block, **fields)
        self.on_loop(lambda: self.endpoint.take_block(self.block))

    def arm(self):
        self.write(run=self.on_loop(lambda: self.endpoint.controller.readiness.memory.state.run) + 1, trigger=0)

    def trigger(self, scene=GOOD):
        self.scene = scene
        if self.is_wired:
            self.camera.edge()
        self.write(trigger=self.block.trigger + 1, part_id=self.block.part_id + 1)
        return self.block.trigger

    def result(self, trigger):
        return eventually(lambda: [result for result in self.read().results if result.trigger == trigger])[0]

    def part(self, scene=GOOD):
        result = self.result(self.trigger(scene))
        return result.verdict, result.reason

    @property
    def exposure_us(self):
        return self.camera.sensor.nodes.get("ExposureTime")

    def command(self, command, argument=0):
        self.write(command_number=self.block.command_number + 1, command=command, argument=argument)
        eventually(lambda: self.read().outcome != CommandOutcome.BUSY)
        return self.read().outcome

    @property
    def status(self):
        return eventually(lambda: operations.read_line_status(self.context))


def audited(context):
    return [(change.who, change.action) for change in reversed(audit_entries(context, 100))]


def recorded(context, columns):
    return [tuple(row.values()) for row in query_records(context.database, f"SELECT {columns} FROM parts ORDER BY id")]


@contextmanager
def running(context, *, crash=False, family="ace2", armed=True, noise=False):
    """With `crash` it ends as if its supervisor had died. The camera is simulated whatever the station file says."""
    rig, stop, started = Rig(context, family, noise), asyncio.Event(), threading.Event()
    devices = replace(create_devices(context), link=rig.link, camera=rig.open_camera)
    task = rig.loop.create_task(run_line(context, devices, stop, started.set))

    def run():
        with suppress(BaseException):
            rig.loop.run_until_complete(task)
        started.set()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        assert started.wait(60)
        if armed and not task.done():
            rig.arm()
        if not task.done():
            yield rig
    finally:
        rig.loop.call_soon_threadsafe(task.cancel if crash else stop.set)
        thread.join()
        rig.loop.close()
        if not task.cancelled():
            task.result()
