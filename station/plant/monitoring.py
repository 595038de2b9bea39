"""The addresses /health, /ready and /metrics, and the service that gives them a port of their own."""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any

from werkzeug import Request, Response

from station.config.station_file import StationContext
from station.plant.health import Health, read_health
from station.system.http_server import HttpServer

log = logging.getLogger(__name__)

MONITORING_PATHS = ("/health", "/ready", "/metrics")
FRESH_S = 0.5
_THREADS = 16
_PATIENCE_S = 3
_MAX_REQUEST_BYTES = 16 * 1024


class MonitoringEndpoints:
    """However many ask, the line and the store are asked once in `FRESH_S`."""

    def __init__(self, context: StationContext) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._health = lru_cache(1)(lambda _moment: read_health(context))
        self._metrics = lru_cache(1)(self._scrape)

    def answer(self, path: str) -> Response:
        if path not in MONITORING_PATHS:
            return Response(f"Only {', '.join(MONITORING_PATHS)} are here.\n", 404)
        moment = time.monotonic() // FRESH_S
        with self._lock:
            health: Health = self._health(moment)
            if path == "/metrics":
                return Response(self._metrics(moment), content_type="text/plain; version=0.0.4; charset=utf-8")
        is_good = health.condition == "ready" if path == "/ready" else health.is_healthy
        body = json.dumps({"station": self._context.name, **health.as_json()}) + "\n"
        return Response(body, 200 if is_good else 503, {"Cache-Control": "no-store"}, mimetype="application/json")

    def _scrape(self, moment: float) -> bytes:
        from station.plant.metrics import scrape

        return scrape(self._context, self._health(moment))


def check_monitoring(context: StationContext) -> str:
    config = context.config.monitoring
    return f"health and metrics are at http://{config.address}:{config.port}/" if config else ""


def serve_monitoring(context: StationContext, stopping: threading.Event, started: Callable[[], None]) -> None:
    assert context.config.monitoring
    application = partial(_application, MonitoringEndpoints(context))
    server = HttpServer("monitoring", context.config.monitoring, application, _THREADS, _PATIENCE_S)
    server.max_request_header_size = server.max_request_body_size = _MAX_REQUEST_BYTES

    def announce() -> None:
        log.info("%s", check_monitoring(context))
        started()

    server.run(stopping, announce)


def _application(monitor: MonitoringEndpoints, environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    return monitor.answer(Request(environ).path)(environ, start_response)
