"""The station file: everything that belongs to one machine."""

from dataclasses import dataclass
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.core.errors import InputError
from station.core.library import Library
from station.core.steps import Length, Position
from station.core.yamlfile import Name, Section, YamlFile

STATION_FILE = "station.yaml"
LOOPBACK = IPv4Address("127.0.0.1")

Port = Annotated[int, Field(ge=1, le=65535)]
Text = Annotated[str, Field(min_length=1, max_length=1000)]


class Inference(Section):
    """With `threads` at 0, ONNX Runtime uses every physical core."""

    device: Literal["cpu", "cuda", "tensorrt"] = "cpu"
    threads: Annotated[int, Field(ge=0, le=256)] = 0


class CameraConfig(Section):
    """Without a width or a height, the camera's whole sensor is used."""

    transport: Literal["gige", "usb", "emulator"]
    serial: Name
    width: Length | None = None
    height: Length | None = None
    offset_x: Position = 0
    offset_y: Position = 0
    images: Text | None = None

    @model_validator(mode="after")
    def _images_are_emulated(self) -> Self:
        if self.images and not self.simulated:
            raise ValueError("only the emulator takes images")
        return self

    @property
    def simulated(self) -> bool:
        return self.transport == "emulator"


class Modbus(Section):
    unit: Annotated[int, Field(ge=1, le=247)] = 1
    word_order: Literal["high_first", "low_first"] = "high_first"
    base_address: Annotated[int, Field(ge=0, le=65_000)] = 0


class TcpServer(Modbus):
    link: Literal["tcp_server"]
    address: IPv4Address = LOOPBACK
    port: Port = 502
    writers: Annotated[tuple[IPv4Address, ...], Field(max_length=16)] = ()

    @model_validator(mode="after")
    def _knows_its_plc(self) -> Self:
        if not self.address.is_loopback and not self.writers:
            raise ValueError(f"anyone could write to {self.address}; list the PLC's address under writers")
        return self


class StationConfig(Section):
    format: Literal[1] = 1
    recipe: Text
    data: Text = "data"
    cameras: Annotated[dict[Name, CameraConfig], Field(min_length=1, max_length=16)]
    plc: TcpServer = TcpServer(link="tcp_server")
    inference: Inference = Inference()

    @model_validator(mode="after")
    def _cameras_differ(self) -> Self:
        if len({camera.serial for camera in self.cameras.values()}) < len(self.cameras):
            raise ValueError("two cameras have the same serial number")
        return self


@dataclass(frozen=True)
class Site:
    """A station file and the folder that its paths start from."""

    folder: Path
    config: StationConfig

    @classmethod
    def load(cls, path: Path) -> "Site":
        file = path if path.is_file() else path / STATION_FILE
        if not file.is_file():
            raise InputError(f"{file}: no such station file; 'station init FOLDER' makes one")
        return cls(file.resolve().parent, YamlFile(file).read(StationConfig))

    @property
    def library(self) -> Library:
        return Library(self.folder, self.folder)

    @property
    def database(self) -> Path:
        return self.folder / self.config.data / "records.sqlite"

    def camera(self, name: str) -> CameraConfig:
        """With its paths made absolute."""
        camera = self.config.cameras[name]
        return camera.model_copy(update={"images": camera.images and str(self.folder / camera.images)})
