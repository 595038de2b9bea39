import numpy as np
import pytest

from station.config.yaml_file import write_yaml
from station.datasets.scores.thresholds import Thresholds
from station.domain.errors import InputError
from station.recipe.loading import load_recipe
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.calibration.values import CorrectionTable, measured_calibration_path
from tests.kit import plate, region_of, view_of, write_model, write_recipe
from tests.pictures import seen_picture


def two_regions(folder, model):
    return write_recipe(folder, views=[view_of(regions=[region_of(model=model), region_of(name="rim", model=model)])])


def test_another_region_keeps_its_model_though_the_new_one_takes_its_name(tmp_path):
    proposal = ProposedRecipe.starting_from(two_regions(tmp_path / "line", "toy"), "rim")
    write_model(tmp_path / "out/models/toy", classes=["dent", "chip"])
    new = load_recipe(write_recipe(tmp_path / "out", "other", region={"rules": []})).models["toy"].manifest

    proposal.with_model("toy", new, Thresholds()).write(tmp_path / "out/recipes/toy.yaml", beside=False)

    loaded_recipe = load_recipe(tmp_path / "out/recipes/toy.yaml")
    classes = [loaded_recipe.models[region.model].manifest.classes for region in loaded_recipe.recipe.views[0].regions]
    assert classes == [("pit", "burr"), ("dent", "chip")]


def test_a_model_that_is_copied_along_overwrites_no_other(tmp_path):
    recipe = two_regions(tmp_path / "line", "toy")
    for name in ("new", "new-toy"):
        write_model(tmp_path / "out/models" / name, classes=["dent", "chip"])
    manifest = load_recipe(recipe).models["toy"].manifest
    proposal = ProposedRecipe.starting_from(recipe, "rim").with_model("new", manifest, Thresholds())

    proposal.write(tmp_path / "out/recipes/new.yaml", beside=False)

    assert "dent" in (tmp_path / "out/models/new-toy/manifest.yaml").read_text()
    assert "burr" in (tmp_path / "out/models/new-toy-2/manifest.yaml").read_text()
    assert "new-toy-2" in (tmp_path / "out/recipes/new.yaml").read_text()


def test_a_name_that_another_region_waits_for_is_refused(tmp_path):
    proposal = ProposedRecipe.starting_from(two_regions(tmp_path, "to-come"), "rim")
    proposal.require_own_name("rim")
    with pytest.raises(InputError, match="another region names a missing model"):
        proposal.require_own_name("to-come")


def test_one_dark_picture_does_not_open_the_gates():
    sound = [seen_picture(plate(seed=n)) for n in range(5)]
    proposal = ProposedRecipe.starting_from(None, None)
    gates = [
        proposal.with_image_checks(seen, [(99, 99)]).region.gates
        for seen in (sound, [*sound, seen_picture(plate() // 5)])
    ]
    assert gates[0] == gates[1]


def groove(folder, **second):
    shots = [view_of(name="at-0", regions=[region_of()]), view_of(name="at-180", regions=[region_of(**second)])]
    return write_recipe(folder, views=shots)


def test_views_that_repeat_one_region_all_get_the_new_model_and_the_time_for_it(tmp_path):
    write_model(tmp_path / "out/models/new")
    recipe = groove(tmp_path / "line")
    manifest = load_recipe(recipe).models["toy"].manifest

    proposal = ProposedRecipe.starting_from(recipe, None).with_model("new", manifest, Thresholds())
    proposal.with_time_for(1010).write(tmp_path / "out/recipes/new.yaml", beside=False)

    loaded_recipe = load_recipe(tmp_path / "out/recipes/new.yaml")
    assert (list(loaded_recipe.models), loaded_recipe.recipe.deadline_ms) == (["new"], 4100)
    assert proposal.with_time_for(20) is proposal


def test_one_cameras_flat_field_is_not_taken_for_anothers(tmp_path):
    recipe = write_recipe(tmp_path, views=[view_of(), view_of(name="side", camera="second")])
    assert len(ProposedRecipe.starting_from(recipe, None).places) == 2

    lighting = {"steady": {"flat": CorrectionTable.of(np.full((2, 2), 1.5)).model_dump()}}
    write_yaml(
        measured_calibration_path(tmp_path, "main"),
        {"serial": "1", "width": 64, "measured": True, "lighting": lighting},
    )
    with pytest.raises(InputError, match="calibrated differently"):
        ProposedRecipe.starting_from(recipe, None)
    side = ProposedRecipe.starting_from(recipe, f"side/{region_of()['name']}")
    assert side.shading is None


def test_regions_that_differ_are_taught_one_at_a_time(tmp_path):
    with pytest.raises(InputError, match="say with --region"):
        ProposedRecipe.starting_from(groove(tmp_path, steps=[{"step": "clahe"}]), None)
