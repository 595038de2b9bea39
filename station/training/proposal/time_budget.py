"""How much of a part's time one model may take."""

from station.recipe import View
from station.training.proposal.proposed_recipe import ProposedRecipe

_SHARE_FOR_MODELS = 0.62
"""The rest is for the camera, the steps, the tools and the record, and for moments in which the PC is slower."""


def model_budget_ms(proposal: ProposedRecipe, part_ms: float | None, *, beside: bool) -> float | None:
    """The time for one run of the new model. All runs of all models in the recipe get an equal share.

    `part_ms` is the time to inspect a part, if it is not what the deadline leaves after any scans. The result is
    None if the time is not known, because an encoder sets it.
    """
    recipe = proposal.recipe
    if part_ms is None:
        if proposal.scan_ms is None:
            return None
        part_ms = recipe.deadline_ms - proposal.scan_ms

    def parts_in(view: View) -> int:
        if view.loose_parts:
            return view.loose_parts.max_parts
        return len(view.nests.places) if view.nests else 1

    runs = 0
    for v, view in enumerate(recipe.views):
        for r, region in enumerate(view.regions):
            is_added = (v, r) in proposal.places and not (region.anomaly if beside else region.model)
            runs += parts_in(view) * (len(region.models) + is_added)
    return max(0, _SHARE_FOR_MODELS * part_ms / runs)
