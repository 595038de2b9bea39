"""The Masters screen: running a check, and the parts to hold back after one that failed."""

from collections.abc import Iterator
from itertools import islice

from flask import Blueprint, Response, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import NonNegativeInt

from station.config.yaml_file import Section
from station.domain.errors import OperationError
from station.operations.production import containment as masters
from station.operations.production import line
from station.store.audit.master_checks import stored_master_checks
from station.web.shared.access import EVERYONE, actor, context, needs
from station.web.shared.cache import STATUS_S, cached, line_status
from station.web.shared.downloads import attachment
from station.web.shared.forms import read_form

screen = Blueprint("masters", __name__, url_prefix="/masters")

_PAGE = 50


class _Wanted(Section):
    check: int | None = None
    after: NonNegativeInt = 0
    older: NonNegativeInt = 0


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    return _rendered("masters/index.html")


@screen.get("/now")
@needs(*EVERYONE)
def now() -> str:
    return _rendered("masters/now.html")


def _rendered(template: str) -> str:
    older, status = min(read_form(_Wanted).older, 10**9), line_status()
    # Read again as a check ends, so that the list is no older than the result above it.
    ended = status and status.masters and (status.masters.load, status.masters.due, status.masters.last_good)
    past = cached(("checks", older, ended), STATUS_S, lambda: stored_master_checks(context(), older + _PAGE + 1))[
        older:
    ]
    more = older + _PAGE if past[_PAGE:] else None
    return render_template(template, status=status, past=past[:_PAGE], older=older, more=more)


@screen.post("/begin")
@needs(*EVERYONE)
def begin() -> ResponseReturnValue:
    line.begin_master_check(context(), actor())
    return redirect(url_for("masters.index"))


@screen.post("/cancel")
@needs(*EVERYONE)
def cancel() -> ResponseReturnValue:
    line.cancel_master_check(context(), actor())
    return redirect(url_for("masters.index"))


@screen.get("/containment")
@needs(*EVERYONE)
def containment() -> str:
    held = _held()
    parts = list(islice(masters.parts_in_doubt(context(), held, read_form(_Wanted).after), _PAGE + 1))
    count = cached(("in doubt", held), 2, lambda: masters.count_in_doubt(context(), held))
    return render_template("masters/containment.html", held=held, parts=parts[:_PAGE], more=parts[_PAGE:], count=count)


@screen.get("/containment.csv")
@needs(*EVERYONE)
def containment_csv() -> Response:
    held = _held()
    name = f"containment-{held.check.id}{'' if held.complete else '-incomplete'}.csv"
    return attachment(_in_chunks(masters.containment_csv(context(), held)), name, "text/csv")


def _held() -> masters.Containment:
    if held := masters.find_containment(context(), read_form(_Wanted).check):
        return held
    raise OperationError("no_such_check", "no master check has failed or been overdue")


def _in_chunks(lines: Iterator[str]) -> Iterator[str]:
    return iter(lambda: "".join(islice(lines, 1000)), "")
