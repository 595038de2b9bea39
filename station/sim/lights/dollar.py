"""Simulates a controller of the dollar protocol. It shares no code with the driver that it tests."""

import re
from collections import deque
from functools import reduce
from operator import xor


class SimulatedDollarUnit:
    """Answers the protocol's commands, and keeps each channel's level."""

    BAUD = 9600

    def __init__(self, marker: str = "$", channels: int = 4) -> None:
        self._channels = channels
        self.marker = marker.encode()
        self.keeps_levels = False
        self.received: deque[bytes] = deque(maxlen=1000)
        self.power_cycle()

    def power_cycle(self) -> None:
        self._pending = b""
        self._lit: set[int] = set()
        if not self.keeps_levels:
            self._levels = dict.fromkeys(range(1, self._channels + 1), 0)

    def intensity(self, channel: int) -> float:
        return self._levels[channel] * 100 / 255 if channel in self._lit else 0

    def receive(self, data: bytes) -> bytes:
        replies = b""
        for byte in data:
            if self._pending or byte == self.marker[0]:
                self._pending += bytes([byte])
            if len(self._pending) == 8:
                self.received.append(self._pending)
                replies += self._execute(self._pending)
                self._pending = b""
        return replies

    def _execute(self, frame: bytes) -> bytes:
        if not re.fullmatch(rb"[1-4][1-4]0[0-9A-F]{2}", frame[1:6]) or frame != _with_checksum(frame[:6]):
            return b"&"
        channel = int(frame[2:3])
        match frame[1:2]:
            case b"1":
                self._lit.add(channel)
            case b"2":
                self._lit.discard(channel)
            case b"3":
                self._levels[channel] = int(frame[3:6], 16)
            case _:
                return _with_checksum(frame[:3] + b"%03X" % self._levels[channel])
        return self.marker


def _with_checksum(body: bytes) -> bytes:
    return body + b"%02X" % reduce(xor, body, 0)
