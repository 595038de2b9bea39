"""The station file's sections for its own servers: `web`, `monitoring` and `opcua`."""

from ipaddress import IPv4Address
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from station.config.plc_link import LOOPBACK, Port
from station.config.yaml_file import Section, Text

Language = Literal["en", "zh"]
HostName = Annotated[str, StringConstraints(to_lower=True, max_length=253, pattern=r"^[A-Za-z0-9][A-Za-z0-9.-]*$")]


class TlsConfig(Section):
    """The certificate and the key for encrypted connections."""

    certificate: Text
    """A PEM file with the certificate and its chain."""
    key: Text
    """A PEM file with the certificate's key. It must have no passphrase, because nobody is there to type one."""


class WebConfig(Section):
    """The page for operators and engineers, which they open in a browser."""

    enabled: bool = True
    """Whether the station serves the page."""
    address: IPv4Address = LOOPBACK
    """The address of this PC to listen on. `0.0.0.0` listens on all of its networks."""
    port: Port = 8080
    """The port to listen on."""
    names: Annotated[tuple[HostName, ...], Field(max_length=16)] = ()
    """Further host names by which browsers ask for the page. Addresses and the PC's own name always work."""
    tls: TlsConfig | None = None
    """The certificate for HTTPS. Without it, passwords cross the network unencrypted."""
    language: Language = "en"
    """The language that the page starts in. Each browser then keeps its own choice."""

    @property
    def url(self) -> str:
        address = LOOPBACK if self.address.is_unspecified else self.address
        return f"{'https' if self.tls else 'http'}://{address}:{self.port}/"


class MonitoringConfig(Section):
    """A separate port for the health checks and the metrics."""

    address: IPv4Address = LOOPBACK
    """The address of this PC to listen on. `0.0.0.0` listens on all of its networks."""
    port: Port
    """The port to listen on. It has no default, because two stations on one PC must not answer for each other."""


class OpcuaConfig(Section):
    """The station's OPC UA server."""

    address: IPv4Address = LOOPBACK
    """The address of this PC to listen on. `0.0.0.0` listens on all of its networks."""
    port: Port = 4840
    """The port to listen on."""
    anonymous: bool = False
    """Lets anyone read the state, the recipe names and the results, also without encryption."""
    tls: TlsConfig | None = None
    """Your own certificate and key for the server. Without them, the station makes its own at the first start."""

    @property
    def url(self) -> str:
        return f"opc.tcp://{self.address}:{self.port}"
