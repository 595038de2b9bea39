"""Giving the proposed recipe's view the colour and the depth that the images have."""

from collections.abc import Sequence
from dataclasses import replace

from station.datasets import Sample
from station.domain import PixelLayout
from station.training.proposal.proposed_recipe import ProposedRecipe

_COLOUR_FORMAT = "BayerRG"


def with_layout_of_images(
    proposal: ProposedRecipe, samples: Sequence[Sample], *, keeps_model: bool
) -> tuple[ProposedRecipe, list[str]]:
    """The proposal, and notes on what was changed or is not used. With `keeps_model`, the region keeps its model.

    What the recipe states itself is kept. So is the camera's format if other models were taught on its pictures.
    """
    view, recipe = proposal.view, proposal.recipe
    others = [
        region
        for v, each in enumerate(recipe.views)
        for r, region in enumerate(each.regions)
        if each.camera == view.camera and (v, r) not in proposal.places
    ]
    is_shared = keeps_model or any(region.models for region in others)
    colour, notes = view.colour, []
    if not colour and any(sample.shows_colour for sample in samples):
        if grey := [sample.image.name for sample in samples if not sample.layout.colour]:
            notes.append(f"Colour is not used, because only some images have it. For example, {grey[0]} is grey.")
        elif is_shared or "colour" in view.model_fields_set:
            notes.append(view.unused_colour_note("The images have colour"))
        else:
            colour = True
    elif not colour and view.has_colour_camera:
        notes.append(view.unused_colour_note(f"The camera sends {view.pixel_format}"))

    sensor, deep = view.pixel_format.rstrip("0123456789"), view.layout.deep
    if not is_shared and "pixel_format" not in view.model_fields_set:
        deep = all(sample.layout.deep for sample in samples)
    if PixelLayout(colour, deep) == view.layout:
        return proposal, notes
    pixel_format = f"{_COLOUR_FORMAT if colour and sensor == 'Mono' else sensor}{12 if deep else 8}"
    keys: dict[str, object] = {"pixel_format": pixel_format} | ({"colour": True} if colour else {})
    views = tuple(each.model_copy(update=keys) if each.camera == view.camera else each for each in recipe.views)
    found = " and ".join(["colour"] * colour + ["more than 8 bits"] * deep)
    notes.append(
        f"The images have {found}, so the model and the new recipe use that. "
        f"The recipe has pixel_format: {pixel_format}. Change it if the camera names its format differently."
    )
    return replace(proposal, recipe=recipe.model_copy(update={"views": views})), notes
