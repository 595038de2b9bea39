"""Release a shipped recipe on rendered parts, then run others past the drift watch: steady, fading and defocusing.

python tools/drift_trial.py valve-spool --steady 10000
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from station.config.station_file import StationContext
from station.config.yaml_file import write_yaml
from station.domain.arrays import Array
from station.domain.frame import Frame
from station.domain.result import InspectionResult, Verdict
from station.domain.status import STATION_ACTOR
from station.inspection.pipeline import Pipeline
from station.line.tracking.drift import DriftMonitor
from station.operations.recipes.release import load_release_candidate, release_recipe
from station.quality.perturbations import defocused, faded
from station.recipe.drift_limits import DriftLimit
from station.recipe.library import RecipeLibrary
from station.sim.parts.rendered_set import RenderedPart, RenderedSet
from station.system.stopwatch import Stopwatch
from station.vision.model_spec import GOOD

Drifting = Callable[[Array, int], Array]
DEFECTIVE_EVERY = 7


def lamp(loss_per_part: float) -> Drifting:
    return lambda frame, n: faded(frame, 1 - loss_per_part * n, seed=n)


def lens(px_per_part: float) -> Drifting:
    return lambda frame, n: defocused(frame, px_per_part * n, seed=n)


def station_for(recipe: str, folder: Path) -> StationContext:
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    write_yaml(folder / "station.yaml", {"recipe": recipe, "cameras": cameras, "inference": {"threads": 1}})
    return StationContext.load(folder)


def released_limits(context: StationContext, parts: int, seed: int) -> Sequence[DriftLimit]:
    images = context.folder / "labelled"
    for _ in RenderedSet.of(RecipeLibrary.of(context).recipe(context.config.recipe), seed).write(
        images, parts, masks=False
    ):
        pass
    return release_recipe(
        context, STATION_ACTOR, context.config.recipe, images, reason="a trial of the drift watch"
    ).limits


class RenderedProduction:
    """Renders new parts, each with its own noise, and inspects them with the line's pipeline."""

    def __init__(self, context: StationContext, seed: int) -> None:
        self._samples = RenderedSet.of(RecipeLibrary.of(context).recipe(context.config.recipe), seed)
        self._pipeline = Pipeline(load_release_candidate(context, context.config.recipe), context.config.inference)

    def steady(self, count: int) -> Iterator[InspectionResult]:
        return (self._inspect(self._part(n)) for n in range(count))

    def drifting(self, limits: Sequence[DriftLimit], drift: Drifting, most: int) -> dict[str, object]:
        """Give the part at which each event first happens. Parts go on after the stop, until a verdict is wrong."""
        watch, first, wrong_anyway = DriftMonitor(limits), dict[str, object](), 0
        for n in range(most):
            part = self._part(n)
            result = self._inspect(part, drift, n)
            if _is_wrong(part, result):
                if _is_wrong(part, self._inspect(part)):
                    wrong_anyway += 1
                elif "wrong" not in first:
                    first |= {"wrong": n, "wrong_as": f"{part.label}: {result.reason.slug} {result.detail}"}
            if found := watch.add(result):
                first.setdefault("stop" if found.stop else "warning", n)
                first.setdefault("measure", found.measure)
            if {"wrong", "stop"} <= first.keys():
                break
        return {**first, "wrong_without_drift_too": wrong_anyway}

    def _part(self, n: int) -> RenderedPart:
        return self._samples.part(2 * n + ((n + 1) % DEFECTIVE_EVERY == 0))

    def _inspect(self, part: RenderedPart, drift: Drifting = lambda frame, _: frame, n: int = 0) -> InspectionResult:
        return self._pipeline.inspect(
            {view: Frame(drift(shot.frame, n)) for view, shot in part.shots.items()}, Stopwatch()
        )


def _is_wrong(part: RenderedPart, result: InspectionResult) -> bool:
    return (part.label == GOOD) != (result.verdict == Verdict.ACCEPT)


def alarms(limits: Sequence[DriftLimit], results: Iterator[InspectionResult]) -> dict[str, object]:
    watch, parts, raised, highest = DriftMonitor(limits), 0, 0, 0.0
    for result in results:
        parts, raised = parts + 1, raised + bool(watch.add(result) or watch.review(result) is not result)
        highest = max(highest, *watch.shares.values())
    return {"parts": parts, "alarms": raised, "highest_share": round(highest, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--release", type=int, default=200, help="parts to release on, half of them defective")
    parser.add_argument("--steady", type=int, default=10_000, help="steady parts")
    parser.add_argument("--fade", type=float, default=0.0005, help="share of the light lost with each part")
    parser.add_argument("--defocus", type=float, default=0.001, help="pixels of blur gained with each part")
    parser.add_argument("--seed", type=int, default=100, help="this and the next three are used")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        context = station_for(options.recipe, Path(folder))
        limits = released_limits(context, options.release, options.seed)
        print(
            "lamp",
            json.dumps(RenderedProduction(context, options.seed + 1).drifting(limits, lamp(options.fade), 2000)),
            flush=True,
        )
        print(
            "lens",
            json.dumps(RenderedProduction(context, options.seed + 2).drifting(limits, lens(options.defocus), 2000)),
            flush=True,
        )
        print(
            "steady", json.dumps(alarms(limits, RenderedProduction(context, options.seed + 3).steady(options.steady)))
        )


if __name__ == "__main__":
    main()
