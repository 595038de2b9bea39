"""Compare what an example recipe measures and decides with the truth of its rendered parts.

python tools/example_trial.py bolt --frames 600
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from station.config.station_file import InferenceConfig
from station.domain.result import Verdict
from station.inspection.reinspection import OfflineRecipe
from station.recipe.loading import find_recipe, load_recipe
from station.sim.parts.rendered_set import RenderedSet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--frames", type=int, default=600, help="every second one shows a defect")
    parser.add_argument("--seed", type=int, default=41)
    arguments = parser.parse_args()
    recipe = OfflineRecipe(load_recipe(file := find_recipe(arguments.recipe)), InferenceConfig())
    samples = RenderedSet.of(file, arguments.seed)
    renderer = samples.renderer
    samples = replace(samples, renderer=replace(renderer, defects=renderer.defects + renderer.demo_defects))
    outcomes, wrong, errors = defaultdict(Counter), Counter(), defaultdict(list)
    for part in map(samples.part, range(arguments.frames)):
        ((view, shot),) = part.shots.items()
        whole = recipe.inspect({view: shot.frame})
        results = [position.result for position in whole.positions] or [whole] * len(shot.truth)
        for truth, result in zip(shot.truth, results, strict=True):
            outcomes[truth.label][f"{result.verdict.slug} ({result.reason.slug})"] += 1
            if result.verdict != truth.verdict:
                print(f"{part.name}, {truth.label}: {result.detail or result.verdict.phrase}")
            is_good, is_accepted = truth.verdict == Verdict.ACCEPT, result.verdict == Verdict.ACCEPT
            wrong["wrong accepts"] += is_accepted and not is_good
            wrong["false rejects"] += is_good and not is_accepted
            wrong["misread codes"] += any(truth.code and code.text != truth.code for code in result.codes if code.text)
            for each in result.measurements:
                if each.name in truth.values and each.value is not None:
                    errors[f"{each.name} ({each.unit})"].append(each.value - truth.values[each.name])
    for label, counts in outcomes.items():
        print(f"{label}, {counts.total()} parts: " + ", ".join(f"{count} {name}" for name, count in counts.items()))
    print(", ".join(f"{count} {name}" for name, count in wrong.items()))
    for name, found in errors.items():
        figures = f"mean {np.mean(found):.4f}, deviation {np.std(found):.4f}, largest {np.abs(found).max():.4f}"
        print(f"Error of {name} in {len(found)} parts: {figures}")


if __name__ == "__main__":
    main()
