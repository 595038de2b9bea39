"""Marking a verdict as wrong, and taking that back."""

from dataclasses import replace

from station.core.config import Site
from station.core.control import Actor
from station.core.errors import Refusal
from station.core.judgement import Verdict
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


def unmark(site: Site, actor: Actor, record: int) -> Dossier:
    known = dossier(site, record)
    if known.mark is None:
        raise Refusal("not_marked", f"record {record} is not marked")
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


def classes_for(site: Site, part: StoredPart) -> list[str]:
    """The classes that its models knew. A person may also name a new one."""
    product = product_of(site, part)
    known = [name for files in product.models.values() for name in files.manifest.defect_classes] if product else []
    return sorted({*known, *(defect.kind for defect in part.judged.defects)} - {ANOMALY})


def _as_defect(known: Dossier, truth: Mark) -> Mark:
    view = truth.view or (known.views[0] if len(known.views) == 1 else "")
    if view not in known.views and (view or known.evidence.files):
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
