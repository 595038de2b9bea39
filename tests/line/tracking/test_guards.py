"""Each guard of the interface is removed in turn, and the harm that it prevents appears.

Guards that live in a driver or in the store are removed under a real proof, in tests/scenarios/test_prove.py.
"""

import pytest

from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.line.tracking import part_tracker, plc_handshake
from station.line.tracking.controller import LineController
from station.line.tracking.plc_handshake import PlcHandshake
from station.sim.plc import function_block
from station.sim.plc.function_block import SimulatedPlc
from tests.kit import overwrite
from tests.line.tracking.world import DEADLINE, INTERVAL, TRAVEL, World, is_bad


def wrong_accept_if_late(stage):
    def scenario(world):
        for _ in range(7):
            world.run_to_next_part()
            world.stall(stage, INTERVAL - 5)
            world.run(4 * INTERVAL - 5)
        return "wrong accept" in world.harms

    return scenario


def late_trigger_passes_a_bad_part(world):
    for _ in range(6):
        world.run_to_next_part()
        world.stall("requests", 5)
        world.losing, held = {"requests"}, world.queues["requests"][-1]
        world.run(INTERVAL - 15)
        world.line.take_block(held)
        world.losing = set()
        world.run(4 * INTERVAL)
    return "wrong accept" in world.harms


def old_request_is_inspected_again(world):
    world.line.take_block(world.sent[-30])
    world.run(200)
    return max(world.records_per_trigger().values()) > 1


def restarted_plc_is_locked_out(world):
    world.restart_plc((world.now + world.offset - 10**6) % 2**32)
    return not world.accepts_in(4000)


def line_dies_at_the_wrap(world):
    refused = world.plc.refusals.total()
    overwrite(world.plc, "_trigger", 65534)
    world.run(TRAVEL + 6 * INTERVAL)
    return world.plc.refusals.total() > refused


def hang_keeps_its_heartbeat(world):
    world.line.set_condition("watchdog", Fault(Reason.HUNG, ""))
    before = world.status.heartbeat
    world.run(500)
    return world.status.heartbeat != before


def accept_is_sent_after_its_deadline(world):
    world.stall("inspection", DEADLINE + 2 * INTERVAL + 20)
    world.run(5)
    late = [r for r in world.disk.values() if r.timings.get("total", 0) > DEADLINE]
    return any(record.sent == Verdict.ACCEPT for record in late)


def crash_loses_an_accepts_record(world):
    world.stall("disk", 200)
    world.restart_station()
    world.run(TRAVEL)
    return "accept without record" in world.harms


def close_follower_takes_the_verdict_ahead(world):
    """A bad part touches the good one ahead, and its own trigger is lost."""
    while any(is_bad(world.now // INTERVAL + 1, camera, 1) for camera in "ab"):
        world.run(INTERVAL)
    world.run_to_next_part()
    world.run(5)
    follower = world.plc.feed((world.now + world.offset) % 2**32, 3, 1)
    world.losing = {"requests"}
    world.run(20)
    return follower.gate == Verdict.ACCEPT


def old_recipe_passes_a_bad_part(world):
    world.recipe = 2
    world.run(6000)
    return "wrong accept" in world.harms


def master_goes_to_the_customer(world):
    world.masters = True
    world.run(TRAVEL)
    return world.accepts_in(600) > 0


def old_reply_shows_a_broken_station_as_ready(world):
    old = world.status
    world.line.set_condition("camera", Fault(Reason.CAMERA_LOST, ""))
    world.run(200)
    world.status = old
    world.stall("replies", 5)
    return world.plc.ready


def ignored_run_goes_on_for_ever(world):
    """The station echoes, but for this run its triggers go nowhere."""
    ignored_run, start_part = world.plc.run, world.line.controller._start_part
    overwrite(world.line.controller, "_start_part", lambda part: [] if part.run == ignored_run else start_part(part))
    world.run(TRAVEL)
    return not world.accepts_in(3000)


def restarted_station_is_never_armed(world):
    world.idle = True
    world.run(TRAVEL)
    world.restart_station()
    world.idle = False
    return not world.accepts_in(3000)


def triggers_go_unrecorded(world):
    world.restart_station()
    world.run(20)
    triggers, records = world.triggers, len(world.disk)
    world.run(900)
    return world.triggers - triggers > len(world.disk) - records


def always(value):
    return lambda *_: value


GUARDS = {
    "station 2, span": (wrong_accept_if_late("camera b"), [(part_tracker, "_late_frame_fault", always(None))]),
    "station 3, older clock": (old_request_is_inspected_again, [(PlcHandshake, "_is_stale", always(False))]),
    "station 3, forgetting": (restarted_plc_is_locked_out, [(plc_handshake, "PLC_SILENCE_MS", 10**9)]),
    "station 3, inequality": (
        line_dies_at_the_wrap,
        [(plc_handshake, "_is_new_trigger", lambda block, last: block.trigger > last.trigger)],
    ),
    "station 5, heartbeat": (hang_keeps_its_heartbeat, [(LineController, "_is_hung", always(False))]),
    "deadline": (accept_is_sent_after_its_deadline, [(part_tracker, "_is_late", always(False))]),
    "commit before accept": (crash_loses_an_accepts_record, [(part_tracker, "_needs_commit", always(False))]),
    "PLC 1, own numbers": (
        close_follower_takes_the_verdict_ahead,
        [(SimulatedPlc, "_is_for", always(True)), (SimulatedPlc, "_is_right_part", always(True))],
    ),
    "PLC 1, recipe": (old_recipe_passes_a_bad_part, [(SimulatedPlc, "_is_right_recipe", always(True))]),
    "PLC 1, master": (master_goes_to_the_customer, [(SimulatedPlc, "_is_master", always(False))]),
    "PLC 2, echo": (old_reply_shows_a_broken_station_as_ready, [(SimulatedPlc, "_is_fresh", always(True))]),
    "PLC 2, timer": (late_trigger_passes_a_bad_part, [(SimulatedPlc, "_is_right_time", always(True))]),
    "PLC 3, three misses": (ignored_run_goes_on_for_ever, [(SimulatedPlc, "_has_lost_count", always(False))]),
    "PLC 3, no echo": (restarted_station_is_never_armed, [(function_block, "ECHO_TIMEOUT_MS", 10**9)]),
    "PLC 3, unarmed": (triggers_go_unrecorded, [(SimulatedPlc, "_may_trigger", always(True))]),
}


def running_world():
    world = World()
    world.run(1000)
    return world


@pytest.mark.parametrize("guard", GUARDS)
def test_the_harm_appears_only_without_the_guard(guard, monkeypatch):
    does_harm, removal = GUARDS[guard]
    assert not does_harm(running_world())
    for owner, name, replacement in removal:
        monkeypatch.setattr(owner, name, replacement)
    assert does_harm(running_world())
