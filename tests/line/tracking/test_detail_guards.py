"""Each guard of the detail blocks is removed in turn, and the harm that it prevents appears."""

from dataclasses import replace

import pytest

from station.config.plc_link import DetailArea
from station.devices.plc.detail_registers import blocks_by_address, decode_details, encode_details
from station.domain.plc_interface import PlcDetails, PlcResult, PositionVerdict
from station.domain.result import Verdict
from station.line.tracking import part_tracker
from station.sim.plc.function_block import PlcPart, SimulatedPlc
from station.store.records.entries import PartRecord, PartVerdict
from tests.kit import overwrite, view_of
from tests.line.tracking.bench import BAD, GOOD, loaded_recipe_of
from tests.line.tracking.trays import OUTPUTS, found, tray_of
from tests.line.tracking.world import DEADLINE, INTERVAL, TRAVEL, WINDOW, World
from tests.trays import NESTS

AREA = DetailArea(positions=4, slots=2)


def length_of(tray, nest):
    return tray % 1000 + nest / 10


def is_bad(tray, nest):
    return tray % 5 == nest


class TrayWorld(World):
    """The PLC asks for one detail block in each step. `reading` can spoil the answer."""

    use_details = True

    def __init__(self):
        self.reading = lambda new, old: new
        super().__init__()

    def restart_plc(self, clock, keep_run=False):
        super().restart_plc(clock, keep_run)
        overwrite(self.plc, "_detail_slots", AREA.slots)

    def _loaded_recipe(self, number):
        views = [view_of(name="a", camera="a", nests=NESTS)]
        return loaded_recipe_of(number, views=views, deadline_ms=DEADLINE, span_ms=WINDOW, plc=OUTPUTS)

    def _inspect(self, part, frames):
        tray = frames["a"]
        return tray_of(*(found(BAD if is_bad(tray, n) else GOOD, length_of(tray, n)) for n in range(1, 5)))

    def _work(self):
        super()._work()
        if self.plc.detail_offset is not None:
            blocks = blocks_by_address(AREA, self.line.status().details)
            new = blocks.get(AREA.address + self.plc.detail_offset, PlcDetails())
            self.detail_block = self.reading(new, self.detail_block)

    def _audit(self, part):
        self.gated.append(part)
        tray, passed = part.part_id, [n for n, each in enumerate(part.positions, 1) if each == PositionVerdict.ACCEPT]
        if any(is_bad(tray, nest) for nest in passed):
            self.harms.add("wrong accept")
        if any(block.values[0] != round(1000 * length_of(tray, n)) for n, block in enumerate(part.details[1:], 1)):
            self.harms |= {"misplaced value"} if passed else set()
        if part.gate == Verdict.ACCEPT and len(part.details) < 5:
            self.harms.add("accept without values")
        if passed and not any(record.part_id == tray for record in self.disk.values()):
            self.harms.add("accept without record")


def harm_of_reading(harm, reading):
    def scenario(world):
        world.reading = reading
        world.run(TRAVEL + 6 * INTERVAL)
        return harm in world.harms

    return scenario


def earlier_trays_block(new, old):
    """A late reply, or a block that the station as a client has not written yet."""
    tray = new.part_id - AREA.slots
    verdicts = (*(Verdict.REJECT if is_bad(tray, nest) else Verdict.ACCEPT for nest in range(1, 5)), *[0] * 12)
    return replace(new, trigger=new.trigger - AREA.slots, part_id=tray, position_verdicts=verdicts)


def torn(new, old):
    """The PLC copies the block while the station has written only its first registers."""
    words = encode_details(new, "high_first")[:20] + encode_details(replace(old, end_clock=1), "high_first")[20:]
    return decode_details(words, "high_first")


def lost_blocks_hold_up_all_later_trays(world):
    world.reading = lambda new, old: old
    world.run(3 * INTERVAL)
    world.reading = lambda new, old: new
    world.run(TRAVEL)
    return not world.accepts_in(10 * INTERVAL)


def crash_loses_the_record_of_a_good_position(world):
    while (world.now // INTERVAL + 1) % 5 != 1:
        world.run(INTERVAL)
    world.stall("disk", 200)
    world.restart_station()
    world.run(TRAVEL)
    return "accept without record" in world.harms


def late_tray_passes_its_positions(world):
    world.stall("disk", INTERVAL + DEADLINE + 30)
    world.run(TRAVEL)
    return any(PositionVerdict.ACCEPT in part.positions for part in world.gated if part.result.reason >= 100)


def always(value):
    return lambda *_: value


def own_verdicts(record):
    return [PartVerdict(each.result, each.result.verdict, each.result.reason) for each in record.result.positions]


GUARDS = {
    "own numbers": (harm_of_reading("wrong accept", earlier_trays_block), SimulatedPlc, "_is_block_of", always(True)),
    "position": (
        harm_of_reading("misplaced value", lambda new, old: old if new.position == 2 else new),
        *(SimulatedPlc, "_is_right_position", always(True)),
    ),
    "end clock": (harm_of_reading("wrong accept", torn), SimulatedPlc, "_is_whole", always(True)),
    "all blocks before the gate": (
        harm_of_reading("accept without values", lambda new, old: old),
        *(SimulatedPlc, "_is_incomplete", always(False)),
    ),
    "slot taken": (lost_blocks_hold_up_all_later_trays, SimulatedPlc, "_is_overwritten", always(False)),
    "commit before a good position": (
        crash_loses_the_record_of_a_good_position,
        *(part_tracker, "_needs_commit", lambda part, result: result.verdict != Verdict.REJECT),
    ),
    "a fault rejects all positions": (late_tray_passes_its_positions, PartRecord, "parts", property(own_verdicts)),
}


def running_world():
    world = TrayWorld()
    assert world.accepts_in(1200) and not world.harms
    return world


@pytest.mark.parametrize("guard", GUARDS)
def test_the_harm_appears_only_without_the_guard(guard, monkeypatch):
    does_harm, *removal = GUARDS[guard]
    world = running_world()
    assert not does_harm(world) and not world.harms
    world = running_world()
    monkeypatch.setattr(*removal)
    assert does_harm(world)


@pytest.mark.parametrize("name", ["run", "trigger", "part_id", "exposure_clock"])
def test_each_number_alone_tells_a_block_from_that_of_an_earlier_part(name):
    """After a restart of the PLC without its retained run number, only the station's clock differs."""
    part = PlcPart(part_id=3, recipe=7, master=False, run=1, trigger=2, triggered_ms=0)
    part.result, own = PlcResult(2, Verdict.ACCEPT, 3, exposure_clock=4), PlcDetails(1, 2, 3, 4, end_clock=4)
    other = replace(own, **{name: 9})
    plc = SimulatedPlc(WINDOW, TRAVEL)
    assert not plc.take_details(part, replace(other, end_clock=other.exposure_clock)) and plc.take_details(part, own)
