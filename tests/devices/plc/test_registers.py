import string

from hypothesis import given, strategies as st

from station.devices.plc.registers import decode_plc, decode_station, encode_plc, encode_station, register_list
from station.domain.plc_interface import PlcBlock, PlcResult, StationBlock, clock_difference

WORD, DOUBLE = st.integers(0, 2**16 - 1), st.integers(0, 2**32 - 1)
ORDER = st.sampled_from(["high_first", "low_first"])
RESULTS = st.lists(st.builds(PlcResult, WORD, st.integers(1, 3), DOUBLE, WORD, WORD, DOUBLE), max_size=8).map(tuple)
SERIAL = st.text(string.ascii_letters + "'%;-é", max_size=40)


@given(st.builds(PlcBlock, WORD, WORD, DOUBLE, DOUBLE, WORD, WORD, WORD, SERIAL), ORDER)
def test_the_plcs_block_survives_the_wire(block, order):
    assert decode_plc(encode_plc(block, order), order) == block


@given(st.builds(StationBlock, run=WORD, clock=DOUBLE, checksum=DOUBLE, fault=WORD, results=RESULTS), ORDER)
def test_the_stations_block_survives_the_wire_in_one_request(block, order):
    registers = encode_station(block, order)
    assert len(registers) <= 121 and all(0 <= word < 2**16 for word in registers)
    assert decode_station(registers, order) == block


def test_the_mark_shows_the_word_order():
    assert encode_station(StationBlock(), "high_first")[:2] == [0x1234, 0x5678]
    assert encode_station(StationBlock(), "low_first")[:2] == [0x5678, 0x1234]


def test_no_two_fields_share_a_register():
    used = [address + n for address, size, *_ in register_list(0) for n in range(size)]
    assert len(used) == len(set(used))


@given(DOUBLE, st.integers(-(2**30), 2**30))
def test_clock_differences_hold_across_the_wrap(start, step):
    assert clock_difference((start + step) % 2**32, start) == step
