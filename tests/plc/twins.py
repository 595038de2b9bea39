"""The function block and the simulated PLC side by side: every scan checks that they agree."""

import pickle
from collections import Counter
from functools import cache
from importlib.metadata import version
from pathlib import Path

from station.config import fingerprint
from station.devices.plc.detail_registers import decode_details, encode_details
from station.devices.plc.registers import decode_station, encode_plc, encode_station
from station.domain.plc_interface import CLOCK_RANGE, CODE_BYTES, DETAIL_SIZE, MAX_POSITIONS, SERIAL_LENGTH
from station.sim.plc.function_block import PlcRejectCause, SimulatedPlc
from station.system import write_atomically
from tests.plc.interpreter import Source, declarations_in

ROOT = Path(__file__).parents[2]
COUNTERS = {refusal: "Refused" + refusal.name.title().replace("_", "") for refusal in PlcRejectCause}
CODES = {refusal: code for code, refusal in enumerate([None, *PlcRejectCause])}


def parsed_once(text):
    """Parsing the block takes about ten seconds, so all processes and later runs share the result for the same text."""
    saved = Path(__file__).with_name("__pycache__") / f"{fingerprint(text, version('blark'))}.pickle"
    if not saved.exists():
        write_atomically(saved, pickle.dumps(declarations_in(text)))
    return pickle.loads(saved.read_bytes())


@cache
def station_link():
    return Source((ROOT / "deploy/plc/StationLink.st").read_text("ascii"), parsed_once).units["StationLink"]


class Block:
    """One instance. Inputs keep their values between calls, as on a PLC."""

    def __init__(self, **inputs):
        self.variables = station_link().instance() | inputs

    def __call__(self, **inputs):
        assert inputs.keys() <= set(station_link().inputs)
        self.variables |= {name: dict(enumerate(v)) if isinstance(v, list) else v for name, v in inputs.items()}
        station_link().body(self.variables)

    def __getitem__(self, name):
        value = self.variables[name]
        return list(value.values()) if isinstance(value, dict) else value


class Twins:
    def __init__(self, window, travel, run=0, rework=0, order="high_first", slots=0):
        self.plc = SimulatedPlc(window, travel, run, rework_travel_ms=rework, detail_slots=slots or 8)
        self.block = Block(WindowMs=window, TravelMs=travel, ReworkTravelMs=rework, RetainedRun=run, DetailSlots=slots)
        self.use_details = False
        self.order = order
        self.gates = Counter()

    def scan(self, now, status, part=None, command=None, interrupted=False, details=None):
        """`part` is ID, recipe, serial and master flag. Neither it nor `command` may come in two scans in a row."""
        registers = encode_station(status, self.order)
        words = list(encode_details(details, self.order)) if details else [0] * DETAIL_SIZE
        details = details and decode_details(words, self.order)
        arrived = self.plc.scan(now, decode_station(registers, self.order), details, interrupted=interrupted)
        inputs = {"PartSensor": bool(part), "CommandRequest": bool(command), "Interrupted": interrupted}
        if part:
            part_id, recipe, serial, master = part
            self.plc.feed(now, part_id, recipe, serial, master=master, use_details=self.use_details)
            # What follows the first zero is left over from a longer serial, and must not be sent.
            text = list((serial.encode("latin-1") + b"\0").ljust(SERIAL_LENGTH, b"x")[:SERIAL_LENGTH])
            inputs |= {"PartId": part_id, "ExpectedRecipe": recipe, "Serial": text, "IsMaster": master}
        if command:
            self.plc.command(*command)
            inputs |= {"CommandCode": command[0], "CommandArgument": command[1]}
        self.block(
            ClockMs=now % CLOCK_RANGE, FromStation=registers, DetailBlock=words, UseDetails=self.use_details, **inputs
        )
        expected = self._expected(now)
        assert {name: self.block[name] for name in expected} == expected
        self._check_details()
        self.gates.update(part.gate for part in arrived)
        # A part given up by a full queue comes out of the simulated PLC one scan later.
        if not self.plc.refusals[PlcRejectCause.QUEUE_FULL]:
            self._check_done(arrived)
        return arrived

    def _expected(self, now):
        plc = self.plc
        return {name: plc.refusals[refusal] for refusal, name in COUNTERS.items()} | {
            "ToStation": encode_plc(plc.block(now), self.order),
            "RetainedRun": plc.run,
            "TriggerPulse": plc.pulse,
            "AcceptGate": plc.accept_gate,
            "ReworkGate": plc.rework_gate,
            "Armed": plc.armed,
            "Ready": plc.ready,
            "StationState": plc.state,
            "CheckInSeconds": plc.check_in,
            "NoticeCode": plc.notice,
            "CommandOutcome": plc.outcome,
        }

    def _check_details(self):
        new, offset = self.plc.new_details, self.plc.detail_offset
        assert (self.block["NewDetails"], self.block["DetailsWanted"]) == (new is not None, offset is not None)
        assert offset in (None, self.block["DetailOffset"])
        if new:
            names = ("part_id", "position", "reason", "x", "y", "angle", "in_tolerance", "code_status", "code_length")
            expected = {name.title().replace("_", ""): getattr(new, name) for name in names}
            code = list(new.code.ljust(CODE_BYTES, b"\0"))
            expected |= {"Class": new.defect_class, "Values": list(new.values), "Code": code}
            assert {name: self.block["Detail" + name] for name in expected} == expected

    def _check_done(self, arrived):
        assert self.block["PartDone"] == bool(arrived)
        for part in arrived[-1:]:
            said = (part.result.verdict, part.result.reason) if part.result else (0, 0)
            done = [self.block["Done" + name] for name in ("PartId", "Verdict", "Reason", "Refusal")]
            assert done == [part.part_id, *said, CODES[part.refusal]]
            assert self.block["DoneClass"] == (part.details[0].defect_class if part.details else 0)
            assert self.block["DonePositionCount"] == len(part.positions)
            assert self.block["DonePositions"] == [*part.positions, *[0] * MAX_POSITIONS][:MAX_POSITIONS]
