"""A demo among others: its name and broker, and going on in its folder after a stop or a kill."""

import asyncio
import math
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from station.config.mqtt import MqttConfig
from station.config.plc_link import TcpServerConfig
from station.config.station_file import StationContext, checked_station_name
from station.domain.errors import InputError
from station.plant.mqtt.progress import mqtt_backlog
from station.sim.demo.emulator_images import EmulatorImages
from station.store.station_lock import is_station_running
from station.system.clock import now_ms

_PATIENCE_MS = 20_000
_PATIENCE_AFTER_CTRL_C_MS = 3000
_LAST_PART_S = 0.5


@dataclass(frozen=True)
class DemoOptions:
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
        """For the station file."""
        if not self.mqtt:
            return {"name": self.name} if self.name else {}
        return {"name": self.name or f"demo-{secrets.token_hex(3)}", "mqtt": self.mqtt.model_dump(exclude_unset=True)}

    def resumed(self, folder: Path, recipe: str, *, page: bool) -> StationContext:
        """Never a real station's folder: its records would get parts that do not exist."""
        context = StationContext.load(folder)
        config = context.config
        is_simulated = all(camera.simulated for camera in config.cameras.values())
        if not (is_simulated and isinstance(config.plc, TcpServerConfig) and EmulatorImages(folder).is_set_up):
            raise InputError(f"{folder}: is not a demo's folder")
        if is_station_running(context):
            raise InputError(f"{folder}: its station still runs")
        is_same = (Path(config.recipe).name.removesuffix(".yaml"), config.web.enabled) == (recipe, page)
        if not (is_same and self.name in (None, config.name) and self.mqtt in (None, config.mqtt)):
            raise InputError(f"{folder}: was made by a demo with other options; give the same ones")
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


@asynccontextmanager
async def all_published(context: StationContext) -> AsyncIterator[None]:
    """A demo's folder may be deleted at its end, so there is no next start to send the rest."""
    try:
        yield
    except asyncio.CancelledError:
        await _wait_for_broker(context, _PATIENCE_AFTER_CTRL_C_MS)
        raise
    await _wait_for_broker(context, _PATIENCE_MS)


async def _wait_for_broker(context: StationContext, patience_ms: int) -> None:
    """Until it has every result, or has taken none for a while."""
    least, since_ms = math.inf, now_ms()
    while context.config.mqtt and least and now_ms() - since_ms < patience_ms:
        await asyncio.sleep(_LAST_PART_S)
        if (left := mqtt_backlog(context)) < least:
            least, since_ms = left, now_ms()
