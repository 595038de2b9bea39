"""The station file's `monitoring` section."""

from ipaddress import IPv4Address

from station.config.plc_link import LOOPBACK, Port
from station.config.yaml_file import Section


class MonitoringConfig(Section):
    """A separate port for the health checks and the metrics."""

    address: IPv4Address = LOOPBACK
    """The address of this PC to listen on. `0.0.0.0` listens on all of its networks."""
    port: Port
    """The port to listen on. It has no default, because two stations on one PC must not answer for each other."""
