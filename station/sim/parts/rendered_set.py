"""A recipe's rendered parts: one by one for the demo, or as a labelled folder for teaching."""

import csv
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

from station.config.yaml_file import YamlFile
from station.domain.errors import InputError
from station.recipe.schema import Recipe
from station.sim.parts.catalogue import RENDERERS
from station.sim.parts.renderer import RenderedView, Renderer
from station.system.image_files import write_image, write_rendered
from station.system.image_folders import PARTS_FILE, require_empty
from station.vision.model_spec import GOOD

_SEEDS_PER_SET = 1_000_000


@dataclass(frozen=True)
class RenderedPart:
    """`shots` are keyed by view. The part is good unless one of them shows its defect."""

    name: str
    label: str
    shots: Mapping[str, RenderedView]


@dataclass(frozen=True)
class RenderedSet:
    """Sets with different seeds share no part."""

    renderer: Renderer
    views: tuple[str, ...]
    seed: int

    @classmethod
    def of(cls, recipe_file: Path, seed: int = 0) -> "RenderedSet":
        """The recipe's models say what it looks at. They need not exist yet."""
        views = YamlFile(recipe_file).read(Recipe).views
        for model in (region.model for view in views for region in view.regions):
            if model in RENDERERS:
                return cls(RENDERERS[model], tuple(view.name for view in views), seed)
        raise InputError(
            f"the parts of recipe {recipe_file.stem} cannot be rendered: it uses none of the shipped models, "
            "which 'station recipe list' shows"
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
        """Write the parts, yielding each."""
        require_empty(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / PARTS_FILE).open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["file", "part", "label", "source"])
            for part in map(self.part, range(count)):
                table.writerows(_write_shots(folder, part, masks=masks))
                yield part


def in_file_names(view: str) -> str:
    """A view's name is any text, and may hold what a file's cannot."""
    return re.sub(r'[\x00-\x1f"%*/:<>?\\|]', lambda found: f"%{ord(found[0]):02X}", view)


def _write_shots(folder: Path, part: RenderedPart, *, masks: bool) -> Iterator[list[str]]:
    for view, shot in part.shots.items():
        label = part.label if shot.mask.any() else GOOD
        path = folder / f"{part.name}_{in_file_names(view) if len(part.shots) > 1 else label}.tiff"
        write_rendered(path, shot.frame)
        if masks and label != GOOD:
            write_image(path.with_suffix(".png"), shot.mask)
        yield [path.name, part.name, label, "rendered"]
