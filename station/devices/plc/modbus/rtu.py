"""Implements Modbus RTU on a serial port: the framing of messages, the client's transport and the server."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import serial
from pymodbus.framer.base import FramerRTU

from station.config import RtuClientConfig, RtuConfig, RtuServerConfig
from station.devices.plc.link import PLC_LINK_SOURCE, RETRY_S, PlcEndpoint, cause_of, link_lost
from station.devices.plc.modbus.messages import (
    EXCEPTION_FLAG,
    SERVED,
    count_of,
    is_complete,
    is_reply_to,
    raise_if_refused,
    read_request,
)
from station.devices.plc.modbus.register_table import RegisterTable
from station.devices.plc.modbus.timing import gap_ms, transfer_ms
from station.system import now_ms

_MAX_FRAME = 256
_CRC_SIZE = 2

_PARITIES = {"even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD, "none": serial.PARITY_NONE}
_WAIT_S = 0.05
_WRITE_S = 1

T = TypeVar("T")


def wrap(message: bytes) -> bytes:
    return message + FramerRTU.compute_CRC(message).to_bytes(_CRC_SIZE)


def _unwrap(frame: bytes) -> bytes | None:
    message = frame[:-_CRC_SIZE]
    return message if len(message) >= 2 and wrap(message) == frame else None


def _last_message(received: bytes, unit: int, *, is_request: bool) -> bytes | None:
    """Returns the message of this unit with which the received bytes end.

    USB adapters split and join frames, so a frame is found by its length and CRC, not by the pauses around it. A
    message that other bytes follow is ignored, because its sender no longer waits for a reply.
    """
    for start in range(len(received) - _CRC_SIZE - 1):
        fits = received[start] == unit and is_complete(received[start:-_CRC_SIZE], is_request=is_request)
        if fits and (message := _unwrap(received[start:])):
            return message
    return None


class RtuSerialPort:
    """Uses a serial port from its own thread, as a driver may block. It opens the port again after an error."""

    def __init__(self, config: RtuConfig) -> None:
        self._config = config
        self._port: serial.Serial | None = None
        self._thread = ThreadPoolExecutor(1, "serial port")

    async def listen(self) -> bytes:
        """Returns the bytes up to the next pause, or no bytes if nothing arrives for a moment."""
        return await self._use(self._read_burst)

    async def send(self, message: bytes) -> None:
        await self._use(lambda port: port.write(wrap(message)))

    async def discard_input(self) -> None:
        await self._use(lambda port: port.read(port.in_waiting))

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    async def _use(self, action: Callable[[serial.Serial], T]) -> T:
        def attempt() -> T:
            self._port = self._port or _open(self._config)
            try:
                return action(self._port)
            except OSError as error:
                self._close()
                raise OSError(f"the port has failed: {cause_of(error)}") from error

        return await asyncio.wrap_future(self._thread.submit(attempt))

    def _read_burst(self, port: serial.Serial) -> bytes:
        burst = more = port.read(1)
        while more and len(burst) <= _MAX_FRAME:
            # The last of these pauses is also the silence that must come before the next frame.
            time.sleep(gap_ms(self._config) / 1000)
            burst += (more := port.read(port.in_waiting))
        return burst

    def _close(self) -> None:
        port, self._port = self._port, None
        if port:
            with suppress(OSError):
                port.close()


def _open(config: RtuConfig) -> serial.Serial:
    try:
        return serial.Serial(
            config.device,
            config.baud,
            parity=_PARITIES[config.parity],
            stopbits=config.stop_bits,
            timeout=_WAIT_S,
            write_timeout=_WRITE_S,
            exclusive=True,
        )
    except Exception as error:  # settings that a driver refuses come as ValueError, or as the platform's own type
        in_use = isinstance(error.__context__, BlockingIOError)
        raise OSError(f"cannot open the port: {'another program has it' if in_use else cause_of(error)}") from error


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
            received = (received + await self._port.listen())[-_MAX_FRAME:]
            reply = _last_message(received, self._config.unit, is_request=False)
            if reply and is_reply_to(request, reply):
                raise_if_refused(request, reply)
                return reply
        raise OSError(f"the PLC sent no {'valid ' if received else ''}reply within {self._config.timeout_ms} ms")


class RtuServerLink:
    """Answers the requests for the station's unit ID on a serial port. Other servers may share the bus."""

    def __init__(self, config: RtuServerConfig, endpoint: PlcEndpoint) -> None:
        self._config = config
        self._endpoint = endpoint
        self._table = RegisterTable(config, endpoint)
        self._port = RtuSerialPort(config)

    async def open(self) -> None:
        """A port that is missing now may be plugged in later."""

    async def serve(self) -> None:
        while True:
            try:
                await self._answer_requests()
            except OSError as error:
                self._endpoint.set_condition(PLC_LINK_SOURCE, link_lost(self._config.where, error))
                await asyncio.sleep(RETRY_S)

    async def close(self) -> None:
        await self._port.close()

    async def _answer_requests(self) -> None:
        received = b""
        while True:
            burst = await self._port.listen()
            received = (received + burst)[-_MAX_FRAME:]
            if burst and (request := self._request(received, burst)):
                received = b""
                await self._port.send(self._table.answer(request, from_plc=True))
            self._table.report_silence()

    def _request(self, received: bytes, burst: bytes) -> bytes | None:
        if request := _last_message(received, self._config.unit, is_request=True):
            return request
        # The length of a request with an unsupported function is unknown, so it must lie between two pauses.
        request = _unwrap(burst)
        if request and request[0] == self._config.unit and request[1] not in SERVED and not request[1] & EXCEPTION_FLAG:
            return request
        return None


async def check_rtu_server(config: RtuServerConfig) -> str:
    port = RtuSerialPort(config)
    try:
        await port.listen()
    finally:
        await port.close()
    return f"can open {config.where}"
