"""The station file's section on the PLC link."""

from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.config.yaml_file import Section, Text

LOOPBACK = IPv4Address("127.0.0.1")

Port = Annotated[int, Field(ge=1, le=65535)]


class ModbusConfig(Section):
    """`window_ms` is W, the same value as in the PLC's function block."""

    unit: Annotated[int, Field(ge=1, le=247)] = 1
    word_order: Literal["high_first", "low_first"] = "high_first"
    base_address: Annotated[int, Field(ge=0, le=65_000)] = 0
    window_ms: Annotated[int, Field(ge=5, le=900)] = 50


class ModbusClientConfig(ModbusConfig):
    """`timeout_ms` is what the PLC may take to reply, beyond a serial line's wire time."""

    poll_ms: Annotated[int, Field(ge=1, le=500)] = 10
    timeout_ms: Annotated[int, Field(ge=10, le=5000)] = 500


class TcpConfig(ModbusConfig):
    address: IPv4Address
    port: Port = 502

    @property
    def where(self) -> str:
        return f"{self.address} port {self.port}"


class RtuConfig(ModbusConfig):
    device: Text
    baud: Annotated[int, Field(ge=4800, le=921_600)] = 19200
    parity: Literal["even", "odd", "none"] = "even"
    stop_bits: Literal[1, 2] = 1

    @property
    def where(self) -> str:
        return f"{self.device} at {self.baud} baud, 8{self.parity[0].upper()}{self.stop_bits}"


class TcpServerConfig(TcpConfig):
    link: Literal["tcp_server"]
    address: IPv4Address = LOOPBACK
    writers: Annotated[tuple[IPv4Address, ...], Field(max_length=16)] = ()

    @model_validator(mode="after")
    def _knows_its_plc(self) -> Self:
        if not self.address.is_loopback and not self.writers:
            raise ValueError(f"anyone could write to {self.address}; list the PLC's address under writers")
        return self


class TcpClientConfig(TcpConfig, ModbusClientConfig):
    link: Literal["tcp_client"]
    # Over TCP, 0 is no broadcast, and some PLCs answer only to it or to 255.
    unit: Annotated[int, Field(ge=0, le=255)] = 1


class RtuServerConfig(RtuConfig):
    link: Literal["rtu_server"]


class RtuClientConfig(RtuConfig, ModbusClientConfig):
    link: Literal["rtu_client"]


LinkConfig = Annotated[
    TcpServerConfig | TcpClientConfig | RtuServerConfig | RtuClientConfig, Field(discriminator="link")
]
