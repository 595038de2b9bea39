"""Rendered shots, judged by a shipped recipe."""

from functools import cache

from station.config.station_file import InferenceConfig
from station.domain.frame import frames_from_pixels
from station.inspection.pipeline import Pipeline
from station.recipe.loading import find_recipe, load_recipe
from station.system.stopwatch import Stopwatch


@cache
def pipeline_of(recipe):
    return Pipeline(load_recipe(find_recipe(recipe)), InferenceConfig(threads=1))


def judge_frames(recipe, frames):
    pipeline = pipeline_of(recipe)
    views = (view.name for view in pipeline.loaded_recipe.recipe.views)
    return pipeline.inspect(frames_from_pixels(dict(zip(views, frames, strict=True))), Stopwatch())


def judge_shots(recipe, shots):
    return judge_frames(recipe, [shot.frame for shot in shots])
