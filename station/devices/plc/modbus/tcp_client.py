"""Asking a PLC over TCP."""

import asyncio

from station.config.plc_link import TcpClientConfig
from station.devices.plc.modbus import tcp
from station.devices.plc.modbus.messages import is_reply_to, raise_if_refused


class TcpClientTransport:
    def __init__(self, config: TcpClientConfig) -> None:
        self._config = config
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None
        self._transaction = 0

    async def ask(self, request: bytes) -> bytes:
        try:
            async with asyncio.timeout(self._config.timeout_ms / 1000):
                reply = await self._exchange(request)
        except OSError as error:
            # A late reply dies with its connection.
            await self.close()
            if isinstance(error, TimeoutError):
                raise OSError(f"no reply within {self._config.timeout_ms} ms") from error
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
        writer.write(tcp.wrap(self._transaction, request))
        transaction, reply = await tcp.receive(reader)
        if transaction != self._transaction or not is_reply_to(request, reply):
            raise OSError("the reply does not fit the request")
        return reply
