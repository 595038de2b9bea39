"""Simulates a Gardasoft RT controller. It shares no code and no table with the driver that it tests."""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace

# Brightness in percent, the longest pulse in ms, and the duty.
_LIMITS = ((100, 999, 1.0), (200, 30, 0.3), (300, 10, 0.2), (500, 2, 0.1), (1000, 1, 0.05))
_MILLISECONDS = {None: 1, "ms": 1, "us": 0.001, "s": 1000}
_BAD_VALUE, _UNKNOWN, _BAD_NUMBER, _ARGUMENTS, _ALTERED, _NO_RATING = 1, 2, 3, 4, 5, 19


class _GardasoftError(Exception):
    """Carries the number for the Err reply."""


@dataclass(frozen=True)
class _GardasoftChannel:
    """One channel's settings. The defaults are the factory's, with which the light is on."""

    pulsed: bool = False
    percent: float = 50
    width_ms: float = 1
    delay_ms: float = 1
    retrigger_ms: float = 0


class SimulatedGardasoftUnit:
    """Answers the RT's commands, and enforces its limits on pulses."""

    BAUD = 115_200

    def __init__(self, channels: int = 4) -> None:
        self.version = "RT460-20 (HW02) V031"
        self.echoes = True
        self.rated = True
        self.received: deque[bytes] = deque(maxlen=1000)
        self._saved = dict.fromkeys(range(1, channels + 1), _GardasoftChannel()), False
        self._commands: dict[str, tuple[Callable[..., str | None], set[int]]] = {
            "VR": (lambda: self.version, {0}),
            "RS": (self._set_steady, {2}),
            "RT": (self._set_pulsed, {4, 5}),
            "ST": (self._status, {0, 1}),
            "TT": (self._set_internal_trigger, {1, 2}),
            "GR": (self._take_event, {0}),
            "AW": (self._save, {0}),
        }
        self.power_cycle()

    def power_cycle(self) -> None:
        self._channels, self.internal_trigger = dict(self._saved[0]), self._saved[1]
        self._ignores_triggers_until_ms: dict[int, float] = {}
        self._pending = b""
        self.event: tuple[int, int] | None = None

    def intensity(self, channel: int) -> float:
        return self._channels[channel].percent

    def trigger(self, channel: int, at_ms: float) -> bool:
        """Whether an edge at the strobe input gives a flash. One that would break the duty is silently ignored."""
        state = self._channels[channel]
        if not state.pulsed or at_ms < self._ignores_triggers_until_ms.get(channel, 0):
            return False
        period_ms = max(state.width_ms / _limit(state.percent)[1], state.retrigger_ms)
        self._ignores_triggers_until_ms[channel] = at_ms + period_ms
        return True

    def receive(self, data: bytes) -> bytes:
        *lines, self._pending = (self._pending + data).split(b"\r")
        self.received.extend(lines)
        return b"".join(self._reply(line) for line in lines)

    def _reply(self, line: bytes) -> bytes:
        texts = [self._execute(command) for command in line.decode("latin-1").replace(" ", "").split(";") if command]
        return (line if self.echoes else b"") + "".join(f"{text}\r\n" for text in texts if text).encode() + b">"

    def _execute(self, command: str) -> str | None:
        arguments = command[2:].split(",") if command[2:] else []
        try:
            if command[:2] not in self._commands:
                raise _GardasoftError(_UNKNOWN)
            action, counts = self._commands[command[:2]]
            if len(arguments) not in counts:
                raise _GardasoftError(_ARGUMENTS)
            return action(*arguments)
        except _GardasoftError as error:
            self.event = 0, error.args[0]
            return f"Err {error}"

    def _set_steady(self, channel: str, percent: str) -> None:
        number = self._channel(channel)
        self._channels[number] = replace(self._channels[number], pulsed=False, percent=self._percent(percent, 100))

    def _set_pulsed(self, channel: str, width: str, delay: str, percent: str, retrigger: str = "0") -> None:
        number, brightness = self._channel(channel), self._percent(percent, 999)
        asked = _milliseconds(width), _milliseconds(delay)
        width_ms, delay_ms = (min(max(time, 0.02), 999) for time in asked)
        if width_ms > _limit(brightness)[0]:
            raise _GardasoftError(_BAD_VALUE)
        self._channels[number] = _GardasoftChannel(True, brightness, width_ms, delay_ms, _milliseconds(retrigger))
        if (width_ms, delay_ms) != asked:
            raise _GardasoftError(_ALTERED)

    def _set_internal_trigger(self, enabled: str, period: str = "20") -> None:
        _milliseconds(period)
        if enabled not in ("0", "1"):
            raise _GardasoftError(_BAD_VALUE)
        self.internal_trigger = enabled == "1"

    def _status(self, channel: str | None = None) -> str:
        if channel is None:
            return "\r\n".join(self._status(str(number)) for number in self._channels)
        if channel == "0":
            return f"TM {self.internal_trigger:d}, TP 20.00ms"
        state = self._channels[self._channel(channel)]
        return (
            f"CH{channel},MD{state.pulsed:d},S{state.percent:5.1f}, 0.0,DL{state.delay_ms:.3f}ms,"
            f"PU{state.width_ms:.3f}ms,RT{state.retrigger_ms * 1000:4.1f}us,IP{channel},FL0,CS0.500A,RA0.500A"
        )

    def _take_event(self) -> str | None:
        event, self.event = self.event, None
        return f"Evt{event[0]},{event[1]}" if event else None

    def _save(self) -> None:
        self._saved = dict(self._channels), self.internal_trigger

    def _channel(self, text: str) -> int:
        if _number(text) not in self._channels:
            raise _GardasoftError(_BAD_VALUE)
        return int(_number(text))

    def _percent(self, text: str, most: int) -> float:
        percent = _number(text)
        if percent > most:
            raise _GardasoftError(_BAD_VALUE)
        if percent and not self.rated:
            raise _GardasoftError(_NO_RATING)
        return percent


def _limit(percent: float) -> tuple[float, float]:
    return next((width_ms, duty) for most, width_ms, duty in _LIMITS if percent <= most)


def _number(text: str) -> float:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        raise _GardasoftError(_BAD_NUMBER)
    return float(text)


def _milliseconds(text: str) -> float:
    match = re.fullmatch(r"([0-9.]+)(us|ms|s)?", text)
    if not match:
        raise _GardasoftError(_BAD_NUMBER)
    return round(_number(match[1]) * _MILLISECONDS[match[2]], 6)
