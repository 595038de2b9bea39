"""The faults of the storm. Each is a coroutine that ends when its cause has gone."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from station.app.supervisor import Supervisor
from station.domain.reasons import Reason
from station.line.keeper import RETRY_MS
from station.line.watchdog import EXIT_AFTER_S, STUCK_MS
from station.prove.belt import LENIENT, STRICT
from station.prove.world import World
from station.sim.lights import SimulatedLight
from station.system.clock import now_ms

_NAMING_MS = 4000


@dataclass(frozen=True)
class Target:
    world: World
    supervisor: Supervisor
    light: SimulatedLight | None

    @property
    def camera(self) -> str:
        return self.world.chance.choice(list(self.world.context.config.cameras))

    @property
    def stuck_ms(self) -> float:
        """Long enough for the watchdog to speak."""
        return self.world.travel_ms + STUCK_MS + 400

    def parts_ms(self, least: float, most: float) -> float:
        return self.world.chance.uniform(least, most) * self.world.belt.interval_ms

    async def named(self, *reasons: Reason) -> None:
        await self.world.until(lambda: self.world.faults_shown.intersection(reasons), _NAMING_MS)


@dataclass(frozen=True)
class Injury:
    """`shown_as` lists the codes of which the PLC must see one. `restarts` exempts it from the recovery limit."""

    name: str
    inflict: Callable[[Target], Awaitable[None]]
    shown_as: tuple[Reason, ...] = ()
    needs: str = ""
    restarts: bool = False


async def _pause(milliseconds: float) -> None:
    await asyncio.sleep(milliseconds / 1000)


def _for_a_while(trouble: str, duration_ms: Callable[[Target], float]) -> Callable[[Target], Awaitable[None]]:
    async def inflict(target: Target) -> None:
        milliseconds = duration_ms(target)
        target.world.order("pc", "begin", trouble, milliseconds)
        await _pause(milliseconds)

    return inflict


def _to_some_frames(method: str) -> Callable[[Target], Awaitable[None]]:
    async def inflict(target: Target) -> None:
        for _ in range(4):
            target.world.order(target.camera, method)
            await _pause(target.parts_ms(2, 3))
        await _pause(target.world.travel_ms)

    return inflict


async def _kill(target: Target) -> None:
    """Half of the time the disk is slow as well, so that records are on their way when the process dies."""
    world = target.world
    if world.chance.random() < 0.5:
        world.order("pc", "begin", "disk_stalled", 900)
    await _pause(target.parts_ms(4, 8))
    if pid := target.supervisor.pid:
        with suppress(ProcessLookupError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    await world.until(lambda: not world.plc.ready, _NAMING_MS)


async def _hang_for_good(target: Target) -> None:
    pid = target.supervisor.pid
    target.world.order("pc", "begin", "inference_hung", 1e8)
    await target.world.until(lambda: target.supervisor.pid != pid, target.stuck_ms + 2000 * EXIT_AFTER_S)


async def _unplug_camera(target: Target) -> None:
    camera = target.camera
    target.world.order(camera, "unplug")
    await target.named(Reason.CAMERA_LOST)
    await _pause(target.parts_ms(0, 10))
    target.world.order(camera, "plug")


async def _freeze_camera(target: Target) -> None:
    camera = target.camera
    target.world.order(camera, "freeze", target.world.chance.randint(1, 4))
    await target.named(Reason.CAMERA_FROZEN)
    await _pause(target.parts_ms(0, 20))
    target.world.order(camera, "unfreeze")


async def _hang_grab(target: Target) -> None:
    target.world.order(target.camera, "hang", target.stuck_ms / 1000)
    await _pause(target.stuck_ms + target.world.belt.interval_ms)


async def _delay_frames(target: Target) -> None:
    camera = target.camera
    target.world.order(camera, "delay_frames", target.parts_ms(0.8, 1.2))
    await _pause(target.parts_ms(10, 14))
    target.world.order(camera, "delay_frames", 0)


async def _stray_edge(target: Target) -> None:
    await _pause(target.parts_ms(0, 1))
    target.world.edge(now_ms())
    await _pause(target.parts_ms(3, 4))


async def _missed_edge(target: Target) -> None:
    target.world.cable.edges_to_miss = 1
    await _pause(target.parts_ms(4, 5))


async def _replug_light(target: Target) -> None:
    assert target.light
    target.light.unplug()
    await target.named(Reason.LIGHT_LOST)
    target.light.plug()


async def _cut_light_power(target: Target) -> None:
    assert target.light
    # The station waits longer than this before it sets a failed controller up again.
    end_ms = now_ms() + RETRY_MS - 20
    target.light.power_cycle()
    target.world.order("pc", "until", "wrong_light", end_ms)
    await target.named(Reason.LIGHT_SETTING, Reason.LIGHT_LOST)


async def _step_clock(target: Target) -> None:
    target.world.order("pc", "step_clock", target.world.chance.choice([-3600, -5, 5, 3600]))
    await target.named(Reason.CLOCK_STEP)


async def _cut_link(target: Target) -> None:
    """After a long silence the station has forgotten the PLC's clock, and an old request gets in first."""
    world = target.world
    world.cable.cut = True
    await _pause(world.chance.choice([target.parts_ms(1, 6), 1200]))
    await world.resend(world.chance.choice(world.sent))
    world.cable.cut = False


