"""Builds the page as a Flask application, from its screens and the security checks that apply to all of them."""

import secrets

from flask import Flask, Response, request, session
from flask_wtf.csrf import CSRFProtect, generate_csrf

from station.config import StationContext
from station.domain import InputError
from station.quality.reports import format_percent
from station.system import create_private, printable
from station.web.screens import (
    audit,
    capture,
    editor,
    gauge,
    line,
    login,
    maintenance,
    masters,
    parts,
    recipes,
    release,
    reports,
    users,
)
from station.web.shared import access, cache, filters, jobs, language, notices

SCREENS = (line, recipes, editor, release, parts, reports, gauge, masters, maintenance, capture, users, audit, login)
"""The screens, in the order of their buttons. A screen has a button only if it has a view named `index`."""
MAX_REQUEST_BYTES = 256 * 1024
_KEY_BYTES = 32
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def create_app(context: StationContext) -> Flask:
    app = Flask("station.web")
    app.config.update(
        STATION_CONTEXT=context,
        SECRET_KEY=_secret_key(context),
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        SESSION_COOKIE_NAME=access.cookie_name(context, "forms"),
        SESSION_COOKIE_SAMESITE="Strict",
        SESSION_COOKIE_SECURE=context.config.web.tls is not None,
        WTF_CSRF_TIME_LIMIT=None,  # a panel may show one page for weeks
    )
    app.before_request(access.check_host)
    app.before_request(access.check_role)
    CSRFProtect(app)
    app.after_request(_add_headers)
    for module in (notices, jobs, *SCREENS):
        app.register_blueprint(module.screen)
    _set_up_templates(app)
    return app


def _secret_key(context: StationContext) -> bytes:
    path = context.database.with_name("web.key")
    try:
        create_private(path)
        if len(key := path.read_bytes()) < _KEY_BYTES or not any(key):
            path.write_bytes(secrets.token_bytes(_KEY_BYTES))
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: the page's secret key cannot be stored: {error.strerror}") from error


def _set_up_templates(app: Flask) -> None:
    templates = app.jinja_env
    templates.trim_blocks = templates.lstrip_blocks = True
    for each in (filters.local_time, filters.time_of_day, filters.duration, printable):
        app.add_template_filter(each)
    app.add_template_filter(filters.verdict_detail)
    app.add_template_filter(filters.short_cause)
    app.add_template_filter(format_percent, "percent")
    templates.globals.update(
        _=language._,
        ngettext=language.ngettext,
        label=language.label,
        language=language.current_language,
        user=access.user,
        may=access.may,
        return_path=access.return_path,
        explain_error=notices.explain_error,
        line_status=cache.line_status,
        csrf=_csrf,
        navigation=_navigation,
    )
    templates.globals["ui"] = templates.get_template("ui.html").module


def _csrf() -> str:
    """Give the same token in every response, so that a live section with a button is redrawn only when it changes."""
    if "signed_token" not in session:
        session["signed_token"] = generate_csrf()
    return str(session["signed_token"])


def _navigation() -> list[str]:
    """List the screens that get a button. Before a login, those that are open to every role lead to the login."""
    names = {module.screen.name: f"{module.screen.name}.index" for module in SCREENS}
    return [
        name
        for name, endpoint in names.items()
        if access.may(endpoint) or set(access.access_of(endpoint).roles) == set(access.EVERYONE)
    ]


def _add_headers(response: Response) -> Response:
    if request.method == "POST" and access.user() and not access.is_fetch():
        cache.clear_cache()
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
