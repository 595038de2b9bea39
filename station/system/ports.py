"""Whether a server could have its port."""

import errno
import socket
from ipaddress import IPv4Address
from typing import Protocol

from station.domain.errors import InputError


class ServerAddress(Protocol):
    @property
    def address(self) -> IPv4Address: ...

    @property
    def port(self) -> int: ...


class PortInUse(InputError):
    """Another program listens there."""


def require_port(key: str, server: ServerAddress) -> None:
    """`key` is the server's section of the station file."""
    try:
        socket.create_server((str(server.address), server.port)).close()
    except OSError as error:
        where = f"{server.address} port {server.port}"
        if error.errno == errno.EADDRINUSE:
            raise PortInUse(f"{where} is in use. Stop the program that has it, or set another {key}.port") from error
        if error.errno == errno.EADDRNOTAVAIL:
            raise InputError(f"{server.address} is not this PC's. Set {key}.address to one that is") from error
        raise InputError(f"cannot listen on {where}: {error.strerror}. Set another {key}.port, from 1024") from error
