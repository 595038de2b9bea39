"""The command `station teach`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from station.cli.shared.labelled_images import PartPatternOption, UnlabelledOption, load_labelled
from station.cli.shared.options import Device, JsonOption
from station.cli.shared.output import console, print_json
from station.cli.shared.progress import progress_bars
from station.domain import InputError

if TYPE_CHECKING:
    from station.training.run import TrainingPlan, TrainingResult


def teach(
    folder: Annotated[Path, Argument(help="A folder of labelled images, or of good images only.")],
    out: Annotated[Path, Option(help="Write the result into models/ and recipes/ in this folder.")] = Path(),
    name: Annotated[
        str | None, Option(help="The name of the model and of the recipe.", show_default="the folder's name")
    ] = None,
    recipe: Annotated[str | None, Option(help="Start from this recipe, and keep its steps and rules.")] = None,
    region: Annotated[
        str | None, Option(help="The region to train for, such as rim or top/rim, if there are several.")
    ] = None,
    task: Annotated[
        str | None,
        Option(
            help="The kind of model, such as segmentation, instances, boxes, classification or anomaly.",
            show_default="chosen from the labels",
        ),
    ] = None,
    network: Annotated[
        str | None,
        Option(
            help="The fastest is compact. The published ones are mm-net, mask-rcnn, resnet-et, fcos, dense-unet.",
            show_default="the most accurate that fits the time",
        ),
    ] = None,
    budget_ms: Annotated[
        int | None,
        Option(
            min=1,
            max=60_000,
            help="The time for inspecting one part. Give it if the parts follow each other faster than the deadline.",
            show_default="the recipe's deadline_ms, or 500",
        ),
    ] = None,
    patches: Annotated[
        int | None,
        Option(min=36, max=1600, help="The size of the feature model.", show_default="as large as the time allows"),
    ] = None,
    depth: Annotated[
        Literal[18, 50, 101] | None, Option(help="The number of layers in a published network's ResNet.")
    ] = None,
    beside: Annotated[
        bool, Option("--beside", help="Train an anomaly model that runs beside the model of --recipe.")
    ] = False,
    slim: Annotated[bool, Option("--slim", help="Train a smaller, faster copy of the model of --recipe.")] = False,
    escape_rate: Annotated[
        float, Option(min=0, max=0.5, help="The share of defective parts that may be accepted.")
    ] = 0.02,
    false_reject_rate: Annotated[
        float, Option(min=0, max=0.5, help="The share of good parts that may be rejected or sent to rework.")
    ] = 0.05,
    unlabelled: UnlabelledOption = None,
    part_pattern: PartPatternOption = None,
    check_folds: Annotated[
        int, Option(min=0, help="The number of folds (groups of parts) to leave out in turn, to measure the accuracy.")
    ] = 4,
    hold_out: Annotated[
        str | None, Option(help="Train only one model, and measure its accuracy on this fold, which it does not see.")
    ] = None,
    steps: Annotated[int | None, Option(min=20, max=10**6, help="The number of training steps for each model.")] = None,
    batch: Annotated[int | None, Option(min=2, max=256, help="The number of images in each training step.")] = None,
    scale: Annotated[
        float | None, Option(min=0.01, max=8, help="Resize the regions by this factor for the model.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**32 - 1, help="The random seed. The same seed gives the same model.")] = 0,
    backbone: Annotated[
        list[Path] | None,
        Option(
            exists=True,
            dir_okay=False,
            help="A file of pretrained weights, for a PC with no internet. Repeat it for each file.",
        ),
    ] = None,
    pretrained: Annotated[bool, Option(help="Start from pretrained weights, which are downloaded once.")] = True,
    device: Annotated[Device, Option(help="The runtime in which the trained model is checked and measured.")] = "cpu",
    json: JsonOption = False,
) -> None:
    """Train a model on a folder of images, and write it with a report and a new recipe.

    If the training is interrupted, run the same command again to continue.
    """
    require_training_extra()
    from station.training.networks import published_network, trainable_task

    if beside and (not recipe or (task and not trainable_task(task).good_parts_only)):
        raise InputError("--beside trains an anomaly model for an existing recipe. Give --recipe, and no other --task")
    if patches and (network or slim or not pretrained):
        raise InputError(
            "--patches is for the feature model. It cannot be used with --network, --slim or --no-pretrained"
        )
    published = None if network == "compact" else network
    if slim and (not recipe or beside or task or published or scale or not (check_folds or hold_out)):
        raise InputError(
            "--slim copies the model of --recipe, and checks the copy on held-out parts. "
            "It cannot be used with --task, --network, --scale, --beside or --check-folds 0"
        )
    if backbone and not pretrained:
        raise InputError("give either --backbone or --no-pretrained")
    from station.config import InferenceConfig
    from station.datasets.reading import ImageFolder, enclosing_station, recipe_of_capture
    from station.recipe import find_recipe, load_recipe
    from station.training.proposal import ProposedRecipe

    chosen = trainable_task("anomaly") if beside else trainable_task(task) if task else None
    if published:
        chosen = published_network(published, chosen, for_resnet=bool(depth or backbone)).task
    elif depth:
        raise InputError("--depth is for a published network's ResNet. Name the network with --network")
    start = find_recipe(recipe) if recipe else None
    proposal = ProposedRecipe.starting_from(start, region, recipe_of_capture(folder), enclosing_station(folder))
    if beside and recipe:
        load_recipe(find_recipe(recipe)).model_of(proposal.view, proposal.region)  # refuses a region with no model
    slim_of = load_recipe(start).model_of(proposal.view, proposal.region) if slim and start else None
    if slim_of:
        from station.training.optimise import load_compact_network

        load_compact_network(slim_of)  # refuses a model that cannot be slimmed, before the images are read
    labelled = load_labelled(folder, unlabelled, part_pattern)

    from station.training.networks import Backbone
    from station.training.run import TrainingPlan, run_training

    plan = TrainingPlan(
        name=name or folder.resolve().name + ("-anomaly" if beside else "-slim" if slim else ""),
        out=out,
        task=slim_of.manifest.task if slim_of else chosen or trainable_task(labelled.task),
        backbone=Backbone(pretrained, tuple(backbone or ()), depth),
        network=published,
        budget_ms=budget_ms,
        patches=0 if network else patches,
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
        folders=[ImageFolder(folder, labelled.decision, part_pattern)],
    )
    with progress_bars() as progress:
        progress.tell(f"Training {plan.task} from {len(labelled.samples):,} images")
        trained = run_training(labelled.samples, proposal, plan, progress, labelled.notes)
    if json:
        print_json(trained.as_json())
    else:
        _print_outcome(trained, plan)


def require_training_extra() -> None:
    if missing := [module for module in ("torch", "torchvision", "timm", "onnx") if not find_spec(module)]:
        remedy = 'In the source folder, run: pip install ".[teach]". For a wheel, put [teach] after its name'
        raise InputError(f"training needs {', '.join(missing)}. {remedy}")


def _print_outcome(trained: "TrainingResult", plan: "TrainingPlan") -> None:
    from station.cli.recipes.evaluate import print_summary
    from station.training.run import TRAINING_REPORT_FILE

    if trained.evaluation:
        print_summary(trained.evaluation)
    console().print(f"\n{trained.basis_of_figures}\n\nModel: {plan.model_folder}\nNew recipe: {plan.recipe_file}")
    if trained.evaluation:
        console().print(f"Report: {plan.model_folder / TRAINING_REPORT_FILE}")
    if trained.evaluation and trained.evaluation.conclusion.result == "model_not_good_enough":
        console().print("Next: the model is not good enough, so look at the mistakes in the report and teach again.")
    else:
        console().print(f"Next: set the new recipe's camera, exposure and rules, calibrate, and release {plan.name}.")
