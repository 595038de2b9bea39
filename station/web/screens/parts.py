"""The Parts screen, which searches the records, shows a part's images, and marks and exports wrong verdicts."""

from datetime import datetime
from functools import partial
from http import HTTPStatus
from typing import Annotated, Literal

from flask import Blueprint, Response, abort, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from station.config import Name, Section
from station.domain import MAX_CODE_LENGTH, Verdict
from station.operations.parts import (
    PartDetails,
    can_mark,
    deadline_reading,
    defect_classes_for,
    export_marked_as_zip,
    exportable_counts,
    has_size,
    loaded_recipe_of,
    mark_wrong,
    package_part_as_zip,
    part_details,
    parts_csv,
    search_parts,
    stored_part_by_id,
    undo_mark,
)
from station.store import MB
from station.store.audit import Role, VerdictMark
from station.store.images import image_store_folder, image_usage, max_image_bytes
from station.store.records import PART_OUTCOMES, PartOutcome, PartSearch, records_complete_since, stored_defect_classes
from station.system import encode_image
from station.vision.defects import as_jpeg, defect_close_up
from station.web.shared.access import EVERYONE, actor, context, may, needs, referring_path
from station.web.shared.cache import cached
from station.web.shared.downloads import attachment
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_success

screen = Blueprint("parts", __name__, url_prefix="/parts")

PAGE = 25
_MAX_CLOSE_UPS = 4
_Index = Annotated[int, Field(ge=0)]


class _PartSearchQuery(Section):
    text: Annotated[str, Field(max_length=MAX_CODE_LENGTH)] = ""
    since: str = ""
    until: str = ""
    verdict: PartOutcome | Literal["marked"] | None = None
    kind: str = ""
    after: _Index | None = None

    @property
    def search(self) -> PartSearch:
        outcomes = [outcome for outcome in PART_OUTCOMES if self.verdict in (outcome, "marked", None)]
        return PartSearch.as_entered(self.text, self.since, self.until, outcomes, self.kind)


class _PartPictureQuery(Section):
    """Chooses a picture. `view` and `defect` count from 0. The default is the view with the worst defect."""

    view: _Index | None = None
    defect: _Index | None = None
    side: Annotated[int, Field(ge=16, le=2048)] = 1000


class _MarkForm(Section):
    verdict: Literal["accept", "reject", "rework"]
    kind: str = ""
    new_kind: str = ""
    view: str = ""
    outlined: bool = False


class _UnmarkForm(Section):
    seen: datetime | None = None


class _ExportForm(Section):
    recipe: Name


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    query = read_form(_PartSearchQuery)
    return render_template(
        "parts/index.html",
        query=query,
        query_values=query.model_dump(exclude={"after"}, exclude_defaults=True),
        found=search_parts(context(), query.search, PAGE, query.after, only_marked=query.verdict == "marked"),
        classes=stored_defect_classes(context()),
        marked=cached("exportable", 5, lambda: exportable_counts(context())) if may("parts.download") else {},
        kept_since=records_complete_since(context()),
        usage=image_usage(context()),
        mb=MB,
        max_mb=max_image_bytes(context().config.evidence, image_store_folder(context())) // MB,
    )


@screen.get("/csv")
@needs(*EVERYONE)
def csv() -> Response:
    query = read_form(_PartSearchQuery)
    return attachment(
        parts_csv(context(), query.search, only_marked=query.verdict == "marked"), "parts.csv", "text/csv"
    )


@screen.get("/<int:record>")
@needs(*EVERYONE)
def part(record: int) -> str:
    details = part_details(context(), record)
    loaded_recipe = loaded_recipe_of(context(), details.part)
    return render_template(
        "parts/part.html",
        details=details,
        view=_view(details, read_form(_PartPictureQuery)),
        back=referring_path() if referring_path().startswith(f"{screen.url_prefix}?") else url_for("parts.index"),
        max_close_ups=_MAX_CLOSE_UPS,
        has_size=partial(has_size, loaded_recipe),
        is_archived=loaded_recipe is not None,
        lateness=deadline_reading(details.part, loaded_recipe),
        can_mark=can_mark(details.part),
        classes=defect_classes_for(context(), details.part),
    )


@screen.get("/<int:record>/picture")
@needs(*EVERYONE)
def picture(record: int) -> Response:
    details, query = part_details(context(), record), read_form(_PartPictureQuery)
    view = _view_with_image(details, query)
    if query.defect is None:
        return Response(as_jpeg(details.picture(view, query.side)), mimetype="image/jpeg")
    if query.defect >= len(defects := details.defects_in(view)):
        abort(HTTPStatus.NOT_FOUND)
    close_up = defect_close_up(details.frame(view), defects[query.defect], query.side)
    return Response(as_jpeg(close_up), mimetype="image/jpeg")


@screen.get("/<int:record>/frame")
@needs(*EVERYONE)
def frame(record: int) -> Response:
    details = part_details(context(), record)
    view = _view_with_image(details, read_form(_PartPictureQuery))
    kind = "" if details.stored_images.files else "-compressed"
    name = f"part-{details.part.part_id}-r{record}-v{details.views.index(view) + 1}{kind}.png"
    return attachment(encode_image(details.frame(view), ".png"), name, "image/png")


@screen.get("/<int:record>/folder")
@needs(Role.ENGINEER)
def folder(record: int) -> Response:
    name = f"part-{stored_part_by_id(context(), record).part_id}-r{record}.zip"
    return attachment(package_part_as_zip(context(), record), name, "application/zip")


@screen.post("/<int:record>/mark")
@needs(Role.OPERATOR, Role.ENGINEER)
def mark(record: int) -> ResponseReturnValue:
    form = read_form(_MarkForm)
    correction = VerdictMark(
        Verdict[form.verdict.upper()], form.new_kind.strip() or form.kind, form.view, form.outlined
    )
    mark_wrong(context(), actor(), record, correction)
    show_success(_("The verdict is marked as wrong"))
    return redirect(url_for("parts.part", record=record))


@screen.post("/<int:record>/unmark")
@needs(Role.OPERATOR, Role.ENGINEER)
def unmark(record: int) -> ResponseReturnValue:
    undo_mark(context(), actor(), record, read_form(_UnmarkForm).seen)
    show_success(_("The mark is removed"))
    return redirect(url_for("parts.part", record=record))


@screen.post("/export")
@needs(Role.ENGINEER)
def download() -> Response:
    zipped = export_marked_as_zip(context(), actor(), read_form(_ExportForm).recipe)
    return attachment(zipped, "wrong-verdicts.zip", "application/zip")


def _view(details: PartDetails, query: _PartPictureQuery) -> str:
    if query.view is None:
        return details.worst_view
    return details.views[query.view] if query.view < len(details.views) else abort(HTTPStatus.NOT_FOUND)


def _view_with_image(details: PartDetails, query: _PartPictureQuery) -> str:
    view = _view(details, query)
    return view if view in details.stored_images.images else abort(HTTPStatus.NOT_FOUND)
