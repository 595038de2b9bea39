"""The checks of the services and of their ports."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations

from station.app.checks.result import StationCheckResult, run_check
from station.app.services import SERVICES, Service
from station.config import StationContext, TcpServerConfig
from station.domain import InputError
from station.system import PortInUse, ServerAddress, require_port


def check_services(context: StationContext, *, is_running: bool) -> Iterator[StationCheckResult]:
    """A service that is off gives no result. A port is tried only while the station is not running."""
    plc = context.config.plc
    servers: dict[str, ServerAddress] = {"plc": plc} if isinstance(plc, TcpServerConfig) else {}
    for service in SERVICES:
        result = run_check(service.name, _check_service, service, context)
        if service.port_key and (server := service.settings(context.config)):
            servers[service.port_key] = server
            if not is_running:
                port = run_check(service.name, _check_port, context, service.port_key, server)
                if port.problems:
                    result = StationCheckResult(service.name, problems=result.problems + port.problems)
                elif port.note:
                    result = replace(result, warnings=(port.note,))
        if result != StationCheckResult(service.name):
            yield result
    if (result := run_check("ports", _check_ports_differ, servers)).problems:
        yield result


def _check_service(service: Service, context: StationContext) -> str:
    _serve, check = service.load()
    return check(context)


def _check_port(context: StationContext, key: str, server: ServerAddress) -> str:
    """The line can run without its page. So if the page's default port is in use, this only gives a warning."""
    try:
        require_port(key, server)
    except PortInUse as error:
        if key != "web" or "port" in context.config.web.model_fields_set:
            raise
        return f"the line will run without it, since {error}"
    return ""


def _check_ports_differ(servers: Mapping[str, ServerAddress]) -> str:
    """The ports are tried one at a time, so two servers on one port would both pass that check."""
    clashes = [
        f"{first}.port and {second}.port are both {one.port}. Give each its own"
        for (first, one), (second, other) in combinations(servers.items(), 2)
        if one.port == other.port
        and (one.address == other.address or one.address.is_unspecified or other.address.is_unspecified)
    ]
    if clashes:
        raise InputError(*clashes)
    return "each is used once"
