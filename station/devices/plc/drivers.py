"""From the station file's `plc` section to a link, or to a test of one."""

from station.config.plc_link import LinkConfig, RtuClientConfig, RtuServerConfig, TcpClientConfig, TcpServerConfig
from station.devices.plc.link import PlcEndpoint, PlcLink
from station.devices.plc.modbus.client import ClientLink, ClientTransport
from station.devices.plc.modbus.errors import cause_of
from station.devices.plc.modbus.messages import read_request
from station.devices.plc.modbus.rtu import RtuSerialPort
from station.devices.plc.modbus.rtu_client import RtuClientTransport
from station.devices.plc.modbus.rtu_server import RtuServerLink
from station.devices.plc.modbus.tcp_client import TcpClientTransport
from station.devices.plc.modbus.tcp_server import TcpServerLink, listen
from station.devices.plc.registers import PLC_SIZE, STATION_OFFSET, STATION_SIZE
from station.domain.errors import InputError

_PORT = "the adapter is plugged in, this user may open it, no other program or station has it"
_REGISTERS = "the PLC serves this unit, with holding registers for both blocks at base_address"
_REMEDIES = {
    "rtu_server": f"Check that {_PORT}, and it supports this baud and parity",
    "rtu_client": f"Check that {_PORT}, the wiring, baud and parity are right, and {_REGISTERS}",
    "tcp_client": f"Check the cable, address and port, and that {_REGISTERS}",
}


def create_plc_link(config: LinkConfig, endpoint: PlcEndpoint) -> PlcLink:
    if isinstance(config, TcpServerConfig):
        return TcpServerLink(config, endpoint)
    if isinstance(config, RtuServerConfig):
        return RtuServerLink(config, endpoint)
    return ClientLink(config, endpoint, _channel(config))


async def check_plc_link(config: LinkConfig) -> str:
    """Says what works, or raises InputError. Writes nothing to the PLC."""
    if isinstance(config, TcpServerConfig):
        listen(config).close()
        return f"can listen on {config.where}"
    try:
        return await (_open_port(config) if isinstance(config, RtuServerConfig) else _read_both_blocks(config))
    except OSError as error:
        raise InputError(f"plc: {config.where}: {cause_of(error)}. {_REMEDIES[config.link]}") from error


def _channel(config: TcpClientConfig | RtuClientConfig) -> ClientTransport:
    return TcpClientTransport(config) if isinstance(config, TcpClientConfig) else RtuClientTransport(config)


async def _open_port(config: RtuServerConfig) -> str:
    port = RtuSerialPort(config)
    try:
        await port.listen()
    finally:
        await port.close()
    return f"can open {config.where}"


async def _read_both_blocks(config: TcpClientConfig | RtuClientConfig) -> str:
    channel = _channel(config)
    try:
        for offset, size in ((0, PLC_SIZE), (STATION_OFFSET, STATION_SIZE)):
            await channel.ask(read_request(config.unit, config.base_address + offset, size))
    finally:
        await channel.close()
    return f"the PLC answers on {config.where}"
