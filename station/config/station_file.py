"""The station file, which holds all the settings that belong to one machine."""

import re
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from station.config.cameras import CameraConfig
from station.config.lights import LightConfig
from station.config.mqtt import MqttConfig, as_section
from station.config.plc_link import LinkConfig, TcpServerConfig
from station.config.retention import ImageStoreConfig, RecordsConfig
from station.config.servers import MonitoringConfig, OpcuaConfig, WebConfig
from station.config.shifts import THREE_SHIFTS, Shifts
from station.config.yaml_file import Name, Section, Text, YamlFile
from station.domain import InputError

STATION_FILE = "station.yaml"


def checked_station_name(name: str | None) -> str | None:
    """A station's name is used as one level of an MQTT topic, which limits its characters."""
    if name is not None and not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError("The name must be up to 64 letters, digits, '_', '-' and '.', without spaces, '/', '+' or '#'")
    return name


class InferenceConfig(Section):
    """Which hardware runs the models."""

    device: Literal["cpu", "openvino", "cuda", "tensorrt"] = "cpu"
    """What runs the models: the CPU, the CPU through OpenVINO, or an NVIDIA GPU through CUDA or TensorRT."""
    threads: Annotated[int, Field(ge=0, le=256)] = 0
    """The number of threads for the models. With 0, they use every physical core."""

    @property
    def on_gpu(self) -> bool:
        return self.device in ("cuda", "tensorrt")


class StationConfig(Section):
    """The file `station.yaml`. Its paths start at the folder that it is in."""

    format: Literal[1] = 1
    """The version of this file's format."""
    name: Annotated[str | None, AfterValidator(checked_station_name)] = None
    """The name by which the plant knows this station. Without it, the PC's name is used."""
    recipe: Text
    """The recipe to start with. After a switch, the other recipe stays active until this key is changed."""
    data: Text = "data"
    """The folder for the records, the stored images and the audit database."""
    cameras: Annotated[dict[Name, CameraConfig], Field(min_length=1, max_length=16)]
    """The cameras, each under the name that recipes use for it."""
    lights: dict[Name, LightConfig] = Field(default={}, max_length=16)
    """The light controllers, each under the name that recipes use for it."""
    plc: LinkConfig = TcpServerConfig(link="tcp_server")
    """The Modbus link to the PLC. Its key `link` says which kind it is."""
    inference: InferenceConfig = InferenceConfig()
    """Which hardware runs the models."""
    evidence: ImageStoreConfig = ImageStoreConfig()
    """Which images of parts are stored, and for how long."""
    records: RecordsConfig = RecordsConfig()
    """How long the records are kept."""
    web: WebConfig = WebConfig()
    """The page for operators and engineers."""
    shifts: Shifts = THREE_SHIFTS
    """The shifts for reports. Without this key, there are three: A from 06:00, B from 14:00 and C from 22:00."""
    monitoring: MonitoringConfig | None = None
    """A separate port for health checks and metrics. Without it, they are on the page's port."""
    mqtt: Annotated[MqttConfig | None, BeforeValidator(as_section)] = None
    """The MQTT broker that receives the results. Without it, nothing is published."""
    opcua: OpcuaConfig | None = None
    """The OPC UA server. Without it, there is none."""

    @model_validator(mode="after")
    def _is_named_for_the_broker(self) -> Self:
        if self.mqtt and not self.name:
            raise ValueError("mqtt needs the station's name, such as 'name: line1', which no other station may have")
        return self

    @model_validator(mode="after")
    def _cameras_differ(self) -> Self:
        if len({camera.serial for camera in self.cameras.values()}) < len(self.cameras):
            raise ValueError("Two cameras have the same serial number. Correct one of them")
        return self


@dataclass(frozen=True)
class StationContext:
    """A station's settings, together with the folder that their paths start from."""

    folder: Path
    config: StationConfig

    @classmethod
    def load(cls, path: Path) -> "StationContext":
        file = path if path.is_file() else path / STATION_FILE
        if not file.is_file():
            raise InputError(f"{file}: There is no such station file. 'station init FOLDER' makes one")
        return cls(file.resolve().parent, YamlFile(file).read(StationConfig))

    @property
    def name(self) -> str:
        """The name by which the plant knows this station."""
        return self.config.name or socket.gethostname()

    @property
    def database(self) -> Path:
        """The records file. All other stored data lies in the same folder."""
        return self.folder / self.config.data / "records.sqlite"

    @property
    def is_simulated(self) -> bool:
        return any(camera.simulated for camera in self.config.cameras.values())

    def camera(self, name: str) -> CameraConfig:
        """The camera's settings, with absolute paths."""
        camera = self.config.cameras[name]
        paths = {"images": camera.images, "features": camera.features}
        return camera.model_copy(update={key: str(self.folder / path) for key, path in paths.items() if path})
