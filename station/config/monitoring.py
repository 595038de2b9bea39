"""The station file's section on metrics and health."""

from ipaddress import IPv4Address

from station.config.plc_link import LOOPBACK, Port
from station.config.yaml_file import Section


class MonitoringConfig(Section):
    """There is no default port, on which two stations of one PC would answer for each other."""

    address: IPv4Address = LOOPBACK
    port: Port
