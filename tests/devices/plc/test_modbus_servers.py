import asyncio
import socket
from contextlib import ExitStack, closing

import pytest

from station.devices.plc.modbus import register_table
from station.devices.plc.modbus.rtu import wrap
from station.devices.plc.modbus.tcp import MAX_CONNECTIONS
from station.domain.plc_interface import WORD_ORDER_MARK, PlcBlock
from station.domain.reasons import Reason
from station.domain.result import Verdict
from tests.devices.plc.modbus_peers import BareWire, Mbpoll, cable, config_of
from tests.devices.plc.modbus_rig import Rig, descriptors
from tests.kit import eventually

pytestmark = pytest.mark.patient
both = pytest.mark.parametrize("link", ["tcp_server", "rtu_server"])

ASK_VERSION, VERSION = bytes.fromhex("01 03 0066 0001"), bytes.fromhex("01 03 02 0001")


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack, tmp_path):
    def start(link, **changes):
        config = config_of(link, tmp_path, **changes)
        stack.enter_context(cable(config))
        rig = stack.enter_context(Rig(config))
        # Opening a serial port discards what was sent before.
        eventually(lambda: "tcp" in link or rig.reports)
        return rig, config

    return start


def connect(config, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", config.port), 10, (source, 0))


def framed(message):
    return bytes.fromhex("0007 0000") + len(message).to_bytes(2) + message


def ask(connection, message):
    connection.sendall(framed(message))
    return connection.recv(300)[6:]


@both
@pytest.mark.parametrize(("order", "base", "flags"), [("high_first", 0, ["-B"]), ("low_first", 65_000, [])])
def test_mbpoll_takes_a_part_to_its_verdict(serve, program, link, order, base, flags):
    rig, config = serve(link, word_order=order, base_address=base, unit=9)
    plc = Mbpoll(program, config)
    assert plc.read(base + 100, 1, "-t", "3:int", *flags) == [WORD_ORDER_MARK]
    assert plc.write(base, 5)
    plc.send(PlcBlock(run=5, trigger=1, part_id=70_000, serial="A-17"))
    assert rig.parts() == [(70_000, "A-17")]
    rig.accept_part()
    assert plc.read(base + 120, 2) == [1, Verdict.ACCEPT]
    assert plc.read(base + 122, 1, "-t", "4:int", *flags) == [70_000]


@both
def test_what_could_mislead_is_refused(serve, program, link):
    rig, config = serve(link, base_address=1000)
    plc = Mbpoll(program, config)
    plc.send(PlcBlock(run=1))
    assert not plc.write(1001, 1) and "Illegal data value" in plc.complaint
    assert not plc.write(1001, 1, 0), "half of the part ID"
    assert not plc.write(1120, 1, 1) and "Illegal data address" in plc.complaint
    assert not plc.write(1029, 1, 1) and not plc.read(999, 2) and not plc.read(1183, 2)
    assert not plc.write(1001, 1, options=["-t", "0"]) and "Illegal function" in plc.complaint
    assert rig.blocks == [PlcBlock(run=1)]


def test_a_new_part_never_gets_the_last_one_s_serial(serve, program):
    rig, config = serve("tcp_server")
    plc = Mbpoll(program, config)
    plc.send(PlcBlock(run=1))
    plc.send(PlcBlock(run=1, trigger=1, part_id=1, serial="FIRST"))
    assert plc.write(1, 2, 0, 2, 0, 0, 0, 0, 0, 0, int.from_bytes(b"B2"))
    assert plc.write(1, 3, 0, 3)
    assert rig.parts() == [(1, "FIRST"), (2, "B2"), (3, "")]


def test_a_stale_block_leaves_no_trace_and_a_repeat_no_second_part(serve, program):
    rig, config = serve("tcp_server")
    plc = Mbpoll(program, config)
    plc.send(PlcBlock(run=1, clock=400))
    for _ in range(3):
        plc.send(PlcBlock(run=1, trigger=1, part_id=7, clock=500))
    plc.send(PlcBlock(run=1, clock=400))
    assert plc.write(5, 450), "acknowledged, though ignored"
    assert plc.read(0, 6) == [1, 1, 0, 7, 0, 500]
    assert plc.write(5, 600)
    assert rig.parts() == [(7, "")]


def test_a_combined_request_writes_first_or_not_at_all(serve):
    rig, config = serve("tcp_server")
    with connect(config) as plc:
        assert ask(plc, bytes.fromhex("01 17 00b7 0002 0000 0001 02 0004")) == bytes.fromhex("01 97 02")
        assert rig.blocks == []
        assert ask(plc, bytes.fromhex("01 17 0067 0001 0000 0001 02 0004")) == bytes.fromhex("01 17 02 0004")


def test_tcp_serves_its_own_unit_and_0_and_255(serve):
    _, config = serve("tcp_server", unit=9)
    with connect(config) as plc:
        for unit in (b"\x09", b"\x00", b"\xff"):
            assert ask(plc, unit + ASK_VERSION[1:]) == unit + VERSION[1:]
        assert ask(plc, ASK_VERSION) == bytes.fromhex("01 83 0b")


def test_tcp_takes_split_joined_and_malformed_requests(serve):
    _, config = serve("tcp_server")
    with connect(config) as plc, plc.makefile("rb") as replies:
        for piece in (framed(ASK_VERSION) * 2 + framed(ASK_VERSION)[:4], framed(ASK_VERSION)[4:]):
            plc.sendall(piece)
            assert replies.read(len(framed(VERSION))) == framed(VERSION)
        assert replies.read(len(framed(VERSION))) == framed(VERSION)
        for request in ("01 03", "01 03 0000 0000", "01 03 0000 007e", "01 10 0000 0002 02 0001", "01 10 0000 0000 00"):
            assert ask(plc, bytes.fromhex(request))[2:] == b"\x03"
        plc.sendall(b"GET / ")
        assert plc.recv(1) == b""


def test_an_onlooker_neither_writes_nor_hides_a_silent_plc(serve, monkeypatch):
    rig, config = serve("tcp_server", writers=["127.0.0.2"])
    with connect(config, "127.0.0.2") as plc, connect(config) as onlooker:
        assert ask(onlooker, bytes.fromhex("01 06 0000 0001")) == bytes.fromhex("01 86 01")
        with monkeypatch.context() as patch:
            patch.setattr(register_table, "SILENCE_MS", 0)
            ask(plc, ASK_VERSION)
            eventually(lambda: rig.fault)
            assert ask(onlooker, bytes.fromhex("01 03 006f 0001"))[3:] == Reason.LINK_LOST.to_bytes(2)
        assert ask(plc, bytes.fromhex("01 03 006f 0001"))[3:] == bytes(2)


def test_reconnects_and_abandoned_connections_never_keep_the_plc_out(serve, program):
    rig, config = serve("tcp_server")
    before = descriptors()
    for _ in range(2000):
        with connect(config) as plc:
            assert ask(plc, ASK_VERSION) == VERSION
    with ExitStack() as abandoned, connect(config) as plc:
        ask(plc, ASK_VERSION)
        for _ in range(3):
            # Made while the loop is held, so that they are all accepted at once.
            rig.call(lambda: [abandoned.enter_context(connect(config)) for _ in range(100)])
            assert Mbpoll(program, config).read(102, 1) == [1]
        assert ask(plc, ASK_VERSION) == VERSION
        for _ in range(2 * MAX_CONNECTIONS):
            assert ask(abandoned.enter_context(connect(config)), ASK_VERSION) == VERSION
        eventually(lambda: len(rig.call(asyncio.all_tasks)) <= MAX_CONNECTIONS + 2)
    eventually(lambda: descriptors() <= before)


@pytest.mark.parametrize(
    "noise",
    [
        pytest.param(wrap(bytes.fromhex("02 06 0000 0001")), id="a request for another unit"),
        pytest.param(wrap(bytes.fromhex("02 41 0000")), id="an unknown function for another unit"),
        pytest.param(wrap(bytes.fromhex("02 03 04 0110 0000")), id="another unit's reply"),
        pytest.param(wrap(bytes.fromhex("02 83 02")), id="another unit's exception"),
        pytest.param(wrap(bytes.fromhex("00 06 0000 0001")), id="a broadcast"),
        pytest.param(bytes.fromhex("01 06 0000 0001 0000"), id="a wrong CRC"),
        pytest.param(bytes.fromhex("01 10 0000 001e 3c"), id="the start of a long request"),
        pytest.param(bytes(range(256)) * 3, id="stray bytes"),
    ],
)
def test_rtu_stays_silent_and_answers_the_next_request(serve, noise):
    rig, config = serve("rtu_server")
    with closing(BareWire(config)) as wire:
        wire.send(noise)
        assert wire.receive(1, seconds=0.1) == b""
        wire.send(noise + wrap(ASK_VERSION)[:3])
        assert wire.receive(1, seconds=0.02) == b""
        wire.send(wrap(ASK_VERSION)[3:])
        assert wire.receive(7) == wrap(VERSION)
    assert rig.blocks == []


def test_rtu_refuses_listen_only_mode_and_other_functions(serve):
    _, config = serve("rtu_server")
    with closing(BareWire(config)) as wire:
        for request in map(bytes.fromhex, ("01 08 0004 0000", "01 16 0001 0000 0001", "01 11", "01 41 00")):
            wire.send(wrap(request))
            assert wire.receive(5) == wrap(bytes([1, request[1] | 0x80, 1]))
        wire.send(wrap(ASK_VERSION))
        assert wire.receive(7) == wrap(VERSION)


def test_rtu_outlives_a_missing_and_a_replugged_port(tmp_path, program):
    config = config_of("rtu_server", tmp_path)
    with Rig(config) as rig:
        before = descriptors()
        for _ in range(2):
            eventually(lambda: rig.fault and "No such file" in rig.fault.detail)
            assert rig.fault.reason == Reason.LINK_LOST and config.device in rig.fault.detail
            with cable(config):
                eventually(lambda: not rig.fault)
                assert Mbpoll(program, config).read(102, 1) == [1]
        eventually(lambda: rig.fault and descriptors() <= before)
