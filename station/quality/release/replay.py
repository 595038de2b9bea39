"""Replays the parts of a release with the new recipe, and with the released version that is in use."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from station.datasets import read_training_digests
from station.datasets.reading import pixel_digest
from station.domain import InspectionResult, Reason, Verdict
from station.inspection import OfflineRecipe, Reinspection, reinspect
from station.quality.release.parts import ReleasePart
from station.recipe import DriftKey, drift_values
from station.system import ProgressListener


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
    """Parts whose images cannot be read are not returned, so the caller must report them.

    Each part in a frame that is labelled good is returned as a good part of its own.
    """
    by_frames: dict[object, list[ReleasePart]] = defaultdict(list)
    for part in parts:
        by_frames[_frames_of(part)].append(part)
    progress.begin("Replaying", len(by_frames))
    models, replayed = candidate.loaded_recipe.models.values(), []
    trained_on = {digest for files in models for digest in read_training_digests(files.onnx.parent) or ()}
    for each in reinspect((first for first, *_ in by_frames.values()), candidate):
        progress.advance()
        if not (digests := list(map(pixel_digest, each.images.values()))):
            continue
        if (ms := each.ms) > candidate.loaded_recipe.recipe.deadline_ms:  # another program may have slowed it
            ms = min(ms, candidate.inspect_part(each.part, each.images).ms)
        result, in_use, seen = each.result.without_defects, result_in_use(each), not trained_on.isdisjoint(digests)
        for source in by_frames[_frames_of(each.part)]:
            if source.known_bad and not set(digests) <= set(source.known_bad.images.values()):
                continue  # The file no longer holds the image that was kept.
            has_empty_nest = not source.position and any(position.is_empty for position in result.positions)
            for part in _good_parts_in(source, result) or [source]:
                before = in_use and part.own_result(in_use).without_defects
                replayed.append(ReplayedPart(part, part.own_result(result), digests, ms, seen, before, has_empty_nest))
    return as_seen(replayed, [part for part in replayed if part.seen])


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
