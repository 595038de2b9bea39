"""The detail blocks on the wire, on all four links, against libmodbus and against the manual's worked example."""

import asyncio
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from pydantic import ValidationError

from station.config.plc_link import DetailArea
from station.devices.plc.detail_registers import DETAIL_FIELDS, decode_details, detail_register_list, encode_details
from station.devices.plc.drivers import check_plc_link
from station.devices.plc.modbus.messages import read_request, registers_of
from station.devices.plc.modbus.register_table import RegisterTable
from station.devices.plc.registers import register_list
from station.domain.errors import InputError
from station.domain.measurement import Measurement
from station.domain.plc_interface import DETAIL_SIZE, PlcDetails
from station.domain.result import Decision, Defect
from tests.devices.plc.modbus_peers import LibmodbusPlc, Mbpoll, build_plc, cable, config_of
from tests.devices.plc.modbus_rig import Rig
from tests.kit import eventually
from tests.line.tracking.bench import BAD, GOOD, armed_bench
from tests.line.tracking.trays import EMPTY, TRAY_RECIPE, found, tray_of

pytestmark = pytest.mark.patient

WORD, DOUBLE, SIGNED = st.integers(0, 2**16 - 1), st.integers(0, 2**32 - 1), st.integers(-(2**31), 2**31 - 1)
LISTS = st.tuples(*[WORD] * 16), st.tuples(*[SIGNED] * 16)
BLOCKS = st.builds(PlcDetails, WORD, WORD, DOUBLE, DOUBLE, *[WORD] * 8, *[SIGNED] * 3, *LISTS, st.binary(max_size=100))
TRAY = tray_of(found(GOOD, 1.1, "AB1"), found(BAD, -70.002, "CD"), EMPTY, found(GOOD, 1.4, "EF"))
ORDERS = pytest.mark.parametrize(("order", "base", "step"), [("high_first", 0, 1), ("low_first", 40_000, -1)])


@pytest.fixture(scope="module")
def binary(program, tmp_path_factory):
    return build_plc(program, tmp_path_factory.mktemp("plc"))


@given(BLOCKS, st.sampled_from(["high_first", "low_first"]))
def test_a_block_survives_the_wire_in_one_request(block, order):
    block = replace(block, code_length=len(block.code), end_clock=block.exposure_clock)
    registers = encode_details(block, order)
    assert len(registers) == DETAIL_SIZE <= 123 and decode_details(registers, order) == block


def test_the_fields_fill_their_blocks_and_share_no_register():
    assert [n for field in DETAIL_FIELDS for n in range(DETAIL_SIZE)[field.span]] == list(range(DETAIL_SIZE))
    rows = [*register_list(0), *detail_register_list(0, DetailArea(positions=2, slots=2, address=184))]
    assert [address + n for address, size, *_ in rows for n in range(size)] == [*range(30), *range(100, 904)]


def test_the_manuals_worked_example_is_what_the_station_answers(tmp_path):
    page = (Path(__file__).parents[3] / "docs/reference/plc-interface.md").read_text("utf-8")
    measurements = ["holes", {"name": "bore", "decimals": 4}]
    outputs = {"classes": {"scratch": 1, "rust": 2}, "measurements": measurements, "code": "label"}
    bench = armed_bench(**TRAY_RECIPE | {"plc": outputs})
    bench.now = 123_456
    bench.write(run=5, trigger=1002)
    values = Measurement("holes", 4, "", 4, 4), Measurement("bore", 12.0012, "mm", 12, 13)
    good, box = replace(found(text="AB-17"), measurements=values), (1, 1, 1, 1)
    rusty = replace(BAD, defects=(Defect("rust", 0.9, box, 1, 1),), decision=Decision("rule", box=box))
    bench.run_part(tray_of(good, rusty, EMPTY, good), 70_000)
    table = RegisterTable(config_of("tcp_server", tmp_path), bench.line)
    rows = re.findall(r"^\| (\d+) \| ([\d, ]+) \|", page.partition("### A worked example")[2], re.M)
    assert len(rows) == 17
    for address, text in rows:
        expected = tuple(map(int, text.split(",")))
        reply = table.answer(read_request(1, int(address), len(expected)), from_plc=True)
        assert (address, registers_of(reply)) == (address, expected)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["tcp_server", "rtu_server"])
