"""`station render`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from station.cli.common import FIRST_EXAMPLE, RecipeOption, console


def render(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder. Each part takes up to 5 MB.")],
    recipe: RecipeOption = FIRST_EXAMPLE,
    parts: Annotated[int, typer.Option(min=1, max=10_000)] = 20,
    seed: Annotated[int, typer.Option(min=0, help="A model's card names the seeds that it has seen.")] = 0,
) -> None:
    """Write rendered parts of a shipped recipe, with masks and labels."""
    from station.core.product import find_recipe
    from station.sim.samples import Samples

    written = Samples.of(find_recipe(recipe), seed).write(folder, parts)
    for _ in track(written, "Rendering", parts, console=console(stderr=True)):
        pass
