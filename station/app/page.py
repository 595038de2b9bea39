"""The page as a service, with health and metrics on its port for whoever may see the Line screen."""

import threading
from collections.abc import Callable
from functools import partial

from flask import Flask, request
from werkzeug import Response

from station.config.station_file import StationContext
from station.plant.monitoring import MONITORING_PATHS, MonitoringEndpoints
from station.web import server
from station.web.shared import access


def serve(context: StationContext, stopping: threading.Event, started: Callable[[], None]) -> None:
    server.serve_page(context, stopping, started, partial(add_monitoring, MonitoringEndpoints(context)))


def add_monitoring(monitor: MonitoringEndpoints, app: Flask) -> None:
    # Sent on to the login, a probe would take its 200 for health.
    @access.needs(open=True)
    def monitoring() -> Response:
        if not access.may("line.index"):
            return Response("For other PCs, set monitoring.address and monitoring.port in the station file.\n", 403)
        return monitor.answer(request.path)

    for path in MONITORING_PATHS:
        app.add_url_rule(path, view_func=monitoring)
