"""An evaluation as Markdown, for a model's card."""

import re
import textwrap
from collections.abc import Iterable

from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.report.tables import Table, evaluation_headline, evaluation_tables
from station.quality.evaluation.report.wording import evaluation_caveats, evaluation_conclusion, evaluation_evidence

_MARKUP = re.compile(r"[\\`*|<>\[\]&~]|(?<!\w)_|_(?!\w)")


def evaluation_markdown(evaluation: Evaluation) -> str:
    """The body of a section: its own headings are of the third level, and it ends without a new line."""
    figures = "; ".join(f"{name}: {value}" for name, value in evaluation_headline(evaluation))
    blocks = [
        _paragraph(" ".join([evaluation_conclusion(evaluation), *evaluation_evidence(evaluation)])),
        _paragraph(figures and f"{figures}."),
        "\n".join(_paragraph(caveat, "- ") for caveat in evaluation_caveats(evaluation)),
        *map(_table, evaluation_tables(evaluation)),
    ]
    return "\n\n".join(filter(None, blocks))


def _table(table: Table) -> str:
    rows = [_row(table.columns), "|---" * len(table.columns) + "|", *map(_row, table.rows)]
    return "\n".join([f"### {table.title}", "", _paragraph(table.legend), "", *rows])


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(escape_markdown, cells))} |"


def _paragraph(text: str, bullet: str = "") -> str:
    return textwrap.fill(escape_markdown(text), 120, initial_indent=bullet, subsequent_indent=" " * len(bullet))


def escape_markdown(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))
