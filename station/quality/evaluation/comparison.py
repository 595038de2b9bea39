"""Compares the verdicts and the times of two pipelines on the same parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

from station.domain import Array, InspectionResult, frames_from_pixels
from station.inspection import Pipeline
from station.system import Stopwatch


@dataclass(frozen=True)
class PipelineRun:
    """One pipeline's result for each part, and its `times` in ms by stage."""

    results: Sequence[InspectionResult]
    times: Sequence[Mapping[str, float]]

    @property
    def network_ms(self) -> float:
        return median([ms["network"] for ms in self.times if "network" in ms] or [0])

    def as_json(self) -> dict[str, float]:
        totals = [sum(ms.values()) for ms in self.times]
        return {"p50": median(totals), "max": max(totals), "network_p50": self.network_ms}


@dataclass(frozen=True)
class PipelineComparison:
    """The runs of two pipelines on the parts with these `names`."""

    names: Sequence[str]
    first: PipelineRun
    second: PipelineRun

    @property
    def judged(self) -> int:
        """Parts with a fault do not count, because their network may not have run."""
        return sum(not each.reason.is_fault for each in self.first.results)

    @property
    def differing(self) -> list[tuple[str, InspectionResult, InspectionResult]]:
        rows = zip(self.names, self.first.results, self.second.results, strict=True)
        return [(name, a, b) for name, a, b in rows if (a.verdict, a.reason) != (b.verdict, b.reason)]

    @property
    def largest_change(self) -> float:
        pairs = zip(self.first.results, self.second.results, strict=True)
        return max((abs(a.score - b.score) for a, b in pairs if a.score is not None and b.score is not None), default=0)


def compare_pipelines(
    first: Pipeline, second: Pipeline, parts: Iterable[tuple[str, Mapping[str, Array]]]
) -> PipelineComparison:
    """Each part is given as its name and its images. The pipelines take turns, so that both meet the same load."""
    names: list[str] = []
    results: tuple[list[InspectionResult], ...] = ([], [])
    times: tuple[list[dict[str, float]], ...] = ([], [])
    for name, frames in parts:
        names.append(name)
        for side, pipeline in enumerate((first, second)):
            result = pipeline.inspect(frames_from_pixels(frames), stopwatch := Stopwatch())
            results[side].append(replace(result, defects=()))
            times[side].append(stopwatch.ms)
    return PipelineComparison(names, *map(PipelineRun, results, times))
