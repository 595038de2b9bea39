"""The Audit trail screen, which lists who changed what."""

from typing import Annotated

from flask import Blueprint, render_template
from pydantic import Field

from station.config import Section
from station.operations.users import audit_value_lines, read_audit_page
from station.store.audit import Role
from station.web.shared.access import context, needs
from station.web.shared.forms import read_form

screen = Blueprint("audit", __name__, url_prefix="/audit")

PAGE = 25


class _AuditQuery(Section):
    after: Annotated[int, Field(ge=0, lt=2**63)] | None = None


@screen.get("")
@needs(Role.ENGINEER)
def index() -> str:
    after = read_form(_AuditQuery).after
    return render_template(
        "audit.html", trail=read_audit_page(context(), PAGE, after), after=after, lines_of=audit_value_lines
    )
