"""The station file: everything that belongs to one machine."""

import re
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from station.config.cameras import CameraConfig
from station.config.image_store import ImageStoreConfig
from station.config.lights import LightConfig
from station.config.monitoring import MonitoringConfig
from station.config.mqtt import MqttConfig, as_section
from station.config.opcua import OpcuaConfig
from station.config.plc_link import LinkConfig, TcpServerConfig
from station.config.records import RecordsConfig
from station.config.shifts import THREE_SHIFTS, Shifts
from station.config.web import WebConfig
from station.config.yaml_file import Name, Section, Text, YamlFile
from station.domain.errors import InputError

STATION_FILE = "station.yaml"


def checked_station_name(name: str | None) -> str | None:
    """A station's name is one level of an MQTT topic."""
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError("must be up to 64 letters, digits, '_', '-' and '.', without spaces, '/', '+' or '#'")
    return name


class InferenceConfig(Section):
    """With `threads` at 0, a model uses every physical core."""

    device: Literal["cpu", "openvino", "cuda", "tensorrt"] = "cpu"
    threads: Annotated[int, Field(ge=0, le=256)] = 0

    @property
    def on_gpu(self) -> bool:
        return self.device in ("cuda", "tensorrt")


class StationConfig(Section):
    format: Literal[1] = 1
    name: Annotated[str | None, AfterValidator(checked_station_name)] = None
    recipe: Text
    data: Text = "data"
    cameras: Annotated[dict[Name, CameraConfig], Field(min_length=1, max_length=16)]
    lights: dict[Name, LightConfig] = Field(default={}, max_length=16)
    plc: LinkConfig = TcpServerConfig(link="tcp_server")
    inference: InferenceConfig = InferenceConfig()
    evidence: ImageStoreConfig = ImageStoreConfig()
    records: RecordsConfig = RecordsConfig()
    web: WebConfig = WebConfig()
    shifts: Shifts = THREE_SHIFTS
    monitoring: MonitoringConfig | None = None
    mqtt: Annotated[MqttConfig | None, BeforeValidator(as_section)] = None
    opcua: OpcuaConfig | None = None

    @model_validator(mode="after")
    def _is_named_for_the_broker(self) -> Self:
        if self.mqtt and not self.name:
            raise ValueError("mqtt needs the station's name, such as 'name: line1', which no other station may have")
        return self

    @model_validator(mode="after")
    def _cameras_differ(self) -> Self:
        if len({camera.serial for camera in self.cameras.values()}) < len(self.cameras):
            raise ValueError("two cameras have the same serial number")
        return self


@dataclass(frozen=True)
class StationContext:
    """A station file and the folder that its paths start from."""

    folder: Path
    config: StationConfig

    @classmethod
    def load(cls, path: Path) -> "StationContext":
        file = path if path.is_file() else path / STATION_FILE
        if not file.is_file():
            raise InputError(f"{file}: no such station file; 'station init FOLDER' makes one")
        return cls(file.resolve().parent, YamlFile(file).read(StationConfig))

    @property
    def name(self) -> str:
        """By which the plant knows this station."""
        return self.config.name or socket.gethostname()

    @property
    def database(self) -> Path:
        return self.folder / self.config.data / "records.sqlite"

    @property
    def is_simulated(self) -> bool:
        return any(camera.simulated for camera in self.config.cameras.values())

    def camera(self, name: str) -> CameraConfig:
        """With its paths made absolute."""
        camera = self.config.cameras[name]
        paths = {"images": camera.images, "features": camera.features}
        return camera.model_copy(update={key: str(self.folder / path) for key, path in paths.items() if path})
