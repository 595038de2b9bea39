"""What the function block has beyond the simulated PLC: its constants, settings, word order and status outputs."""

import re

import pytest

from station.devices.plc import registers
from station.devices.plc.detail_registers import DETAIL_FIELDS
from station.devices.plc.registers import decode_plc, encode_station
from station.domain import plc_interface
from station.domain.plc_interface import CommandOutcome, PlcResult, StationBlock
from station.domain.result import Verdict
from station.sim.plc import function_block
from tests.kit import overwrite
from tests.plc.twins import CODES, ROOT, Block, Twins, station_link

SETTINGS = {"WindowMs": 40, "TravelMs": 200}


def prefixed(prefix):
    constants = station_link().constants
    return {name.removeprefix(prefix): value for name, value in constants.items() if name.startswith(prefix)}


def offsets(fields):
    return {field.name.upper(): field.offset for field in fields}


def call(block, now, results=(), **inputs):
    status = StationBlock(run=1, plc_clock=now, clock=now, heartbeat=now // 100, ready=1, results=results)
    block(ClockMs=now, FromStation=encode_station(status, "high_first"), **inputs)


def accept_gate_opens(block, **inputs_on_the_way):
    call(block, 0)
    call(block, 10, PartSensor=True)
    for now in range(20, 400, 10):
        call(block, now, (PlcResult(1, Verdict.ACCEPT, exposure_clock=10),), **(inputs_on_the_way if now > 50 else {}))
        if block["AcceptGate"]:
            return True
    return False


def test_offsets_are_the_register_maps():
    assert prefixed("TX_") == offsets(registers.PLC_FIELDS)
    assert prefixed("SLOT_") == offsets(registers.RESULT_FIELDS)
    assert prefixed("DX_").items() <= offsets(DETAIL_FIELDS).items()
    assert prefixed("RX_").items() <= offsets(registers.STATION_FIELDS).items()


def test_sizes_and_codes_are_the_stations():
    block = Block()
    sizes = [len(block[name]) for name in ("FromStation", "ToStation", "Serial", "parts", "reworks")]
    assert sizes == [
        registers.STATION_SIZE,
        registers.PLC_SIZE,
        plc_interface.SERIAL_LENGTH,
        *[function_block.QUEUE_SIZE] * 2,
    ]
    for module, names in {
        plc_interface: ["INTERFACE_VERSION", "WORD_ORDER_MARK", "RESULTS_SHOWN", "REPORT_RANGE", "REPORT_RUN"],
        registers: ["RESULTS_OFFSET", "RESULT_SIZE"],
        function_block: ["EARLY_MS", "ECHO_TIMEOUT_MS", "MISSES_TO_REARM", "QUEUE_SIZE", "REPORTS_SIZE"],
    }.items():
        assert [block[name] for name in names] == [getattr(module, name) for name in names]
    assert prefixed("VERDICT_").items() <= Verdict.__members__.items()
    assert prefixed("OUTCOME_").items() <= CommandOutcome.__members__.items()
    assert prefixed("REFUSAL_") == {refusal.name: CODES[refusal] for refusal in function_block.PlcRejectCause}


def test_the_manual_names_every_input_and_output():
    named = set(re.findall(r"`(\w+)`", (ROOT / "docs/guides/controls/function-block.md").read_text()))
    assert {*station_link().inputs, *station_link().outputs} <= named


@pytest.mark.parametrize("order", ["high_first", "low_first"])
def test_nothing_is_written_until_the_mark_shows_the_word_order(order):
    block = Block(**SETTINGS)
    block(ClockMs=70_000)
    assert not any(block["ToStation"])
    block(FromStation=encode_station(StationBlock(), order))
    block(ClockMs=70_001, FromStation=[0] * registers.STATION_SIZE)
    assert decode_plc(block["ToStation"], order).clock == 70_001


@pytest.mark.parametrize(
    "bad",
    [{"WindowMs": 0}, {"WindowMs": 101}, {"WindowMs": 2**32 - 1}, {"TravelMs": 2**32 - 1}, {"ReworkTravelMs": 199}],
)
@pytest.mark.parametrize("from_the_start", [True, False])
def test_bad_settings_are_a_fault_and_free_nothing(bad, from_the_start):
    block = Block(**SETTINGS | (bad if from_the_start else {}))
    assert not accept_gate_opens(block, **bad)
    assert block["BadSettings"] and block["Fault"] and not block["Ready"]


def test_a_changed_setting_refuses_the_parts_on_their_way():
    assert accept_gate_opens(Block(**SETTINGS))
    block = Block(**SETTINGS)
    assert not accept_gate_opens(block, TravelMs=300)
    assert block["RefusedInterrupted"] == 1


def test_a_held_sensor_or_request_counts_once():
    block = Block(**SETTINGS)
    for now in (0, 10, 20):
        call(block, now, PartSensor=True, CommandRequest=True)
    sent = decode_plc(block["ToStation"], "high_first")
    assert (sent.trigger, sent.command_number) == (1, 1)


def test_the_stations_words_are_shown_only_while_fresh():
    block, names = Block(**SETTINGS), ("Fresh", "ActiveRecipe", "FaultCode", "Fault")
    block(ClockMs=40, FromStation=encode_station(StationBlock(recipe=7, fault=101), "high_first"))
    assert [block[name] for name in names] == [True, 7, 101, True]
    block(ClockMs=41)
    assert [block[name] for name in names] == [False, 0, 0, False]
    block(ClockMs=1041)
    assert block["Fault"]


def test_trigger_and_command_numbers_wrap():
    twins = Twins(40, 80)
    twins.scan(0, StationBlock(run=1))
    overwrite(twins.plc, "_trigger", 65535)
    overwrite(twins.plc, "_command", (65535, 0, 0))
    twins.block.variables |= {"triggerNo": 65535, "commandNo": 65535}
    twins.scan(10, StationBlock(run=1), part=(5, 7, "", False), command=(4, 0))
    assert (twins.plc.block(10).trigger, twins.plc.block(10).command_number) == (0, 0)
    for now in range(20, 100, 10):
        twins.scan(now, StationBlock(run=1, plc_clock=now, clock=now, results=(PlcResult(0, 1, 5, 0, 7, 10),)))
    assert twins.block["AcceptGate"]
