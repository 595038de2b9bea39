"""Replays recorded parts, either with the version that inspected them or with another recipe."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby

from station.config import InferenceConfig, StationContext
from station.domain import OperationError
from station.inspection import OfflineRecipe, PartImages, Reinspection, follows_from_images, reinspect
from station.line.workers import with_half_the_threads
from station.quality import NotReplayedCause, ReplaySummary, differences, result_for
from station.quality.release import was_shot_alike
from station.recipe import LoadedRecipe
from station.store import load_and_verify_archived_recipe
from station.store.images import FrameStorageState, stored_images_of, with_stored_images
from station.store.records import StoredPart, part_by_id
from station.system import ProgressListener


@dataclass(frozen=True, eq=False)
class _RecordImages(PartImages):
    """The lossless frames of a trigger, with the records of those of its parts that are replayed."""

    records: Sequence[StoredPart]


@dataclass(frozen=True)
class RecordReplay:
    """A replay of recorded parts. It changes nothing in the station, and so leaves nothing in the audit trail."""

    context: StationContext
    inference: InferenceConfig
    progress: ProgressListener
    beside_line: bool = False

    def exactly(self, parts: Iterable[StoredPart]) -> ReplaySummary:
        """Inspect each part with its own version. The versions load one after the other, to save memory."""
        summary = ReplaySummary(exact=True)
        for loaded_recipe, records in self._by_version(parts, summary):
            self._reproduce(loaded_recipe, records, summary)
        return summary

    def through(self, candidate: LoadedRecipe, parts: Iterable[StoredPart]) -> ReplaySummary:
        """Inspect each part with another recipe, to see what that would change."""
        summary = ReplaySummary(exact=False)
        recipe = OfflineRecipe(candidate, self.inference, beside_line=self.beside_line)
        for loaded_recipe, records in self._by_version(parts, summary):
            if was_shot_alike(self.context, candidate, loaded_recipe.version):
                for each in self._reinspect(recipe, records, summary):
                    for record in each.part.records:
                        summary.add(record, result_for(record, each.result))
            else:
                self._leave_out(records, "other_settings", summary)
        return summary

    def _reproduce(self, loaded_recipe: LoadedRecipe, records: Sequence[int], summary: ReplaySummary) -> None:
        recipe = OfflineRecipe(loaded_recipe, self.inference, beside_line=self.beside_line)
        # The last digits of some networks depend on the number of threads, so the line's numbers are tried too.
        tried = 1 if self.beside_line else self.inference.threads
        settings = (self.inference, with_half_the_threads(self.inference))
        others = [cache(partial(OfflineRecipe, loaded_recipe, n)) for n in settings if n and n.threads != tried]
        for each in self._reinspect(recipe, records, summary):
            result = each.result
            for other in others:
                if any(differences(record, result_for(record, result)) for record in each.part.records):
                    result = other().inspect(each.images, each.part.plc_serial)
            for record in each.part.records:
                summary.add(record, result_for(record, result))

    def _by_version(
        self, parts: Iterable[StoredPart], summary: ReplaySummary
    ) -> Iterator[tuple[LoadedRecipe, Sequence[int]]]:
        """Of the parts that can be replayed, only the records' numbers wait in memory."""
        waiting: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for part, stored in with_stored_images(self.context, parts):
            if cause := _why_not_replayed(part, stored.frame_state):
                summary.left_out[cause] += 1
            else:
                waiting[part.recipe_version].append(part.id)
        self.progress.begin("Replaying", sum(map(len, waiting.values())))
        for version, records in waiting.items():
            try:
                loaded_recipe = load_and_verify_archived_recipe(self.context, version)
            except OperationError as refusal:
                self.progress.tell(str(refusal))
                self._leave_out(records, "not_archived", summary)
            else:
                yield loaded_recipe, records

    def _reinspect(
        self, recipe: OfflineRecipe, records: Sequence[int], summary: ReplaySummary
    ) -> Iterator[Reinspection[_RecordImages]]:
        """A running line may have removed a part's images, or its record, since they were counted."""
        for each in reinspect(self._images(records, summary), recipe):
            self.progress.advance(len(each.part.records))
            if all(view.name in each.images for view in recipe.loaded_recipe.recipe.views):
                yield each
                continue
            record = each.part.records[0]
            self.progress.tell(f"Record {record.id} cannot be replayed: {each.result.detail}")
            state = stored_images_of(self.context, record.key).frame_state
            summary.left_out[_why_not_replayed(record, state) or "unreadable"] += len(each.part.records)

    def _images(self, records: Sequence[int], summary: ReplaySummary) -> Iterator[_RecordImages]:
        """The parts in one frame follow each other, so that frame is inspected only once."""
        for key, group in groupby(self._still_stored(records, summary), key=lambda part: part.frame_key):
            parts = list(group)
            yield _RecordImages(stored_images_of(self.context, key).files, parts, plc_serial=parts[0].plc_serial)

    def _still_stored(self, records: Sequence[int], summary: ReplaySummary) -> Iterator[StoredPart]:
        for record in records:
            if part := part_by_id(self.context, record):
                yield part
            else:
                self._leave_out([record], "dropped", summary)

    def _leave_out(self, records: Sequence[int], cause: NotReplayedCause, summary: ReplaySummary) -> None:
        summary.left_out[cause] += len(records)
        self.progress.advance(len(records))


def _why_not_replayed(part: StoredPart, state: FrameStorageState) -> NotReplayedCause | None:
    if part.purpose == "capture":
        return "captured"
    if not follows_from_images(part.result.reason):
        return "station_fault"
    if state == "none" and part.outcome == "accept":
        return "not_sampled"
    return None if state == "kept" else "dropped" if state == "dropped" else "lost"
