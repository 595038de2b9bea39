"""The station as a Modbus TCP server."""

import asyncio
import socket
from typing import Any, cast

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler

from station.core.clock import now_ms
from station.core.errors import Fault, InputError
from station.core.link_config import TcpServer
from station.core.reasons import Reason
from station.devices.link import LINK, Endpoint
from station.devices.modbus_table import READS, WRITES, RegisterTable

MAX_CONNECTIONS = 32
_SILENCE_MS = 3000


class _Connection(ServerRequestHandler):
    """Modbus has no passwords, so only the PLC's address may write."""

    may_write = False

    def callback_connected(self) -> None:
        super().callback_connected()
        self.last_request = asyncio.get_running_loop().time()
        writers = cast(_Server, self.server).writers
        self.may_write = not writers or self.transport.get_extra_info("peername", ("",))[0] in writers

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        if pdu.function_code in READS or (pdu.function_code in WRITES and self.may_write):
            await super().handle_request(pdu, addr)
        else:
            refusal = PDUexception(pdu.dev_id, pdu.function_code, ExcCodes.ILLEGAL_FUNCTION)
            refusal.transaction_id = pdu.transaction_id
            self.server_send(refusal, addr)


class _Server(ModbusTcpServer):
    writers: frozenset[str]

    def callback_new_connection(self) -> ServerRequestHandler:
        """Abandoned connections must never keep the PLC out, so the longest silent ones make room."""
        connections = cast(list[_Connection], list(self.active_connections.values()))
        for connection in sorted(connections, key=lambda c: (c.may_write, c.last_request))[: 1 - MAX_CONNECTIONS]:
            connection.close()
        return _Connection(self, None, None, None)


class TcpServerLink:
    def __init__(self, config: TcpServer, endpoint: Endpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        self._table = RegisterTable(config, endpoint)
        self._server = _Server(self._table.device(), address=(str(config.address), config.port))
        self._server.writers = frozenset(map(str, config.writers))

    async def open(self) -> None:
        require_free_port(self._config)
        await self._server.serve_forever(background=True)

    async def serve(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            if self._table.last_request_ms and now_ms() - self._table.last_request_ms > _SILENCE_MS:
                self._endpoint.set_condition(LINK, Fault(Reason.LINK_LOST, "the PLC has stopped polling"))

    async def close(self) -> None:
        await self._server.shutdown()


def require_free_port(config: TcpServer) -> None:
    """pymodbus hides why it cannot listen."""
    try:
        socket.create_server((str(config.address), config.port)).close()
    except OSError as error:
        where = f"{config.address} port {config.port}"
        raise InputError(f"plc: cannot listen on {where}: {str(error.strerror).partition(' (')[0]}") from error
