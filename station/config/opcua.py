"""The station file's `opcua` section."""

from ipaddress import IPv4Address

from station.config.plc_link import LOOPBACK, Port
from station.config.web import TlsConfig
from station.config.yaml_file import Section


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
