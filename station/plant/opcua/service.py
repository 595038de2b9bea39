"""The OPC UA service, and its check. asyncua is optional, so it is imported only once it is known to be installed."""

import asyncio
import logging
import threading
from collections.abc import Callable
from importlib.util import find_spec

from station.config import StationContext
from station.domain import InputError
from station.operations.users import list_users
from station.system import require_port


def serve_opcua(context: StationContext, stopping: threading.Event, started: Callable[[], None]) -> None:
    assert context.config.opcua
    _require_extra()
    require_port("opcua", context.config.opcua)
    # It logs each refused request as an error, and some with what the client sent.
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)
    from station.plant.opcua.server import VisionServer

    asyncio.run(VisionServer(context, context.config.opcua).run(stopping, started))


def check_opcua(context: StationContext) -> str:
    if (config := context.config.opcua) is None:
        return ""
    _require_extra()
    from station.plant.opcua import certificate

    if config.tls or certificate.identity_file(context).exists():
        certificate.read_identity(context, config)
    if config.anonymous:
        return f"{config.url}, where anyone may read"
    return f"{config.url}, for users only" + ("" if list_users(context) else ". Add the first with 'station user add'")


def _require_extra() -> None:
    if find_spec("asyncua") is None:
        raise InputError("the station file has an opcua section, but asyncua is missing. Install 'station[opcua]'")
