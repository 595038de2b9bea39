"""Defines the faults that a proof injects. Each is a coroutine that ends when the fault's cause is gone."""

import asyncio
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from station.domain import Reason
from station.line.workers import DEVICE_RETRY_MS, WATCHDOG_EXIT_AFTER_S, WATCHDOG_STUCK_MS
from station.prove.belt import LENIENT, STRICT
from station.prove.environment import StationEnvironment
from station.system import now_ms

Injector = Callable[[StationEnvironment], Awaitable[None]]


@dataclass(frozen=True)
class InjectedFault:
    """Describes one kind of fault. The PLC must see one of the codes in `shown_as`.

    `needs` names what the station must have. A fault that `restarts` the line is exempt from the recovery limit.
    """

    name: str
    inject: Injector
    shown_as: tuple[Reason, ...] = ()
    needs: str = ""
    restarts: bool = False


async def _pause(milliseconds: float) -> None:
    await asyncio.sleep(milliseconds / 1000)


def _pc_fault(name: str, duration_ms: Callable[[StationEnvironment], float]) -> Injector:
    async def inject(env: StationEnvironment) -> None:
        milliseconds = duration_ms(env)
        env.order("pc", "begin", name, milliseconds)
        await _pause(milliseconds)

    return inject


def _frame_fault(method: str) -> Injector:
    async def inject(env: StationEnvironment) -> None:
        for _ in range(4):
            env.order(env.random_camera(), method)
            await _pause(env.parts_ms(2, 3))
        await _pause(env.travel_ms)

    return inject


async def _kill(env: StationEnvironment) -> None:
    """Half of the time the disk is slow as well, so that records are on their way when the process dies."""
    if env.rng.random() < 0.5:
        env.order("pc", "begin", "disk_stalled", 900)
    await _pause(env.parts_ms(4, 8))
    if pid := env.supervisor.pid:
        with suppress(ProcessLookupError):
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    await env.until(lambda: not env.plc.ready)


async def _hang_permanently(env: StationEnvironment) -> None:
    pid = env.supervisor.pid
    env.order("pc", "begin", "inference_hung", 1e8)
    await env.until(lambda: env.supervisor.pid != pid, env.stuck_ms + 2000 * WATCHDOG_EXIT_AFTER_S)


async def _unplug_camera(env: StationEnvironment) -> None:
    camera = env.random_camera()
    env.order(camera, "unplug")
    await env.until_shown(Reason.CAMERA_LOST)
    await _pause(env.parts_ms(0, 10))
    env.order(camera, "plug")


async def _freeze_camera(env: StationEnvironment) -> None:
    camera = env.random_camera()
    env.order(camera, "freeze", env.rng.randint(1, 4))
    await env.until_shown(Reason.CAMERA_FROZEN)
    await _pause(env.parts_ms(0, 20))
    env.order(camera, "unfreeze")


async def _hang_grab(env: StationEnvironment) -> None:
    env.order(env.random_camera(), "hang", env.stuck_ms / 1000)
    await _pause(env.stuck_ms + env.belt.interval_ms)


async def _delay_frames(env: StationEnvironment) -> None:
    camera = env.random_camera()
    env.order(camera, "delay_frames", env.parts_ms(0.8, 1.2))
    await _pause(env.parts_ms(10, 14))
    env.order(camera, "delay_frames", 0)


async def _stray_edge(env: StationEnvironment) -> None:
    await _pause(env.parts_ms(0, 1))
    env.edge(now_ms())
    await _pause(env.parts_ms(3, 4))


async def _missed_edge(env: StationEnvironment) -> None:
    env.edges_to_miss = 1
    await _pause(env.parts_ms(4, 5))


async def _replug_light(env: StationEnvironment) -> None:
    assert env.light
    env.light.unplug()
    await env.until_shown(Reason.LIGHT_LOST)
    env.light.plug()


async def _cut_light_power(env: StationEnvironment) -> None:
    assert env.light
    # The station waits longer than this before it sets a failed controller up again.
    end_ms = now_ms() + DEVICE_RETRY_MS - 20
    env.light.power_cycle()
    env.order("pc", "until", "wrong_light", end_ms)
    await env.until_shown(Reason.LIGHT_SETTING, Reason.LIGHT_LOST)


async def _step_clock(env: StationEnvironment) -> None:
    env.order("pc", "step_clock", env.rng.choice([-3600, -5, 5, 3600]))
    await env.until_shown(Reason.CLOCK_STEP)


async def _cut_link(env: StationEnvironment) -> None:
    """After a long silence the station has forgotten the PLC's clock, and an old request gets in first."""
    env.is_link_cut = True
    await _pause(env.rng.choice([env.parts_ms(1, 6), 1200]))
    await env.resend(env.rng.choice(env.sent))
    env.is_link_cut = False


