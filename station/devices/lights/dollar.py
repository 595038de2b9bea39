"""Drives controllers of the dollar protocol, which give steady light in 255 steps.

A message has eight bytes: the marker, the command, the channel, three hex digits and an XOR checksum.
"""

import re
from enum import IntEnum
from functools import partial, reduce
from operator import xor

from station.config import LightConfig, LightSetting
from station.devices.lights.serial_port import LightSerialPort
from station.recipe import dollar_protocol_problems

REFUSED = b"&"


class DollarCommand(IntEnum):
    """Lists the protocol's command codes."""

    ON = 1
    OFF = 2
    SET = 3
    READ = 4


class DollarController:
    """Sets the channels of a dollar-protocol controller, and reads each level back."""

    def __init__(self, port: LightSerialPort, config: LightConfig) -> None:
        self._port = port
        self._channels = config.channels
        self._marker = config.marker.encode()
        self._levels: dict[int, int] = {}
        # There is no version to ask for: a valid reply shows that the right kind of device is listening.
        self._read(1)

    def set(self, channel: int, setting: LightSetting | None) -> None:
        if not 1 <= channel <= self._channels:
            raise self._port.setting_fault(f"it has no channel {channel}")
        if setting and (problem := next(dollar_protocol_problems(setting), None)):
            raise self._port.setting_fault(problem)
        # Off is also level 0, because the level can be read back and the switch cannot.
        level = self._levels[channel] = max(round(setting.intensity * 255 / 100), 1) if setting else 0
        self._send(DollarCommand.SET, channel)
        self._send(DollarCommand.ON if level else DollarCommand.OFF, channel)
        self._check_level(channel)

    def verify(self) -> None:
        for channel, level in self._levels.items():
            self._check_level(channel)
            if level:
                # A unit that keeps its levels through a power cut may come back switched off, and no read shows it.
                self._send(DollarCommand.ON, channel)

    def close(self) -> None:
        self._port.close()

    def _check_level(self, channel: int) -> None:
        if (held := self._read(channel)) != self._levels[channel]:
            raise self._port.setting_fault(f"channel {channel} holds level {held} of 255, not {self._levels[channel]}")

    def _send(self, command: DollarCommand, channel: int) -> None:
        request = frame(self._marker, command, channel, self._levels[channel])
        if not self._port.ask(request, bool, partial(parse_acceptance, marker=self._marker)):
            raise self._port.setting_fault(f"it refused {command.name} for channel {channel}")

    def _read(self, channel: int) -> int:
        request = frame(self._marker, DollarCommand.READ, channel, 0)
        level = self._port.ask(request, is_complete_frame, partial(parse_level, marker=self._marker, channel=channel))
        if level is None:
            raise self._port.setting_fault(f"it refused READ for channel {channel}")
        return level


def frame(marker: bytes, command: DollarCommand, channel: int, level: int) -> bytes:
    body = b"%b%d%d%03X" % (marker, command, channel, level)
    return b"%b%02X" % (body, reduce(xor, body))


def is_complete_frame(reply: bytes) -> bool:
    return len(reply) >= 8 or reply == REFUSED


def parse_acceptance(reply: bytes, marker: bytes) -> bool:
    if reply.rstrip() not in (marker, REFUSED):
        raise ValueError(f"the reply {reply[:40]!r} is garbled")
    return reply.startswith(marker)


def parse_level(reply: bytes, marker: bytes, channel: int) -> int | None:
    """Returns None if the controller refused to tell the level."""
    if reply.rstrip() == REFUSED:
        return None
    start = re.escape(b"%b%d%d" % (marker, DollarCommand.READ, channel))
    if not re.fullmatch(start + rb"0[0-9A-Fa-f]{4}\s*", reply):
        raise ValueError(f"expected the level of channel {channel}, not {reply[:40]!r}")
    if int(reply[6:8], 16) != reduce(xor, reply[:6]):
        raise ValueError(f"the reply {reply!r} has a wrong checksum")
    return int(reply[3:6], 16)
