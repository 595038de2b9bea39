"""Rendered shots, judged by a shipped recipe."""

from functools import cache

from station.core.config import Inference
from station.core.product import find_recipe, load_product
from station.core.stopwatch import Stopwatch
from station.vision.pipeline import Pipeline


@cache
def pipeline_of(recipe):
    return Pipeline(load_product(find_recipe(recipe)), Inference(threads=1))


def judge_frames(recipe, frames):
    pipeline = pipeline_of(recipe)
    views = (view.name for view in pipeline.product.recipe.views)
    return pipeline.inspect(dict(zip(views, frames, strict=True)), Stopwatch())


def judge_shots(recipe, shots):
    return judge_frames(recipe, [shot.frame for shot in shots])
