"""Sends and receives Modbus messages on a serial port."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

import serial
from pymodbus.framer.base import FramerRTU

from station.config.plc_link import RtuConfig
from station.devices.plc.modbus.errors import cause_of
from station.devices.plc.modbus.messages import is_complete
from station.devices.plc.modbus.timing import gap_ms

MAX_FRAME = 256
CRC_SIZE = 2

_PARITIES = {"even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD, "none": serial.PARITY_NONE}
_WAIT_S = 0.05
_WRITE_S = 1

T = TypeVar("T")


def wrap(message: bytes) -> bytes:
    return message + FramerRTU.compute_CRC(message).to_bytes(CRC_SIZE)


def unwrap(frame: bytes) -> bytes | None:
    message = frame[:-CRC_SIZE]
    return message if len(message) >= 2 and wrap(message) == frame else None


def last_message(received: bytes, unit: int, *, is_request: bool) -> bytes | None:
    """Returns the message of this unit with which the received bytes end.

    USB adapters split and join frames, so a frame is found by its length and CRC, not by the pauses around it. A
    message that other bytes follow is ignored, because its sender no longer waits for a reply.
    """
    for start in range(len(received) - CRC_SIZE - 1):
        fits = received[start] == unit and is_complete(received[start:-CRC_SIZE], is_request=is_request)
        if fits and (message := unwrap(received[start:])):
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
        while more and len(burst) <= MAX_FRAME:
            # The last of these is also the silence that must come before the next frame.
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
