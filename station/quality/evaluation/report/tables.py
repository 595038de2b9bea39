"""An evaluation's tables, as plain text cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from station.datasets.scores.metrics import VerdictErrors, VerdictMetrics
from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.report.wording import BOUNDS, TERMS, bound


@dataclass(frozen=True)
class Table:
    title: str
    legend: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    def filled(self) -> "Table":
        """Without the columns that could not be measured."""
        kept = [n for n in range(len(self.columns)) if any(row[n] for row in self.rows)]
        return Table(
            self.title, self.legend, [self.columns[n] for n in kept], [[row[n] for n in kept] for row in self.rows]
        )


def evaluation_tables(evaluation: Evaluation) -> list[Table]:
    every = (_verdicts(evaluation), _ranking(evaluation), _classes(evaluation), _confusion(evaluation))
    return [table.filled() for table in every if table.rows]


def evaluation_headline(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """The task's main figures by name."""
    if ranking := evaluation.pooled.ranking:
        yield "AUROC", _figure(ranking.auroc)
        yield "Escapes at 5% false rejects", f"{ranking.escapes_at_5_percent_false_rejects:.1%}"
    if evaluation.iou:
        yield "mIoU", _figure(evaluation.miou)
    if evaluation.ap50:
        yield "mAP50", _figure(evaluation.map50)
    if evaluation.confusion:
        yield "Named correctly", str(evaluation.correct)


def _groups(evaluation: Evaluation) -> dict[str, VerdictMetrics]:
    folds = evaluation.folds if len(evaluation.folds) > 1 else {}
    return {"All": evaluation.pooled, **{f"Fold {name}": figures for name, figures in folds.items()}}


def _verdicts(evaluation: Evaluation) -> Table:
    rows = [[name, *_outcome(f.outcome), str(f.faults or "")] for name, f in _groups(evaluation).items()]
    legend = f"{TERMS} {BOUNDS}"
    if evaluation.crossed:
        rows.append(["Others' thresholds", *_outcome(evaluation.crossed), rows[0][-1]])
        legend += " Thresholds flatter the images that chose them, so the last row judges each fold at thresholds"
        legend += " chosen on the other folds."
    return Table("Verdicts", legend, ["Images", "Escapes", "Bound", "False rejects", "Bound", "Faults"], rows)


def _outcome(outcome: VerdictErrors) -> list[str]:
    sorts = (outcome.escapes, outcome.false_rejects)
    return [cell for sort in sorts for cell in (str(sort.images) if sort.images.total else "", bound(sort.parts))]


def _ranking(evaluation: Evaluation) -> Table:
    groups = _groups(evaluation) | {f"{size} px": figures for size, figures in evaluation.sizes.items()}
    return Table(
        "At other thresholds",
        "AUROC is the chance that a defective image scores higher than a good one: 1 is perfect, and 0.5 is guessing.",
        ["Images", "Good", "Defective", "AUROC", "Escapes at 5% false rejects", "False rejects at no escapes"],
        [
            [
                *(name, f"{figures.good:,}", f"{figures.defective:,}", _figure(ranking.auroc)),
                *(f"{ranking.escapes_at_5_percent_false_rejects:.1%}", f"{ranking.false_rejects_at_no_escapes:.1%}"),
            ]
            for name, figures in groups.items()
            if (ranking := figures.ranking)
        ],
    )


def _classes(evaluation: Evaluation) -> Table:
    legend = "An image counts under each class that it holds."
    if evaluation.iou:
        legend += " IoU is how far the pixels found and the pixels labelled overlap; mIoU averages it over the classes"
        legend += " and the background."
    if evaluation.ap50:
        legend += " AP50 is high where the defects are all found, in place, and score above the false findings; mAP50"
        legend += " averages it over the classes."
    if evaluation.agreement:
        legend += (
            f" Of the {'defects' if evaluation.ap50 else 'pixels'} found at a score of 0.5, precision is the share"
        )
        legend += " that were labelled; recall is the share of those labelled that were found."
    rows = [
        [
            kind,
            f"{f.escapes.parts.total:,}",
            str(f.escapes.images),
            bound(f.escapes.parts),
            *map(_figure, (f.iou, f.ap50, f.agreement.precision, f.agreement.recall)),
        ]
        for kind, f in evaluation.classes.items()
    ]
    return Table("Classes", legend, ["Class", "Parts", "Escapes", "Bound", "IoU", "AP50", "Precision", "Recall"], rows)


def _confusion(evaluation: Evaluation) -> Table:
    confusion = evaluation.confusion
    names = list(dict.fromkeys([*confusion, *(name for given in confusion.values() for name in given)]))
    return Table(
        "Names given",
        "For each label, what the model called its images: good under a score of 0.5, or else the likeliest class.",
        ["Labelled", *names],
        [[label, *(f"{given[name]:,}" for name in names)] for label, given in confusion.items()],
    )


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"
