"""The belt of a demo that people operate: it brings what the station is set up for, or asks for."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle

from station.config.station_file import StationContext
from station.config.yaml_file import YamlFile
from station.domain.arrays import Array
from station.domain.errors import InputError
from station.domain.plc_interface import StationState
from station.domain.status import LineStatus
from station.recipe.library import RecipeLibrary
from station.recipe.schema import Recipe
from station.sim.demo.drift import SimulatedDrift
from station.sim.demo.emulator_images import EmulatorImages
from station.sim.demo.part_frames import PartFrames, rendered_parts
from station.sim.parts.masters import part_for
from station.sim.parts.rendered_set import RenderedSet
from station.store.recipe_archive import load_archived_recipe


@dataclass(frozen=True)
class PartRequest:
    """What belongs in front of the cameras. `captured` is the recipe of a capture, if it is not the active one."""

    recipe: str
    version: str
    master: str | None
    captured: str | None

    @classmethod
    def of(cls, status: LineStatus) -> "PartRequest":
        master = status.masters.load if status.masters and status.state == StationState.CHECKING_MASTERS else None
        captured = status.capture.recipe if status.capture and status.capture.running else None
        return cls(status.recipe.name, status.recipe.version, master, captured or None)


@dataclass(frozen=True)
class PartSupply:
    """One recipe's parts. Only rendered ones have `samples`, to take masters from."""

    recipe: str
    parts: Iterator[PartFrames]
    samples: RenderedSet | None = None


class DemoBelt:
    """`wear` spoils the pictures of the first recipe."""

    def __init__(self, context: StationContext, first: PartSupply, wear: SimulatedDrift | None) -> None:
        self._context = context
        self._first = self._stock = first
        self._wear = wear

    def bring(self, order: PartRequest) -> str:
        """Put the next part in view, and return what to call it."""
        name = order.captured or order.recipe
        recipe, stock = self._recipe(order), self._stock_of(name)
        masters = {master.name: master for master in recipe.masters.parts} if recipe.masters else {}
        if order.master and stock.samples:
            shots = part_for(masters[order.master], recipe, stock.samples).shots
            part = PartFrames(f"master: {order.master}", {view: shot.frame for view, shot in shots.items()})
        else:
            part = next(stock.parts)
        frames = _by_view(recipe, part.frames)
        if self._wear and name == self._first.recipe:
            self._wear.parts += 1
            frames = {view: self._wear.spoil(frame) for view, frame in frames.items()}
        EmulatorImages(self._context.folder).present(recipe, frames)
        return part.name

    def _recipe(self, order: PartRequest) -> Recipe:
        """The archive has what runs, whatever has been done to its file since."""
        if order.captured:
            with suppress(InputError):
                return YamlFile(RecipeLibrary.of(self._context).recipe(order.captured)).read(Recipe)
        return load_archived_recipe(self._context, order.version).recipe

    def _stock_of(self, name: str) -> PartSupply:
        """A recipe that no renderer knows was most likely taught on what is on the belt, so that keeps coming."""
        if name == self._first.recipe:
            self._stock = self._first
        elif name != self._stock.recipe:
            with suppress(InputError):
                samples = RenderedSet.of(RecipeLibrary.of(self._context).recipe(name))
                self._stock = PartSupply(name, rendered_parts(samples), samples)
        return self._stock


def _by_view(recipe: Recipe, frames: Mapping[str, Array | None]) -> dict[str, Array | None]:
    """A view that was added or renamed since the pictures were made takes another's."""
    others = cycle(frames.values())
    return {view.name: frames.get(view.name, other) for view, other in zip(recipe.views, others, strict=False)}
