"""Choosing between the feature model and a compact network, by the time that the line allows."""

from dataclasses import replace

import numpy as np

from station.domain import InputError, PixelLayout
from station.system import ProgressListener
from station.training.anomaly.fitting import ENSEMBLE_SIZE, anomaly_input
from station.training.data.layouts import input_for_layout
from station.training.data.training_set import TrainingSet
from station.training.features.sizing import patches_within
from station.training.features.transformer import DINOV2
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.proposal.time_budget import model_budget_ms
from station.training.run.plan import TrainingPlan
from station.vision import GOOD
from station.vision.decoding import tile_image
from station.vision.models import Manifest
from station.vision.tasks import AnomalyTask, ClassificationTask

_FEWEST_GOOD_IMAGES = 2 * ENSEMBLE_SIZE
_COMPACT = "Station teaches a compact network, which is usually less accurate than the feature model."


def with_method(
    plan: TrainingPlan, data: TrainingSet, proposal: ProposedRecipe, layout: PixelLayout, progress: ProgressListener
) -> tuple[TrainingPlan, list[str]]:
    """The plan with its number of `patches`, which is 0 for any network but the feature model, and why."""
    examples = list(data.examples.values())
    has_method = plan.task in (AnomalyTask(), ClassificationTask())
    has_good_images = sum(example.label == GOOD for example in examples) >= _FEWEST_GOOD_IMAGES
    if plan.patches and not (has_method and has_good_images):
        if not plan.improves:
            raise InputError(
                f"--patches is for the tasks anomaly and classification, with {_FEWEST_GOOD_IMAGES} good images or more"
            )
        return replace(plan, patches=0), []
    if plan.patches and (plan.steps or plan.batch):
        raise InputError("--steps and --batch are for a network that is trained, and not for a feature model")
    if plan.patches is not None:
        return plan, []
    compact = replace(plan, patches=0)
    asks_for_training = plan.network or plan.slim_of or plan.start_from or plan.steps or plan.batch
    if asks_for_training or not (has_method and plan.backbone.pretrained):
        return compact, []
    if not has_good_images:
        return compact, [f"{_COMPACT} The feature model needs {_FEWEST_GOOD_IMAGES} good images or more."]
    if not plan.backbone.has_weights_of(DINOV2):
        return compact, [f"{_COMPACT} The feature model needs a second --backbone, with timm's {DINOV2}."]
    if (budget_ms := model_budget_ms(proposal, plan.budget_ms, beside=plan.beside)) is None:
        return compact, [
            f"{_COMPACT} The recipe does not say how long a scan takes, so the feature model needs --budget-ms."
        ]

    progress.begin("Timing this PC", 1)
    spec = input_for_layout(anomaly_input(plan.scale), layout)
    largest = np.array(max(examples, key=lambda example: example.area).image, np.uint8)
    manifest = Manifest(task=AnomalyTask(), classes=AnomalyTask.fixed_classes, input=spec)
    backbone, tiles = plan.backbone.for_input(spec), tile_image(largest, spec, proposal.region.tiles).images
    patches = patches_within(budget_ms, tiles, manifest, backbone, plan.inference)
    progress.advance()
    allowed = f"The model may take {budget_ms:,.0f} ms for each region."
    if not patches:
        return compact, [f"{_COMPACT} {allowed} That is too short on this PC. If there is more time, give --budget-ms."]
    return replace(plan, patches=patches), [
        f"{allowed} On this PC, that allows a feature model with --patches {patches}."
    ]
