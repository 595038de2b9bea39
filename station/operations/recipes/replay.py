"""Stored parts through the line's pipeline again: by the version that judged them, or by another recipe."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from station.config.station_file import InferenceConfig, StationContext
from station.domain.arrays import Array
from station.domain.errors import OperationError
from station.domain.frame import frames_from_pixels
from station.inspection.pipeline import Pipeline
from station.line.workers.inference_pool import with_half_the_threads
from station.quality.release.parts import was_shot_alike
from station.quality.release.replay import Replayer
from station.quality.replay_summary import NotReplayedCause, ReplaySummary, differences, is_by_its_frames
from station.recipe.loading import LoadedRecipe
from station.store.images.stored_frames import stored_frames_of
from station.store.images.stored_images import FrameStorageState, stored_images_of, with_stored_images
from station.store.recipe_archive import load_and_verify_archived_recipe
from station.store.records.stored_parts import StoredPart, part_by_id
from station.system.prefetch import DEPTH, prefetch
from station.system.progress import ProgressListener
from station.system.stopwatch import Stopwatch


@dataclass(frozen=True)
class RecordReplay:
    """It changes nothing in the station, and so leaves nothing in the audit trail."""

    context: StationContext
    inference: InferenceConfig
    progress: ProgressListener
    beside_line: bool = False

    def exactly(self, parts: Iterable[StoredPart]) -> ReplaySummary:
        """One version after the other, so that each loads once and no two are in memory."""
        tally = ReplaySummary(exact=True)
        for loaded_recipe, records in self._by_version(parts, tally):
            self._reproduce(loaded_recipe, records, tally)
        return tally

    def through(self, candidate: LoadedRecipe, parts: Iterable[StoredPart]) -> ReplaySummary:
        tally, replayer = ReplaySummary(exact=False), Replayer(candidate, self.inference, beside_line=self.beside_line)
        for loaded_recipe, records in self._by_version(parts, tally):
            if was_shot_alike(self.context, candidate, loaded_recipe.version):
                for part, frames in self._with_frames(candidate, records, tally):
                    tally.add(part, replayer.inspect(frames))
            else:
                self._leave_out(records, "other_settings", tally)
        return tally

    def _reproduce(self, loaded_recipe: LoadedRecipe, records: Sequence[int], tally: ReplaySummary) -> None:
        replayer = Replayer(loaded_recipe, self.inference, beside_line=self.beside_line)
        # Some networks add up in an order that follows the thread count. Beside a line, replay has one thread.
        tried = 1 if self.beside_line else self.inference.threads
        ways = (self.inference, with_half_the_threads(self.inference))
        as_the_line = [cache(partial(Pipeline, loaded_recipe, way)) for way in ways if way and way.threads != tried]
        for part, frames in self._with_frames(loaded_recipe, records, tally):
            again = replayer.inspect(frames)
            for pipeline in as_the_line:
                if differences(part, again):
                    again = pipeline().inspect(frames_from_pixels(frames), Stopwatch())
            tally.add(part, again)

    def _by_version(
        self, parts: Iterable[StoredPart], tally: ReplaySummary
    ) -> Iterator[tuple[LoadedRecipe, Sequence[int]]]:
        """Of the parts that can be replayed, only the records' numbers wait in memory."""
        waiting: dict[str, array[int]] = defaultdict(lambda: array("q"))
        for part, evidence in with_stored_images(self.context, parts):
            if cause := _hindrance(part, evidence.frame_state):
                tally.left_out[cause] += 1
            else:
                waiting[part.recipe_version].append(part.id)
        self.progress.begin("Replaying", sum(map(len, waiting.values())))
        for version, records in waiting.items():
            try:
                loaded_recipe = load_and_verify_archived_recipe(self.context, version)
            except OperationError as refusal:
                self.progress.tell(str(refusal))
                self._leave_out(records, "not_archived", tally)
            else:
                yield loaded_recipe, records

    def _with_frames(
        self, loaded_recipe: LoadedRecipe, records: Sequence[int], tally: ReplaySummary
    ) -> Iterator[tuple[StoredPart, Mapping[str, Array]]]:
        """A running line may have dropped a part's frames, or its record, since they were counted."""
        # Beside a line, the rest after each part is as long as this thread has worked, so it does the reading too.
        depth = 0 if self.beside_line else DEPTH
        for part, read in prefetch(partial(stored_frames_of, self.context), self._parts(records, tally), depth):
            self.progress.advance()
            try:
                frames = read()
            except OperationError as refusal:
                self.progress.tell(f"record {part.id}: {refusal}")
                frames = {}
            if all(view.name in frames for view in loaded_recipe.recipe.views):
                yield part, frames
            else:
                tally.left_out[
                    _hindrance(part, stored_images_of(self.context, part.key).frame_state) or "unreadable"
                ] += 1

    def _parts(self, records: Sequence[int], tally: ReplaySummary) -> Iterator[StoredPart]:
        for record in records:
            if part := part_by_id(self.context, record):
                yield part
            else:
                self._leave_out([record], "dropped", tally)

    def _leave_out(self, records: Sequence[int], cause: NotReplayedCause, tally: ReplaySummary) -> None:
        tally.left_out[cause] += len(records)
        self.progress.advance(len(records))


def _hindrance(part: StoredPart, fate: FrameStorageState) -> NotReplayedCause | None:
    if part.purpose == "capture":
        return "captured"
    if not is_by_its_frames(part):
        return "station_fault"
    if fate == "none" and part.outcome == "accept":
        return "not_sampled"
    return None if fate == "kept" else "dropped" if fate == "dropped" else "lost"
