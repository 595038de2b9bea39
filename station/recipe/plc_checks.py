"""Checks that a recipe's `plc` section names only what its tools and models give."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from station.config import Key
from station.domain import VALUE_TOO_HIGH, Code, Measurement
from station.recipe.plc_outputs import PlcMeasurement, PlcSource
from station.recipe.schema import Recipe
from station.vision.appearance import APPEARANCE
from station.vision.models import Manifest


def plc_output_problems(recipe: Recipe, manifests: Iterable[Manifest]) -> Iterator[tuple[Key, str]]:
    if recipe.plc is None:
        return
    classes = sorted({APPEARANCE, *(name for manifest in manifests for name in manifest.defect_classes)})
    for name in recipe.plc.classes:
        if name not in classes:
            yield ("plc", "classes", name), f"the recipe finds no class {name!r}. Its classes are: {', '.join(classes)}"
    tools = [(view.name, region.name, tool) for view, region in recipe.regions for tool in region.tools]
    planned = [
        replace(each, view=view, region=region) for view, region, tool in tools for each in tool.planned_measurements
    ]
    for n, chosen in enumerate(recipe.plc.measurements):
        if problem := _name_problem(chosen, "measurement", planned) or _range_problem(chosen, planned):
            yield ("plc", "measurements", n), problem
    readers = [Code(tool.name, None, view=view, region=region) for view, region, tool in tools if tool.tool == "code"]
    if recipe.plc.code and (problem := _name_problem(recipe.plc.code, "code reader", readers)):
        yield ("plc", "code"), problem


def _name_problem(chosen: PlcSource, what: str, candidates: Sequence[Measurement | Code]) -> str:
    found = [each for each in candidates if chosen.matches(each)]
    if not found:
        place = "".join(f" in {key} {name}" for key in ("region", "view") if (name := getattr(chosen, key)))
        known = ", ".join(f"{each.name} (view {each.view}, region {each.region})" for each in candidates)
        return f"the recipe has no {what} {chosen.name!r}{place}. It has {known or 'none'}"
    if len(found) > 1:
        example = f"{{name: {chosen.name}, region: {found[0].region}, view: {found[0].view}}}"
        return f"{len(found)} regions have a {what} {chosen.name!r}. Say which one you mean, for example {example}"
    return ""


def _range_problem(chosen: PlcMeasurement, planned: Sequence[Measurement]) -> str:
    measurement = next(filter(chosen.matches, planned))
    largest = max(abs(measurement.low), abs(measurement.high))
    if largest * 10**chosen.decimals < VALUE_TOO_HIGH - 1:
        return ""
    return (
        f"{chosen.name} may be as large as {largest:.10g} {measurement.unit}. With {chosen.decimals} decimals, that "
        f"does not fit into the PLC's 32 bits. Use fewer, for example {{name: {chosen.name}, decimals: 0}}"
    )
