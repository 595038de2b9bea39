"""An evaluation as one HTML file that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from station.core.errors import InputError
from station.quality import curve, pictures, suspects, tables, wording
from station.quality.evaluation import Evaluation


def write_report(path: Path, evaluation: Evaluation, *, title: str, notes: Sequence[str] = ()) -> None:
    templates = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        title=title,
        evaluation=evaluation,
        verdict=wording.verdict(evaluation),
        evidence=list(wording.evidence(evaluation)),
        notes=[*wording.caveats(evaluation), *notes],
        headline=list(tables.headline(evaluation)),
        tables=tables.tables(evaluation),
        curve=curve.Curve.of(evaluation),
        plot=curve,
        mistakes=suspects.mistakes(evaluation),
        suspects=suspects.suspect_labels(evaluation),
        drawing=pictures,
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A file's name need not be valid text.
        path.write_text(page, "utf-8", errors="backslashreplace")
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from error
