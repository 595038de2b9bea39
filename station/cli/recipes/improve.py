"""The command `station improve`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Table
from typer import Argument, Exit, Option

from station.cli.recipes.teach import require_training_extra
from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption
from station.cli.shared.options import FolderArgument, JsonOption, current_actor, load_station
from station.cli.shared.output import CHECK_FAILED, console, print_json, print_lines
from station.cli.shared.progress import progress_bars
from station.domain import InputError

if TYPE_CHECKING:
    from station.config import StationContext
    from station.operations.improvement import ModelComparison
    from station.operations.recipes import RecipeDraft
    from station.training.improvement import Improvement

_REMEMBERED = "as the present model"


def improve(
    name: Annotated[str, Argument(help="The name of the recipe, from 'station recipe list'.")],
    folder: FolderArgument = Path(),
    add: Annotated[
        list[Path] | None,
        Option(help="Add this capture, or this folder of labelled images, to the training set. Repeatable."),
    ] = None,
    remove: Annotated[
        list[Path] | None, Option(help="Take this folder out of the training set. Its files stay. Repeatable.")
    ] = None,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    region: Annotated[
        str | None, Option(help="The region to improve, such as rim or top/rim, if several have a model.")
    ] = None,
    beside: Annotated[
        bool, Option("--beside", help="Improve the anomaly model that runs beside the region's own model.")
    ] = False,
    task: Annotated[
        str | None, Option(help="Change the kind of model, such as to classification.", show_default=_REMEMBERED)
    ] = None,
    escape_rate: Annotated[
        float | None,
        Option(min=0, max=0.5, help="The share of defective parts that may be accepted.", show_default=_REMEMBERED),
    ] = None,
    false_reject_rate: Annotated[
        float | None,
        Option(min=0, max=0.5, help="The share of good parts that may be stopped.", show_default=_REMEMBERED),
    ] = None,
    steps: Annotated[
        int | None,
        Option(min=20, max=10**6, help="The number of training steps for each model.", show_default=_REMEMBERED),
    ] = None,
    backbone: Annotated[
        list[Path] | None,
        Option(
            exists=True,
            dir_okay=False,
            help="A file of pretrained weights, for a PC with no internet. Repeat it for each file.",
        ),
    ] = None,
    even_if_worse: Annotated[
        bool, Option("--even-if-worse", help="Save the new model in the recipe even if it is worse.")
    ] = False,
    json: JsonOption = False,
) -> None:
    """Teach a recipe's model again, with the parts that are marked as wrong and with new images.

    The recipe keeps its name, number and rules. If the new model is worse, the recipe is not changed.
    """
    require_training_extra()
    if (unlabelled or part_pattern) and not add:
        raise InputError("--unlabelled and --part-pattern apply to the folders that you give with --add")
    from station.datasets.reading import ImageFolder
    from station.training import improvement

    context = load_station(folder)
    options = {"escape_rate": escape_rate, "false_reject_rate": false_reject_rate, "steps": steps}
    request = improvement.ImprovementRequest(
        recipe=name,
        region=region,
        beside=beside,
        add=[ImageFolder(_folder_or_capture(context, path), unlabelled, part_pattern) for path in add or ()],
        remove=[_folder_or_capture(context, path) for path in remove or ()],
        task=task,
        backbone=tuple(backbone or ()),
        options={key: value for key, value in options.items() if value is not None},
        even_if_worse=even_if_worse,
    )
    with progress_bars() as progress:
        done = improvement.improve(context, current_actor(), request, progress)
    if json:
        print_json(done.as_json())
    else:
        _print_outcome(done)
    if done.comparison and not done.saved:
        raise Exit(CHECK_FAILED)


def _folder_or_capture(context: "StationContext", path: Path) -> Path:
    from station.store.images import captures_folder

    return next((each for each in (path, captures_folder(context) / path) if each.is_dir()), path)


def _print_outcome(done: "Improvement") -> None:
    from station.training.run import TRAINING_REPORT_FILE

    name, changes = done.present.loaded_recipe.name, done.changes
    print_lines(done.summary, style="bold")
    print_lines(
        f"The training set has {len(done.images.samples):,} images, of which {len(done.images.marked):,} are of marked "
        f"parts. New: {changes.added:,}. With a changed label: {changes.relabelled:,}. Removed: {changes.removed:,}."
    )
    if done.comparison:
        print_lines("", f"On {len(done.comparison.after.scored):,} images of parts that neither model has seen:")
        console().print(_table(done.comparison))
        print_lines(*done.comparison.missed_aims)
    if done.notes:
        print_lines("", *(f"note: {note}" for note in done.notes))
    if not (done.model_folder and done.draft):
        print_lines("", "Next: mark the parts that got a wrong verdict, or give a new sorted capture with --add.")
        return
    print_lines("", f"New model: {done.model_folder}", f"Report: {done.model_folder / TRAINING_REPORT_FILE}")
    if not done.saved:
        print_lines("Next: look at the mistakes in the report, correct any wrong label, and run this command again.")
        return
    print_lines(
        "",
        *changed_values(done.draft),
        "",
        "The running line is not changed. Release the new version before the station is restarted:",
        f"  station recipe release {name} --images CAPTURE",
        f"  station recipe use {name}",
        f"To go back instead: station recipe restore {name}",
    )


def changed_values(draft: "RecipeDraft") -> Iterator[str]:
    yield f"Changes in {draft.file.target}:"
    for each in draft.differences:
        before, after = ("none" if value is None else value for value in (each.before, each.after))
        yield f"  {each.key}: from {before} to {after}"


def _table(comparison: "ModelComparison") -> Table:
    table, sides = Table("", "Before", "After", box=None), (comparison.before, comparison.after)
    for title, errors in (
        ("marked parts", [s.on_marked for s in sides]),
        ("other parts", [s.on_others for s in sides]),
    ):
        if errors[0].escapes.images.total:
            table.add_row(f"Escapes, {title}", *(str(each.escapes.images) for each in errors))
        if errors[0].false_rejects.images.total:
            table.add_row(f"False rejects, {title}", *(str(each.false_rejects.images) for each in errors))
    if any(side.on_all.faults for side in sides):
        table.add_row("Could not be inspected", *(f"{side.on_all.faults:,}" for side in sides))
    if rankings := [f"{side.on_all.ranking.auroc:.3f}" for side in sides if side.on_all.ranking]:
        table.add_row("AUROC", *rankings)
    if totals := [side.damage.total for side in sides if side.damage]:
        table.add_row("Painted damage caught", *(f"{total.caught} of {total.painted}" for total in totals))
    return table
