"""Fit the appearance check of a shipped model and of its fold models, or of a shipped recipe without a model.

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
from station.recipe.appearance_files import example_appearance_path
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
    (view, region), samples = loaded_recipe.recipe.regions[0], RenderedSet.of(file, SEED)
    images_of_a_part = len(samples.views) * max(1, loaded_recipe.recipe.max_positions)
    count = RENDERED_BESIDE_PHOTOGRAPHS if arguments.images else MAX_FIT_IMAGES // images_of_a_part
    rendered = []
    for part in (samples.part(2 * n) for n in range(count)):
        for frame in (shot.frame for shot in part.shots.values()):
            for position in view.find_positions(frame):
                in_position = region.model_copy(update={"steps": position.steps_for(region.steps)})
                rendered += good_regions(frame, part.name, part.name, in_position, None)
    if not region.model:
        fit, path = fit_appearance_check(rendered), example_appearance_path(view, region)
        path.write_bytes(fit.check.to_bytes())
        print(f"{path}: {fit.as_text()}")
        return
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
