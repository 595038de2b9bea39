"""The commands of `station model`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption, load_labelled
from station.cli.shared.options import (
    FIRST_EXAMPLE,
    Device,
    DeviceOption,
    ImagesOption,
    JsonOption,
    RecipeOption,
)
from station.cli.shared.output import print_json, print_lines, print_result
from station.cli.shared.progress import progress_bars
from station.domain import CheckFailed, InputError

if TYPE_CHECKING:
    from station.quality.evaluation import PipelineComparison

_MAX_LISTED = 20

app = typer.Typer(
    name="model",
    no_args_is_help=True,
    help="Seal a model that was trained elsewhere, make a faster copy of a model, or test a runtime.",
)


@app.command()
def seal(
    folder: Annotated[Path, Argument(help="The folder with model.onnx and manifest.yaml.")],
    json: JsonOption = False,
) -> None:
    """Check a model that was trained elsewhere, and complete its manifest.

    This adds the file's hash and a reference output. A line with real cameras runs only sealed models.
    """
    from station.vision.models import seal_model

    manifest = seal_model(folder).manifest
    text = f"Sealed {folder}: {manifest.task} of {', '.join(manifest.classes)}, {manifest.sha256[:16]}"
    print_result(json, {"task": manifest.task.name, "classes": manifest.classes, "sha256": manifest.sha256}, text)


@app.command()
def copy(
    folder: Annotated[Path, Argument(help="A folder of labelled images: the model's training images, or new ones.")],
    recipe: RecipeOption,
    precision: Annotated[
        Literal["int8", "float16"], Option(help="The precision of the copy: int8 for a CPU, float16 for a GPU.")
    ] = "int8",
    device: Annotated[
        Device | None,
        Option(help="The runtime that the copy will use.", show_default="openvino for int8, cuda for float16"),
    ] = None,
    out: Annotated[Path, Option(help="Write the copy into models/ and recipes/ in this folder.")] = Path(),
    name: Annotated[
        str | None, Option(help="The name of the copy and of its recipe.", show_default="RECIPE-PRECISION")
    ] = None,
    region: Annotated[str | None, Option(help="The region whose model to copy, if the recipe has several.")] = None,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    json: JsonOption = False,
) -> None:
    """Make a faster copy of a recipe's model, with lower numerical precision.

    The copy is kept only if it inspects unseen parts as well as the original does.
    """
    if not find_spec("onnx"):
        raise InputError('a copy needs the package onnx. In the source folder, run: pip install ".[openvino]"')
    from station.config import InferenceConfig
    from station.inspection import require_device_used
    from station.recipe import find_recipe, load_recipe
    from station.training.optimise import PrecisionCopyPlan, make_precision_copy
    from station.training.proposal import ProposedRecipe

    loaded_recipe = load_recipe(path := find_recipe(recipe))
    proposal = ProposedRecipe.starting_from(path, region)
    inference = InferenceConfig(device=device or ("openvino" if precision == "int8" else "cuda"))
    require_device_used(loaded_recipe, [proposal.region.required_model], inference)
    plan = PrecisionCopyPlan(name or f"{loaded_recipe.name}-{precision}", out, precision, inference)
    samples = load_labelled(folder, unlabelled, part_pattern).samples
    with progress_bars() as progress:
        notes = make_precision_copy(
            samples, proposal, loaded_recipe.model_of(proposal.view, proposal.region), plan, progress
        )
    if json:
        places = {"recipe": str(plan.recipe_file), "model": str(plan.model_folder)}
        print_json({**places, "precision": precision, "device": inference.device, "notes": notes})
    else:
        print_lines(*notes, f"The copy is {plan.model_folder}, and its new recipe is {plan.recipe_file}.")
        print_lines(
            f"Next: set inference.device: {inference.device} in the station file, and then release {plan.name}."
        )


@app.command()
def test(
    device: DeviceOption,
    recipe: RecipeOption = FIRST_EXAMPLE,
    images: ImagesOption = None,
    parts: Annotated[
        int, Option(min=1, max=100_000, help="The number of parts. Images are repeated if there are fewer.")
    ] = 60,
    json: JsonOption = False,
) -> None:
    """Inspect the same parts with a runtime and with the default one, and compare the verdicts and the times.

    The exit code is 1 if a verdict differs.
    """
    from itertools import islice

    from station.config import InferenceConfig
    from station.inspection import OfflineRecipe, PartInMemory, require_device_used
    from station.quality.evaluation import compare_pipelines
    from station.recipe import find_recipe, load_recipe
    from station.sim.demo import photographed_parts, rendered_parts
    from station.sim.parts import RenderedSet
    from station.system import find_images

    loaded_recipe = load_recipe(path := find_recipe(recipe))
    views = [view.name for view in loaded_recipe.recipe.views]
    pictures = photographed_parts(find_images(images), views) if images else rendered_parts(RenderedSet.of(path))
    named_frames = (
        (part.name, PartInMemory({}, {view: frame for view, frame in part.frames.items() if frame is not None}))
        for part in islice(pictures, parts)
    )
    require_device_used(loaded_recipe, loaded_recipe.models, inference := InferenceConfig(device=device))
    result = compare_pipelines(
        OfflineRecipe(loaded_recipe, InferenceConfig()), OfflineRecipe(loaded_recipe, inference), named_frames
    )
    _print_comparison(result, device, json=json)
    if result.differing:
        raise CheckFailed(f"{device} does not give the same verdicts as the CPU")
    if not result.judged:
        raise CheckFailed(f"no part could be inspected, so nothing was tested: {result.first.results[0].detail}")


def _print_comparison(result: "PipelineComparison", device: str, *, json: bool) -> None:
    differing = [
        f"{name}: {a.verdict.slug} ({a.reason.slug}) on the CPU, {b.verdict.slug} ({b.reason.slug}) on {device}"
        for name, a, b in result.differing
    ]
    cpu, other = result.first.as_json(), result.second.as_json()
    if json:
        counts = {"device": device, "parts": len(result.names), "judged": result.judged, "differing": differing}
        print_json({**counts, "largest_score_change": result.largest_change, "cpu_ms": cpu, "device_ms": other})
        return
    print_lines(
        *differing[:_MAX_LISTED], f"{len(result.names):,} parts, {result.judged:,} judged, {len(differing):,} differ."
    )
    print_lines(f"The largest change of a score is {result.largest_change:.6f}.")
    for name, ms in (("cpu", cpu), (device, other)):
        print_lines(
            "{}: {p50:.1f} ms from frame to verdict, at most {max:.1f}. Network: {network_p50:.1f} ms".format(
                name, **ms
            )
        )
