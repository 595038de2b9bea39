"""`station render`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from station.cli.common import console


def render(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder. Each part takes 5 MB.")],
    parts: Annotated[int, typer.Option(min=1, max=10_000)] = 20,
    seed: Annotated[int, typer.Option(min=0, help="The shipped model was taught on seed 1.")] = 0,
) -> None:
    """Write rendered valve spools, with masks and labels."""
    from station.sim.samples import write_spools

    for _ in track(write_spools(folder, parts, seed), "Rendering", parts, console=console(stderr=True)):
        pass
