"""The Masters screen, which runs a master check and lists the parts to hold back after a failed one."""

from collections.abc import Iterator
from itertools import islice

from flask import Blueprint, Response, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import NonNegativeInt

from station.config import Section
from station.domain import OperationError
from station.operations.production import (
    Containment,
    begin_master_check,
    cancel_master_check,
    containment_csv,
    count_in_doubt,
    find_containment,
    parts_in_doubt,
)
from station.store.audit import stored_master_checks
from station.web.shared.access import EVERYONE, actor, context, needs
from station.web.shared.cache import STATUS_S, cached, line_status
from station.web.shared.downloads import attachment
from station.web.shared.forms import read_form

screen = Blueprint("masters", __name__, url_prefix="/masters")

_PAGE = 50


class _MastersQuery(Section):
    check: int | None = None
    after: NonNegativeInt = 0
    older: NonNegativeInt = 0


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    return _render("masters/index.html")


@screen.get("/now")
@needs(*EVERYONE)
def now() -> str:
    return _render("masters/now.html")


def _render(template: str) -> str:
    older, status = min(read_form(_MastersQuery).older, 10**9), line_status()
    # The key changes when a check ends, so that the list is never older than the result above it.
    ended = status and status.masters and (status.masters.load, status.masters.due, status.masters.last_good)
    checks = cached(("checks", older, ended), STATUS_S, lambda: stored_master_checks(context(), older + _PAGE + 1))
    past = checks[older:]
    more = older + _PAGE if past[_PAGE:] else None
    return render_template(template, status=status, past=past[:_PAGE], older=older, more=more)


@screen.post("/begin")
@needs(*EVERYONE)
def begin() -> ResponseReturnValue:
    begin_master_check(context(), actor())
    return redirect(url_for("masters.index"))


@screen.post("/cancel")
@needs(*EVERYONE)
def cancel() -> ResponseReturnValue:
    cancel_master_check(context(), actor())
    return redirect(url_for("masters.index"))


@screen.get("/containment")
@needs(*EVERYONE)
def containment() -> str:
    containment_list = _requested_containment()
    parts = list(islice(parts_in_doubt(context(), containment_list, read_form(_MastersQuery).after), _PAGE + 1))
    count = cached(("in doubt", containment_list), 2, lambda: count_in_doubt(context(), containment_list))
    return render_template(
        "masters/containment.html",
        containment_list=containment_list,
        parts=parts[:_PAGE],
        more=parts[_PAGE:],
        count=count,
    )


@screen.get("/containment.csv")
@needs(*EVERYONE)
def download() -> Response:
    containment_list = _requested_containment()
    name = f"containment-{containment_list.check.id}{'' if containment_list.complete else '-incomplete'}.csv"
    return attachment(_in_chunks(containment_csv(context(), containment_list)), name, "text/csv")


def _requested_containment() -> Containment:
    if containment_list := find_containment(context(), read_form(_MastersQuery).check):
        return containment_list
    raise OperationError("no_such_check", "no master check has failed or been overdue")


def _in_chunks(lines: Iterator[str]) -> Iterator[str]:
    return iter(lambda: "".join(islice(lines, 1000)), "")
