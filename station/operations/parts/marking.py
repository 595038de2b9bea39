"""Marking a verdict as wrong, and taking that back."""

from dataclasses import replace
from datetime import datetime

from station.config import StationContext
from station.datasets import IGNORE_LABEL, class_name, means_no_defect
from station.domain import Actor, Defect, OperationError, Verdict
from station.operations.parts.lookup import PartDetails, part_details
from station.recipe import LoadedRecipe
from station.store import load_archived_recipe
from station.store.audit import VerdictMark, marks_of, set_mark
from station.store.images import pin_images
from station.store.records import StoredPart
from station.vision import ANOMALY, GOOD
from station.vision.appearance import APPEARANCE
from station.vision.tasks import AnomalyTask, Task


def mark_wrong(context: StationContext, actor: Actor, record: int, mark: VerdictMark) -> PartDetails:
    known = part_details(context, record)
    part = known.part
    if not can_mark(part):
        what = "an empty nest" if part.outcome == "empty" else f"a {part.outcome}"
        raise OperationError("not_markable", f"Record {record} is {what}, not a verdict on a production part")
    mark = VerdictMark(Verdict.ACCEPT) if mark.verdict == Verdict.ACCEPT else _as_defect(known, mark)
    if mark.verdict == part.sent and (not mark.kind or _was_found(part, mark.kind)):
        raise OperationError("same_verdict", f"The station's verdict was {part.sent.slug} already")
    pin_images(context, part.frame_key, pinned=True)
    set_mark(context, actor, part, mark)
    return part_details(context, record)


def undo_mark(context: StationContext, actor: Actor, record: int, seen: datetime | None = None) -> PartDetails:
    """Removes a part's mark. `seen` is the time of the mark that the person was shown, in case it has changed."""
    known = part_details(context, record)
    if known.mark is None:
        raise OperationError("not_marked", f"Record {record} is not marked")
    if seen not in (None, known.mark.time):
        raise OperationError("marked_already", f"{known.mark.who} has marked record {record} in the meantime")
    set_mark(context, actor, known.part, None)
    is_needed = bool(marks_of(context, known.positions))
    pin_images(context, known.part.frame_key, pinned=is_needed)
    return replace(known, mark=None)


def can_mark(part: StoredPart) -> bool:
    """A fault's frame may be dark or incomplete, and must not become an example for training."""
    return part.outcome in ("accept", "reject", "rework")


def loaded_recipe_of(context: StationContext, part: StoredPart) -> LoadedRecipe | None:
    """The recipe version that inspected the part, or None if it is not in the archive."""
    try:
        return load_archived_recipe(context, part.recipe_version)
    except OperationError:
        return None


def task_of(loaded_recipe: LoadedRecipe, defect: Defect) -> Task:
    """The task of the model that found the defect. The appearance check counts as an anomaly model."""
    models = {(view.name, region.name): region.model for view, region in loaded_recipe.recipe.regions}
    if defect.kind in (ANOMALY, APPEARANCE) or not (model := models[defect.view, defect.region]):
        return AnomalyTask()
    return loaded_recipe.models[model].manifest.task


def has_size(loaded_recipe: LoadedRecipe | None, defect: Defect) -> bool:
    """Whether the defect was measured. A classifier's heat map shows roughly where it is, but not how large."""
    return loaded_recipe is None or task_of(loaded_recipe, defect).measures_size


def defect_classes_for(context: StationContext, part: StoredPart) -> list[str]:
    """The defect classes that the part's models know. A person may also name a new one."""
    loaded_recipe = loaded_recipe_of(context, part)
    known = (
        [name for files in loaded_recipe.models.values() for name in files.manifest.defect_classes]
        if loaded_recipe
        else []
    )
    return sorted({*known, *(defect.kind for defect in part.result.defects)} - {ANOMALY, APPEARANCE})


def _as_defect(known: PartDetails, mark: VerdictMark) -> VerdictMark:
    view = mark.view or (known.views[0] if len(known.views) == 1 else "")
    if view not in known.views and (view or known.stored_images.images):
        raise OperationError(
            "which_view", f"Name the view that shows the defect: {', '.join(known.views) or 'none is kept'}"
        )
    if mark.outlined and not known.defects_in(view):
        raise OperationError("nothing_outlined", f"The station found nothing in view {view!r}")
    return replace(mark, kind=_defect_class(mark.kind), view=view)


def _defect_class(text: str) -> str:
    """The class as `station teach` reads it. With a name such as `ok`, a bad part would be trained as good."""
    try:
        name = class_name(text)
    except ValueError as error:
        raise OperationError("which_class", f"A bad part needs its defect's class: {error}") from error
    if name in (GOOD, IGNORE_LABEL) or means_no_defect(name):
        raise OperationError("which_class", f"{text!r} does not name a defect")
    return name


def _was_found(part: StoredPart, kind: str) -> bool:
    return any(class_name(defect.kind) == kind for defect in part.result.defects)
