import asyncio
import socket

import pytest

from station.config.plc_link import LinkConfig
from station.config.yaml_file import Section, YamlFile, write_yaml
from station.devices.plc.drivers import check_plc_link
from station.devices.plc.modbus.timing import link_cycle_ms
from station.domain.errors import InputError
from tests.devices.plc.modbus_peers import cable, config_of
from tests.devices.plc.modbus_rig import Rig
from tests.kit import eventually


class File(Section):
    plc: LinkConfig


@pytest.mark.parametrize(
    ("plc", "problem"),
    [
        ({"link": "rtu"}, "tcp_server, tcp_client, rtu_server, rtu_client"),
        ({"link": "tcp_client"}, "plc.address: This key is missing"),
        ({"link": "rtu_client"}, "plc.device: This key is missing"),
        ({"link": "rtu_server", "device": "COM3", "poll_ms": 5}, "plc.poll_ms: This is an unknown key"),
        ({"link": "rtu_client", "device": "COM3", "unit": 0}, "plc.unit"),
        ({"link": "tcp_server", "address": "192.0.2.1"}, "List the PLC's address under writers"),
    ],
)
def test_mistakes_name_their_key(tmp_path, plc, problem):
    write_yaml(tmp_path / "station.yaml", {"plc": plc})
    with pytest.raises(InputError, match=problem):
        YamlFile(tmp_path / "station.yaml").read(File)


# The four frames have 8, 65, 177 and 8 bytes, and each is followed by a gap.
@pytest.mark.parametrize(
    ("link", "settings", "expected"),
    [
        ("tcp_server", {}, 0),
        ("tcp_client", {"poll_ms": 7}, 7),
        ("rtu_server", {"baud": 19200, "parity": "even"}, (258 + 4 * 3.5) * 11 / 19.2),
        ("rtu_server", {"baud": 9600, "stop_bits": 2}, (258 + 4 * 3.5) * 11 / 9.6),
        ("rtu_client", {"poll_ms": 100}, 258 * 10 / 115.2 + 4 * 1.75 + 100),
        ("rtu_client", {"poll_ms": 10}, 2 * (258 * 10 / 115.2 + 4 * 1.75)),
    ],
)
def test_the_cycle_follows_from_the_settings(tmp_path, link, settings, expected):
    assert link_cycle_ms(config_of(link, tmp_path, **settings)) == pytest.approx(expected)


def test_the_check_finds_a_taken_tcp_port(tmp_path):
    config = config_of("tcp_server", tmp_path)
    assert "can listen" in asyncio.run(check_plc_link(config))
    with socket.create_server(("127.0.0.1", config.port)), pytest.raises(InputError, match=r"already in use\. Check"):
        asyncio.run(check_plc_link(config))


def test_the_check_finds_a_missing_a_taken_and_a_false_serial_port(tmp_path):
    config = config_of("rtu_server", tmp_path)
    with pytest.raises(InputError, match=r"No such file.*plugged in"):
        asyncio.run(check_plc_link(config))
    with cable(config):
        assert "can open" in asyncio.run(check_plc_link(config))
        with Rig(config) as rig, pytest.raises(InputError, match="another program has it"):
            eventually(lambda: rig.reports)
            asyncio.run(check_plc_link(config))
    (tmp_path / "station-tty").touch()
    with pytest.raises(InputError, match="cannot open the port"):
        asyncio.run(check_plc_link(config))
