"""What a Gardasoft RT answers. Each parser raises ValueError for anything else."""

import re
from dataclasses import dataclass

_NUMBER = r"\d{1,7}(?:\.\d{1,6})?"
_TIME = rf"({_NUMBER})(us|ms|s)"
_STATUS = re.compile(rf"CH(\d),MD(\d),S({_NUMBER}),{_NUMBER},?DL{_TIME},PU{_TIME},RT[\w.,]+")
_MICROSECONDS = {"us": 1, "ms": 1000, "s": 1_000_000}
_STEADY, _PULSED = "0", "1"


@dataclass(frozen=True)
class ChannelOutput:
    """A channel's state, to the resolution that the controller reports: 0.1% and 1 us."""

    intensity: float
    pulse_us: int | None = None
    delay_us: int = 0

    def __str__(self) -> str:
        timing = "steady" if self.pulse_us is None else f"for {self.pulse_us} us after {self.delay_us} us"
        return f"{self.intensity:g}% {timing}"


def is_whole(reply: bytes) -> bool:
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
    """The channel, 0 for the whole controller, and the code."""
    if not text:
        return None
    match = _match(r"Evt(\d),(\d{1,3})", text, "an event")
    return int(match[1]), int(match[2])


def parse_internal_trigger(text: str) -> bool:
    return _match(r"TM([01]),TP.*", text, "the general status")[1] == "1"


def parse_output(text: str, channel: int) -> ChannelOutput | None:
    """None for a channel in the switched or the selected mode, which the station never sets."""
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
