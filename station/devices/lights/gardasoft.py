"""Drives Gardasoft RT controllers over RS-232. It never sends AW, so their saved settings do not change.

Each `parse_` function raises ValueError for a reply that it does not expect.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from station.config import LightConfig, LightSetting
from station.devices.lights.serial_port import LightSerialPort, Reply
from station.recipe import pulse_start_us

_NUMBER = r"\d{1,7}(?:\.\d{1,6})?"
_TIME = rf"({_NUMBER})(us|ms|s)"
_STATUS = re.compile(rf"CH(\d),MD(\d),S({_NUMBER}),{_NUMBER},?DL{_TIME},PU{_TIME},RT[\w.,]+")
_MICROSECONDS = {"us": 1, "ms": 1000, "s": 1_000_000}
_STEADY, _PULSED = "0", "1"
_HARMLESS_EVENTS = {128, 138}
_MEANINGS = {
    1: "a value is out of range, or the channel does not exist",
    2: "unknown command",
    3: "malformed number",
    4: "wrong number of arguments",
    5: "it altered a value",
    140: "it cut the light off for too high a duty",
    **dict.fromkeys((19, 129), "the light has no rating"),
    **dict.fromkeys((21, 22, 23, 132), "it cannot sense the light"),
    **dict.fromkeys((40, 41, 45, 131), "overcurrent"),
    **dict.fromkeys((44, 130), "too hot"),
}


@dataclass(frozen=True)
class ChannelOutput:
    """Holds a channel's setting, to the resolution that the controller reports: 0.1% and 1 us."""

    intensity: float
    pulse_us: int | None = None
    delay_us: int = 0

    def __str__(self) -> str:
        timing = "steady" if self.pulse_us is None else f"for {self.pulse_us} us after {self.delay_us} us"
        return f"{self.intensity:g}% {timing}"


def is_complete(reply: bytes) -> bool:
    return b">" in reply


def reply_text(reply: bytes, command: str) -> str:
    """Echo, line ends and padding are undocumented, so they are dropped where they occur."""
    if not re.fullmatch(rb"[\r\n -=?-~]*>\s*", reply):
        raise ValueError(f"the reply {reply[:40]!r} is garbled")
    return reply.decode().strip().removesuffix(">").removeprefix(command).replace(" ", "").strip()


def parse_error(text: str) -> int | None:
    match = re.fullmatch(r"Err(\d{1,3})", text)
    return int(match[1]) if match else None


def parse_nothing(text: str) -> None:
    if text:
        raise ValueError(f"expected only the prompt, not {text[:40]!r}")


def parse_model(text: str) -> str:
    return _match(r"([A-Z][A-Z-]+\d{3}[\w-]*)\b.*", text, "a version")[1]


def parse_event(text: str) -> tuple[int, int] | None:
    """Returns the channel and the event's code. Channel 0 is the whole controller."""
    if not text:
        return None
    match = _match(r"Evt(\d),(\d{1,3})", text, "an event")
    return int(match[1]), int(match[2])


def parse_internal_trigger(text: str) -> bool:
    return _match(r"TM([01]),TP.*", text, "the general status")[1] == "1"


def parse_output(text: str, channel: int) -> ChannelOutput | None:
    """Returns None for a channel in the switched or the selected mode, which the station never sets."""
    for line in text.splitlines():
        if (match := _STATUS.fullmatch(line)) and int(match[1]) == channel:
            intensity = round(float(match[3]), 1)
            if match[2] == _PULSED:
                return ChannelOutput(intensity, _microseconds(match[6], match[7]), _microseconds(match[4], match[5]))
            return ChannelOutput(intensity) if match[2] == _STEADY else None
    raise ValueError(f"expected the status of channel {channel}, not {text[:80]!r}")


def _microseconds(number: str, unit: str) -> int:
    return round(float(number) * _MICROSECONDS[unit])


def _match(pattern: str, text: str, what: str) -> re.Match[str]:
    if match := re.fullmatch(pattern, text):
        return match
    raise ValueError(f"expected {what}, not {text[:40]!r}")


class GardasoftController:
    """Sets the channels of a Gardasoft RT, steady or pulsed, and reads each setting back."""

    def __init__(self, port: LightSerialPort, config: LightConfig) -> None:
        self._port = port
        self._channels = config.channels
        self._outputs: dict[int, ChannelOutput] = {}
        model = self._ask("VR", parse_model)
        if not re.match(r"RT\d", model):
            # A PP takes the same commands in amps, and would burn a light out.
            raise self._port.setting_fault(f"it is a {model}, and only the RT series is supported")
        # This discards an event from before the connection. The controller reports a lasting fault again.
        self._ask("GR", parse_event)
        self._ask("TT0", parse_nothing)
        self._check_internal_trigger()

    def set(self, channel: int, setting: LightSetting | None) -> None:
        if not 1 <= channel <= self._channels:
            raise self._port.setting_fault(f"it has no channel {channel}")
        output = self._outputs[channel] = _output(setting)
        self._ask(_command(channel, output), parse_nothing)
        self._check_output(channel)

    def verify(self) -> None:
        event = self._ask("GR", parse_event)
        if event and event[1] not in _HARMLESS_EVENTS:
            raise self._port.setting_fault(f"channel {event[0]} reports event {_explain(event[1])}")
        self._check_internal_trigger()
        for channel in self._outputs:
            self._check_output(channel)

    def close(self) -> None:
        self._port.close()

    def _check_internal_trigger(self) -> None:
        if self._ask("ST0", parse_internal_trigger):
            raise self._port.setting_fault("its internal trigger is on, so it flashes out of step with the camera")

    def _check_output(self, channel: int) -> None:
        held = self._ask(f"ST{channel}", partial(parse_output, channel=channel))
        if held != self._outputs[channel]:
            raise self._port.setting_fault(
                f"channel {channel} holds {held or 'another mode'}, not {self._outputs[channel]}"
            )

    def _ask(self, command: str, parse: Callable[[str], Reply]) -> Reply:
        def parse_reply(reply: bytes) -> Reply:
            text = reply_text(reply, command)
            if (code := parse_error(text)) is not None:
                raise self._port.setting_fault(f"it answered {command} with error {_explain(code)}")
            return parse(text)

        return self._port.ask(f"{command}\r".encode(), is_complete, parse_reply)


def _output(setting: LightSetting | None) -> ChannelOutput:
    if setting is None:
        return ChannelOutput(0)
    intensity = max(round(setting.intensity, 1), 0.1)
    if setting.pulse_us is None:
        return ChannelOutput(intensity)
    return ChannelOutput(intensity, round(setting.pulse_us), round(pulse_start_us(setting)))


def _command(channel: int, output: ChannelOutput) -> str:
    if output.pulse_us is None:
        return f"RS{channel},{output.intensity:g}"
    # The last argument clears any retrigger delay, which would swallow triggers.
    return f"RT{channel},{output.pulse_us}us,{output.delay_us}us,{output.intensity:g},0"


def _explain(code: int) -> str:
    return f"{code} ({_MEANINGS.get(code, 'see its manual')})"
