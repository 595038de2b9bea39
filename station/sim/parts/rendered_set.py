"""Renders a recipe's parts: one by one for the demo, as master parts, or as a labelled folder for training."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from station.config import YamlFile
from station.domain import InputError
from station.recipe import MasterCheckSettings, MasterPart, Recipe
from station.sim.parts.bolt import BOLT
from station.sim.parts.casting import CASTING
from station.sim.parts.cylinder import CYLINDER
from station.sim.parts.renderer import RenderedView, Renderer, deserved_verdict
from station.sim.parts.spool import SPOOL
from station.sim.parts.spool_scan import SPOOL_SCAN
from station.sim.parts.tile import TILE
from station.sim.parts.tray import TRAY
from station.system import PARTS_FILE, require_empty, write_image, write_rendered
from station.vision import GOOD

TRUTH_FILE = "truth.csv"

_SEEDS_PER_SET = 1_000_000
_INTERVAL_MINUTES = 60

# The renderer for the parts that each shipped model inspects. A recipe without a model is known by its calibration.
RENDERERS: dict[str, Renderer] = {
    "magnetic-tile": TILE,
    "valve-spool": SPOOL,
    "casting": CASTING,
    "brake-cylinder": CYLINDER,
    "spool-scan": SPOOL_SCAN,
    "bolt-camera": BOLT,
    "tray-camera": TRAY,
}


@dataclass(frozen=True)
class RenderedPart:
    """Holds one rendered part, with its images by view. It is good unless one of them shows its defect."""

    name: str
    label: str
    shots: Mapping[str, RenderedView]


@dataclass(frozen=True)
class RenderedSet:
    """An endless, repeatable series of rendered parts. Sets with different seeds share no part."""

    renderer: Renderer
    views: tuple[str, ...]
    seed: int

    @classmethod
    def of(cls, recipe_file: Path, seed: int = 0) -> "RenderedSet":
        """Chooses the renderer by the names of the recipe's models and calibrations, which need not exist yet."""
        views = YamlFile(recipe_file).read(Recipe).views
        models = [region.model for view in views for region in view.regions]
        for name in (*models, *(view.calibration for view in views)):
            if name in RENDERERS:
                return cls(RENDERERS[name], tuple(view.name for view in views), seed)
        raise InputError(
            f"the parts of recipe {recipe_file.stem} cannot be rendered: it is not one of the examples "
            "that 'station recipe list' shows, or a copy of one"
        )

    def part(self, index: int) -> RenderedPart:
        """Every other part is good; the rest take the defects in turn. Views beyond the renderer's repeat its shots."""
        defects = self.renderer.defects
        defect = defects[index // 2 % len(defects)] if index % 2 else None
        rendered = self.renderer.render(self.seed * _SEEDS_PER_SET + index, defect)
        shots = dict(zip(self.views, cycle(rendered), strict=False))
        label = defect if defect and any(shot.mask.any() for shot in shots.values()) else GOOD
        return RenderedPart(f"{self.renderer.noun.replace(' ', '-')}{index:05}", label, shots)

    def write(self, folder: Path, count: int, *, masks: bool = True) -> Iterator[RenderedPart]:
        """Writes the parts, and yields each one. Parts that are measured also get a table of their true values."""
        require_empty(folder)
        folder.mkdir(parents=True, exist_ok=True)
        truth: list[dict[str, object]] = []
        with (folder / PARTS_FILE).open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["file", "part", "label", "source"])
            for part in map(self.part, range(count)):
                table.writerows(_write_shots(folder, part, masks=masks))
                truth += _truth_rows(part)
                yield part
        if truth:
            with (folder / TRUTH_FILE).open("w", newline="", encoding="utf-8") as file:
                rows = csv.DictWriter(file, list(dict.fromkeys(column for row in truth for column in row)))
                rows.writeheader()
                rows.writerows(truth)


def escape_view_name(view: str) -> str:
    """Escapes the characters of a view's name that a file's name cannot have."""
    return re.sub(r'[\x00-\x1f"%*/:<>?\\|]', lambda found: f"%{ord(found[0]):02X}", view)


def _write_shots(folder: Path, part: RenderedPart, *, masks: bool) -> Iterator[list[str]]:
    for view, shot in part.shots.items():
        label = part.label if shot.mask.any() else GOOD
        path = folder / f"{part.name}_{escape_view_name(view) if len(part.shots) > 1 else label}.tiff"
        write_rendered(path, shot.frame)
        if masks and label != GOOD:
            write_image(path.with_suffix(".png"), shot.mask)
        yield [path.name, part.name, label, "rendered"]


def _truth_rows(part: RenderedPart) -> Iterator[dict[str, object]]:
    for position, truth in enumerate(next(iter(part.shots.values())).truth, 1):
        numbers = {**dict(zip(("x_px", "y_px", "degrees"), truth.pose or (), strict=False)), **truth.values}
        names = {"part": part.name, "position": position, "label": truth.label, "verdict": truth.verdict.slug}
        yield {**names, "code": truth.code, **{name: round(value, 4) for name, value in numbers.items()}}


def masters_for(recipe: Recipe, renderer: Renderer) -> MasterCheckSettings:
    """Defines two master parts: a good one, and one with the renderer's first defect."""
    defect = renderer.defects[0]
    good = {"name": f"good {renderer.noun}", "verdict": "accept"}
    # Only a model names the class of a defect.
    has_model = any(region.model for _, region in recipe.regions)
    name = f"{renderer.noun} with {defect}" if has_model else f"bad {renderer.noun} ({defect})"
    bad = {"name": name, "verdict": _verdict_on(recipe, renderer, defect), "class": defect if has_model else None}
    return MasterCheckSettings.model_validate({"interval_minutes": _INTERVAL_MINUTES, "parts": [good, bad]})


def part_for(master: MasterPart, recipe: Recipe, rendered_set: RenderedSet) -> RenderedPart:
    """Renders a master part. If no defect gives the master's verdict, it uses the first defect, and the check fails."""
    if master.verdict == "accept":
        return rendered_set.part(0)
    defects = rendered_set.renderer.defects
    by_verdict = [kind for kind in defects if _verdict_on(recipe, rendered_set.renderer, kind) == master.verdict]
    fitting = [master.kind] if master.kind else by_verdict
    return rendered_set.part(1 + 2 * next((n for n, kind in enumerate(defects) if kind in fitting), 0))


def _verdict_on(recipe: Recipe, renderer: Renderer, defect: str) -> str:
    rules = (rule for _, region in recipe.regions for rule in region.rules)
    return next(
        (rule.verdict for rule in rules if rule.kind == defect), deserved_verdict(defect, renderer.reworked).slug
    )
