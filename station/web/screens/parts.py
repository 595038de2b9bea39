"""The Parts screen: searching the records, looking at the evidence, and marking and exporting wrong verdicts."""

from datetime import datetime
from functools import partial
from http import HTTPStatus
from typing import Annotated, Literal

from flask import Blueprint, Response, abort, redirect, render_template, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from station.config.yaml_file import Name, Section
from station.domain.result import Verdict
from station.operations.parts.export import export_marked_as_zip, exportable_counts
from station.operations.parts.lookup import PartDetails, deadline_reading, part_details, search_parts, stored_part_by_id
from station.operations.parts.marking import (
    can_mark,
    defect_classes_for,
    has_size,
    loaded_recipe_of,
    mark_wrong,
    undo_mark,
)
from station.operations.parts.part_package import package_part_as_zip
from station.store.audit.marks import VerdictMark
from station.store.audit.users import Role
from station.store.free_space import MB
from station.store.images.index import image_store_folder
from station.store.images.limits import max_image_bytes
from station.store.images.stored_images import image_usage
from station.store.records.deletion import records_complete_since
from station.store.records.search import PartSearch, stored_defect_classes
from station.store.records.stored_parts import PART_OUTCOMES, PartOutcome
from station.system.image_files import encode_image
from station.vision.defects.drawing import as_jpeg, defect_close_up
from station.web.shared.access import EVERYONE, actor, came_from, context, may, needs
from station.web.shared.cache import cached
from station.web.shared.downloads import attachment
from station.web.shared.forms import read_form
from station.web.shared.language import _
from station.web.shared.notices import show_success

screen = Blueprint("parts", __name__, url_prefix="/parts")

PAGE = 25
_MOST_CLOSE_UPS = 4
_Index = Annotated[int, Field(ge=0)]


class _Query(Section):
    text: Annotated[str, Field(max_length=100)] = ""
    since: str = ""
    until: str = ""
    verdict: PartOutcome | Literal["marked"] | None = None
    kind: str = ""
    after: _Index | None = None


class _Sight(Section):
    """`view` and `defect` count from 0. Without a view, the one with the worst defect is meant."""

    view: _Index | None = None
    defect: _Index | None = None
    side: Annotated[int, Field(ge=16, le=2048)] = 1000


class _Truth(Section):
    verdict: Literal["accept", "reject", "rework"]
    kind: str = ""
    new_kind: str = ""
    view: str = ""
    outlined: bool = False


class _Undo(Section):
    seen: datetime | None = None


class _Choice(Section):
    recipe: Name


@screen.get("")
@needs(*EVERYONE)
def index() -> str:
    query = read_form(_Query)
    outcomes = [outcome for outcome in PART_OUTCOMES if query.verdict in (outcome, "marked", None)]
    wanted = PartSearch.as_entered(query.text, query.since, query.until, outcomes, query.kind)
    return render_template(
        "parts/index.html",
        query=query,
        asked=query.model_dump(exclude={"after"}, exclude_defaults=True),
        found=search_parts(context(), wanted, PAGE, query.after, only_marked=query.verdict == "marked"),
        classes=stored_defect_classes(context()),
        marked=cached("exportable", 5, lambda: exportable_counts(context())) if may("parts.download") else {},
        kept_since=records_complete_since(context()),
        usage=image_usage(context()),
        mb=MB,
        max_mb=max_image_bytes(context().config.evidence, image_store_folder(context())) // MB,
    )


@screen.get("/<int:record>")
@needs(*EVERYONE)
def part(record: int) -> str:
    dossier = part_details(context(), record)
    loaded_recipe = loaded_recipe_of(context(), dossier.part)
    return render_template(
        "parts/part.html",
        dossier=dossier,
        view=_view(dossier, read_form(_Sight)),
        back=came_from() if came_from().startswith(f"{screen.url_prefix}?") else url_for("parts.index"),
        most_close_ups=_MOST_CLOSE_UPS,
        has_size=partial(has_size, loaded_recipe),
        is_archived=loaded_recipe is not None,
        lateness=deadline_reading(dossier.part, loaded_recipe),
        can_mark=can_mark(dossier.part),
        classes=defect_classes_for(context(), dossier.part),
    )


@screen.get("/<int:record>/picture")
@needs(*EVERYONE)
def picture(record: int) -> Response:
    dossier, sight = part_details(context(), record), read_form(_Sight)
    view = _kept_view(dossier, sight)
    if sight.defect is None:
        return Response(as_jpeg(dossier.picture(view, sight.side)), mimetype="image/jpeg")
    if sight.defect >= len(defects := dossier.defects_in(view)):
        abort(HTTPStatus.NOT_FOUND)
    return Response(
        as_jpeg(defect_close_up(dossier.frame(view), defects[sight.defect], sight.side)), mimetype="image/jpeg"
    )


@screen.get("/<int:record>/frame")
@needs(*EVERYONE)
def frame(record: int) -> Response:
    dossier = part_details(context(), record)
    view = _kept_view(dossier, read_form(_Sight))
    kind = "" if dossier.stored_images.files else "-compressed"
    name = f"part-{dossier.part.part_id}-r{record}-v{dossier.views.index(view) + 1}{kind}.png"
    return attachment(encode_image(dossier.frame(view), ".png"), name, "image/png")


@screen.get("/<int:record>/folder")
@needs(Role.ENGINEER)
def folder(record: int) -> Response:
    name = f"part-{stored_part_by_id(context(), record).part_id}-r{record}.zip"
    return attachment(package_part_as_zip(context(), record), name, "application/zip")


@screen.post("/<int:record>/mark")
@needs(Role.OPERATOR, Role.ENGINEER)
def mark(record: int) -> ResponseReturnValue:
    said = read_form(_Truth)
    truth = VerdictMark(Verdict[said.verdict.upper()], said.new_kind.strip() or said.kind, said.view, said.outlined)
    mark_wrong(context(), actor(), record, truth)
    show_success(_("The verdict is marked as wrong"))
    return redirect(url_for("parts.part", record=record))


@screen.post("/<int:record>/unmark")
@needs(Role.OPERATOR, Role.ENGINEER)
def unmark(record: int) -> ResponseReturnValue:
    undo_mark(context(), actor(), record, read_form(_Undo).seen)
    show_success(_("The mark is removed"))
    return redirect(url_for("parts.part", record=record))


@screen.post("/export")
@needs(Role.ENGINEER)
def download() -> Response:
    zipped = export_marked_as_zip(context(), actor(), read_form(_Choice).recipe)
    return attachment(zipped, "wrong-verdicts.zip", "application/zip")


def _view(dossier: PartDetails, sight: _Sight) -> str:
    if sight.view is None:
        return dossier.worst_view
    return dossier.views[sight.view] if sight.view < len(dossier.views) else abort(HTTPStatus.NOT_FOUND)


def _kept_view(dossier: PartDetails, sight: _Sight) -> str:
    view = _view(dossier, sight)
    return view if view in dossier.stored_images.images else abort(HTTPStatus.NOT_FOUND)
