"""Chooses the PLC link that the station file names. A new kind of link is one more entry in the table."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from station.config import LinkConfig
from station.devices.plc.link import PlcEndpoint, PlcLink, cause_of
from station.devices.plc.modbus.client import ClientLink, check_client
from station.devices.plc.modbus.rtu import RtuClientTransport, RtuServerLink, check_rtu_server
from station.devices.plc.modbus.tcp import TcpClientTransport, TcpServerLink, check_tcp_server
from station.domain import InputError

_PORT = "Check that the adapter is plugged in, that this user may open it, and that no other program uses it."
_REGISTERS = (
    "The PLC must answer to this unit ID, and have holding registers for both blocks at base_address, and for the area"
    " that plc.details names."
)


@dataclass(frozen=True)
class LinkDriver:
    """Creates and checks one kind of PLC link. `remedy` is what to tell the user when `check` raises OSError."""

    create: Callable[[Any, PlcEndpoint], PlcLink]
    check: Callable[[Any], Awaitable[str]]
    remedy: str = ""


LINK_DRIVERS = {
    "tcp_server": LinkDriver(TcpServerLink, check_tcp_server),
    "rtu_server": LinkDriver(RtuServerLink, check_rtu_server, f"{_PORT} It must support this baud rate and parity."),
    "tcp_client": LinkDriver(
        partial(ClientLink, TcpClientTransport),
        partial(check_client, TcpClientTransport),
        f"Check the cable, the address and the port. {_REGISTERS}",
    ),
    "rtu_client": LinkDriver(
        partial(ClientLink, RtuClientTransport),
        partial(check_client, RtuClientTransport),
        f"{_PORT} Check the wiring, the baud rate and the parity. {_REGISTERS}",
    ),
}


def create_plc_link(config: LinkConfig, endpoint: PlcEndpoint) -> PlcLink:
    return LINK_DRIVERS[config.link].create(config, endpoint)


async def check_plc_link(config: LinkConfig) -> str:
    """Tests the link without writing to the PLC. Returns what works, or raises InputError."""
    driver = LINK_DRIVERS[config.link]
    try:
        return await driver.check(config)
    except OSError as error:
        raise InputError(f"plc: {config.where}: {cause_of(error)}. {driver.remedy}") from error
