"""A link to the real sequencer, on an event loop beside the test."""

import asyncio
import os
import threading
from contextlib import suppress

from station.devices.plc.drivers import create_plc_link
from tests.line.tracking.bench import GOOD, Bench


def descriptors():
    return len(os.listdir("/dev/fd"))  # noqa: PTH208


class Rig:
    """`faults` lists all that the link has reported, `fault` is the one that stands."""

    def __init__(self, config, **recipe):
        self.bench, self.fault, self.faults, self.blocks = Bench(**recipe), None, [], []
        self.reports = 0
        self._link = create_plc_link(config, self)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever)

    def __enter__(self):
        self._thread.start()
        self._run(self._start())
        return self

    def __exit__(self, *_):
        try:
            self._run(self._stop())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def take_block(self, block):
        self.blocks.append(block)
        return self.bench.line.take_block(block)

    def status(self):
        return self.bench.status

    def set_condition(self, source, fault):
        self.bench.line.set_condition(source, fault)
        self.faults += [fault] if fault else []
        self.fault = fault
        self.reports += 1

    def call(self, function):
        async def on_loop():
            return function()

        return self._run(on_loop())

    def parts(self):
        return [(part.identity.part_id, part.identity.serial) for part, _ in self.bench.exposures]

    def accept_part(self):
        self.finish_part(GOOD)

    def finish_part(self, result):
        number = self.call(self.bench.shoot)
        self.call(lambda: self.bench.inspected(number, result))
        self.call(lambda: self.bench.committed(number))

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(20)

    async def _start(self):
        await self._link.open()
        self._serving = asyncio.create_task(self._link.serve())

    async def _stop(self):
        self._serving.cancel()
        with suppress(asyncio.CancelledError):
            await self._serving
        await self._link.close()
        assert len(asyncio.all_tasks()) == 1, "the link has left a task behind"
