"""`station teach`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Literal

import typer

from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption, load_labelled
from station.cli.shared.options import Device, JsonOption
from station.cli.shared.output import console, print_json
from station.cli.shared.progress import progress_bars
from station.domain.errors import InputError

_TaskName = Literal["segmentation", "instances", "boxes", "classification", "anomaly"]
_NetworkName = Literal["compact", "mm-net", "mask-rcnn", "resnet-et", "fcos", "dense-unet"]


def teach(
    folder: Annotated[Path, typer.Argument(help="Labelled images, or good images alone.")],
    out: Annotated[Path, typer.Option(help="The folder whose models/ and recipes/ get the result.")] = Path(),
    name: Annotated[str | None, typer.Option(help="Of the model and the recipe; by default the folder's.")] = None,
    recipe: Annotated[str | None, typer.Option(help="The recipe whose steps and rules to start from.")] = None,
    region: Annotated[str | None, typer.Option(help="In a recipe of several regions, the one to teach.")] = None,
    task: Annotated[_TaskName | None, typer.Option(help="By default it follows from the labels.")] = None,
    network: Annotated[_NetworkName, typer.Option(help="A published network in place of the compact one.")] = "compact",
    depth: Annotated[Literal[18, 50, 101] | None, typer.Option(help="Of a published network's ResNet.")] = None,
    beside: Annotated[
        bool, typer.Option("--beside", help="Teach an anomaly model, to run beside the recipe's own model.")
    ] = False,
    slim: Annotated[bool, typer.Option("--slim", help="Make a faster copy of the recipe's model.")] = False,
    escape_rate: Annotated[float, typer.Option(min=0, max=0.5, help="Share of bad parts that may pass.")] = 0.05,
    false_reject_rate: Annotated[
        float, typer.Option(min=0, max=0.5, help="Share of good parts that may be rejected outright.")
    ] = 0.05,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    check_folds: Annotated[int, typer.Option(min=0, help="Folds to hold out in turn, for the figures.")] = 4,
    hold_out: Annotated[str | None, typer.Option(help="Make one model only, without this fold.")] = None,
    steps: Annotated[int | None, typer.Option(min=20, max=10**6, help="Training steps for each model.")] = None,
    batch: Annotated[int | None, typer.Option(min=2, max=256, help="Images in a training step.")] = None,
    scale: Annotated[float | None, typer.Option(min=0.01, max=8, help="Resize regions by this factor.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same model.")] = 0,
    backbone: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="ImageNet weights, for a PC with no internet.")
    ] = None,
    pretrained: Annotated[bool, typer.Option(help="Start from ImageNet weights, downloaded once.")] = True,
    device: Annotated[Device, typer.Option(help="Where the exported model is checked and measured.")] = "cpu",
    json: JsonOption = False,
) -> None:
    """Make a model, its report and a draft recipe from a folder of images. Run it again to resume."""
    if missing := [module for module in ("torch", "torchvision", "timm", "onnx") if not find_spec(module)]:
        remedy = 'in the source folder, run: pip install ".[teach]"; or put [teach] after the name of the wheel'
        raise InputError(f"teaching needs {', '.join(missing)}; {remedy}")
    from station.vision.tasks.table import task_named

    if beside and (not recipe or (task and not task_named(task).good_parts_only)):
        raise InputError("--beside teaches an anomaly model for the recipe that --recipe names")
    if slim and (not recipe or beside or task or network != "compact" or scale or not (check_folds or hold_out)):
        raise InputError(
            "--slim copies the model of --recipe, and checks the copy on held-out parts; "
            "it takes no --task, --network, --scale, --beside or --check-folds 0"
        )
    if backbone and not pretrained:
        raise InputError("give either --backbone or --no-pretrained")
    from station.config.station_file import InferenceConfig
    from station.datasets.reading.captures import enclosing_station, recipe_of_capture
    from station.recipe.loading import find_recipe, load_recipe
    from station.training.proposal.proposed_recipe import ProposedRecipe

    task_name = _task_of(network, "anomaly" if beside else task, resnet=bool(depth), weights=bool(backbone))
    start = find_recipe(recipe) if recipe else None
    proposal = ProposedRecipe.starting_from(start, region, recipe_of_capture(folder), enclosing_station(folder))
    if beside and recipe:
        load_recipe(find_recipe(recipe))
    slim_of = load_recipe(start).model_of(proposal.view, proposal.region) if slim and start else None
    if slim_of:
        from station.training.optimise.slim.loading import load_compact_network

        load_compact_network(slim_of)  # refuses a model that cannot be slimmed, before the images are read
    labelled = load_labelled(folder, unlabelled, part_pattern)

    from station.cli.recipes.evaluate import print_summary
    from station.training.networks.backbone import Backbone
    from station.training.run import training_run
    from station.training.run.model_card import TRAINING_REPORT_FILE
    from station.training.run.plan import TrainingPlan

    plan = TrainingPlan(
        name=name or folder.resolve().name + ("-anomaly" if beside else "-slim" if slim else ""),
        out=out,
        task=slim_of.manifest.task if slim_of else task_named(task_name or labelled.task),
        backbone=Backbone(pretrained, backbone, depth),
        network=None if network == "compact" else network,
        inference=InferenceConfig(device=device),
        steps=steps,
        batch=batch,
        scale=scale,
        seed=seed,
        check_folds=check_folds,
        hold_out=hold_out,
        escape_rate=escape_rate,
        false_reject_rate=false_reject_rate,
        beside=beside,
        slim_of=slim_of,
    )
    with progress_bars() as progress:
        progress.tell(f"Teaching {plan.task} from {len(labelled.samples):,} images")
        taught = training_run.run_training(labelled.samples, proposal, plan, progress, labelled.notes)
    if json:
        print_json(taught.as_json())
        return
    if taught.evaluation:
        print_summary(taught.evaluation)
    console().print(f"\n{taught.standing}\n\nModel: {plan.model_folder}\nDraft recipe: {plan.recipe_file}")
    if taught.evaluation:
        console().print(f"Report: {plan.model_folder / TRAINING_REPORT_FILE}")
    console().print(f"Next: set the draft's camera, exposure and rules, calibrate, and release {plan.name}.")


def _task_of(network: str, task: str | None, *, resnet: bool, weights: bool) -> str | None:
    """A published network has one task, and only some options apply to it."""
    if network == "compact":
        if resnet:
            raise InputError("--depth is for a published network's ResNet; name one with --network")
        return task
    from station.training.networks.table import PUBLISHED_NETWORKS

    kind = PUBLISHED_NETWORKS[network]
    if task not in (None, kind.task.name):
        raise InputError(f"--network {network} does {kind.task}, not {task}")
    if not kind.depth and (resnet or weights):
        raise InputError(
            f"--network {network} has no ResNet and starts from random weights; drop --depth or --backbone"
        )
    return kind.task.name
