"""The command `station render`."""

from pathlib import Path
from typing import Annotated

from rich.progress import track
from typer import Argument, Option

from station.cli.shared.options import FIRST_EXAMPLE, RecipeOption
from station.cli.shared.output import console, print_lines
from station.domain import InputError

_MIN_PX, _MAX_PX = 256, 8192


def render(
    folder: Annotated[Path, Argument(help="A new or empty folder. Each part takes up to 5 MB.")],
    recipe: RecipeOption = FIRST_EXAMPLE,
    parts: Annotated[int, Option(min=1, max=10_000, help="The number of parts. Every second one is defective.")] = 20,
    seed: Annotated[
        int, Option(min=0, help="The random seed. A model's card lists the seeds that it was trained on.")
    ] = 0,
    targets: Annotated[
        tuple[int, int] | None,
        Option(metavar="WIDTH HEIGHT", help="Draw the four calibration targets instead, with this size in pixels."),
    ] = None,
) -> None:
    """Draw artificial parts for one of the example recipes, with their masks and labels."""
    if targets:
        _render_targets(folder, targets)
        return
    from station.recipe import find_recipe
    from station.sim.parts import RenderedSet

    written = RenderedSet.of(find_recipe(recipe), seed).write(folder, parts)
    for _ in track(written, "Rendering", parts, console=console(stderr=True)):
        pass


def _render_targets(folder: Path, size: tuple[int, int]) -> None:
    if not all(_MIN_PX <= side <= _MAX_PX for side in size):
        raise InputError(f"--targets: each side must be from {_MIN_PX} to {_MAX_PX} pixels")
    from station.sim import write_calibration_targets

    pitch_mm = write_calibration_targets(folder, size)
    print_lines(f"Wrote a target for each calibration step to {folder}. For the scale, give --pitch {pitch_mm:g}.")
