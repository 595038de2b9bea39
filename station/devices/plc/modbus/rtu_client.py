"""Sends the client's requests to a PLC over a serial port."""

from station.config.plc_link import RtuClientConfig
from station.devices.plc.modbus.messages import count_of, is_reply_to, raise_if_refused, read_request
from station.devices.plc.modbus.rtu import MAX_FRAME, RtuSerialPort, last_message
from station.devices.plc.modbus.timing import transfer_ms
from station.system.clock import now_ms


class RtuClientTransport:
    """Matches RTU replies to requests, although they carry no number and may be late by any time.

    After a failure it first sends a marker: a read of a size that no other request has. A PLC answers in order, so no
    older reply can follow the marker's. A repeat of the marker can, so the next failure uses another size.
    """

    def __init__(self, config: RtuClientConfig) -> None:
        self._config = config
        self._port = RtuSerialPort(config)
        self._synchronised = False
        self._marker_size = 1

    async def ask(self, request: bytes) -> bytes:
        if not self._synchronised:
            await self._exchange(read_request(self._config.unit, self._config.base_address, self._marker_size))
            self._marker_size = 2 if self._marker_size == 1 else 1
        self._synchronised = False
        reply = await self._exchange(request)
        self._synchronised = True
        return reply

    async def close(self) -> None:
        await self._port.close()

    async def _exchange(self, request: bytes) -> bytes:
        await self._port.discard_input()
        await self._port.send(request)
        deadline_ms = now_ms() + transfer_ms(self._config, count_of(request)) + self._config.timeout_ms
        received = b""
        while now_ms() < deadline_ms:
            received = (received + await self._port.listen())[-MAX_FRAME:]
            reply = last_message(received, self._config.unit, is_request=False)
            if reply and is_reply_to(request, reply):
                raise_if_refused(request, reply)
                return reply
        raise OSError(f"the PLC sent no {'valid ' if received else ''}reply within {self._config.timeout_ms} ms")
