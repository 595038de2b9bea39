"""The result of a training run, and the two documents on it: the model card and the evaluation report."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from station.datasets import Sample
from station.datasets.scores import Thresholds
from station.quality.damage import DamageTestResult
from station.quality.evaluation import Evaluation, evaluation_markdown, write_evaluation_report
from station.quality.reports import escape_markdown
from station.training.networks.backbone import licence_of
from station.training.proposal.output_paths import CARD_FILE
from station.training.run.methods import TrainedNetworks
from station.training.run.plan import TrainingPlan
from station.vision.models import Manifest

TRAINING_REPORT_FILE = "report.html"


@dataclass(frozen=True)
class TrainingResult:
    """What a training run made and measured. `evaluation` is None if no part could be held out."""

    plan: TrainingPlan
    manifest: Manifest
    networks: TrainedNetworks
    trained_on: Sequence[Sample]
    thresholds: Thresholds
    evaluation: Evaluation | None
    damage: DamageTestResult | None
    notes: Sequence[str]

    @property
    def basis_of_figures(self) -> str:
        """In words, how the figures were measured, and how far they apply to the model that is delivered."""
        if self.evaluation is None:
            return (
                "Nothing was measured, because no part was held out. Until you set thresholds from station evaluate "
                "on new parts, the new recipe sends nearly every part to rework."
            )
        if self.plan.hold_out:
            source = f"The figures were measured with this model on fold {self.plan.hold_out}, which it did not see."
        else:
            source = "This model saw every part. The figures come from models that were each trained without one fold."
        alone = (
            " They are for the anomaly model alone, which need not catch the defects that the other model knows. "
            "Use station evaluate to measure both models together."
            if self.plan.beside
            else ""
        )
        return f"{source}{alone} The new recipe's thresholds were chosen on these same images."

    def as_json(self) -> dict[str, object]:
        figures = self.evaluation.as_json() if self.evaluation else None
        return {
            "conclusion": self.evaluation and self.evaluation.conclusion.as_json(),
            "recipe": str(self.plan.recipe_file),
            "model": str(self.plan.model_folder),
            "report": str(self.plan.model_folder / TRAINING_REPORT_FILE) if figures else None,
            "method": self.networks.method,
            "task": self.manifest.task.name,
            "classes": self.manifest.classes,
            **asdict(self.thresholds),
            "held_out": figures,
            "painted_damage": self.damage and self.damage.as_json(),
            "notes": self.notes,
        }


def write_card_and_report(folder: Path, result: TrainingResult, data_notes: Sequence[str]) -> None:
    (folder / CARD_FILE).write_text("\n".join([*_card_lines(result), ""]), "utf-8")
    if result.evaluation:
        notes = [result.basis_of_figures, *result.notes, *data_notes]
        write_evaluation_report(
            folder / TRAINING_REPORT_FILE, result.evaluation, title=f"Model {result.plan.name}", notes=notes
        )


def _card_lines(result: TrainingResult) -> Iterator[str]:
    plan, manifest, spec, samples = result.plan, result.manifest, result.manifest.input, result.trained_on
    title, conclusion = f"Model {plan.name}", result.evaluation and result.evaluation.conclusion
    yield f"# {escape_markdown(conclusion.heading(title) if conclusion else title)}\n"
    if conclusion:
        yield textwrap.fill(f"**{escape_markdown(conclusion.summary)}**", 120) + "\n"
    if manifest.rendered_only:
        yield "**This model has seen only rendered parts.** The figures below show that it learned the renderer's"
        yield "defects. They say nothing about its accuracy on real parts.\n"
    yield "## Training\n"
    yield f"- Images: {len(samples):,} of {len({sample.part for sample in samples}):,} parts"
    yield f"- Task: {manifest.task}; classes: {escape_markdown(', '.join(manifest.classes))}"
    yield f"- Method: {result.networks.method}"
    if spec.size:
        yield f"- Size: each region is fitted to {spec.width}x{spec.height} px ({spec.fit})"
    else:
        yield f"- Scale: {spec.scale:.0%} of the region's size"
    yield f"- Started from: {_starting_weights(result)}"
    yield from (f"- {escape_markdown(note)}" for note in result.notes)
    yield f"\n## Results\n\n{textwrap.fill(escape_markdown(result.basis_of_figures), 120)}"
    if result.evaluation:
        yield f"\n{evaluation_markdown(result.evaluation).strip()}"


def _starting_weights(result: TrainingResult) -> str:
    backbone, original = result.plan.backbone, result.plan.slim_of or result.plan.start_from
    if original:
        name, digest = escape_markdown(original.onnx.parent.name), original.manifest.sha256[:16]
        return f"model {name} (SHA-256 {digest}), whose card gives its data and licences"
    if not (backbone.pretrained and (names := result.networks.pretrained_names)):
        return "random weights"
    files = escape_markdown(", ".join(file.name for file in backbone.files))
    return files or " and ".join(f"timm's `{name}` ({licence_of(name)})" for name in names)
