"""The station file's `plc` section, which chooses one of four kinds of Modbus link."""

from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config.yaml_file import Section, Text
from station.domain import DETAIL_SIZE, MAX_POSITIONS

LOOPBACK = IPv4Address("127.0.0.1")

Port = Annotated[int, Field(ge=1, le=65535)]

_ADDRESSES = 2**16


class DetailArea(Section):
    """The registers for the detail blocks, which hold classes, position verdicts, measurements and codes."""

    positions: Annotated[int, Field(ge=0, le=MAX_POSITIONS)]
    """The most nests or loose parts that any recipe has. Use 0 if each trigger has a single part."""
    slots: Literal[1, 2, 4, 8] = 8
    """How many of the last triggers keep their blocks. The area has 120 x `slots` x (`positions` + 1) registers."""
    address: Annotated[int, Field(ge=184, lt=_ADDRESSES)] = 200
    """The address of the first register. `base_address` is added to it."""

    @property
    def size(self) -> int:
        return DETAIL_SIZE * self.slots * (self.positions + 1)

    def fits(self, base_address: int) -> bool:
        return base_address + self.address + self.size <= _ADDRESSES


_FULL_AREA = DetailArea(positions=MAX_POSITIONS)


class ModbusConfig(Section):
    """The settings of every Modbus link."""

    unit: Annotated[int, Field(ge=1, le=247)] = 1
    """The unit ID of the Modbus server."""
    word_order: Literal["high_first", "low_first"] = "high_first"
    """Which half of a 32-bit value is in the first of its two registers."""
    base_address: Annotated[int, Field(ge=0, le=65_000)] = 0
    """The address of the first register of the PLC's block, counted from 0 as on the wire."""
    window_ms: Annotated[int, Field(ge=5, le=900)] = 50
    """The time window W, in milliseconds. It must be the same as in the PLC's function block."""
    details: DetailArea | None = None
    """The registers for the detail blocks. Without this, a server offers the largest area, and a client writes none."""

    @model_validator(mode="after")
    def _check_details(self) -> Self:
        if (area := self.details) and not area.fits(self.base_address):
            last = self.base_address + area.address + area.size - 1
            remedy = "Use fewer slots or positions, or a lower address"
            raise ValueError(f"details would end at register {last}, but the last one is {_ADDRESSES - 1}. {remedy}")
        return self

    @property
    def detail_area(self) -> DetailArea | None:
        return self.details or (_FULL_AREA if _FULL_AREA.fits(self.base_address) else None)


class ModbusClientConfig(ModbusConfig):
    """The settings of a link on which the station polls the PLC."""

    poll_ms: Annotated[int, Field(ge=1, le=500)] = 10
    """The time from the start of one poll to the start of the next, in milliseconds."""
    timeout_ms: Annotated[int, Field(ge=10, le=5000)] = 500
    """How long the PLC may take to reply, in milliseconds. The time on a serial wire is added to it."""

    @property
    def detail_area(self) -> DetailArea | None:
        """The registers are the PLC's memory, so the station writes only those that were set aside for it."""
        return self.details


class TcpConfig(ModbusConfig):
    """The settings of a Modbus TCP link."""

    address: IPv4Address
    """The PLC's IPv4 address."""
    port: Port = 502
    """The TCP port of the Modbus server."""

    @property
    def where(self) -> str:
        return f"{self.address} port {self.port}"


class RtuConfig(ModbusConfig):
    """The settings of a Modbus RTU link."""

    device: Text
    """The path of the serial port, or a name such as `COM3`."""
    baud: Annotated[int, Field(ge=4800, le=921_600)] = 19200
    """The speed of the serial port, in bits per second. There are always 8 data bits."""
    parity: Literal["even", "odd", "none"] = "even"
    """The parity of the serial port."""
    stop_bits: Literal[1, 2] = 1
    """The number of stop bits of the serial port."""

    @property
    def where(self) -> str:
        return f"{self.device} at {self.baud} baud, 8{self.parity[0].upper()}{self.stop_bits}"


class TcpServerConfig(TcpConfig):
    """The station is a Modbus TCP server, and the PLC polls it."""

    link: Literal["tcp_server"]
    """The kind of link."""
    address: IPv4Address = LOOPBACK
    """The address of this PC to listen on."""
    writers: Annotated[tuple[IPv4Address, ...], Field(max_length=16)] = ()
    """The addresses that may write to the station. This is required, unless `address` is the loopback address."""

    @model_validator(mode="after")
    def _knows_its_plc(self) -> Self:
        if not self.address.is_loopback and not self.writers:
            raise ValueError(f"Anyone could write to {self.address}. List the PLC's address under writers")
        return self


class TcpClientConfig(TcpConfig, ModbusClientConfig):
    """The PLC is a Modbus TCP server, and the station polls it."""

    link: Literal["tcp_client"]
    """The kind of link."""
    unit: Annotated[int, Field(ge=0, le=255)] = 1
    """The PLC's unit ID. Some PLCs answer only to 0 or to 255."""


class RtuServerConfig(RtuConfig):
    """The station is a Modbus RTU server on a serial port, and the PLC polls it."""

    link: Literal["rtu_server"]
    """The kind of link."""


class RtuClientConfig(RtuConfig, ModbusClientConfig):
    """The PLC is a Modbus RTU server on a serial port, and the station polls it."""

    link: Literal["rtu_client"]
    """The kind of link."""


LinkConfig = Annotated[
    TcpServerConfig | TcpClientConfig | RtuServerConfig | RtuClientConfig, Field(discriminator="link")
]
