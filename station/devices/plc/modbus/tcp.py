"""Implements Modbus TCP: the framing of messages, the client's transport and the server."""

import asyncio
import socket
import struct
from contextlib import suppress
from dataclasses import dataclass

from pymodbus.constants import ExcCodes

from station.config import TcpClientConfig, TcpServerConfig
from station.devices.plc.link import PlcEndpoint, cause_of
from station.devices.plc.modbus.messages import exception_reply, is_reply_to, raise_if_refused
from station.devices.plc.modbus.register_table import RegisterTable
from station.domain import InputError
from station.system import now_ms

_HEADER = struct.Struct(">HHH")
_MESSAGE_SIZES = range(2, 255)
MAX_CONNECTIONS = 32
# Over TCP the address names the device, so many PLCs send one of these and offer no setting.
_ANY_UNIT = (0, 255)
_WATCH_S = 0.25


def _wrap(transaction: int, message: bytes) -> bytes:
    return _HEADER.pack(transaction, 0, len(message)) + message


async def _receive(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    """Returns the next transaction ID and message. After an OSError the stream must be closed."""
    try:
        transaction, protocol, size = _HEADER.unpack(await reader.readexactly(_HEADER.size))
        if protocol or size not in _MESSAGE_SIZES:
            raise OSError("the other side does not speak Modbus TCP")
        return transaction, await reader.readexactly(size)
    except asyncio.IncompleteReadError:
        raise OSError("the other side closed the connection") from None


class TcpClientTransport:
    """Sends one request at a time, and makes a new connection after any failure."""

    def __init__(self, config: TcpClientConfig) -> None:
        self._config = config
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._transaction = 0

    async def ask(self, request: bytes) -> bytes:
        try:
            async with asyncio.timeout(self._config.timeout_ms / 1000):
                reply = await self._exchange(request)
        except OSError as error:
            # Closing the connection makes sure that a late reply is never read.
            await self.close()
            if isinstance(error, TimeoutError):
                raise OSError(f"the PLC sent no reply within {self._config.timeout_ms} ms") from error
            raise
        raise_if_refused(request, reply)
        return reply

    async def close(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None

    async def _exchange(self, request: bytes) -> bytes:
        self._streams = self._streams or await asyncio.open_connection(str(self._config.address), self._config.port)
        reader, writer = self._streams
        self._transaction = (self._transaction + 1) % 2**16
        writer.write(_wrap(self._transaction, request))
        transaction, reply = await _receive(reader)
        if transaction != self._transaction or not is_reply_to(request, reply):
            raise OSError("the PLC's reply does not match the request")
        return reply


@dataclass(eq=False)
class _ModbusConnection:
    writer: asyncio.StreamWriter
    from_plc: bool
    last_request_ms: float
    has_asked: bool = False


class TcpServerLink:
    """Answers the PLC's requests, and lets other clients read the registers."""

    def __init__(self, config: TcpServerConfig, endpoint: PlcEndpoint) -> None:
        self._config = config
        self._table = RegisterTable(config, endpoint)
        self._server: asyncio.Server | None = None
        self._connections: dict[_ModbusConnection, asyncio.Task[None]] = {}

    async def open(self) -> None:
        self._server = await asyncio.start_server(self._accept_connection, sock=_listen(self._config))

    async def serve(self) -> None:
        while True:
            await asyncio.sleep(_WATCH_S)
            self._table.report_silence()

    async def close(self) -> None:
        if self._server:
            self._server.close()
        await asyncio.gather(*[self._drop(connection) for connection in [*self._connections]], return_exceptions=True)

    def _accept_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Abandoned connections must never keep the PLC out, so the one least likely to be the PLC's makes room."""
        if len(self._connections) >= MAX_CONNECTIONS:
            self._drop(min(self._connections, key=lambda c: (c.from_plc, c.has_asked, c.last_request_ms)))
        connection = _ModbusConnection(writer, self._is_plc(writer), now_ms())
        self._connections[connection] = asyncio.create_task(self._serve_connection(reader, connection))

    def _is_plc(self, writer: asyncio.StreamWriter) -> bool:
        """Modbus has no passwords, so the address is all there is to go by."""
        address, *_ = writer.get_extra_info("peername") or ("",)
        return not self._config.writers or address in map(str, self._config.writers)

    def _drop(self, connection: _ModbusConnection) -> asyncio.Task[None]:
        connection.writer.transport.abort()
        task = self._connections.pop(connection)
        task.cancel()
        return task

    async def _serve_connection(self, reader: asyncio.StreamReader, connection: _ModbusConnection) -> None:
        try:
            with suppress(OSError):
                while True:
                    transaction, request = await _receive(reader)
                    connection.last_request_ms, connection.has_asked = now_ms(), True
                    connection.writer.write(_wrap(transaction, self._answer(request, connection)))
                    await connection.writer.drain()
                    # Neither call above yields while requests are queued, and the line shares this loop.
                    await asyncio.sleep(0)
        finally:
            connection.writer.transport.abort()
            self._connections.pop(connection, None)

    def _answer(self, request: bytes, connection: _ModbusConnection) -> bytes:
        if request[0] not in (self._config.unit, *_ANY_UNIT):
            return exception_reply(request, ExcCodes.GATEWAY_NO_RESPONSE)
        return self._table.answer(request, from_plc=connection.from_plc)


async def check_tcp_server(config: TcpServerConfig) -> str:
    _listen(config).close()
    return f"can listen on {config.where}"


def _listen(config: TcpServerConfig) -> socket.socket:
    try:
        return socket.create_server((str(config.address), config.port))
    except OSError as error:
        remedy = (
            "Allow the station to use ports below 1024, or set a higher port"
            if isinstance(error, PermissionError)
            else "Check that the address is this PC's, and that no other program or station has the port"
        )
        raise InputError(f"plc: cannot listen on {config.where}: {cause_of(error)}. {remedy}") from error
