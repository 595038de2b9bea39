"""Asking a PLC over a serial line."""

from station.config.plc_link import RtuClientConfig
from station.devices.plc.modbus.messages import count_of, is_reply_to, raise_if_refused, read_request
from station.devices.plc.modbus.rtu import MAX_FRAME, RtuSerialPort, last_message
from station.devices.plc.modbus.timing import transfer_ms
from station.system.clock import now_ms


class RtuClientTransport:
    """RTU replies carry no number, and no wait is long enough to rule out a late one.

    So after any failure a marker is read first, of a size that no other request has. A PLC answers in order: once
    the marker is back, nothing older can follow. Repeats of it still can, so the next failure uses another size.
    """

    def __init__(self, config: RtuClientConfig) -> None:
        self._config = config
        self._port = RtuSerialPort(config)
        self._in_step = False
        self._marker_size = 1

    async def ask(self, request: bytes) -> bytes:
        if not self._in_step:
            await self._exchange(read_request(self._config.unit, self._config.base_address, self._marker_size))
            self._marker_size = 2 if self._marker_size == 1 else 1
        self._in_step = False
        reply = await self._exchange(request)
        self._in_step = True
        return reply

    async def close(self) -> None:
        await self._port.close()

    async def _exchange(self, request: bytes) -> bytes:
        await self._port.discard_input()
        await self._port.send(request)
        deadline_ms = now_ms() + transfer_ms(self._config, count_of(request)) + self._config.timeout_ms
        heard = b""
        while now_ms() < deadline_ms:
            heard = (heard + await self._port.listen())[-MAX_FRAME:]
            reply = last_message(heard, self._config.unit, is_request=False)
            if reply and is_reply_to(request, reply):
                raise_if_refused(request, reply)
                return reply
        raise OSError(f"no {'valid ' if heard else ''}reply within {self._config.timeout_ms} ms")
