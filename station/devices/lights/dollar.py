"""Controllers that speak the dollar protocol: steady light in 255 steps."""

from functools import partial

from station.config.lights import LightConfig, LightSetting
from station.devices.lights.dollar_frames import DollarCommand, frame, is_whole_frame, parse_acceptance, parse_level
from station.devices.lights.serial_port import LightSerialPort
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.recipe.light_checks import dollar_protocol_problems


class DollarController:
    BAUD = 9600

    def __init__(self, port: LightSerialPort, config: LightConfig) -> None:
        self._port = port
        self._channels = config.channels
        self._marker = config.marker.encode()
        self._levels: dict[int, int] = {}
        # There is no version to ask for: a sound frame shows that the right kind of device is listening.
        self._read(1)

    def set(self, channel: int, setting: LightSetting | None) -> None:
        if not 1 <= channel <= self._channels:
            raise self._refusal(f"it has no channel {channel}")
        if setting and (problem := next(dollar_protocol_problems(setting), None)):
            raise self._refusal(problem)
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
            raise self._refusal(f"channel {channel} holds level {held} of 255, not {self._levels[channel]}")

    def _send(self, command: DollarCommand, channel: int) -> None:
        request = frame(self._marker, command, channel, self._levels[channel])
        if not self._port.ask(request, bool, partial(parse_acceptance, marker=self._marker)):
            raise self._refusal(f"it refused {command.name} for channel {channel}")

    def _read(self, channel: int) -> int:
        request = frame(self._marker, DollarCommand.READ, channel, 0)
        level = self._port.ask(request, is_whole_frame, partial(parse_level, marker=self._marker, channel=channel))
        if level is None:
            raise self._refusal(f"it refused READ for channel {channel}")
        return level

    def _refusal(self, detail: str) -> Fault:
        return self._port.fault(Reason.LIGHT_SETTING, detail)
