"""Serves the page over HTTP or HTTPS."""

import logging
import socket
import ssl
import threading
from collections.abc import Callable

from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask

from station.config import StationContext
from station.system import HttpServer, load_certificate
from station.web.application import MAX_REQUEST_BYTES, create_app

log = logging.getLogger(__name__)

_THREADS = 24
_MAX_HEADER_BYTES = 32 * 1024
_TIMEOUT_S = 5


class _LazyTlsAdapter(BuiltinSSLAdapter):
    """Leaves the TLS handshake to a worker thread. In the accepting thread, one silent client would block all."""

    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False), {}


def serve_page(
    context: StationContext,
    stop: threading.Event,
    on_started: Callable[[], None] = lambda: None,
    add_views: Callable[[Flask], None] = lambda _: None,
) -> None:
    """Serve the page until `stop` is set."""
    app = create_app(context)
    add_views(app)
    server = HttpServer("web", context.config.web, app, _THREADS, _TIMEOUT_S)
    server.max_request_header_size = _MAX_HEADER_BYTES
    # The application refuses a smaller request itself, with a message in the user's language.
    server.max_request_body_size = 4 * MAX_REQUEST_BYTES
    server.keep_alive_conn_limit = 100
    server.ssl_adapter = _tls(context)

    def started() -> None:
        log.info("the page is at %s", context.config.web.url)
        on_started()

    server.run(stop, started)


def check_page(context: StationContext) -> str:
    """Say at which address the page will be, for `station check`. Raise an error if its certificate is unusable."""
    web = context.config.web
    if not web.enabled:
        return "switched off"
    _tls(context)
    is_exposed = not web.address.is_loopback and not web.tls
    return web.url + (", where passwords cross the network unencrypted: set web.tls" if is_exposed else "")


def _tls(context: StationContext) -> BuiltinSSLAdapter | None:
    if not (tls := context.config.web.tls):
        return None
    certificate, key = context.folder / tls.certificate, context.folder / tls.key
    load_certificate(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), "web.tls", certificate, key)
    return _LazyTlsAdapter(str(certificate), str(key))
