"""Marking a verdict as wrong, and taking that back."""

from dataclasses import replace
from datetime import datetime

from station.core.appearance import APPEARANCE
from station.core.config import Site
from station.core.control import Actor
from station.core.errors import Refusal
from station.core.judgement import Defect, Verdict
from station.core.manifest import ANOMALY, GOOD
from station.core.product import Product
from station.dataset.names import IGNORE, class_name, is_no_defect
from station.operations.parts import Dossier, dossier
from station.store.archive import restore
from station.store.evidence import pin
from station.store.marks import Mark, put_mark
from station.store.parts import StoredPart


def mark_wrong(site: Site, actor: Actor, record: int, truth: Mark) -> Dossier:
    known = dossier(site, record)
    part = known.part
    if not can_mark(part):
        raise Refusal("not_markable", f"record {record} is a {part.outcome}, not a verdict on a production part")
    truth = Mark(Verdict.ACCEPT) if truth.verdict == Verdict.ACCEPT else _as_defect(known, truth)
    if truth.verdict == part.offered and (not truth.kind or _was_found(part, truth.kind)):
        raise Refusal("same_verdict", f"{part.offered.slug} is what the station said")
    pin(site, part.key, pinned=True)
    put_mark(site, actor, part, truth)
    return dossier(site, record)


def unmark(site: Site, actor: Actor, record: int, seen: datetime | None = None) -> Dossier:
    """`seen` is the time of the mark that the person was shown."""
    known = dossier(site, record)
    if known.mark is None:
        raise Refusal("not_marked", f"record {record} is not marked")
    if seen not in (None, known.mark.time):
        raise Refusal("marked_already", f"{known.mark.who} has marked record {record} since")
    put_mark(site, actor, known.part, None)
    pin(site, known.part.key, pinned=False)
    return replace(known, mark=None)


def can_mark(part: StoredPart) -> bool:
    """A fault's frame may be dark or torn, and must not become an example of anything."""
    return part.outcome in ("accept", "reject", "rework")


def product_of(site: Site, part: StoredPart) -> Product | None:
    """None for a part that was judged before the station kept an archive."""
    try:
        return restore(site, part.recipe_version)
    except Refusal:
        return None


def task_of(product: Product, defect: Defect) -> str:
    """That of the model which found it. The appearance check counts as an anomaly model."""
    models = {(view.name, region.name): region.model for view in product.recipe.views for region in view.regions}
    if defect.kind in (ANOMALY, APPEARANCE):
        return ANOMALY
    return product.models[models[defect.view, defect.region]].manifest.task


def has_size(product: Product | None, defect: Defect) -> bool:
    """A classifier's heat map says roughly where, and never how large."""
    return product is None or task_of(product, defect) != "classification"


def classes_for(site: Site, part: StoredPart) -> list[str]:
    """The classes that its models knew. A person may also name a new one."""
    product = product_of(site, part)
    known = [name for files in product.models.values() for name in files.manifest.defect_classes] if product else []
    return sorted({*known, *(defect.kind for defect in part.judged.defects)} - {ANOMALY, APPEARANCE})


def _as_defect(known: Dossier, truth: Mark) -> Mark:
    view = truth.view or (known.views[0] if len(known.views) == 1 else "")
    if view not in known.views and (view or known.evidence.images):
        raise Refusal("which_view", f"name the view that shows the defect: {', '.join(known.views) or 'none is kept'}")
    if truth.outlined and not known.defects_in(view):
        raise Refusal("nothing_outlined", f"the station found nothing in view {view!r}")
    return replace(truth, kind=_defect_class(truth.kind), view=view)


def _defect_class(text: str) -> str:
    """As `station teach` will read it: under a name such as `ok`, an escape would be taught as a good part."""
    try:
        name = class_name(text)
    except ValueError as error:
        raise Refusal("which_class", f"a bad part needs its defect's class: {error}") from error
    if name in (GOOD, IGNORE) or is_no_defect(name):
        raise Refusal("which_class", f"{text!r} does not name a defect")
    return name


def _was_found(part: StoredPart, kind: str) -> bool:
    return any(class_name(defect.kind) == kind for defect in part.judged.defects)
