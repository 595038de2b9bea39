"""The model card: what a model has seen, and how models like it did on parts they had not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from station.dataset.masks import GOOD, Sample
from station.dataset.scoring import Figures, Scored, Thresholds
from station.teach.compact import BACKBONE
from station.teach.crops import CROP
from station.teach.train import BATCH, Training

CARD_FILE = "card.md"


@dataclass(frozen=True)
class Report:
    """`unmarked` lists defective images with an empty mask, which are scored but not trained on."""

    name: str
    recipe: Path
    samples: Sequence[Sample]
    unmarked: Sequence[Path]
    training: Training
    escape_rate: float
    thresholds: Thresholds
    folds: Mapping[str, Sequence[Scored]]
    with_unseen_thresholds: Figures | None

    @property
    def held_out(self) -> list[Scored]:
        return [scored for fold in self.folds.values() for scored in fold]

    def as_json(self) -> dict[str, object]:
        return {
            "recipe": str(self.recipe),
            **asdict(self.thresholds),
            "held_out": asdict(Figures.of(self.held_out)) if self.folds else None,
            "with_unseen_thresholds": asdict(self.with_unseen_thresholds) if self.with_unseen_thresholds else None,
            "folds": {name: asdict(Figures.of(fold)) for name, fold in self.folds.items()},
            "empty_masks": [str(path) for path in self.unmarked],
        }


def write_card(folder: Path, report: Report) -> None:
    (folder / CARD_FILE).write_text("\n".join([*_training(report), "", *_results(report), ""]), "utf-8")


def _training(report: Report) -> Iterator[str]:
    samples, training = report.samples, report.training
    parts = {sample.part for sample in samples} - {None}
    yield f"# Model {report.name}\n"
    if all(sample.rendered for sample in samples):
        yield "**This model has seen only rendered parts.** The figures below show that it learned the renderer's"
        yield "defects. They say nothing about its accuracy on real parts.\n"
    yield "## Training\n"
    yield f"- Images: {len(samples):,}" + (f" of {len(parts):,} parts" if parts else "")
    yield f"- Classes: {', '.join(sorted({sample.label for sample in samples} - {GOOD}))}"
    start = f"timm's `{BACKBONE}` (Apache 2.0)" if training.pretrained else "random weights"
    yield f"- Network: compact segmentation, float32, at the region's own scale, started from {start}"
    yield f"- Budget: {training.steps:,} steps of {BATCH} crops of {CROP}x{CROP} px, seed {training.seed}"
    if report.unmarked:
        yield f"- Defective images with an empty mask, scored but not trained on: {len(report.unmarked)}"


def _results(report: Report) -> Iterator[str]:
    yield "## Results\n"
    if not report.folds:
        yield "Nothing was measured, and the recipe's threshold is a guess. To measure, name each image's physical"
        yield "part in `parts.csv` and hold at least one fold out."
        return
    threshold, doubt = report.thresholds.threshold, report.thresholds.doubt
    yield "This model was trained on every image. Each fold below was judged by a model trained the same way without"
    yield "that fold's parts, through its ONNX file and the line's pipeline. Figures count images.\n"
    aim = f"at most {100 * report.escape_rate:g}% escapes"
    yield f"The recipe accepts under a score of {doubt or threshold:g}, chosen for {aim}."
    if doubt:
        yield f"From there to {threshold:g} a part goes to rework as doubtful."
    yield "An escape is a defective image accepted. A false reject is a good image sent to reject or rework.\n"
    yield "| Images | AUROC | Escapes | False rejects | Good images rejected outright |\n|---|---|---|---|---|"
    rows = {f"Fold {name}": Figures.of(fold) for name, fold in report.folds.items()}
    if report.with_unseen_thresholds:
        rows["**Pooled, at the recipe's thresholds**"] = Figures.of(report.held_out)
        rows["Pooled, each fold at thresholds chosen on the others"] = report.with_unseen_thresholds
    for name, f in rows.items():
        shares = (_share(f.escapes, f.defective), _share(f.false_rejects, f.good), _share(f.good_scrapped, f.good))
        yield f"| {name} | {'' if f.auroc is None else f'{f.auroc:.3f}'} | {' | '.join(shares)} |"
    yield "\n| Class | Parts | Escapes |\n|---|---|---|"
    for label in sorted({scored.sample.label for scored in report.held_out} - {GOOD}):
        members = [scored for scored in report.held_out if scored.sample.label == label]
        parts = len({scored.sample.part for scored in members})
        yield f"| {label} | {parts} | {_share(Figures.of(members).escapes, len(members))} |"


def _share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})" if total else "none to count"
