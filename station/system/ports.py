"""Checking that a server can listen on its address and port."""

import errno
import socket
from ipaddress import IPv4Address
from typing import Protocol

from station.domain import InputError


class ServerAddress(Protocol):
    """A section of the station file that has an address and a port."""

    @property
    def address(self) -> IPv4Address: ...

    @property
    def port(self) -> int: ...


class PortInUse(InputError):
    """Another program listens on the port."""


def require_port(key: str, server: ServerAddress) -> None:
    """Raises InputError with a remedy if it cannot. `key` names the server's section of the station file."""
    try:
        socket.create_server((str(server.address), server.port)).close()
    except OSError as error:
        where = f"{server.address} port {server.port}"
        if error.errno == errno.EADDRINUSE:
            raise PortInUse(f"{where} is in use. Stop the program that has it, or set another {key}.port") from error
        if error.errno == errno.EADDRNOTAVAIL:
            raise InputError(f"{server.address} is not this PC's address. Set {key}.address to one that is") from error
        raise InputError(f"Cannot listen on {where}: {error.strerror}. Set {key}.port to 1024 or more") from error
