"""Gardasoft RT controllers over RS-232. AW is never sent, so their flash stays as it was."""

import re
from collections.abc import Callable
from functools import partial

from station.config.lights import LightConfig, LightSetting
from station.devices.lights import gardasoft_replies as replies
from station.devices.lights.gardasoft_replies import ChannelOutput
from station.devices.lights.serial_port import LightSerialPort, Reply
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.light_checks import pulse_start_us

_GOOD_NEWS = {128, 138}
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


class GardasoftController:
    BAUD = 115_200

    def __init__(self, port: LightSerialPort, config: LightConfig) -> None:
        self._port = port
        self._channels = config.channels
        self._outputs: dict[int, ChannelOutput] = {}
        model = self._ask("VR", replies.parse_model)
        if not re.match(r"RT\d", model):
            # A PP takes the same commands in amps, and would burn a light out.
            raise self._refusal(f"it is a {model}, and only the RT series is supported")
        # An event from before this connection says nothing of now; a fault that lasts is raised again.
        self._ask("GR", replies.parse_event)
        self._ask("TT0", replies.parse_nothing)
        self._check_internal_trigger()

    def set(self, channel: int, setting: LightSetting | None) -> None:
        if not 1 <= channel <= self._channels:
            raise self._refusal(f"it has no channel {channel}")
        output = self._outputs[channel] = _output(setting)
        self._ask(_command(channel, output), replies.parse_nothing)
        self._check_output(channel)

    def verify(self) -> None:
        event = self._ask("GR", replies.parse_event)
        if event and event[1] not in _GOOD_NEWS:
            raise self._refusal(f"channel {event[0]} reports event {_explain(event[1])}")
        self._check_internal_trigger()
        for channel in self._outputs:
            self._check_output(channel)

    def close(self) -> None:
        self._port.close()

    def _check_internal_trigger(self) -> None:
        if self._ask("ST0", replies.parse_internal_trigger):
            raise self._refusal("its internal trigger is on, so it flashes out of step with the camera")

    def _check_output(self, channel: int) -> None:
        held = self._ask(f"ST{channel}", partial(replies.parse_output, channel=channel))
        if held != self._outputs[channel]:
            raise self._refusal(f"channel {channel} holds {held or 'another mode'}, not {self._outputs[channel]}")

    def _ask(self, command: str, parse: Callable[[str], Reply]) -> Reply:
        def understand(reply: bytes) -> Reply:
            text = replies.reply_text(reply, command)
            if (code := replies.parse_error(text)) is not None:
                raise self._refusal(f"it answered {command} with error {_explain(code)}")
            return parse(text)

        return self._port.ask(f"{command}\r".encode(), replies.is_whole, understand)

    def _refusal(self, detail: str) -> Fault:
        return self._port.fault(Reason.LIGHT_SETTING, detail)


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
