"""Tells the user whether a request succeeded, and turns errors into messages."""

from http import HTTPStatus

from flask import Blueprint, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.exceptions import HTTPException, SecurityError

from station.domain import CheckFailed, Fault, InputError, OperationError
from station.web.shared.access import is_fetch, referring_path
from station.web.shared.language import _, label
from station.web.translations.error_messages import ERROR_MESSAGES, HTTP_MESSAGES

screen = Blueprint("notices", __name__)

# A notice is kept in the session cookie, and a browser drops a cookie that is over 4 kB.
_FLASHED_BYTES = 1200
# The detail of these errors only repeats the page's own message, so it is not shown.
_CODES_WITHOUT_DETAIL = {
    *("passwords_differ", "wrong_login", "user_exists", "no_such_user", "last_engineer", "reserved_name"),
    *("busy", "checking", "capturing", "not_checking", "not_capturing", "not_held", "no_masters", "no_answer"),
    *("same_verdict", "not_marked", "marked_already", "no_such_part", "no_such_check"),
    *("not_seen", "try_forgotten", "job_running"),
}


def show_success(message: str) -> None:
    flash(_clipped(message), "good")


def show_error(error: Exception) -> None:
    flash(_clipped("\n".join(explain_error(error))), "bad")


def explain_error(error: Exception) -> tuple[str, str]:
    """Give the message in the user's language, and the error's detail in English."""
    if isinstance(error, OperationError) and error.code in ERROR_MESSAGES:
        return label("error", error.code), "" if error.code in _CODES_WITHOUT_DETAIL else str(error)
    if isinstance(error, Fault):
        return label("reason", error.reason.slug), error.detail
    if isinstance(error, InputError | CheckFailed | OSError):
        return _("That could not be done"), str(error)
    return _(HTTP_MESSAGES[500]), ""


def _clipped(text: str) -> str:
    data = text.encode(errors="replace")
    return data[:_FLASHED_BYTES].decode(errors="ignore") + ("…" if len(data) > _FLASHED_BYTES else "")


def _error_response(text: str, detail: str, status: int) -> ResponseReturnValue:
    return render_template("notice.html" if is_fetch() else "error.html", text=text, detail=detail), status


@screen.app_errorhandler(InputError)
@screen.app_errorhandler(CheckFailed)
@screen.app_errorhandler(Fault)
@screen.app_errorhandler(OSError)
def _operation_error(error: Exception) -> ResponseReturnValue:
    if request.method == "POST" and not is_fetch():
        show_error(error)
        return redirect(referring_path(), HTTPStatus.SEE_OTHER)
    return _error_response(*explain_error(error), HTTPStatus.CONFLICT)


@screen.app_errorhandler(HTTPException)
def _http_error(error: HTTPException) -> ResponseReturnValue:
    status = error.code or HTTPStatus.INTERNAL_SERVER_ERROR
    if isinstance(error, SecurityError):
        text = "The station does not answer to this name. Add it to web.names in the station file.\n"
        return text, status, {"Content-Type": "text/plain"}
    if isinstance(error, CSRFError):
        return _error_response(_("The page was out of date, so nothing was changed. Open it again"), "", status)
    return _error_response(
        _(HTTP_MESSAGES[status]) if status in HTTP_MESSAGES else _("That could not be done"), "", status
    )
