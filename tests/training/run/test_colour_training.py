"""Teaching from colour images and from 16-bit images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from station.config.yaml_file import YamlFile
from station.datasets.sample import Sample
from station.domain.pixels import PixelLayout
from station.recipe.loading import load_recipe
from station.recipe.schema import Recipe
from station.training.proposal.pixel_format import with_layout_of_images
from station.training.proposal.proposed_recipe import ProposedRecipe
from tests.kit import write_recipe
from tests.training.plates import stained_plates, train

GREY = Sample(Path("grey.png"), (64, 64), "0", "good")
NEUTRAL = replace(GREY, layout=PixelLayout(colour=True))
COLOUR = replace(NEUTRAL, shows_colour=True)


@pytest.mark.parametrize(
    ("view", "samples", "pixel_format", "colour", "note"),
    [
        ({}, [NEUTRAL, COLOUR], "BayerRG8", True, "The images have colour, so"),
        ({"pixel_format": "BayerGB12"}, [COLOUR], "BayerGB12", True, "The images have colour"),
        ({}, [replace(GREY, layout=PixelLayout(deep=True))], "Mono12", False, "more than 8 bits"),
        ({}, [NEUTRAL], "Mono8", False, ""),
        ({}, [GREY, COLOUR], "Mono8", False, "grey.png is grey"),
        ({"colour": False}, [COLOUR], "Mono8", False, "the colour is not used"),
        ({"pixel_format": "BayerRG8"}, [GREY], "BayerRG8", False, "The camera sends BayerRG8, but"),
    ],
)
def test_the_new_recipe_uses_what_the_images_have_or_says_why_not(tmp_path, view, samples, pixel_format, colour, note):
    start = ProposedRecipe.starting_from(write_recipe(tmp_path, view=view), None)
    proposal, notes = with_layout_of_images(start, samples, keeps_model=False)
    proposal.write(file := tmp_path / "recipes" / "new.yaml", beside=False)
    (written,) = YamlFile(file).read(Recipe).views
    assert (written.pixel_format, written.colour) == (pixel_format, colour)
    assert len(notes) == bool(note) and note in "".join(notes)


@pytest.mark.slow
def test_rust_and_oil_of_the_same_grey_level_are_told_apart_on_held_out_parts(tmp_path):
    result = train(stained_plates(tmp_path / "data", level=np.uint16(257)), tmp_path, steps=60, hold_out="1")

    assert load_recipe(result.plan.recipe_file).recipe.views[0].layout == PixelLayout(colour=True, deep=True)
    assert result.evaluation.as_json()["auroc"] == 1
    assert result.damage.gross["other_colour"].caught == result.damage.gross["other_colour"].painted > 0
