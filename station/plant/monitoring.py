"""The addresses /health, /ready and /metrics, and the service that gives them a port of their own."""

import json
import logging
import threading
import time
from collections.abc import Callable
from functools import lru_cache

from werkzeug import Request, Response

from station.config import StationContext
from station.plant.health import Health, read_health
from station.system import HttpServer

log = logging.getLogger(__name__)

MONITORING_PATHS = ("/health", "/ready", "/metrics")
CACHE_S = 0.5
_THREADS = 16
_CLIENT_TIMEOUT_S = 3
_MAX_REQUEST_BYTES = 16 * 1024


class MonitoringEndpoints:
    """Answers the three addresses. However many clients ask, it reads the line and the records once in `CACHE_S`."""

    def __init__(self, context: StationContext) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._health = lru_cache(1)(lambda _moment: read_health(context))
        self._metrics = lru_cache(1)(self._scrape)

    def answer(self, path: str) -> Response:
        if path not in MONITORING_PATHS:
            return Response(f"Only {', '.join(MONITORING_PATHS)} are here.\n", 404)
        moment = time.monotonic() // CACHE_S
        with self._lock:
            health: Health = self._health(moment)
            if path == "/metrics":
                return Response(self._metrics(moment), content_type="text/plain; version=0.0.4; charset=utf-8")
        is_good = health.condition == "ready" if path == "/ready" else health.is_healthy
        body = json.dumps({"station": self._context.name, **health.as_json()}) + "\n"
        return Response(body, 200 if is_good else 503, {"Cache-Control": "no-store"}, mimetype="application/json")

    def _scrape(self, moment: float) -> bytes:
        from station.plant.metrics import StationMetrics

        return StationMetrics(self._context, self._health(moment)).as_text()


def check_monitoring(context: StationContext) -> str:
    config = context.config.monitoring
    return f"health and metrics are at http://{config.address}:{config.port}/" if config else ""


def serve_monitoring(context: StationContext, stopping: threading.Event, started: Callable[[], None]) -> None:
    assert context.config.monitoring
    endpoints = MonitoringEndpoints(context)
    application = Request.application(lambda request: endpoints.answer(request.path))
    server = HttpServer("monitoring", context.config.monitoring, application, _THREADS, _CLIENT_TIMEOUT_S)
    server.max_request_header_size = server.max_request_body_size = _MAX_REQUEST_BYTES

    def announce() -> None:
        log.info("%s", check_monitoring(context))
        started()

    server.run(stopping, announce)
