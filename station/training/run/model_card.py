"""The papers that go with a model: its card, and the report on parts that it had not seen."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from station.datasets.sample import Sample
from station.datasets.scores.thresholds import Thresholds
from station.quality.damage.damage_test import DamageTestResult
from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.report.building import evaluation_markdown, write_evaluation_report
from station.quality.reports.formats import escape_markdown
from station.training.networks.backbone import licence_of
from station.training.run.plan import TrainingPlan
from station.vision.models.manifest import Manifest

CARD_FILE = "card.md"
TRAINING_REPORT_FILE = "report.html"


@dataclass(frozen=True)
class TrainingResult:
    """`evaluation` is None where no part could be held out."""

    plan: TrainingPlan
    manifest: Manifest
    method: str
    start: str | None
    trained_on: Sequence[Sample]
    thresholds: Thresholds
    evaluation: Evaluation | None
    damage: DamageTestResult | None
    notes: Sequence[str]

    @property
    def standing(self) -> str:
        """How far the figures speak for the model that is delivered."""
        if self.evaluation is None:
            return (
                "Nothing was measured, because no part was held out. Until you set thresholds from station evaluate "
                "on new parts, the draft sends nearly every part to rework."
            )
        if self.plan.hold_out:
            source = f"The figures are this model's own, on fold {self.plan.hold_out}, which it did not see."
        else:
            source = "This model saw every part. The figures are from models trained the same way without a fold."
        alone = " They are of the anomaly model alone; station evaluate scores the pair." if self.plan.beside else ""
        return f"{source}{alone} The draft's thresholds were chosen on the images judged."

    def as_json(self) -> dict[str, object]:
        figures = self.evaluation.as_json() if self.evaluation else None
        return {
            "recipe": str(self.plan.recipe_file),
            "model": str(self.plan.model_folder),
            "report": str(self.plan.model_folder / TRAINING_REPORT_FILE) if figures else None,
            "method": self.method,
            "task": self.manifest.task.name,
            "classes": self.manifest.classes,
            **asdict(self.thresholds),
            "held_out": figures,
            "painted_damage": self.damage and self.damage.as_json(),
            "notes": self.notes,
        }


def write_card_and_report(folder: Path, taught: TrainingResult, data_notes: Sequence[str]) -> None:
    (folder / CARD_FILE).write_text("\n".join([*_card(taught), ""]), "utf-8")
    if taught.evaluation:
        notes = [taught.standing, *taught.notes, *data_notes]
        write_evaluation_report(
            folder / TRAINING_REPORT_FILE, taught.evaluation, title=f"Model {taught.plan.name}", notes=notes
        )


def _card(taught: TrainingResult) -> Iterator[str]:
    plan, manifest, spec, samples = taught.plan, taught.manifest, taught.manifest.input, taught.trained_on
    yield f"# Model {escape_markdown(plan.name)}\n"
    if manifest.trained_on == "rendered parts":
        yield "**This model has seen only rendered parts.** The figures below show that it learned the renderer's"
        yield "defects. They say nothing about its accuracy on real parts.\n"
    yield "## Training\n"
    yield f"- Images: {len(samples):,} of {len({sample.part for sample in samples}):,} parts"
    yield f"- Task: {manifest.task}; classes: {escape_markdown(', '.join(manifest.classes))}"
    yield f"- Method: {taught.method}"
    if spec.size:
        yield f"- Size: each region is fitted to {spec.width}x{spec.height} px ({spec.fit})"
    else:
        yield f"- Scale: {spec.scale:.0%} of the region's size"
    yield f"- Started from: {_start(taught)}"
    yield from (f"- {escape_markdown(note)}" for note in taught.notes)
    yield f"\n## Results\n\n{textwrap.fill(escape_markdown(taught.standing), 120)}"
    if taught.evaluation:
        yield f"\n{evaluation_markdown(taught.evaluation).strip()}"


def _start(taught: TrainingResult) -> str:
    backbone, original = taught.plan.backbone, taught.plan.slim_of
    if original:
        name, digest = escape_markdown(original.onnx.parent.name), original.manifest.sha256[:16]
        return f"model {name} (SHA-256 {digest}), whose card gives its data and licences"
    if not (backbone.pretrained and taught.start):
        return "random weights"
    return (
        escape_markdown(backbone.file.name)
        if backbone.file
        else f"timm's `{taught.start}` ({licence_of(taught.start)})"
    )
