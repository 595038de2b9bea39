"""Decides who is asking and what they may do. A view without `@needs` is refused to everybody."""

import re
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address
from typing import Any, TypeVar
from urllib.parse import urlsplit

from flask import abort, current_app, g, redirect, request, url_for
from werkzeug import Response
from werkzeug.exceptions import SecurityError

from station.config import StationContext
from station.domain import Actor, OperationError
from station.operations.users import logged_in_user
from station.store.audit import Role, User

ViewFunction = TypeVar("ViewFunction", bound=Callable[..., Any])

EVERYONE = tuple(Role)


@dataclass(frozen=True)
class AccessRule:
    """Says who may use a view. Without a login, `at_panel` admits the station's own PC, and `open` any browser."""

    roles: tuple[Role, ...] = ()
    at_panel: bool = False
    open: bool = False


def needs(*roles: Role, at_panel: bool = False, open: bool = False) -> Callable[[ViewFunction], ViewFunction]:
    """Declare which roles may use a view."""

    def mark(view: ViewFunction) -> ViewFunction:
        vars(view)["access"] = AccessRule(roles, at_panel, open)
        return view

    return mark


def context() -> StationContext:
    station_context: StationContext = current_app.config["STATION_CONTEXT"]
    return station_context


def cookie_name(context: StationContext, purpose: str) -> str:
    """Put the port in a cookie's name, because browsers share cookies between the ports of one PC."""
    return f"station{context.config.web.port}_{purpose}"


def login_token() -> str:
    return request.cookies.get(cookie_name(context(), "login"), "")


def user() -> User | None:
    if "user" not in g:
        g.user = None
        # The Line screen must show even if the audit database is damaged. The login then says what is wrong.
        with suppress(OperationError):
            g.user = logged_in_user(context(), login_token()) if login_token() else None
    found: User | None = g.user
    return found


def actor() -> Actor:
    return Actor((user() or abort(HTTPStatus.UNAUTHORIZED)).name, "page")


def access_of(endpoint: str) -> AccessRule:
    return getattr(current_app.view_functions.get(endpoint), "access", AccessRule())


def may(endpoint: str) -> bool:
    """Say whether the current user may use an endpoint. Templates use this to hide buttons."""
    access = access_of(endpoint)
    if access.open or (access.at_panel and _is_own_pc()):
        return True
    return (current := user()) is not None and current.role in access.roles


def is_fetch() -> bool:
    return request.headers.get("X-Requested-With") == "fetch"


def return_path() -> str:
    """Give the path to come back to after a login or a change of language."""
    return request.full_path.rstrip("?") if request.method == "GET" else referring_path()


def referring_path() -> str:
    with suppress(ValueError):
        referrer = urlsplit(request.referrer or "")
        if referrer.netloc == request.host:
            return local_path(f"{referrer.path}?{referrer.query}".rstrip("?"))
    return local_path("")


def local_path(path: str) -> str:
    """Give `path` if it is on this station, and otherwise the Line screen. Browsers read a backslash as a slash."""
    is_local = re.fullmatch(r"/(?!/)[^\\]{0,2000}", path) and path.isprintable()
    return path if is_local else url_for("line.index")


def check_host() -> None:
    """Refuse unknown host names, because another site could point its own name at this PC (DNS rebinding)."""
    name = request.host.partition(":")[0].lower()
    if name not in ("localhost", socket.gethostname().lower(), *context().config.web.names):
        try:
            ip_address(name)
        except ValueError:
            raise SecurityError from None


def check_role() -> Response | None:
    if request.endpoint in (None, "static") or may(request.endpoint or ""):
        return None
    if user():
        abort(HTTPStatus.FORBIDDEN)
    if is_fetch():
        abort(HTTPStatus.UNAUTHORIZED)
    return redirect(url_for("login.form", next=return_path()))


def _is_own_pc() -> bool:
    """Say whether the browser runs on this PC. A request through a proxy on this PC does not count."""
    if not request.remote_addr or {"Forwarded", "X-Forwarded-For", "X-Real-Ip"} & set(request.headers.keys()):
        return False
    address = ip_address(request.remote_addr)
    return address.is_loopback or address == context().config.web.address
