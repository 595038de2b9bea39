"""Replays the parts of a release with the new recipe, and with the released version that is in use."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from station.datasets import read_training_digests
from station.datasets.reading import pixel_digest
from station.domain import ALL_PIXEL_DATA, GREY_8_BIT, Fault, InspectionResult, PixelLayout, Reason, Verdict
from station.inspection import OfflineRecipe, Reinspection, reinspect
from station.quality.release.parts import ReleasePart
from station.recipe import DriftKey, drift_values
from station.system import ProgressListener, read_frame

_LAYOUTS = (GREY_8_BIT, ALL_PIXEL_DATA)


@dataclass(frozen=True, eq=False)
class ReplayedPart:
    """A part with the new recipe's `result`, and with the result of the version `in_use` if there is one.

    `digests` has the hash of each image, in the order of the files. `seen` says that a model was trained on the part.
    The results have no defects, because their masks would fill the memory.
    """

    source: ReleasePart
    result: InspectionResult
    digests: Sequence[str]
    ms: float
    seen: bool
    in_use: InspectionResult | None
    has_empty_nest: bool = False

    @property
    def digest(self) -> str:
        return "".join(self.digests) + self._position_suffix

    @property
    def physical_part(self) -> str:
        return self.source.part + self._position_suffix if self.source.part else self.digest

    @property
    def _position_suffix(self) -> str:
        return f"/{self.source.position[0]}" if self.source.position else ""

    @property
    def positions(self) -> set[str]:
        """The names that the new recipe gives to the positions of this part. It has several if it is a whole tray."""
        return {metrics.position for metrics in self.result.image_metrics}

    @property
    def is_about_empty_nests(self) -> bool:
        """Whether a label may be about a tray's empty nests. It then says nothing for or against the recipe."""
        may_be_all_good = self.source.good is False and self.accepted and not self.is_new_escape
        return self.has_empty_nest and (may_be_all_good or self.result.reason == Reason.EMPTY_NEST)

    @cached_property
    def drift_values(self) -> dict[DriftKey, float]:
        return drift_values(self.result.image_metrics)

    @property
    def before(self) -> Verdict | None:
        return self.in_use.verdict if self.in_use else None

    @property
    def accepted(self) -> bool:
        return self.result.verdict == Verdict.ACCEPT

    @property
    def is_evidence(self) -> bool:
        """Whether it counts towards a rate. A compressed image may be rejected only because of its compression."""
        return not self.seen and (self.accepted or not self.source.compressed)

    @property
    def is_wrong(self) -> bool:
        return self.source.good is not None and self.source.good != self.accepted

    @property
    def is_new_escape(self) -> bool:
        """If the version in use cannot inspect the part, its record or its earlier releases say what happened."""
        if not (self.is_wrong and self.accepted):
            return False
        if self.in_use and not self.in_use.reason.is_fault:
            return self.before != Verdict.ACCEPT
        known = self.source.known_bad
        return known.stopped if known else self.source.recorded in (Verdict.REJECT, Verdict.REWORK)


def replay_parts(
    parts: Sequence[ReleasePart],
    candidate: OfflineRecipe,
    result_in_use: Callable[[Reinspection[ReleasePart]], InspectionResult | None],
    progress: ProgressListener,
) -> list[ReplayedPart]:
    """Parts whose images cannot be read, or are grey for a colour view, are not returned. The caller must report them.

    Each part in a frame that is labelled good is returned as a good part of its own.
    """
    by_frames: dict[object, list[ReleasePart]] = defaultdict(list)
    for part in parts:
        by_frames[_frames_of(part)].append(part)
    progress.begin("Replaying", len(by_frames))
    models, replayed = candidate.loaded_recipe.models.values(), []
    trained_on = {digest for files in models for digest in read_training_digests(files.onnx.parent) or ()}
    in_colour = [view.name for view in candidate.loaded_recipe.recipe.views if view.colour]
    for each in reinspect((first for first, *_ in by_frames.values()), candidate):
        progress.advance()
        if not (digests := list(map(pixel_digest, each.images.values()))):
            continue
        if any(each.images[view].ndim == 2 for view in in_colour):
            continue  # The fault would count as a defect that was found.
        if (ms := each.ms) > candidate.loaded_recipe.recipe.deadline_ms:  # another program may have slowed it
            ms = min(ms, candidate.inspect_part(each.part, each.images).ms)
        result, in_use = each.result.without_defects, result_in_use(each)
        is_plain = all(PixelLayout.of(image) == GREY_8_BIT for image in each.images.values())
        seen = any(_are_listed(each.part, digests, trained_on, () if is_plain else _LAYOUTS))
        for source in by_frames[_frames_of(each.part)]:
            known = source.known_bad
            if known and not all(_are_listed(source, digests, set(known.images.values()), _LAYOUTS)):
                continue  # The file no longer holds the image that was kept.
            has_empty_nest = not source.position and any(position.is_empty for position in result.positions)
            for part in _good_parts_in(source, result) or [source]:
                before = in_use and part.own_result(in_use).without_defects
                replayed.append(ReplayedPart(part, part.own_result(result), digests, ms, seen, before, has_empty_nest))
    return as_seen(replayed, [part for part in replayed if part.seen])


def _are_listed(
    part: ReleasePart, digests: Sequence[str], listed: Set[str], other_layouts: Sequence[PixelLayout]
) -> Iterator[bool]:
    """For each image, whether its digest is listed. The list may have been made with more or less colour and depth."""
    for file, digest in zip(part.files.values(), digests, strict=True):
        is_listed = digest in listed
        with suppress(Fault):
            is_listed = is_listed or any(pixel_digest(read_frame(file, each)) in listed for each in other_layouts)
        yield is_listed


def _frames_of(part: ReleasePart) -> object:
    return tuple(part.files.items()), part.plc_serial


def _good_parts_in(source: ReleasePart, result: InspectionResult) -> list[ReleasePart]:
    positions = result.positions if source.good and not source.position else ()
    return [
        replace(source, name=f"{source.name}, position {each.name}", position=(each.name, each.box))
        for each in positions
        if not each.is_empty
    ]


def as_seen(replayed: Sequence[ReplayedPart], learned: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """Mark every image of the physical parts that a model or a check has `learned`. They are no evidence."""
    names = {part.physical_part for part in learned}
    return [replace(part, seen=True) if part.physical_part in names else part for part in replayed]


def distinct(replayed: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """Each image once, because a marked part may also be among the labelled images. A label as defective wins."""
    chosen = {each.digest: each for each in sorted(replayed, key=lambda each: each.source.good is not False)[::-1]}
    return [each for each in replayed if chosen[each.digest] is each]
