"""The table of services. A service reads the records and the line's status for other people and programs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from station.config import StationConfig, StationContext

ServiceFunctions = tuple[
    Callable[[StationContext, threading.Event, Callable[[], None]], None], Callable[[StationContext], str]
]


@dataclass(frozen=True)
class Service:
    """One service. `load` imports its two functions, so that only a process that uses them pays for the import.

    `serve(context, stopping, on_started)` runs until the event is set. `check(context)` is for `station check`: it says
    what works, or gives "" if the service is off. It may run beside a running station, so it must not open the
    service's port. Both raise an InputError that names the remedy.

    `settings` gives the service's section of the station file, or None if it is off. For a server, `port_key` is the
    key of that section.
    """

    name: str
    load: Callable[[], ServiceFunctions]
    settings: Callable[[StationConfig], Any]
    port_key: str = ""


def _page() -> ServiceFunctions:
    from station.app.page import serve_page_with_monitoring
    from station.web import check_page

    return serve_page_with_monitoring, check_page


def _monitoring() -> ServiceFunctions:
    from station.plant import check_monitoring, serve_monitoring

    return serve_monitoring, check_monitoring


def _mqtt() -> ServiceFunctions:
    from station.plant.mqtt import check_mqtt, serve_mqtt

    return serve_mqtt, check_mqtt


def _opcua() -> ServiceFunctions:
    from station.plant.opcua import check_opcua, serve_opcua

    return serve_opcua, check_opcua


SERVICES = (
    Service("page", _page, lambda config: config.web if config.web.enabled else None, port_key="web"),
    Service("monitoring", _monitoring, lambda config: config.monitoring, port_key="monitoring"),
    Service("MQTT", _mqtt, lambda config: config.mqtt),
    Service("OPC UA", _opcua, lambda config: config.opcua, port_key="opcua"),
)


def enabled_services(context: StationContext) -> list[Service]:
    return [service for service in SERVICES if service.settings(context.config)]
