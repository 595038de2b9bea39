"""Prepares the shipped recipe `tray` for a proof, and renders trays whose verdicts, values and codes are known."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from station.config import InferenceConfig
from station.domain import NOT_MEASURED, Frame, InspectionResult, PositionVerdict, Reason
from station.inspection import Pipeline
from station.prove.belt import LENIENT, STRICT, KnownNest, KnownTray
from station.recipe import SHIPPED_FOLDER, LoadedRecipe, PlcOutputs, load_recipe
from station.sim.demo import copy_recipe
from station.sim.parts import TRAY, PartTruth, render_tray
from station.system import Stopwatch

_SEED = 5_000_000
_GOOD_TRAYS, _BAD_TRAYS = 3, 5


def load_tray_recipe() -> LoadedRecipe:
    return load_recipe(SHIPPED_FOLDER / "recipes" / "tray.yaml")


def copy_tray_recipe(folder: Path, number: int) -> Path:
    """The two recipes send the values in opposite orders, so a block from the wrong recipe has misplaced values."""
    shipped = load_tray_recipe()
    recipe = shipped.recipe.model_copy(update={"number": number, "plc": _outputs(shipped, number)})
    return copy_recipe(folder, replace(shipped, name=f"recipe{number}", recipe=recipe), None)


def make_known_trays() -> tuple[KnownTray, ...]:
    """Keeps the trays in which the recipe gets every verdict and every code right, as only the line is tested."""
    loaded_recipe = load_tray_recipe()
    pipeline, known = Pipeline(loaded_recipe, InferenceConfig(threads=1)), []
    for seed, defects in enumerate(_defects_of_trays(len(loaded_recipe.recipe.nest_names)), _SEED):
        tray = render_tray(seed, defects)
        result = pipeline.inspect({loaded_recipe.recipe.views[0].name: Frame(tray.frame)}, Stopwatch())
        pairs = list(zip(tray.truth, (position.result for position in result.positions), strict=True))
        if all(_is_right(truth, found) for truth, found in pairs):
            nests = tuple(_known_nest(truth, found, loaded_recipe) for truth, found in pairs)
            known.append(KnownTray(tray.frame, next(filter(None, defects), None), 0, nests))
    assert {nest.verdict for tray in known for nest in tray.nests} == set(PositionVerdict) - {PositionVerdict.NONE}
    return tuple(known)


def _defects_of_trays(nests: int) -> Iterator[list[str | None]]:
    """Some trays are good, and one has only a part for rework. Each of the others has two different defects."""
    for _ in range(_GOOD_TRAYS):
        yield [None] * nests
    yield [TRAY.reworked[0], *[None] * (nests - 1)]
    random, kinds = np.random.default_rng(0), TRAY.defects
    for n in range(_BAD_TRAYS):
        defects = [kinds[2 * n % len(kinds)], kinds[(2 * n + 1) % len(kinds)], *[None] * (nests - 2)]
        yield [defects[index] for index in random.permutation(nests)]


def _is_right(truth: PartTruth, found: InspectionResult) -> bool:
    is_empty = truth.label == Reason.EMPTY_NEST.slug
    has_right_verdict = found.verdict == truth.verdict and is_empty == (found.reason == Reason.EMPTY_NEST)
    return has_right_verdict and not found.reason.is_fault and found.serial == (truth.code or "")


def _known_nest(truth: PartTruth, found: InspectionResult, loaded_recipe: LoadedRecipe) -> KnownNest:
    measured = {each.name: each.finite_value for each in found.measurements}
    values = {
        number: tuple(
            NOT_MEASURED if (value := measured.get(chosen.name)) is None else round(value * 10**chosen.decimals)
            for chosen in _outputs(loaded_recipe, number).measurements
        )
        for number in (LENIENT, STRICT)
    }
    verdict = PositionVerdict.EMPTY if found.reason == Reason.EMPTY_NEST else PositionVerdict(truth.verdict)
    return KnownNest(truth.label, verdict, values, truth.code or "")


def _outputs(loaded_recipe: LoadedRecipe, number: int) -> PlcOutputs:
    outputs = loaded_recipe.recipe.plc
    assert outputs
    return outputs if number == LENIENT else outputs.model_copy(update={"measurements": outputs.measurements[::-1]})
