"""Measure what a recipe's appearance check catches, and how many good parts it stops, on unseen parts.

python tools/appearance_trial.py casting
python tools/appearance_trial.py magnetic-tile --images PHOTOS
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from station.cli.shared.progress import progress_bars
from station.config.station_file import InferenceConfig
from station.datasets.parts.assignment import assign_parts
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.domain.result import Verdict
from station.inspection.reinspection import OfflineRecipe
from station.quality.damage.damage_test import GoodPart, run_damage_test
from station.quality.evaluation.held_out import hold_out
from station.recipe.loading import LoadedRecipe, find_recipe, load_recipe
from station.sim.parts.rendered_set import RenderedSet

SEED, RENDERED, EVERY_NTH_DAMAGED, REPEATS = 23, 500, 3, 30


def judges_of(loaded_recipe: LoadedRecipe) -> list:
    """Make one inspection function with the appearance check, and one without it."""
    return [
        OfflineRecipe(each, InferenceConfig()).inspect for each in (loaded_recipe, loaded_recipe.without_appearance())
    ]


def rendered(file: Path, loaded_recipe: LoadedRecipe) -> Iterator[GoodPart]:
    samples, judges = RenderedSet.of(file, SEED), judges_of(loaded_recipe)
    for number in range(RENDERED):
        yield GoodPart({view: shot.frame for view, shot in samples.part(2 * number).shots.items()}.copy, judges)


def photographed(folder: Path, loaded_recipe: LoadedRecipe) -> Iterator[GoodPart]:
    for batch in hold_out(loaded_recipe, assign_parts(read_labelled_folder(folder).samples).samples).batches:
        judges = judges_of(batch.loaded_recipe)
        for sample in (sample for sample in batch.samples if sample.good):
            yield GoodPart({loaded_recipe.view(None).name: sample.read()}.copy, judges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--images", type=Path, help="labelled photographs, in place of rendered parts")
    arguments = parser.parse_args()
    loaded_recipe = load_recipe(file := find_recipe(arguments.recipe))
    parts = photographed(arguments.images, loaded_recipe) if arguments.images else rendered(file, loaded_recipe)
    accepted, stopped, count = [], 0, 0
    for count, part in enumerate(parts, 1):
        with_check, without = (judge(part.read()).verdict == Verdict.ACCEPT for judge in part.inspections)
        stopped += without and not with_check
        if with_check and count % EVERY_NTH_DAMAGED == 0:
            accepted.append(part)
    print(f"Good parts that only the check stops: {stopped} of {count}")
    with progress_bars() as progress:
        tests = run_damage_test(loaded_recipe, accepted, progress, REPEATS)
    for title, test in zip(("With the check", "Without"), tests, strict=True):
        print(f"{title}: {test.as_text()}")


if __name__ == "__main__":
    main()