async def _repeat_requests(env: StationEnvironment) -> None:
    for _ in range(10):
        await env.resend(env.rng.choice(list(env.sent)[-4:]))
        await _pause(env.parts_ms(0.2, 1))


def _delay_link(attribute: str) -> Injector:
    async def inject(env: StationEnvironment) -> None:
        """Delays in short bursts, so that the answer to a late trigger comes back over a working link."""
        belt = env.belt
        for _ in range(5):
            await _pause(belt.arrival_ms(belt.in_view(now_ms()) + 2) - 2 - now_ms())
            setattr(env, attribute, env.parts_ms(0.8, 1.4))
            await _pause(belt.interval_ms / 3)
            setattr(env, attribute, 0)
            await _pause(env.parts_ms(1, 2))

    return inject


async def _mix_details(env: StationEnvironment) -> None:
    env.mixes_details = True
    await _pause(env.parts_ms(10, 12))
    env.mixes_details = False


async def _restart_plc(env: StationEnvironment) -> None:
    """Sometimes it has lost its retained run number too, and arms with the one that is running."""
    env.restart_plc(env.plc.run - env.rng.randrange(2), near_wrap=False)


async def _wrap_counters(env: StationEnvironment) -> None:
    env.restart_plc(env.plc.run, near_wrap=True)
    await env.until(lambda: env.plc.ready)
    await _pause(max(600, env.parts_ms(10, 11)))


async def _change_recipe(env: StationEnvironment) -> None:
    env.wanted_recipe = LENIENT + STRICT - env.wanted_recipe


KILL = InjectedFault("killed process", _kill, restarts=True)
PERMANENT_HANG = InjectedFault("inference hung for good", _hang_permanently, (Reason.HUNG,), restarts=True)
FAULTS = (
    InjectedFault("camera unplugged", _unplug_camera, (Reason.CAMERA_LOST,)),
    InjectedFault("camera frozen", _freeze_camera, (Reason.CAMERA_FROZEN,)),
    InjectedFault("grab hung", _hang_grab, (Reason.HUNG,)),
    InjectedFault("failed buffers", _frame_fault("fail_next_buffer"), (Reason.GRAB_FAILED,)),
    InjectedFault("lost frames", _frame_fault("lose_next_frame"), (Reason.FRAME_MISSING,)),
    InjectedFault("ignored triggers", _frame_fault("ignore_next_trigger"), (Reason.FRAME_MISSING,)),
    InjectedFault("late frames", _delay_frames),
    InjectedFault("stray edge", _stray_edge, (Reason.COUNT_IN_DOUBT,), needs="wire"),
    InjectedFault("missed edge", _missed_edge, (Reason.COUNT_IN_DOUBT,), needs="wire"),
    InjectedFault("light's port replugged", _replug_light, (Reason.LIGHT_LOST,), needs="light"),
    InjectedFault("light's power cut", _cut_light_power, (Reason.LIGHT_SETTING, Reason.LIGHT_LOST), needs="light"),
    InjectedFault("inference hung", _pc_fault("inference_hung", lambda env: env.stuck_ms), (Reason.HUNG,)),
    InjectedFault(
        "model failing",
        _pc_fault("model_broken", lambda env: env.parts_ms(6, 10)),
        (Reason.MODEL_FAILED,),
        needs="model",
    ),
    InjectedFault("overload", _pc_fault("slow", lambda env: env.parts_ms(15, 25)), (Reason.OVERLOAD, Reason.DEADLINE)),
    InjectedFault("backlog", _pc_fault("backlog", lambda env: env.parts_ms(35, 45))),
    InjectedFault("disk full", _pc_fault("disk_full", lambda env: env.parts_ms(8, 20)), (Reason.STORE_FAILED,)),
    InjectedFault(
        "disk stalled", _pc_fault("disk_stalled", lambda _: WATCHDOG_STUCK_MS + 600), (Reason.STORE_STALLED,)
    ),
    InjectedFault("clock step", _step_clock, (Reason.CLOCK_STEP,)),
    InjectedFault("link dropped", _cut_link),
    InjectedFault("repeated requests", _repeat_requests),
    InjectedFault("delayed requests", _delay_link("request_delay_ms")),
    InjectedFault("delayed replies", _delay_link("reply_delay_ms")),
    InjectedFault("old detail blocks", _mix_details, needs="trays"),
    InjectedFault("PLC restart", _restart_plc),
    InjectedFault("counters wrapping", _wrap_counters),
    InjectedFault("recipe change", _change_recipe),
)
