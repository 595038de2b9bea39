"""The HTTP server for the page and for the monitoring port."""

import logging
import threading
from collections.abc import Callable

from cheroot import wsgi

from station.domain import InputError
from station.system.ports import ServerAddress, require_port

log = logging.getLogger(__name__)


class HttpServer(wsgi.Server):
    """Serves a WSGI application until it is told to stop. `key` names its section of the station file."""

    def __init__(
        self, key: str, listener: ServerAddress, application: Callable[..., object], threads: int, patience_s: int
    ) -> None:
        require_port(key, listener)
        address = str(listener.address), listener.port
        super().__init__(
            address, application, threads, "Station", request_queue_size=64, timeout=patience_s, shutdown_timeout=1
        )
        self._key = key

    def run(self, stopping: threading.Event, started: Callable[[], None]) -> None:
        try:
            self.prepare()
        except OSError as error:
            raise InputError(f"{self._key}: The server cannot listen on its port: {error.strerror or error}") from error
        thread = threading.Thread(target=self.serve, name=self._key, daemon=True)
        thread.start()
        try:
            started()
            while thread.is_alive() and not stopping.wait(1):
                pass
        finally:
            self.stop()

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        """Clients drop connections all the time, so only the server's own errors are logged."""
        log.log(level if level >= logging.ERROR else logging.DEBUG, msg, exc_info=traceback)
