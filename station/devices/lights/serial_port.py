"""Talks to a light controller over a serial port."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import serial

from station.domain import Fault, Reason

_WRITE_S = 0.3
_REPLY_S = 0.4
_READ_S = 0.02
_LONGEST_REPLY = 1024

Reply = TypeVar("Reply")


class LightSerialPort:
    """Sends one command at a time and waits for its reply. After one failure it must be opened again."""

    def __init__(self, name: str, baud: int) -> None:
        self._name = name
        self._synchronised = True
        self._opened_just_now = True
        try:
            self._serial = serial.Serial(name, baud, timeout=_READ_S, write_timeout=_WRITE_S, exclusive=True)
        except Exception as error:  # pyserial lets termios.error through, which is no OSError and absent on Windows
            raise self._lost(f"the port cannot be opened: {error}") from error

    def ask(self, command: bytes, is_complete: Callable[[bytes], bool], parse: Callable[[bytes], Reply]) -> Reply:
        """`parse` raises ValueError for bytes that are no reply to this command."""
        if not self._synchronised:
            raise self._lost("an earlier command failed, and its reply may still come")
        self._synchronised = False
        try:
            self._expect_silence()
            self._serial.write(command)
            reply = parse(self._read(is_complete))
        except (OSError, ValueError) as error:
            raise self._lost(f"the command {command.decode().strip()} failed: {error}") from error
        self._synchronised = True
        return reply

    def setting_fault(self, detail: str) -> Fault:
        return Fault(Reason.LIGHT_SETTING, f"light controller on {self._name}: {detail}")

    def _lost(self, detail: str) -> Fault:
        return Fault(Reason.LIGHT_LOST, f"light controller on {self._name}: {detail}")

    def close(self) -> None:
        self._synchronised = False
        with suppress(OSError):
            self._serial.close()

    def _expect_silence(self) -> None:
        if self._opened_just_now:
            # The reply that the port's last user gave up on may still be on its way.
            self._serial.read(_LONGEST_REPLY)
            self._opened_just_now = False
        elif stray := self._serial.read(min(self._serial.in_waiting, _LONGEST_REPLY)).strip():
            raise ValueError(f"the controller sent {stray[:40]!r} before it got a command")

    def _read(self, is_complete: Callable[[bytes], bool]) -> bytes:
        deadline = time.monotonic() + _REPLY_S
        reply = b""
        while len(reply) < _LONGEST_REPLY:
            # Noted before the read, so that a stall of this thread is not blamed on the controller.
            overdue = time.monotonic() > deadline
            reply += self._serial.read(min(self._serial.in_waiting or 1, _LONGEST_REPLY - len(reply)))
            if is_complete(reply):
                return reply
            if overdue:
                break
        raise ValueError(f"the reply {reply[:40]!r} is incomplete" if reply else "there was no answer")
