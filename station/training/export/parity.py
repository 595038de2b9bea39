"""Checking that an exported file gives the same verdicts as the network that it was made from."""

from collections.abc import Sequence
from statistics import median

from torch import nn

from station.config.station_file import InferenceConfig
from station.datasets.sample import Sample
from station.domain.errors import CheckFailed, InputError
from station.domain.result import InspectionResult
from station.inspection.reinspection import OfflineRecipe, PartImages, reinspect
from station.recipe.loading import LoadedRecipe
from station.training.export.onnx_export import TorchRunner

_SCORE_TOLERANCE = 1e-3
_ROUNDING = 1e-5


def require_parity(
    module: nn.Module, loaded_recipe: LoadedRecipe, samples: Sequence[Sample], inference: InferenceConfig
) -> float:
    """Compare `module` with its export, which is the recipe's only model. Gives the export's median time in ms."""
    ((name, files),), (view,) = loaded_recipe.models.items(), loaded_recipe.recipe.views
    torch_network = {name: TorchRunner(module, files.manifest.task)}
    original = OfflineRecipe(loaded_recipe, InferenceConfig(), networks=torch_network)
    (region,) = view.regions
    limits = [limit for limit in (region.threshold, region.doubt, *(rule.score for rule in region.rules)) if limit]
    times = []
    parts = (PartImages({view.name: sample.image}) for sample in samples)
    for sample, exported in zip(samples, reinspect(parts, OfflineRecipe(loaded_recipe, inference)), strict=True):
        if not exported.images:
            raise InputError(f"{sample.image}: {exported.result.detail}")
        before, after = original.inspect(exported.images), exported.result
        times.append(exported.ms)
        if not _agree(before, after, limits):
            raise CheckFailed(
                f"{sample.image}: the export changes the result from {before.verdict.slug} (score {before.score}) "
                f"to {after.verdict.slug} (score {after.score}), so no model was written"
            )
    return median(times)


def _agree(before: InspectionResult, after: InspectionResult, limits: Sequence[float]) -> bool:
    """Whether two results agree. A score that lies exactly on a limit may fall on either side of it."""
    if before.score is None or after.score is None:
        return before.reason == after.reason
    on_a_limit = any(max(abs(before.score - limit), abs(after.score - limit)) < _ROUNDING for limit in limits)
    return abs(before.score - after.score) < _SCORE_TOLERANCE and (before.verdict == after.verdict or on_a_limit)
