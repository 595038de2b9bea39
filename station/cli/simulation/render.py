"""`station render`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from station.cli.shared.options import FIRST_EXAMPLE, RecipeOption
from station.cli.shared.output import console, print_lines
from station.domain.errors import InputError

_LEAST_PX, _MOST_PX = 256, 8192


def render(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder. Each part takes up to 5 MB.")],
    recipe: RecipeOption = FIRST_EXAMPLE,
    parts: Annotated[int, typer.Option(min=1, max=10_000)] = 20,
    seed: Annotated[int, typer.Option(min=0, help="A model's card names the seeds that it has seen.")] = 0,
    targets: Annotated[
        tuple[int, int] | None,
        typer.Option(metavar="WIDTH HEIGHT", help="Write the four calibration targets instead, of this size."),
    ] = None,
) -> None:
    """Write rendered parts of a shipped recipe, with masks and labels; or calibration targets."""
    if targets:
        _render_targets(folder, targets)
        return
    from station.recipe.loading import find_recipe
    from station.sim.parts.rendered_set import RenderedSet

    written = RenderedSet.of(find_recipe(recipe), seed).write(folder, parts)
    for _ in track(written, "Rendering", parts, console=console(stderr=True)):
        pass


def _render_targets(folder: Path, size: tuple[int, int]) -> None:
    if not all(_LEAST_PX <= side <= _MOST_PX for side in size):
        raise InputError(f"--targets: each side must be from {_LEAST_PX} to {_MOST_PX} pixels")
    from station.sim.calibration_targets import write_calibration_targets

    pitch_mm = write_calibration_targets(folder, size)
    print_lines(f"Wrote a target for each calibration step to {folder}. For the scale, give --pitch {pitch_mm:g}.")
