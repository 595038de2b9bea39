"""Parts through the line's own pipeline, at a pace that leaves a running line its processor."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from station.config.station_file import InferenceConfig
from station.datasets.reading.mask_detection import pixel_digest
from station.datasets.training_digests import read_training_digests
from station.domain.arrays import Array
from station.domain.errors import Fault
from station.domain.frame import frames_from_pixels
from station.domain.result import ImageMetrics, InspectionResult, Verdict
from station.inspection.pipeline import Pipeline
from station.quality.release.parts import ReleasePart
from station.recipe.loading import LoadedRecipe
from station.system.image_files import read_frame
from station.system.progress import ProgressListener
from station.system.stopwatch import Stopwatch


@dataclass(frozen=True, eq=False)
class ReplayedPart:
    """`seen` says that a model was trained on this part. What is `before` is by the released version in use.

    `digests` has one for each view, in the order of the specimen's files.
    """

    source: ReleasePart
    result: InspectionResult
    digests: Sequence[str]
    ms: float
    seen: bool
    before: Verdict | None
    looks_before: Sequence[ImageMetrics] = ()
    refused_before: bool = False

    @property
    def digest(self) -> str:
        return "".join(self.digests)

    @property
    def accepted(self) -> bool:
        return self.result.verdict == Verdict.ACCEPT

    @property
    def is_evidence(self) -> bool:
        """Whether it counts towards a rate. A compressed image may be stopped only for its compression."""
        return not self.seen and (self.accepted or not self.source.compressed)

    @property
    def is_wrong(self) -> bool:
        return self.source.good is not None and self.source.good != self.accepted

    @property
    def is_new_escape(self) -> bool:
        """Where the version in use cannot judge the part, its record or its earlier releases say what happened."""
        if not (self.is_wrong and self.accepted):
            return False
        if self.before is not None and not self.refused_before:
            return self.before != Verdict.ACCEPT
        known = self.source.known_bad
        return known.stopped if known else self.source.recorded in (Verdict.REJECT, Verdict.REWORK)


class Replayer:
    """`beside_line`, it takes one thread and rests as long as it has worked, and a time is that thread's own."""

    def __init__(self, loaded_recipe: LoadedRecipe, inference: InferenceConfig, *, beside_line: bool) -> None:
        self.loaded_recipe, self._inference = loaded_recipe, inference
        self._pipeline = Pipeline(
            loaded_recipe, inference.model_copy(update={"threads": 1}) if beside_line else inference
        )
        self.beside_line = beside_line
        self._clock = time.thread_time if beside_line and not inference.on_gpu else time.perf_counter
        self._rested_at = time.thread_time()
        self.last_ms = 0.0

    def running(self, loaded_recipe: LoadedRecipe) -> "Replayer":
        """One like this, for another product."""
        return Replayer(loaded_recipe, self._inference, beside_line=self.beside_line)

    def judge(self, frames: Mapping[str, Array]) -> InspectionResult:
        """Without its defects, whose masks are large."""
        return replace(self.inspect(frames), defects=())

    def inspect(self, frames: Mapping[str, Array]) -> InspectionResult:
        started = self._clock()
        result = self._pipeline.inspect(frames_from_pixels(frames), Stopwatch())
        self.last_ms = 1000 * (self._clock() - started)
        if self.beside_line:
            time.sleep(min(1, time.thread_time() - self._rested_at))
            self._rested_at = time.thread_time()
        return result


def frames_of(source: ReleasePart) -> dict[str, Array] | None:
    """None if a file is gone or damaged: the store drops its oldest frames while the line runs."""
    try:
        return {view: read_frame(file) for view, file in source.files.items()}
    except Fault:
        return None


def replay(
    specimens: Sequence[ReleasePart], candidate: Replayer, released: Replayer | None, progress: ProgressListener
) -> list[ReplayedPart]:
    progress.begin("Replaying", len(specimens))
    replayed = list(_replayed(specimens, candidate, released, progress))
    seen_parts = {each.source.part for each in replayed if each.seen} - {None}
    return [replace(each, seen=True) if each.source.part in seen_parts else each for each in replayed]


def _replayed(
    specimens: Sequence[ReleasePart], candidate: Replayer, released: Replayer | None, progress: ProgressListener
) -> Iterator[ReplayedPart]:
    loaded_recipe = candidate.loaded_recipe
    trained_on = {
        digest for files in loaded_recipe.models.values() for digest in read_training_digests(files.onnx.parent) or ()
    }
    for source in specimens:
        progress.advance()
        if (frames := frames_of(source)) is None:
            continue
        digests = [pixel_digest(frame) for frame in frames.values()]
        if source.known_bad and not set(digests) <= set(source.known_bad.images.values()):
            continue  # the file no longer holds the image that was kept
        result, ms = candidate.judge(frames), candidate.last_ms
        if ms > loaded_recipe.recipe.deadline_ms:  # once may be the machine's doing
            candidate.judge(frames)
            ms = min(ms, candidate.last_ms)
        before = result if released is candidate else released and released.judge(frames)
        seen = not trained_on.isdisjoint(digests)
        verdict, image_metrics = (before.verdict, before.image_metrics) if before else (None, ())
        refused = bool(before and before.reason.is_fault)
        yield ReplayedPart(source, result, digests, ms, seen, verdict, image_metrics, refused)


def distinct(replayed: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    """Each picture once: a marked part may also lie among the labelled images. An entry as defective counts first."""
    chosen = {each.digest: each for each in sorted(replayed, key=lambda each: each.source.good is not False)[::-1]}
    return [each for each in replayed if chosen[each.digest] is each]
