"""The station file's section on the PLC link."""

from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from station.core.yamlfile import Section

LOOPBACK = IPv4Address("127.0.0.1")

Port = Annotated[int, Field(ge=1, le=65535)]


class Modbus(Section):
    """`window_ms` is W, the same value as in the PLC's function block."""

    unit: Annotated[int, Field(ge=1, le=247)] = 1
    word_order: Literal["high_first", "low_first"] = "high_first"
    base_address: Annotated[int, Field(ge=0, le=65_000)] = 0
    window_ms: Annotated[int, Field(ge=5, le=900)] = 50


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


LinkConfig = TcpServer
