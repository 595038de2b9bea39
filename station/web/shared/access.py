"""Who is asking, and what they may do. A view that does not say whom it is for is refused to all."""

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

from station.config.station_file import StationContext
from station.domain.errors import OperationError
from station.domain.status import Actor
from station.operations.users.logins import logged_in_user
from station.store.audit.users import Role, User

View = TypeVar("View", bound=Callable[..., Any])

EVERYONE = tuple(Role)


@dataclass(frozen=True)
class AccessRule:
    """`at_panel` also admits a browser on the station's own PC, and `open` any browser, without a login."""

    roles: tuple[Role, ...] = ()
    at_panel: bool = False
    open: bool = False


def needs(*roles: Role, at_panel: bool = False, open: bool = False) -> Callable[[View], View]:
    def mark(view: View) -> View:
        vars(view)["access"] = AccessRule(roles, at_panel, open)
        return view

    return mark


def context() -> StationContext:
    served: StationContext = current_app.config["SITE"]
    return served


def cookie_name(context: StationContext, what: str) -> str:
    """Browsers share cookies between ports, and one PC may serve two stations."""
    return f"station{context.config.web.port}_{what}"


def login_token() -> str:
    return request.cookies.get(cookie_name(context(), "login"), "")


def user() -> User | None:
    if "user" not in g:
        g.user = None
        with suppress(
            OperationError
        ):  # with a broken ledger the Line screen still shows, and the login says what is wrong
            g.user = logged_in_user(context(), login_token()) if login_token() else None
    found: User | None = g.user
    return found


def actor() -> Actor:
    return Actor((user() or abort(HTTPStatus.UNAUTHORIZED)).name, "page")


def access_of(endpoint: str) -> AccessRule:
    return getattr(current_app.view_functions.get(endpoint), "access", AccessRule())


def may(endpoint: str) -> bool:
    access = access_of(endpoint)
    if access.open or (access.at_panel and _is_own_pc()):
        return True
    return (known := user()) is not None and known.role in access.roles


def is_fetch() -> bool:
    return request.headers.get("X-Requested-With") == "fetch"


def here() -> str:
    """Where to come back to after a login or a change of language."""
    return request.full_path.rstrip("?") if request.method == "GET" else came_from()


def came_from() -> str:
    with suppress(ValueError):
        referrer = urlsplit(request.referrer or "")
        if referrer.netloc == request.host:
            return local_path(f"{referrer.path}?{referrer.query}".rstrip("?"))
    return local_path("")


def local_path(wanted: str) -> str:
    """The Line screen, unless `wanted` is a path on this station. Browsers read a backslash as a slash."""
    is_local = re.fullmatch(r"/(?!/)[^\\]{0,2000}", wanted) and wanted.isprintable()
    return wanted if is_local else url_for("line.index")


def check_host() -> None:
    """Another site can point its own name at this PC, and would then be the page's origin. It cannot use an address."""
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
    return redirect(url_for("login.form", next=here()))


def _is_own_pc() -> bool:
    """A proxy on this PC speaks for others."""
    if not request.remote_addr or {"Forwarded", "X-Forwarded-For", "X-Real-Ip"} & set(request.headers.keys()):
        return False
    address = ip_address(request.remote_addr)
    return address.is_loopback or address == context().config.web.address
