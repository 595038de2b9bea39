"""The command `station evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from station.cli.recipes.inspect import ViewOption, load_view, print_unused_colour
from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption, load_labelled
from station.cli.shared.options import DeviceOption, JsonOption, RecipeOption
from station.cli.shared.output import console, print_json
from station.cli.shared.progress import temporary_bar
from station.cli.shared.report_output import print_report
from station.domain import InputError

if TYPE_CHECKING:
    from station.datasets import Sample
    from station.quality.evaluation import Evaluation


def evaluate(
    folder: Annotated[Path, Argument(help="A folder of labelled images.")],
    recipe: RecipeOption,
    fold: Annotated[
        str | None, Option(help="Use only the images of this fold, which is one group of the parts.")
    ] = None,
    view: ViewOption = None,
    report: Annotated[Path | None, Option(dir_okay=False, help="Write an HTML report to this file.")] = None,
    escape_rate: Annotated[
        float,
        Option(
            min=0, max=0.5, help="The share of defective parts that may be accepted. The result is tested against it."
        ),
    ] = 0.02,
    false_reject_rate: Annotated[
        float, Option(min=0, max=0.5, help="The share of good parts that may be rejected or sent to rework.")
    ] = 0.05,
    include_seen: Annotated[
        bool,
        Option("--include-seen", help="Also use parts that the model was trained on. The result then looks too good."),
    ] = False,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    device: DeviceOption = "cpu",
    json: JsonOption = False,
) -> None:
    """Measure a recipe's accuracy on labelled images of parts that its model was not trained on."""
    from station.config import InferenceConfig
    from station.quality.evaluation import evaluate, write_evaluation_report

    loaded_recipe, _ = load_view(recipe, view)
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report {report}: the report is a web page, so its name must end in .html")
    labelled = load_labelled(folder, unlabelled, part_pattern)
    samples = labelled.samples if fold is None else _in_fold(labelled.samples, fold)
    print_unused_colour(loaded_recipe, [sample.image for sample in samples if sample.shows_colour][:1])
    with temporary_bar() as progress:
        task = progress.add_task("Inspecting", total=len(samples))
        result = evaluate(
            loaded_recipe,
            samples,
            InferenceConfig(device=device),
            on_image=lambda: progress.advance(task),
            escape_rate=escape_rate,
            false_reject_rate=false_reject_rate,
            include_seen=include_seen,
        )
    if json:
        print_json(result.as_json() | loaded_recipe.as_json())
    else:
        print_summary(result)
    if report:
        title = f"Recipe {loaded_recipe.title} on {folder.resolve().name}" + (f", fold {fold}" if fold else "")
        write_evaluation_report(report, result, title=title, notes=labelled.notes)
        console(stderr=json).print(f"The report is in {report}")


def _in_fold(samples: "list[Sample]", fold: str) -> "list[Sample]":
    from station.datasets.parts import require_fold, split_by_part

    folds = split_by_part(samples)
    require_fold(fold, folds, "--fold")
    return folds[fold]


def print_summary(result: "Evaluation") -> None:
    from station.quality.evaluation import evaluation_report
    from station.quality.reports import untranslated

    print_report(evaluation_report(result), untranslated)
