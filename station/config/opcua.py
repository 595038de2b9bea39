"""The station file's section on OPC UA."""

from ipaddress import IPv4Address

from station.config.plc_link import LOOPBACK, Port
from station.config.web import TlsConfig
from station.config.yaml_file import Section


class OpcuaConfig(Section):
    """`anonymous` lets anyone read, also unencrypted. Without `tls`, the station makes its own certificate."""

    address: IPv4Address = LOOPBACK
    port: Port = 4840
    anonymous: bool = False
    tls: TlsConfig | None = None

    @property
    def url(self) -> str:
        return f"opc.tcp://{self.address}:{self.port}"
