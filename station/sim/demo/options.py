"""Holds a demo's options: its name, its MQTT broker, and whether it continues in an existing folder."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from station.config import MqttConfig, StationContext, TcpServerConfig, checked_station_name
from station.domain import InputError
from station.sim.demo.emulator_images import EmulatorImages
from station.store import is_station_running


@dataclass(frozen=True)
class DemoOptions:
    """Holds the options `--name`, `--mqtt` and `--resume`."""

    name: str | None = None
    mqtt: MqttConfig | None = None
    resume: bool = False

    @classmethod
    def as_entered(cls, name: str | None, broker: str | None, *, resume: bool) -> "DemoOptions":
        try:
            return cls(checked_station_name(name), None if broker is None else _broker(broker), resume)
        except ValueError as error:
            raise InputError(f"--name {error}") from error

    def settings(self) -> dict[str, object]:
        """Returns the keys for the station file."""
        if not self.mqtt:
            return {"name": self.name} if self.name else {}
        return {"name": self.name or f"demo-{secrets.token_hex(3)}", "mqtt": self.mqtt.model_dump(exclude_unset=True)}

    def resumed(self, folder: Path, recipe: str, *, page: bool) -> StationContext:
        """Opens an earlier demo's folder. It refuses a real station's, which must not record simulated parts."""
        context = StationContext.load(folder)
        config = context.config
        is_simulated = all(camera.simulated for camera in config.cameras.values())
        if not (is_simulated and isinstance(config.plc, TcpServerConfig) and EmulatorImages(folder).is_set_up):
            raise InputError(f"{folder}: this is not a demo's folder")
        if is_station_running(context):
            raise InputError(f"{folder}: its station still runs")
        is_same = (Path(config.recipe).name.removesuffix(".yaml"), config.web.enabled) == (recipe, page)
        if not (is_same and self.name in (None, config.name) and self.mqtt in (None, config.mqtt)):
            raise InputError(f"{folder}: it was made by a demo with other options. Give the same options")
        return context


DEFAULT_OPTIONS = DemoOptions()


def _broker(text: str) -> MqttConfig:
    host, _, port = text.rpartition(":") if ":" in text else (text, "", "1883")
    # YAML's writer does not quote a leading colon, which its reader then refuses.
    host = re.sub(r"^::", "0::", host.strip("[]"))
    try:
        return MqttConfig.model_validate({"host": host, "port": port, "tls": False})
    except ValidationError:
        raise InputError("--mqtt must be HOST or HOST:PORT, such as 127.0.0.1:1883") from None
