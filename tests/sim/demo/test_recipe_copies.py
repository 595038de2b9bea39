from station.config.yaml_file import write_yaml
from station.recipe.library import SHIPPED_FOLDER
from station.recipe.loading import load_recipe
from station.sim.demo.recipe_copies import copy_with_examples
from tests.kit import write_recipe


def test_a_copy_has_its_own_calibration_and_the_originals_models_and_displaces_the_example_of_its_number(tmp_path):
    scale = {"serial": "1", "width": 256, "height": 192, "mm_per_pixel": [0.1, 0.1]}
    write_yaml(tmp_path / "elsewhere/lens.yaml", scale)
    mine = load_recipe(write_recipe(tmp_path, number=3, view={"calibration": "../elsewhere/lens.yaml"}))

    copies = {file.stem: load_recipe(file) for file in copy_with_examples(tmp_path / "demo", mine, None)}

    assert list(copies) == ["plate", "bolt", "brake-cylinder", "magnetic-tile", "spool-scan", "tray", "valve-spool"]
    assert copies["plate"].calibration_versions == {"lens": mine.calibrations["../elsewhere/lens.yaml"].version}
    assert (tmp_path / "demo/calibration/lens.yaml").is_file()
    assert list(copies["plate"].model_versions.values()) == list(mine.model_versions.values())
    assert copies["spool-scan"].recipe.cameras == ("main-scan",)
    shipped, copy = load_recipe(SHIPPED_FOLDER / "recipes/brake-cylinder.yaml"), copies["brake-cylinder"]
    assert copy.recipe.masters and copy.recipe.model_copy(update={"masters": None}) == shipped.recipe
