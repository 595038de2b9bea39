"""The models of a recipe, opened and ready for the first part."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from station.config import InferenceConfig
from station.domain import Array, Fault, InputError
from station.inspection.model_preparation import open_prepared
from station.inspection.region_plan import CutRegion
from station.recipe import LoadedRecipe
from station.system import Stopwatch
from station.vision.findings import Tiles
from station.vision.geometry import RegionImage
from station.vision.models import LoadedModel, reference_pattern, takes_batches, with_batched_outputs
from station.vision.runtimes import ModelRunner
from station.vision.tools import DefectModelTool


class RecipeModels:
    """Opens, verifies and warms up the models of a recipe. A runner in `runners` takes the place of a model's file."""

    def __init__(
        self, loaded_recipe: LoadedRecipe, inference: InferenceConfig, runners: Mapping[str, ModelRunner]
    ) -> None:
        self._loaded_recipe = loaded_recipe
        self.by_name = {
            name: LoadedModel(runners[name], files.manifest)
            if name in runners
            else open_prepared(loaded_recipe, name, inference)
            for name, files in loaded_recipe.models.items()
        }
        self._takes_batches = any(map(takes_batches, self.by_name.values()))
        self._require_tiles_used()
        self._warm_up()

    def batched(self, regions: Iterable[CutRegion]) -> Iterable[CutRegion]:
        """On a GPU, run all regions of a trigger through each model at once. Elsewhere, return them as they are."""
        if not self._takes_batches:
            return regions
        regions = list(regions)
        jobs = [job for cut in regions for job in cut.orientations]
        uses = [(tool, region.region_image) for plan, region in jobs for tool in plan.model_tools]
        models = {
            name: with_batched_outputs(model, [(tool.settings, image) for tool, image in uses if tool.model == name])
            for name, model in self.by_name.items()
        }
        return [
            replace(cut, orientations=[(plan, replace(region, models=models)) for plan, region in cut.orientations])
            for cut in regions
        ]

    def test_outputs(self) -> Iterator[Array]:
        """All outputs of the models for a test pattern of each region's size."""
        for tool, pattern in self._test_patterns():
            model = self.by_name[tool.model]
            yield from model.run(model.input_tiles(pattern, tool.tiles)[0]).values()

    def _require_tiles_used(self) -> None:
        """A recipe that asks for tiles relies on the full resolution. Small defects would be lost without it."""
        for _, region in self._loaded_recipe.recipe.regions:
            resizes = [self.by_name[name].input.resizes for name in region.models]
            if region.tiles.size != Tiles().size and resizes and all(resizes):
                raise InputError(
                    f"recipe {self._loaded_recipe.name}: region {region.name} sets a size of tiles, but is resized "
                    f"whole for model {region.model}. For tiles of the model's own size, set input.fit: tiles in "
                    "its manifest."
                )

    def _warm_up(self) -> None:
        """The first runs at each size are slow, so they must happen before the first part."""
        for tool, pattern in self._test_patterns():
            try:
                for _ in range(2):
                    self.by_name[tool.model].find(pattern, tool.settings, Stopwatch())
            except Fault as fault:
                raise InputError(f"{self._loaded_recipe.models[tool.model].onnx}: {fault.detail}") from fault

    def _test_patterns(self) -> Iterator[tuple[DefectModelTool, RegionImage]]:
        """A test pattern for each model and each size of region, no larger than one tile."""
        regions = (region for _, region in self._loaded_recipe.recipe.regions)
        tools = {(tool.model, each.typical_size, tool.tiles): tool for each in regions for tool in each.model_tools}
        for (_, size, tiles), tool in tools.items():
            yield tool, RegionImage(reference_pattern(*(min(side, tiles.size) for side in size)))
