import asyncio
import socket
from contextlib import closing
from itertools import pairwise

import pytest

from station.devices.plc.drivers import check_plc_link
from station.devices.plc.modbus import client
from station.devices.plc.modbus.rtu import wrap
from station.domain.errors import InputError
from station.domain.plc_interface import PlcBlock
from station.domain.reasons import Reason
from station.domain.result import Verdict
from tests.devices.plc.modbus_peers import BareWire, LibmodbusPlc, build_plc, cable, config_of
from tests.devices.plc.modbus_rig import Rig, descriptors
from tests.kit import eventually

both = pytest.mark.parametrize("link", ["tcp_client", "rtu_client"])


@pytest.fixture(scope="module")
def binary(program, tmp_path_factory):
    return build_plc(program, tmp_path_factory.mktemp("plc"))


@both
@pytest.mark.parametrize(("order", "base", "step"), [("high_first", 0, 1), ("low_first", 65_000, -1)])
def test_a_part_goes_from_the_plc_s_registers_to_its_verdict(tmp_path, binary, link, order, base, step):
    config = config_of(link, tmp_path, word_order=order, base_address=base, unit=9, timeout_ms=5000)
    with cable(config), LibmodbusPlc(binary, config) as plc, Rig(config) as rig:
        plc.write(base, 5)
        eventually(lambda: plc.status.ready)
        plc.requests()
        plc.write(base + 1, 1, *[1, 2][::step], *[3, 4][::step])
        assert eventually(rig.parts) == [(0x10002, "")]
        rig.accept_part()
        eventually(lambda: plc.status.results)
        assert plc.read(base + 100, 6) == [*[0x1234, 0x5678][::step], 1, 5, *[3, 4][::step]]
        assert plc.read(base + 120, 4) == [1, Verdict.ACCEPT, *[1, 2][::step]]
        assert set(plc.requests()) == {(3, base, 30), (16, base + 100, 84)}
        assert rig.faults == []


@both
@pytest.mark.parametrize("function", [3, 16])
def test_a_late_reply_is_never_taken_and_no_write_repeated(tmp_path, binary, link, function):
    config = config_of(link, tmp_path, timeout_ms=300)
    with cable(config), LibmodbusPlc(binary, config) as plc, Rig(config) as rig:
        eventually(lambda: plc.status.recipe)
        plc.hold_next_reply(function)
        assert "no reply within 300 ms" in eventually(lambda: rig.faults)[0].detail
        eventually(lambda: not rig.fault)
        assert set(rig.blocks) == {PlcBlock()}
        assert (16, 16) not in pairwise(request[0] for request in plc.requests())


def test_rtu_is_not_misled_by_a_plc_that_stays_several_replies_behind(tmp_path):
    config = config_of("rtu_client", tmp_path, timeout_ms=200)
    with cable(config), closing(BareWire(config)) as wire, Rig(config) as rig:
        owed = []

        def hear():
            owed.append(wire.receive(8)[5])
            return owed[-1]

        def reply():
            count = owed.pop(0)
            wire.send(wrap(bytes([1, 3, 2 * count]) + bytes(2 * count)))

        hear(), hear(), reply()
        while hear() != 30:
            reply()
        hear()
        while owed[0] != 30:
            reply()
        assert hear() != 30, "an old marker was taken for the new one"
        reply()
        hear()
        assert rig.blocks == []


@both
def test_an_exception_is_a_fault_that_names_the_registers(tmp_path, binary, link):
    config = config_of(link, tmp_path)
    with cable(config), Rig(config) as rig:
        with LibmodbusPlc(binary, config, size=150):
            cause = "refuses to write holding registers 100 to 183: exception 2, illegal address"
            eventually(lambda: rig.fault and cause in rig.fault.detail)
            assert rig.reports == len(rig.faults), "the read that worked must not clear the fault"
        with LibmodbusPlc(binary, config):
            eventually(lambda: not rig.fault)


@pytest.mark.parametrize(("link", "cause"), [("tcp_client", "Connection refused"), ("rtu_client", "No such file")])
def test_a_plc_or_port_may_come_late_and_go_again(tmp_path, binary, link, cause):
    config = config_of(link, tmp_path)
    with Rig(config) as rig:
        for run in (1, 2):
            eventually(lambda: rig.fault and cause in rig.fault.detail)
            assert rig.fault.reason == Reason.LINK_LOST
            with cable(config), LibmodbusPlc(binary, config) as plc:
                plc.send(PlcBlock(run=run))
                eventually(lambda: plc.status.ready)
                assert plc.status.run == run


def test_a_trigger_from_during_an_outage_is_rejected(tmp_path, binary):
    config = config_of("tcp_client", tmp_path)
    with LibmodbusPlc(binary, config) as plc, Rig(config):
        plc.send(PlcBlock(run=1))
        eventually(lambda: plc.status.ready)
        plc.hold_next_reply(3)
        plc.send(PlcBlock(run=1, trigger=1))
        (result,) = eventually(lambda: plc.status.results)
        assert (result.verdict, result.reason) == (Verdict.REJECT, Reason.LINK_LOST)


@pytest.mark.patient
def test_2000_reconnects_leak_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "RETRY_S", 0)
    config = config_of("tcp_client", tmp_path)
    with socket.create_server(("127.0.0.1", config.port)) as plc, Rig(config) as rig:
        plc.settimeout(10)
        before = descriptors()
        for _ in range(2000):
            plc.accept()[0].close()
        eventually(lambda: descriptors() <= before + 1 and len(rig.call(asyncio.all_tasks)) == 2)


@both
def test_the_check_reads_both_blocks_and_writes_nothing(tmp_path, binary, link):
    config = config_of(link, tmp_path)
    with pytest.raises(InputError, match=r"(Connection refused|No such file or directory)\. Check"):
        asyncio.run(check_plc_link(config))
    with cable(config):
        with LibmodbusPlc(binary, config) as plc:
            assert "the PLC answers" in asyncio.run(check_plc_link(config))
            assert {function for function, _, _ in plc.requests()} == {3}
        with LibmodbusPlc(binary, config, size=30), pytest.raises(InputError, match=r"100 to 183.*base_address"):
            asyncio.run(check_plc_link(config))
