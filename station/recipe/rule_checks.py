"""Checks that a recipe's rules, tools and master parts ask only for what its models and calibrations can give."""

from collections.abc import Iterable, Iterator

from station.config import Key
from station.recipe.schema import Recipe, Region, View
from station.vision import GOOD
from station.vision.defects import Rule
from station.vision.models import Manifest


def rule_problems(
    key: Key, view: View, region: Region, manifest: Manifest | None, scaled: bool
) -> Iterator[tuple[Key, str]]:
    for n, rule in enumerate(region.rules):
        if manifest:
            yield from (((*key, n, name), problem) for name, problem in _class_problems(rule, manifest))
        if rule.zone and rule.zone not in region.zones:
            yield (*key, n, "zone"), f"the region has no zone {rule.zone!r}"
        if rule.verdict == "accept":
            yield from (((*key, n, name), problem) for name, problem in _accept_problems(rule, region))
        for name, value in (("area_mm2", rule.area_mm2), ("length_mm", rule.length_mm)):
            if value and not scaled:
                yield (*key, n, name), f"{value:g} is in millimetres, but {_missing_scale(view)}"


def tool_problems(key: Key, view: View, region: Region, scaled: bool) -> Iterator[tuple[Key, str]]:
    size = region.fixed_size
    if view.nests and not any(step.output_size for step in region.steps):
        size = view.nests.width, view.nests.height
    for n, tool in enumerate(region.tools):
        yield from (((*key, n, name), problem) for name, problem in tool.problems(view, size))
        if tool.needs_scale and not scaled:
            measured = f"{tool.name} is measured in millimetres (for pixels, give unit: px)"
            yield (*key, n), f"{measured}, but {_missing_scale(view)}"


def master_problems(recipe: Recipe, manifests: Iterable[Manifest]) -> list[tuple[Key, str]]:
    classes = {name for manifest in manifests for name in manifest.defect_classes}
    return [
        (("masters", "parts", n, "class"), f"no model of the recipe has a class {master.kind!r}")
        for n, master in enumerate(recipe.masters.parts if recipe.masters else ())
        if master.kind and master.kind not in classes
    ]


def _missing_scale(view: View) -> str:
    cause = "its calibration has no scale yet" if view.calibration else "the view names no calibration"
    return f"{cause}. Measure the scale with: station calibrate scale"


def _accept_problems(rule: Rule, region: Region) -> Iterator[tuple[str, str]]:
    """An accept rule never overrides another rule. So one that looks like an exception is refused."""
    for limit in rule.model_dump(exclude_defaults=True, exclude={"kind", "verdict", "zone"}):
        yield limit, "an accept rule takes only a class and a zone. Put this limit on a reject or rework rule instead"
    if not rule.zone and all(other.verdict == "accept" for other in region.rules if other.kind == rule.kind):
        yield "verdict", f"this would tolerate every {rule.kind}. Give it a zone, or add a rule that stops some of them"
    for n, other in enumerate(region.rules, 1):
        if other.kind == rule.kind and other.verdict != "accept" and other.zone in (None, rule.zone):
            remedy = "Remove this rule, or give that one a zone of its own"
            yield "verdict", f"rule {n} covers the same place, and an accept rule never overrides another. {remedy}"
            return


def _class_problems(rule: Rule, manifest: Manifest) -> Iterator[tuple[str, str]]:
    if rule.kind == GOOD:
        yield "class", f"{GOOD!r} is no defect, so it takes no rule"
    elif rule.kind not in manifest.classes:
        yield "class", f"the model has no class {rule.kind!r}; it has {', '.join(manifest.defect_classes)}"
    limits = rule.model_dump(exclude_defaults=True, exclude={"kind", "verdict", "score"})
    yield from manifest.task.rule_problems(rule.verdict, limits)
