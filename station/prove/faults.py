"""Defines the faults that a proof injects. Each is a coroutine that ends when the fault's cause is gone."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from station.app.supervision.supervisor import Supervisor
from station.domain.reasons import Reason
from station.line.workers.device_worker import DEVICE_RETRY_MS
from station.line.workers.watchdog import WATCHDOG_EXIT_AFTER_S, WATCHDOG_STUCK_MS
from station.prove.belt import LENIENT, STRICT
from station.prove.environment import StationEnvironment
from station.sim.lights.controller import SimulatedLight
from station.system.clock import now_ms

_REPORT_TIMEOUT_MS = 4000


@dataclass(frozen=True)
class FaultTarget:
    """Gives a fault access to one station: its surroundings, its process and its light controller."""

    environment: StationEnvironment
    supervisor: Supervisor
    light: SimulatedLight | None

    @property
    def camera(self) -> str:
        return self.environment.rng.choice(list(self.environment.context.config.cameras))

    @property
    def stuck_ms(self) -> float:
        """Returns a time that is long enough for the watchdog to report a hang."""
        return self.environment.travel_ms + WATCHDOG_STUCK_MS + 400

    def parts_ms(self, least: float, most: float) -> float:
        return self.environment.rng.uniform(least, most) * self.environment.belt.interval_ms

    async def reported(self, *reasons: Reason) -> None:
        await self.environment.until(lambda: self.environment.faults_shown.intersection(reasons), _REPORT_TIMEOUT_MS)


@dataclass(frozen=True)
class InjectedFault:
    """Describes one kind of fault. The PLC must see one of the codes in `shown_as`.

    `needs` names the hardware that it needs. A fault that `restarts` the line is exempt from the recovery limit.
    """

    name: str
    inject: Callable[[FaultTarget], Awaitable[None]]
    shown_as: tuple[Reason, ...] = ()
    needs: str = ""
    restarts: bool = False


async def _pause(milliseconds: float) -> None:
    await asyncio.sleep(milliseconds / 1000)


def _for_a_while(name: str, duration_ms: Callable[[FaultTarget], float]) -> Callable[[FaultTarget], Awaitable[None]]:
    async def inject(target: FaultTarget) -> None:
        milliseconds = duration_ms(target)
        target.environment.order("pc", "begin", name, milliseconds)
        await _pause(milliseconds)

    return inject


def _to_some_frames(method: str) -> Callable[[FaultTarget], Awaitable[None]]:
    async def inject(target: FaultTarget) -> None:
        for _ in range(4):
            target.environment.order(target.camera, method)
            await _pause(target.parts_ms(2, 3))
        await _pause(target.environment.travel_ms)

    return inject


async def _kill(target: FaultTarget) -> None:
    """Half of the time the disk is slow as well, so that records are on their way when the process dies."""
    environment = target.environment
    if environment.rng.random() < 0.5:
        environment.order("pc", "begin", "disk_stalled", 900)
    await _pause(target.parts_ms(4, 8))
    if pid := target.supervisor.pid:
        with suppress(ProcessLookupError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    await environment.until(lambda: not environment.plc.ready, _REPORT_TIMEOUT_MS)


async def _hang_permanently(target: FaultTarget) -> None:
    pid = target.supervisor.pid
    target.environment.order("pc", "begin", "inference_hung", 1e8)
    await target.environment.until(lambda: target.supervisor.pid != pid, target.stuck_ms + 2000 * WATCHDOG_EXIT_AFTER_S)


async def _unplug_camera(target: FaultTarget) -> None:
    camera = target.camera
    target.environment.order(camera, "unplug")
    await target.reported(Reason.CAMERA_LOST)
    await _pause(target.parts_ms(0, 10))
    target.environment.order(camera, "plug")


async def _freeze_camera(target: FaultTarget) -> None:
    camera = target.camera
    target.environment.order(camera, "freeze", target.environment.rng.randint(1, 4))
    await target.reported(Reason.CAMERA_FROZEN)
    await _pause(target.parts_ms(0, 20))
    target.environment.order(camera, "unfreeze")


async def _hang_grab(target: FaultTarget) -> None:
    target.environment.order(target.camera, "hang", target.stuck_ms / 1000)
    await _pause(target.stuck_ms + target.environment.belt.interval_ms)


async def _delay_frames(target: FaultTarget) -> None:
    camera = target.camera
    target.environment.order(camera, "delay_frames", target.parts_ms(0.8, 1.2))
    await _pause(target.parts_ms(10, 14))
    target.environment.order(camera, "delay_frames", 0)


async def _stray_edge(target: FaultTarget) -> None:
    await _pause(target.parts_ms(0, 1))
    target.environment.edge(now_ms())
    await _pause(target.parts_ms(3, 4))


async def _missed_edge(target: FaultTarget) -> None:
    target.environment.wiring.edges_to_miss = 1
    await _pause(target.parts_ms(4, 5))


async def _replug_light(target: FaultTarget) -> None:
    assert target.light
    target.light.unplug()
    await target.reported(Reason.LIGHT_LOST)
    target.light.plug()


async def _cut_light_power(target: FaultTarget) -> None:
    assert target.light
    # The station waits longer than this before it sets a failed controller up again.
    end_ms = now_ms() + DEVICE_RETRY_MS - 20
    target.light.power_cycle()
    target.environment.order("pc", "until", "wrong_light", end_ms)
    await target.reported(Reason.LIGHT_SETTING, Reason.LIGHT_LOST)


async def _step_clock(target: FaultTarget) -> None:
    target.environment.order("pc", "step_clock", target.environment.rng.choice([-3600, -5, 5, 3600]))
    await target.reported(Reason.CLOCK_STEP)


async def _cut_link(target: FaultTarget) -> None:
    """After a long silence the station has forgotten the PLC's clock, and an old request gets in first."""
    environment = target.environment
    environment.wiring.cut = True
    await _pause(environment.rng.choice([target.parts_ms(1, 6), 1200]))
    await environment.resend(environment.rng.choice(environment.sent))
    environment.wiring.cut = False


