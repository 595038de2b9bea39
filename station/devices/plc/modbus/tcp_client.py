"""Sends the client's requests to a PLC over TCP."""

import asyncio

from station.config.plc_link import TcpClientConfig
from station.devices.plc.modbus import tcp
from station.devices.plc.modbus.messages import is_reply_to, raise_if_refused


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
        writer.write(tcp.wrap(self._transaction, request))
        transaction, reply = await tcp.receive(reader)
        if transaction != self._transaction or not is_reply_to(request, reply):
            raise OSError("the PLC's reply does not match the request")
        return reply
