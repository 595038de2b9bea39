"""Fit the appearance check of a shipped model, and of its fold models.

python tools/fit_appearance.py casting
python tools/fit_appearance.py magnetic-tile --images PHOTOS
"""

import argparse
from pathlib import Path

from station.datasets.parts.assignment import assign_parts
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.datasets.scores.thresholds import part_key
from station.quality.appearance.fitting import MAX_FIT_IMAGES, fit_appearance_check
from station.quality.appearance.regions import good_regions
from station.quality.appearance.saving import save_appearance_check
from station.quality.evaluation.held_out import model_candidates
from station.recipe.loading import find_recipe, load_recipe
from station.sim.parts.rendered_set import RenderedSet

SEED = 1
RENDERED_BESIDE_PHOTOGRAPHS = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe")
    parser.add_argument("--images", type=Path, help="the labelled photographs that the model was taught on")
    arguments = parser.parse_args()
    loaded_recipe = load_recipe(file := find_recipe(arguments.recipe))
    region, samples = loaded_recipe.recipe.views[0].regions[0], RenderedSet.of(file, SEED)
    count = RENDERED_BESIDE_PHOTOGRAPHS if arguments.images else MAX_FIT_IMAGES // len(samples.views)
    parts = (samples.part(2 * n) for n in range(count))
    frames = ((shot.frame, part.name) for part in parts for shot in part.shots.values())
    rendered = [each for frame, name in frames for each in good_regions(frame, name, name, region, None)]
    photographs = assign_parts(read_labelled_folder(arguments.images).samples).samples if arguments.images else []
    for model in model_candidates(loaded_recipe.models[region.required_model]):
        seen = [sample for sample in photographs if sample.good and sample.digest in (model.seen or ())]
        cut = (good_regions(sample.read(), part_key(sample), sample.image.name, region, None) for sample in seen)
        real = [each for regions in cut for each in regions]
        fit = fit_appearance_check([*real, *rendered])
        save_appearance_check(fit.check.to_bytes(), region, model.files.onnx.parent)
        print(f"{model.files.onnx.parent}: {fit.as_text()}")


if __name__ == "__main__":
    main()