async def _repeat_requests(target: FaultTarget) -> None:
    environment = target.environment
    for _ in range(10):
        await environment.resend(environment.rng.choice(list(environment.sent)[-4:]))
        await _pause(target.parts_ms(0.2, 1))


def _delay(side: str) -> Callable[[FaultTarget], Awaitable[None]]:
    async def inject(target: FaultTarget) -> None:
        """Delays in short bursts, so that the answer to a late trigger comes back over a working link."""
        belt, wiring = target.environment.belt, target.environment.wiring
        for _ in range(5):
            await _pause(belt.arrival_ms(belt.in_view(now_ms()) + 2) - 2 - now_ms())
            setattr(wiring, side, target.parts_ms(0.8, 1.4))
            await _pause(belt.interval_ms / 3)
            setattr(wiring, side, 0)
            await _pause(target.parts_ms(1, 2))

    return inject


async def _restart_plc(target: FaultTarget) -> None:
    """Sometimes it has lost its retained run number too, and arms with the one that is running."""
    environment = target.environment
    environment.restart_plc(environment.plc.run - environment.rng.randrange(2), near_wrap=False)


async def _wrap_counters(target: FaultTarget) -> None:
    environment = target.environment
    environment.restart_plc(environment.plc.run, near_wrap=True)
    await environment.until(lambda: environment.plc.ready, _REPORT_TIMEOUT_MS)
    await _pause(max(600, target.parts_ms(10, 11)))


async def _change_recipe(target: FaultTarget) -> None:
    target.environment.wanted_recipe = LENIENT + STRICT - target.environment.wanted_recipe


KILL = InjectedFault("killed process", _kill, restarts=True)
PERMANENT_HANG = InjectedFault("inference hung for good", _hang_permanently, (Reason.HUNG,), restarts=True)
FAULTS = (
    InjectedFault("camera unplugged", _unplug_camera, (Reason.CAMERA_LOST,)),
    InjectedFault("camera frozen", _freeze_camera, (Reason.CAMERA_FROZEN,)),
    InjectedFault("grab hung", _hang_grab, (Reason.HUNG,)),
    InjectedFault("failed buffers", _to_some_frames("fail_next_buffer"), (Reason.GRAB_FAILED,)),
    InjectedFault("lost frames", _to_some_frames("lose_next_frame"), (Reason.FRAME_MISSING,)),
    InjectedFault("ignored triggers", _to_some_frames("ignore_next_trigger"), (Reason.FRAME_MISSING,)),
    InjectedFault("late frames", _delay_frames),
    InjectedFault("stray edge", _stray_edge, (Reason.COUNT_IN_DOUBT,), needs="wire"),
    InjectedFault("missed edge", _missed_edge, (Reason.COUNT_IN_DOUBT,), needs="wire"),
    InjectedFault("light's port replugged", _replug_light, (Reason.LIGHT_LOST,), needs="light"),
    InjectedFault("light's power cut", _cut_light_power, (Reason.LIGHT_SETTING, Reason.LIGHT_LOST), needs="light"),
    InjectedFault("inference hung", _for_a_while("inference_hung", lambda t: t.stuck_ms), (Reason.HUNG,)),
    InjectedFault("model failing", _for_a_while("model_broken", lambda t: t.parts_ms(6, 10)), (Reason.MODEL_FAILED,)),
    InjectedFault("overload", _for_a_while("slow", lambda t: t.parts_ms(15, 25)), (Reason.OVERLOAD, Reason.DEADLINE)),
    InjectedFault("backlog", _for_a_while("backlog", lambda t: t.parts_ms(35, 45))),
    InjectedFault("disk full", _for_a_while("disk_full", lambda t: t.parts_ms(8, 20)), (Reason.STORE_FAILED,)),
    InjectedFault(
        "disk stalled", _for_a_while("disk_stalled", lambda t: WATCHDOG_STUCK_MS + 600), (Reason.STORE_STALLED,)
    ),
    InjectedFault("clock step", _step_clock, (Reason.CLOCK_STEP,)),
    InjectedFault("link dropped", _cut_link),
    InjectedFault("repeated requests", _repeat_requests),
    InjectedFault("delayed requests", _delay("request_delay_ms")),
    InjectedFault("delayed replies", _delay("reply_delay_ms")),
    InjectedFault("PLC restart", _restart_plc),
    InjectedFault("counters wrapping", _wrap_counters),
    InjectedFault("recipe change", _change_recipe),
)
