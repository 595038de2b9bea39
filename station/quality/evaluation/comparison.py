"""Compares the verdicts and the times of two pipelines on the same parts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import tee
from statistics import median

from station.domain import InspectionResult, Reason, Verdict
from station.inspection import OfflineRecipe, PartImages, reinspect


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
        return [(name, a, b) for name, a, b in rows if _outcomes(a) != _outcomes(b)]

    @property
    def largest_change(self) -> float:
        pairs = zip(self.first.results, self.second.results, strict=True)
        return max((abs(a.score - b.score) for a, b in pairs if a.score is not None and b.score is not None), default=0)


def compare_pipelines(
    first: OfflineRecipe, second: OfflineRecipe, parts: Iterable[tuple[str, PartImages]]
) -> PipelineComparison:
    """Each part is given with its name. The pipelines take turns, so that both meet the same load."""
    for_names, for_images = tee(parts)
    names: list[str] = []
    results: tuple[list[InspectionResult], ...] = ([], [])
    times: tuple[list[Mapping[str, float]], ...] = ([], [])
    for (name, _), each in zip(for_names, reinspect((part for _, part in for_images), first), strict=True):
        names.append(name)
        for side, inspected in enumerate((each, second.inspect_part(each.part, each.images) if each.images else each)):
            results[side].append(inspected.result.without_defects)
            times[side].append(inspected.stage_ms)
    return PipelineComparison(names, *map(PipelineRun, results, times))


def _outcomes(result: InspectionResult) -> list[tuple[Verdict, Reason]]:
    return [(each.verdict, each.reason) for each in (result, *(position.result for position in result.positions))]
