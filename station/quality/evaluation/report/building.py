"""Builds the report of an evaluation, for the terminal, an HTML file or a model's card."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from station.datasets.scores import ErrorCount, VerdictMetrics
from station.domain import InputError
from station.quality.evaluation.conclusion import upper_bound
from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.report.galleries import evaluation_galleries
from station.quality.evaluation.report.trade_off_chart import trade_off_table
from station.quality.evaluation.report.wording import VERDICT_TERMS, evaluation_caveats
from station.quality.reports.document import Cell, Percentage, ReportDocument, ReportTable, untranslated
from station.quality.reports.formats import report_html, report_markdown


def evaluation_report(evaluation: Evaluation, title: str = "", notes: Sequence[str] = ()) -> ReportDocument:
    recipe, pooled = evaluation.loaded_recipe, evaluation.pooled
    facts: dict[str, Cell] = {"Recipe": recipe.title, "Version": recipe.version}
    facts |= {"Images": pooled.images, "Parts": pooled.parts}
    if ranking := pooled.ranking:
        escapes = Percentage(ranking.escapes_at_5_percent_false_rejects, 1)
        facts |= {"AUROC": ranking.auroc, "Escapes at 5% false rejects": escapes}
    correct = evaluation.correct if evaluation.confusion else None
    facts |= {"mIoU of the defects": evaluation.defect_miou, "mIoU with the background": evaluation.miou}
    facts |= {"mAP50": evaluation.map50, "Named correctly": correct}
    tables = [table(evaluation) for table in (_verdicts, trade_off_table, _ranking, _classes, _confusion)]
    return ReportDocument(
        group="",
        heading=evaluation.conclusion.heading(title),
        facts={name: cell for name, cell in facts.items() if cell is not None},
        tables=[_without_empty_columns(table) for table in tables if table.rows],
        notes=[*evaluation_caveats(evaluation), *notes],
        galleries=evaluation_galleries(evaluation),
        conclusion=[evaluation.conclusion.summary, *evaluation.conclusion.details],
        passed=evaluation.conclusion.result == "meets_aims" and not evaluation.held_out.unchecked,
    )


def write_evaluation_report(path: Path, evaluation: Evaluation, *, title: str, notes: Sequence[str] = ()) -> None:
    page = report_html(evaluation_report(evaluation, title, notes), untranslated)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, "utf-8", errors="backslashreplace")  # an image's file name need not be valid text
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error


def evaluation_markdown(evaluation: Evaluation) -> str:
    return report_markdown(evaluation_report(evaluation), untranslated)


def _without_empty_columns(table: ReportTable) -> ReportTable:
    kept = [n for n in range(len(table.columns)) if any(row[n] is not None for row in table.rows)]
    return replace(table, columns=[table.columns[n] for n in kept], rows=[[row[n] for n in kept] for row in table.rows])


def _groups(evaluation: Evaluation) -> dict[str, VerdictMetrics]:
    folds = evaluation.folds if len(evaluation.folds) > 1 else {}
    return {"All": evaluation.pooled, **{f"Fold {name}": metrics for name, metrics in folds.items()}}


def _counted(*errors: ErrorCount) -> Iterator[Cell]:
    for each in errors:
        yield from (each.images, upper_bound(each.parts)) if each.images.total else (None, None)


def _verdicts(evaluation: Evaluation) -> ReportTable:
    groups = [(name, each.outcome, each.faults) for name, each in _groups(evaluation).items()]
    notes = list(VERDICT_TERMS)
    if evaluation.cross_validated:
        groups.append(("Others' thresholds", evaluation.cross_validated, evaluation.pooled.faults))
        notes.append(
            "Thresholds look too good on the images that they were chosen on. "
            "The last row therefore tests each fold with thresholds that were chosen on the other folds."
        )
    rows = [[name, *_counted(errors.escapes, errors.false_rejects), faults or None] for name, errors, faults in groups]
    return ReportTable("Verdicts", ["Images", "Escapes", "Bound", "False rejects", "Bound", "Faults"], rows, notes)


def _ranking(evaluation: Evaluation) -> ReportTable:
    groups = _groups(evaluation) | {f"{size} px": metrics for size, metrics in evaluation.sizes.items()}
    rows: list[Sequence[Cell]] = []
    for name, metrics in groups.items():
        if ranking := metrics.ranking:
            rates = ranking.escapes_at_5_percent_false_rejects, ranking.false_rejects_at_no_escapes
            rows.append([name, metrics.good, metrics.defective, ranking.auroc, *(Percentage(n, 1) for n in rates)])
    columns = ["Images", "Good", "Defective", "AUROC", "Escapes at 5% false rejects", "False rejects at no escapes"]
    note = (
        "AUROC is the chance that a defective image scores higher than a good one: 1 is perfect, and 0.5 is guessing."
    )
    return ReportTable("How well the scores separate", columns, rows, [note])


def _classes(evaluation: Evaluation) -> ReportTable:
    notes = {
        "An image counts under each class that it holds.": True,
        "IoU is how far the pixels found and the pixels labelled overlap. "
        "mIoU is its mean over the classes. "
        "The background is nearly always right, so it raises the mean.": evaluation.iou,
        "AP50 is high if all defects are found in the right place, and score higher than the false findings. "
        "mAP50 is its mean over the classes.": evaluation.ap50,
        f"Of the {'defects' if evaluation.ap50 else 'pixels'} found at a score of 0.5, precision is the share that "
        "were labelled. Recall is the share of those labelled that were found.": evaluation.agreement,
    }
    rows = [
        [kind, f.escapes.parts.total, *_counted(f.escapes), f.iou, f.ap50, f.agreement.precision, f.agreement.recall]
        for kind, f in evaluation.classes.items()
    ]
    columns = ["Class", "Parts", "Escapes", "Bound", "IoU", "AP50", "Precision", "Recall"]
    return ReportTable("Classes", columns, rows, [note for note, applies in notes.items() if applies])


def _confusion(evaluation: Evaluation) -> ReportTable:
    confusion = evaluation.confusion
    names = list(dict.fromkeys([*confusion, *(name for given in confusion.values() for name in given)]))
    rows: list[Sequence[Cell]] = [[label, *(given[name] for name in names)] for label, given in confusion.items()]
    note = "The columns are the model's answers: good under a score of 0.5, or else the most likely class."
    return ReportTable("Names given", ["Labelled", *names], rows, [note])
