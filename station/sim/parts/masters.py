"""Rendered parts that serve as a recipe's masters."""

from station.recipe.schema import MasterCheckSettings, MasterPart, Recipe
from station.sim.parts.rendered_set import RenderedPart, RenderedSet
from station.sim.parts.renderer import Renderer

_INTERVAL_MINUTES = 60


def masters_for(recipe: Recipe, renderer: Renderer) -> MasterCheckSettings:
    """A good part, and one with the renderer's first defect."""
    defect = renderer.defects[0]
    good = {"name": f"good {renderer.noun}", "verdict": "accept"}
    bad = {"name": f"{renderer.noun} with {defect}", "verdict": _verdict_on(recipe, defect), "class": defect}
    return MasterCheckSettings.model_validate({"interval_minutes": _INTERVAL_MINUTES, "parts": [good, bad]})


def part_for(master: MasterPart, recipe: Recipe, samples: RenderedSet) -> RenderedPart:
    """If no defect earns the master's verdict, the check is shown the first, and fails."""
    if master.verdict == "accept":
        return samples.part(0)
    defects = samples.renderer.defects
    fitting = (
        [master.kind] if master.kind else [kind for kind in defects if _verdict_on(recipe, kind) == master.verdict]
    )
    return samples.part(1 + 2 * next((n for n, kind in enumerate(defects) if kind in fitting), 0))


def _verdict_on(recipe: Recipe, defect: str) -> str:
    rules = (rule for view in recipe.views for region in view.regions for rule in region.rules)
    return next((rule.verdict for rule in rules if rule.kind == defect), "reject")
