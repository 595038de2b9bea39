"""The shipped recipes, each on its own rendered parts."""

import re

import pytest

from station.recipe.library import SHIPPED_FOLDER, RecipeLibrary
from station.recipe.loading import load_recipe
from station.sim.parts.rendered_set import RenderedSet
from tests.kit import json_lines, station, write_recipe

pytestmark = pytest.mark.patient
RECIPES = RecipeLibrary(SHIPPED_FOLDER, SHIPPED_FOLDER).recipes()


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_a_copy_of_a_shipped_recipe_sorts_its_rendered_parts_in_the_demo(recipe, tmp_path):
    # The copy allows for a test machine that is slower than any line's.
    copy = tmp_path / "mine.yaml"
    copy.write_text(re.sub(r"(?m)^(deadline_ms|span_ms): \d+", r"\1: 5000", recipe.read_text()))
    renderer = RenderedSet.of(copy).renderer
    defects = renderer.defects + renderer.demo_defects

    (summary,) = json_lines(station("demo", "--recipe", copy, "--parts", 2 * len(defects), "--json"))

    verdicts = [(re.search(r"\((\w+)\)", part["file"])[1], part["verdict"]) for part in summary["results"]]
    bad = [(defect, "rework" if defect in renderer.reworked else "reject") for defect in defects]
    assert verdicts == [each for defective in bad for each in (("good", "accept"), defective)]
    assert (summary["faults"], summary["rendered_only"]) == (0, recipe.stem not in ("magnetic-tile", "bolt", "tray"))
    for seed, part in enumerate(summary["results"][:2]):
        truths = renderer.render(seed, [None, defects[0]][seed])[0].truth
        for truth, shown in zip(truths, part["positions"] or [part], strict=bool(truths)):
            values = {each["name"]: each["value"] for each in shown["measurements"]}
            assert {name: values[name] for name in truth.values} == pytest.approx(truth.values, abs=0.1)
            assert [code["text"] for code in shown["codes"]] == [truth.code] * bool(truth.code)
            assert shown["verdict"] == truth.verdict.slug
        for shown, block in zip(part["positions"], part["details"][1:], strict=True):
            assert (block["verdict"], block["code"]) == (shown["verdict"], shown["codes"][0]["text"])
            assert block["values"][:2] == [4, round(1000 * shown["measurements"][1]["value"])]


def test_the_shipped_models_are_examples_whose_cards_own_up_and_which_total_under_25_mb():
    assert sum(file.stat().st_size for file in (SHIPPED_FOLDER / "models").rglob("*") if file.is_file()) < 25e6
    for files in (files for recipe in RECIPES for files in load_recipe(recipe).models.values()):
        assert files.manifest.example
        assert ("only rendered parts" in (files.onnx.parent / "card.md").read_text()) == files.manifest.rendered_only


def test_the_list_has_own_shipped_and_broken_recipes_and_says_what_each_model_has_seen(tmp_path):
    write_recipe(tmp_path, "valve-spool", description="[bold]mine\x1b[2J")
    (tmp_path / "recipes/broken.yaml").write_text("number: [")

    listed = {entry["name"]: entry for entry in json_lines(station("recipe", "list", tmp_path, "--json"))[0]["recipes"]}
    text = station("recipe", "list", cwd=tmp_path).stdout

    assert list(listed) == sorted(["broken", *(recipe.stem for recipe in RECIPES)])
    assert listed["broken"]["problems"] and "does not load" in text
    assert listed["valve-spool"].items() >= {"shipped": False, "number": 7, "rendered_only": False}.items()
    assert listed["spool-scan"].items() >= {"shipped": True, "number": 5, "rendered_only": True}.items()
    assert "Model spool-scan: segmentation, trained only on rendered parts, an example" in text
    assert "[bold]mine\\x1b[2J" in text
