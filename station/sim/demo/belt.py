"""Brings the parts that the interactive demo's station needs, and can make their images drift."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Literal

from station.config import StationContext, YamlFile
from station.domain import Array, InputError, LineStatus, StationState
from station.quality import defocused, faded
from station.recipe import Recipe, RecipeLibrary
from station.sim.demo.emulator_images import EmulatorImages
from station.sim.demo.part_frames import PartFrames, rendered_parts
from station.sim.parts.rendered_set import RenderedSet, part_for
from station.store import load_archived_recipe

DriftCause = Literal["lamp", "focus"]

_STEADY_PARTS = 20
_WORN_OUT_PARTS = 400
_MOST_FADING = 0.9
_MOST_BLUR_PX = 4


@dataclass
class SimulatedDrift:
    """Dims the lamp or blurs the lens a little more with each part, until it is `repaired`."""

    cause: DriftCause
    parts: int = 0
    repaired: bool = False

    def degrade(self, frame: Array | None) -> Array | None:
        share = 0 if self.repaired else min(1, (self.parts - _STEADY_PARTS) / _WORN_OUT_PARTS)
        if frame is None or share <= 0:
            return frame
        if self.cause == "lamp":
            return faded(frame, 1 - _MOST_FADING * share, self.parts)
        return defocused(frame, _MOST_BLUR_PX * share, self.parts)


@dataclass(frozen=True)
class PartRequest:
    """Says which part belongs in front of the cameras. `captured` is a capture's recipe, if it is another one."""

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
    """Supplies one recipe's parts. Only rendered parts have `rendered_set`, from which masters are taken."""

    recipe: str
    parts: Iterator[PartFrames]
    rendered_set: RenderedSet | None = None


class DemoBelt:
    """Puts the requested part in front of the cameras. The drift affects only the first recipe's images."""

    def __init__(self, context: StationContext, first: PartSupply, drift: SimulatedDrift | None) -> None:
        self._context = context
        self._first = self._supply = first
        self._drift = drift

    def present_next(self, request: PartRequest) -> str:
        """Puts the next part in view, and returns its name."""
        name = request.captured or request.recipe
        recipe, supply = self._recipe(request), self._supply_for(name)
        masters = {master.name: master for master in recipe.masters.parts} if recipe.masters else {}
        if request.master and supply.rendered_set:
            shots = part_for(masters[request.master], recipe, supply.rendered_set).shots
            part = PartFrames(f"master: {request.master}", {view: shot.frame for view, shot in shots.items()})
        else:
            part = next(supply.parts)
        frames = _by_view(recipe, part.frames)
        if self._drift and name == self._first.recipe:
            self._drift.parts += 1
            frames = {view: self._drift.degrade(frame) for view, frame in frames.items()}
        EmulatorImages(self._context.folder).present(recipe, frames)
        return part.name

    def _recipe(self, request: PartRequest) -> Recipe:
        """The running recipe comes from the archive, because its file may have been edited."""
        if request.captured:
            with suppress(InputError):
                return YamlFile(RecipeLibrary.of(self._context).recipe(request.captured)).read(Recipe)
        return load_archived_recipe(self._context, request.version).recipe

    def _supply_for(self, name: str) -> PartSupply:
        """If no renderer knows the recipe, it was probably trained on the current parts. So these continue."""
        if name == self._first.recipe:
            self._supply = self._first
        elif name != self._supply.recipe:
            with suppress(InputError):
                rendered_set = RenderedSet.of(RecipeLibrary.of(self._context).recipe(name))
                self._supply = PartSupply(name, rendered_parts(rendered_set), rendered_set)
        return self._supply


def _by_view(recipe: Recipe, frames: Mapping[str, Array | None]) -> dict[str, Array | None]:
    """A view that was added or renamed after the frames were made gets the frame of another view."""
    others = cycle(frames.values())
    return {view.name: frames.get(view.name, other) for view, other in zip(recipe.views, others, strict=False)}
