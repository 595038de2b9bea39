"""The task `grading`: the model gives one grade for an image, from 0 (perfect) to 10."""

from station.domain.arrays import Array
from station.system.stopwatch import Stopwatch
from station.vision.decoding.output_checks import Outputs, require_scores, require_shape
from station.vision.findings.finding import WHOLE_BOX, Finding, Findings
from station.vision.findings.settings import ModelSettings
from station.vision.geometry.region_image import RegionImage
from station.vision.model_spec import ModelSpec
from station.vision.tasks.task import RunnableModel, Task


class GradingTask(Task):
    """The worst tile decides, and the whole region is the defect."""

    name = "grading"
    outputs = ("grade",)
    fixed_classes = ("rough",)

    def decode(self, raw: Outputs, spec: ModelSpec, size: tuple[int, int]) -> dict[str, Array]:
        score = self.output(raw, "grade", spec).ravel() / 10
        require_shape("grades", score, 1, remedy="Export the model with one grade for each image")
        require_scores("grade / 10", score, "Export the model with grades from 0 to 10")
        return {"score": score}

    def find(
        self, model: RunnableModel, region_image: RegionImage, settings: ModelSettings, stopwatch: Stopwatch
    ) -> Findings:
        tiles = model.input_tiles(region_image, settings.tiles)
        score = max(outputs["score"].item() for outputs in model.run_all(tiles))
        stopwatch.lap("network")
        finding = Finding("rough", score, (0, 0, *region_image.size), WHOLE_BOX)
        return Findings(score, (finding,) if score >= settings.lowest_score else ())
