"""The login screen, logging out, and choosing the language."""

from http import HTTPStatus

from flask import Blueprint, abort, redirect, render_template, request, session, url_for
from werkzeug import Response

from station.domain import OperationError
from station.operations.users import LOGIN_S, list_users, log_in, log_out
from station.web.shared.access import EVERYONE, context, cookie_name, local_path, login_token, needs
from station.web.shared.notices import show_error
from station.web.translations.translator import LANGUAGES

screen = Blueprint("login", __name__)

_LANGUAGE_S = 365 * 24 * 3600


@screen.get("/login")
@needs(open=True)
def form() -> str:
    return render_template("login.html", has_users=bool(list_users(context())), next=_next())


@screen.post("/login")
@needs(open=True)
def submit() -> Response:
    name, password = request.form.get("name", ""), request.form.get("password", "")
    try:
        token = log_in(context(), name, password, request.remote_addr or "")
    except OperationError as error:
        show_error(error)
        return redirect(url_for("login.form", next=_next()), HTTPStatus.SEE_OTHER)
    _end_login()
    return _with_cookie(_next(), "login", token, LOGIN_S)


@screen.post("/logout")
@needs(*EVERYONE)
def logout() -> Response:
    _end_login()
    return _with_cookie(url_for("line.index"), "login", "", 0)


@screen.get("/language/<language>")
@needs(open=True)
def choose_language(language: str) -> Response:
    if language not in LANGUAGES:
        abort(HTTPStatus.NOT_FOUND)
    return _with_cookie(_next(), "language", language, _LANGUAGE_S)


def _next() -> str:
    return local_path(request.values.get("next", ""))


def _end_login() -> None:
    if login_token():
        log_out(context(), login_token())
    session.clear()


def _with_cookie(path: str, purpose: str, value: str, seconds: int) -> Response:
    response = redirect(path, HTTPStatus.SEE_OTHER)
    secure = context().config.web.tls is not None
    response.set_cookie(
        cookie_name(context(), purpose), value, seconds, secure=secure, httponly=True, samesite="Strict"
    )
    return response
