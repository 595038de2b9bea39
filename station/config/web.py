"""The station file's section on the page."""

from ipaddress import IPv4Address
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from station.config.plc_link import LOOPBACK, Port
from station.config.yaml_file import Section, Text

Language = Literal["en", "zh"]
HostName = Annotated[str, StringConstraints(to_lower=True, max_length=253, pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$")]


class TlsConfig(Section):
    """PEM files. The key has no passphrase, since nobody is there to type it."""

    certificate: Text
    key: Text


class WebConfig(Section):
    """`names` are the host names by which browsers ask for the page, beside its address and this PC's own name."""

    enabled: bool = True
    address: IPv4Address = LOOPBACK
    port: Port = 8080
    names: Annotated[tuple[HostName, ...], Field(max_length=16)] = ()
    tls: TlsConfig | None = None
    language: Language = "en"

    @property
    def url(self) -> str:
        address = LOOPBACK if self.address.is_unspecified else self.address
        return f"{'https' if self.tls else 'http'}://{address}:{self.port}/"
