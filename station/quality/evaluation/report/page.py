"""An evaluation as one HTML file that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path

from station.domain.errors import InputError
from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.report import curve, galleries, pictures, tables, wording
from station.quality.templating import template


def write_evaluation_report(path: Path, evaluation: Evaluation, *, title: str, notes: Sequence[str] = ()) -> None:
    page = template("evaluation.html").render(
        title=title,
        evaluation=evaluation,
        verdict=wording.evaluation_conclusion(evaluation),
        evidence=list(wording.evaluation_evidence(evaluation)),
        notes=[*wording.evaluation_caveats(evaluation), *notes],
        headline=list(tables.evaluation_headline(evaluation)),
        tables=tables.evaluation_tables(evaluation),
        curve=curve.Curve.of(evaluation),
        plot=curve,
        mistakes=galleries.mistakes(evaluation),
        suspects=galleries.suspect_labels(evaluation),
        drawing=pictures,
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file's name need not be valid text.
        path.write_text(page, "utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
