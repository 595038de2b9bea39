"""`station teach` and `station render`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress, track

from station.cli.common import JsonOption, console, print_json
from station.core.errors import InputError


def teach(
    folder: Annotated[Path, typer.Argument(help="Images, each defective one with a mask beside it.")],
    out: Annotated[Path, typer.Option(help="The folder whose models/ and recipes/ get the result.")] = Path(),
    name: Annotated[str | None, typer.Option(help="Of the model and the recipe; by default the folder's.")] = None,
    recipe: Annotated[str | None, typer.Option(help="The recipe whose steps and rules to start from.")] = None,
    steps: Annotated[int, typer.Option(min=20, help="Training steps for each model.")] = 2000,
    check_folds: Annotated[int, typer.Option(min=0, help="Folds to hold out in turn, for the figures.")] = 4,
    escape_rate: Annotated[float, typer.Option(min=0, max=0.5, help="Share of bad images that may pass.")] = 0.05,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet weights, downloaded once.")] = True,
    json: JsonOption = False,
) -> None:
    """Make a segmentation model, its card and a draft recipe from images with masks."""
    if missing := [module for module in ("torch", "timm", "onnx") if not find_spec(module)]:
        raise InputError(f'teaching needs {", ".join(missing)}; in the source folder, run: pip install ".[teach]"')
    from station.core.product import find_recipe
    from station.dataset.masks import read_samples
    from station.teach.card import CARD_FILE
    from station.teach.draft import Draft
    from station.teach.lesson import Lesson, Plan
    from station.teach.train import Training

    plan = Plan(name or folder.resolve().name, out, Training(steps, seed, pretrained), check_folds, escape_rate)
    if Path(plan.name).name != plan.name:
        raise InputError(f"--name {plan.name}: a name cannot be a path; use --out for the place")
    lesson = Lesson(read_samples(folder), Draft.starting_from(find_recipe(recipe) if recipe else None), plan)
    with Progress(console=console(stderr=True)) as progress:
        task = progress.add_task("Training", total=lesson.total_steps)
        report = lesson.run(lambda: progress.advance(task))
    if json:
        print_json(report.as_json())
    else:
        console().print((out / "models" / plan.name / CARD_FILE).read_text("utf-8"))
        console().print(f"The draft recipe is {report.recipe}")


def render(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder. Each part takes 5 MB.")],
    parts: Annotated[int, typer.Option(min=1, max=10_000)] = 20,
    seed: Annotated[int, typer.Option(min=0, help="The shipped model was taught on seed 1.")] = 0,
) -> None:
    """Write rendered valve spools, with masks and labels."""
    from station.sim.samples import write_spools

    for _ in track(write_spools(folder, parts, seed), "Rendering", parts, console=console(stderr=True)):
        pass
