"""`station model`: a model made elsewhere, a faster copy of one, and a test of a device."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption, load_labelled
from station.cli.shared.options import FIRST_EXAMPLE, Device, DeviceOption, ImagesOption, JsonOption, RecipeOption
from station.cli.shared.output import console, print_json, print_lines
from station.cli.shared.progress import progress_bars
from station.domain.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from station.quality.evaluation.comparison import PipelineComparison

_MOST_LISTED = 20

app = typer.Typer(
    name="model", help="Seal a model, make a faster copy of one, or test it on a device.", no_args_is_help=True
)


@app.command()
def seal(
    folder: Annotated[Path, typer.Argument(help="The folder with model.onnx and manifest.yaml.")],
    json: JsonOption = False,
) -> None:
    """Check a model against its manifest, and add the hash and reference output that a real camera needs."""
    from station.vision.models import sealing

    manifest = sealing.seal_model(folder).manifest
    if json:
        print_json({"task": manifest.task.name, "classes": manifest.classes, "sha256": manifest.sha256})
    else:
        console().print(f"Sealed {folder}: {manifest.task} of {', '.join(manifest.classes)}, {manifest.sha256[:16]}")


@app.command()
def copy(
    folder: Annotated[Path, typer.Argument(help="Labelled images: those that the model was taught from, or new ones.")],
    recipe: RecipeOption,
    precision: Annotated[Literal["int8", "float16"], typer.Option(help="int8 for a CPU, float16 for a GPU.")] = "int8",
    device: Annotated[Device | None, typer.Option(help="Where it will run; by default openvino, or cuda.")] = None,
    out: Annotated[Path, typer.Option(help="The folder whose models/ and recipes/ get the result.")] = Path(),
    name: Annotated[str | None, typer.Option(help="Of the copy and its recipe; by default RECIPE-PRECISION.")] = None,
    region: Annotated[str | None, typer.Option(help="In a recipe of several regions, whose model to copy.")] = None,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    json: JsonOption = False,
) -> None:
    """Make a faster copy of a recipe's model in less precision, if it judges unseen parts as well."""
    if not find_spec("onnx"):
        raise InputError('a copy needs onnx; in the source folder, run: pip install ".[openvino]"')
    from station.config.station_file import InferenceConfig
    from station.inspection.model_preparation import require_device_used
    from station.recipe.loading import find_recipe, load_recipe
    from station.training.optimise.precision.copying import PrecisionCopyPlan, make_precision_copy
    from station.training.proposal.proposed_recipe import ProposedRecipe

    loaded_recipe = load_recipe(path := find_recipe(recipe))
    proposal = ProposedRecipe.starting_from(path, region)
    inference = InferenceConfig(device=device or ("openvino" if precision == "int8" else "cuda"))
    require_device_used(loaded_recipe, [proposal.region.model], inference)
    order = PrecisionCopyPlan(name or f"{loaded_recipe.name}-{precision}", out, precision, inference)
    samples = load_labelled(folder, unlabelled, part_pattern).samples
    with progress_bars() as progress:
        findings = make_precision_copy(
            samples, proposal, loaded_recipe.model_of(proposal.view, proposal.region), order, progress
        )
    if json:
        places = {"recipe": str(order.recipe_file), "model": str(order.model_folder)}
        print_json({**places, "precision": precision, "device": inference.device, "notes": findings})
    else:
        print_lines(*findings, f"The copy is {order.model_folder}, and its draft recipe {order.recipe_file}.")
        print_lines(
            f"Next: set inference.device: {inference.device} in the station file, and then release {order.name}."
        )


@app.command()
def test(
    device: DeviceOption,
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[int, typer.Option(min=1, max=100_000, help="How many; pictures come round again.")] = 60,
    json: JsonOption = False,
) -> None:
    """Judge the same parts on a device and on the CPU, and compare their verdicts and times."""
    from itertools import islice

    from station.config.station_file import InferenceConfig
    from station.inspection.model_preparation import require_device_used
    from station.inspection.pipeline import Pipeline
    from station.quality.evaluation.comparison import compare_pipelines
    from station.recipe.loading import find_recipe, load_recipe
    from station.sim.demo.part_frames import photographed_parts, rendered_parts
    from station.sim.parts.rendered_set import RenderedSet
    from station.system.image_folders import find_images

    loaded_recipe = load_recipe(path := find_recipe(recipe))
    views = [view.name for view in loaded_recipe.recipe.views]
    pictures = photographed_parts(find_images(images), views) if images else rendered_parts(RenderedSet.of(path))
    shown = (
        (part.name, {view: frame for view, frame in part.frames.items() if frame is not None})
        for part in islice(pictures, parts)
    )
    require_device_used(loaded_recipe, loaded_recipe.models, inference := InferenceConfig(device=device))
    result = compare_pipelines(Pipeline(loaded_recipe, InferenceConfig()), Pipeline(loaded_recipe, inference), shown)
    _report(result, device, json=json)
    if result.differing:
        raise CheckFailed(f"{device} does not judge as the CPU does")
    if not result.judged:
        raise CheckFailed(f"no part could be judged, so nothing was tested: {result.first.results[0].detail}")


def _report(result: "PipelineComparison", device: str, *, json: bool) -> None:
    differing = [
        f"{name}: {a.verdict.slug} ({a.reason.slug}) on the CPU, {b.verdict.slug} ({b.reason.slug}) on {device}"
        for name, a, b in result.differing
    ]
    cpu, own = result.first.as_json(), result.second.as_json()
    if json:
        counts = {"device": device, "parts": len(result.names), "judged": result.judged, "differing": differing}
        print_json({**counts, "largest_score_change": result.largest_change, "cpu_ms": cpu, "device_ms": own})
        return
    print_lines(
        *differing[:_MOST_LISTED], f"{len(result.names):,} parts, {result.judged:,} judged, {len(differing):,} differ."
    )
    print_lines(f"The largest change of a score is {result.largest_change:.6f}.")
    for name, ms in (("cpu", cpu), (device, own)):
        print_lines(
            "{}: {p50:.1f} ms from frame to verdict, at most {max:.1f}; network {network_p50:.1f}".format(name, **ms)
        )