async def _repeat_requests(target: Target) -> None:
    world = target.world
    for _ in range(10):
        await world.resend(world.chance.choice(list(world.sent)[-4:]))
        await _pause(target.parts_ms(0.2, 1))


def _delay(side: str) -> Callable[[Target], Awaitable[None]]:
    async def inflict(target: Target) -> None:
        """In spurts, so that a late trigger's answer comes back over a sound link."""
        belt, cable = target.world.belt, target.world.cable
        for _ in range(5):
            await _pause(belt.arrival_ms(belt.in_view(now_ms()) + 2) - 2 - now_ms())
            setattr(cable, side, target.parts_ms(0.8, 1.4))
            await _pause(belt.interval_ms / 3)
            setattr(cable, side, 0)
            await _pause(target.parts_ms(1, 2))

    return inflict


async def _restart_plc(target: Target) -> None:
    """Sometimes it has lost its retained run number too, and arms with the one that is running."""
    world = target.world
    world.restart_plc(world.plc.run - world.chance.randrange(2), near_wrap=False)


async def _wrap_counters(target: Target) -> None:
    world = target.world
    world.restart_plc(world.plc.run, near_wrap=True)
    await world.until(lambda: world.plc.ready, _NAMING_MS)
    await _pause(max(600, target.parts_ms(10, 11)))


async def _change_recipe(target: Target) -> None:
    target.world.wanted_recipe = LENIENT + STRICT - target.world.wanted_recipe


KILL = Injury("killed process", _kill, restarts=True)
HANG_FOR_GOOD = Injury("inference hung for good", _hang_for_good, (Reason.HUNG,), restarts=True)
INJURIES = (
    Injury("camera unplugged", _unplug_camera, (Reason.CAMERA_LOST,)),
    Injury("camera frozen", _freeze_camera, (Reason.CAMERA_FROZEN,)),
    Injury("grab hung", _hang_grab, (Reason.HUNG,)),
    Injury("failed buffers", _to_some_frames("fail_next_buffer"), (Reason.GRAB_FAILED,)),
    Injury("lost frames", _to_some_frames("lose_next_frame"), (Reason.FRAME_MISSING,)),
    Injury("ignored triggers", _to_some_frames("ignore_next_trigger"), (Reason.FRAME_MISSING,)),
    Injury("late frames", _delay_frames),
    Injury("stray edge", _stray_edge, (Reason.COUNT_IN_DOUBT,), needs="wire"),
    Injury("missed edge", _missed_edge, (Reason.COUNT_IN_DOUBT,), needs="wire"),
    Injury("light's port replugged", _replug_light, (Reason.LIGHT_LOST,), needs="light"),
    Injury("light's power cut", _cut_light_power, (Reason.LIGHT_SETTING, Reason.LIGHT_LOST), needs="light"),
    Injury("inference hung", _for_a_while("inference_hung", lambda t: t.stuck_ms), (Reason.HUNG,)),
    Injury("model failing", _for_a_while("model_broken", lambda t: t.parts_ms(6, 10)), (Reason.MODEL_FAILED,)),
    Injury("overload", _for_a_while("slow", lambda t: t.parts_ms(15, 25)), (Reason.OVERLOAD, Reason.DEADLINE)),
    Injury("backlog", _for_a_while("backlog", lambda t: t.parts_ms(35, 45))),
    Injury("disk full", _for_a_while("disk_full", lambda t: t.parts_ms(8, 20)), (Reason.STORE_FAILED,)),
    Injury("disk stalled", _for_a_while("disk_stalled", lambda t: STUCK_MS + 600), (Reason.STORE_STALLED,)),
    Injury("clock step", _step_clock, (Reason.CLOCK_STEP,)),
    Injury("link dropped", _cut_link),
    Injury("repeated requests", _repeat_requests),
    Injury("delayed requests", _delay("request_delay_ms")),
    Injury("delayed replies", _delay("reply_delay_ms")),
    Injury("PLC restart", _restart_plc),
    Injury("counters wrapping", _wrap_counters),
    Injury("recipe change", _change_recipe),
)
