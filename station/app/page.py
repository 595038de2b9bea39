"""The page as a service. Its port also gives health and metrics to whoever may see the Line screen."""

import threading
from collections.abc import Callable
from functools import partial

from flask import Flask, request
from werkzeug import Response

from station.config import StationContext
from station.plant import MONITORING_PATHS, MonitoringEndpoints
from station.web import serve_page
from station.web.shared import may, needs


def serve_page_with_monitoring(context: StationContext, stopping: threading.Event, started: Callable[[], None]) -> None:
    serve_page(context, stopping, started, partial(add_monitoring, MonitoringEndpoints(context)))


def add_monitoring(monitor: MonitoringEndpoints, app: Flask) -> None:
    # A probe must not be sent on to the login page, because it would take that page's status 200 for good health.
    @needs(open=True)
    def monitoring() -> Response:
        if not may("line.index"):
            return Response("For other PCs, set monitoring.address and monitoring.port in the station file.\n", 403)
        return monitor.answer(request.path)

    for path in MONITORING_PATHS:
        app.add_url_rule(path, view_func=monitoring)