@ORDERS
def test_mbpoll_reads_a_trays_blocks(tmp_path, program, link, order, base, step):
    config = config_of(link, tmp_path, word_order=order, base_address=base)
    with cable(config), Rig(config, **TRAY_RECIPE) as rig:
        eventually(lambda: "tcp" in link or rig.reports)
        plc = Mbpoll(program, config)
        assert plc.write(base, 5, 10) and plc.write(base + 1, 11, *[1, 2][::step])
        rig.finish_part(TRAY)
        second = base + 200 + 120 * (8 * 2 + 3)
        block = plc.read(second, 120)
        assert block[:4] == [5, 11, *[1, 2][::step]] and block[4:6] == block[118:] == plc.read(base + 126, 2)
        assert (block[6:9], block[20:25], block[68:70]) == ([2, 4, 2], [1, 2, 4, 1, 0], [0x4344, 0])
        assert plc.read(second + 36, 2, "-t", "3:int", *["-B"] * (step == 1)) == [-70_002, -(2**31)]
        assert plc.read(second - 2, 4) == [0, 0, 5, 11]
        assert not plc.read(base + 190, 20) and not plc.read(base + 16_519, 2) and not plc.write(second, 1)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["tcp_client", "rtu_client"])
@ORDERS
def test_a_client_writes_each_block_once_and_only_into_its_area(tmp_path, binary, link, order, base, step):
    details = {"positions": 4, "slots": 2, "address": 300}
    config = config_of(link, tmp_path, word_order=order, base_address=base, details=details, timeout_ms=5000)
    with cable(config), LibmodbusPlc(binary, config, size=1500) as plc, Rig(config, **TRAY_RECIPE) as rig:
        run_tray(plc, rig, base)
        addresses = [base + 300 + 120 * (2 * position + 1) for position in range(5)]
        eventually(lambda: plc.read(addresses[-1], 1) == [5])
        polls = len(rig.blocks)
        eventually(lambda: len(rig.blocks) > polls + 2)
        assert [each for each in plc.requests() if each[2] not in (30, 84)] == [(16, at, 120) for at in addresses]
        assert plc.read(addresses[2] + 36, 2) == [0xFFFE, 0xEE8E][::step]
        assert [decode_details(plc.read(at, 120), order) for at in addresses] == list(rig.status().details)


@pytest.mark.slow
@pytest.mark.parametrize("link", ["tcp_client", "rtu_client"])
def test_a_client_writes_a_block_again_if_its_write_failed(tmp_path, binary, link):
    config = config_of(link, tmp_path, details={"positions": 4, "slots": 1}, timeout_ms=5000)
    with cable(config), LibmodbusPlc(binary, config, size=700) as plc, Rig(config, **TRAY_RECIPE) as rig:
        run_tray(plc, rig, 0)
        eventually(lambda: len(rig.faults) > 1)
        assert all("refuses to write holding registers 680 to 799" in fault.detail for fault in rig.faults)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "recipe"), [({}, {"views": TRAY_RECIPE["views"]}), ({"details": {"positions": 4}}, {})]
)
def test_a_client_sends_nothing_new_without_an_area_or_for_a_plain_recipe(tmp_path, binary, settings, recipe):
    config = config_of("tcp_client", tmp_path, timeout_ms=5000, **settings)
    with LibmodbusPlc(binary, config) as plc, Rig(config, **recipe) as rig:
        run_tray(plc, rig, 0, TRAY if recipe else found())
        polls = len(rig.blocks)
        eventually(lambda: len(rig.blocks) > polls + 2)
        assert plc.status.results and set(plc.requests()) == {(3, 0, 30), (16, 100, 84)}


def run_tray(plc, rig, base, result=TRAY):
    plc.write(base, 5)
    eventually(lambda: plc.status.ready)
    plc.write(base + 1, 1)
    eventually(rig.parts)
    plc.requests()
    rig.finish_part(result)


def test_the_check_of_a_client_finds_an_area_that_the_plc_does_not_have(tmp_path, binary):
    config = config_of("tcp_client", tmp_path, details={"positions": 4, "slots": 1}, timeout_ms=5000)
    with LibmodbusPlc(binary, config, size=799), pytest.raises(InputError, match=r"680 to 799.*plc\.details"):
        asyncio.run(check_plc_link(config))


def test_an_area_must_end_within_the_addresses(tmp_path):
    assert config_of("tcp_server", tmp_path, base_address=49_016).detail_area
    assert config_of("tcp_server", tmp_path, base_address=49_017).detail_area is None
    with pytest.raises(ValidationError, match="would end at register 65799"):
        config_of("tcp_server", tmp_path, base_address=65_000, details={"positions": 4, "slots": 1})
