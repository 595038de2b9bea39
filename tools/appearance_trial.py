"""What a recipe's appearance check catches and costs, on parts that it has not seen.

python tools/appearance_trial.py casting
python tools/appearance_trial.py magnetic-tile --images PHOTOS
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from station.cli.progress import bars
from station.core.config import Inference
from station.core.judgement import Verdict
from station.core.product import Product, find_recipe, load_product
from station.core.stopwatch import Stopwatch
from station.dataset.parts import assign_parts
from station.dataset.reading import read_labelled
from station.quality.damage.trial import GoodPart, run_damage_test
from station.quality.heldout import hold_out
from station.sim.samples import Samples
from station.vision.pipeline import Pipeline

SEED, RENDERED, EVERY_NTH_DAMAGED, REPEATS = 23, 500, 3, 30


def judges_of(product: Product) -> list[partial]:
    """With the check, and without."""
    pipelines = (Pipeline(each, Inference()) for each in (product, product.without_appearance()))
    return [partial(pipeline.inspect, stopwatch=Stopwatch()) for pipeline in pipelines]


def rendered(file: Path, product: Product) -> Iterator[GoodPart]:
    samples, judges = Samples.of(file, SEED), judges_of(product)
    for number in range(RENDERED):
        yield GoodPart({view: shot.frame for view, shot in samples.part(2 * number).shots.items()}.copy, judges)


def photographed(folder: Path, product: Product) -> Iterator[GoodPart]:
    for batch in hold_out(product, assign_parts(read_labelled(folder).samples).samples).batches:
        judges = judges_of(batch.product)
        for sample in (sample for sample in batch.samples if sample.good):
            yield GoodPart({product.view(None).name: sample.read()}.copy, judges)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--images", type=Path, help="labelled photographs, in place of rendered parts")
    arguments = parser.parse_args()
    product = load_product(file := find_recipe(arguments.recipe))
    parts = photographed(arguments.images, product) if arguments.images else rendered(file, product)
    accepted, stopped, count = [], 0, 0
    for count, part in enumerate(parts, 1):
        with_check, without = (judge(part.frames()).verdict == Verdict.ACCEPT for judge in part.judges)
        stopped += without and not with_check
        if with_check and count % EVERY_NTH_DAMAGED == 0:
            accepted.append(part)
    print(f"Good parts that only the check stops: {stopped} of {count}")
    with bars() as watcher:
        tests = run_damage_test(product, accepted, watcher, REPEATS)
    for title, test in zip(("With the check", "Without"), tests, strict=True):
        print(f"{title}: {test.as_text()}")


if __name__ == "__main__":
    main()
