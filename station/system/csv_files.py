"""Writing CSV files that a spreadsheet opens without changing their values."""

import csv
import io
import re
from collections.abc import Iterable, Iterator

# Excel reads a file without this mark in the PC's own code page, which garbles Chinese.
_UTF8_MARK = "\ufeff"
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")  # noqa: RUF001
# Excel would drop a serial's leading zeros and its digits after the 15th, or take it for a date.
_NUMBER_LIKE = re.compile(r"\s*(0\d+|\d{12,}|\d*[.,]\d+|[\d.]+[eE][-+]?\d+|\d+([-/:]\d+){1,2})\s*")
# Where the list separator is a semicolon, Excel begins a new cell there even inside our quotes.
_INNER_FORMULA = re.compile(r'([;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])')  # noqa: RUF001


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """Write the result as UTF-8 with its line endings unchanged. Text that a spreadsheet would alter gets an
    apostrophe.
    """
    yield _UTF8_MARK
    line = io.StringIO()
    writer = csv.writer(line)
    for row in rows:
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def _as_text(cell: str) -> str:
    cell = _INNER_FORMULA.sub(r"\1'", cell.replace("\0", ""))
    return f"'{cell}" if _FORMULA.match(cell) or _NUMBER_LIKE.fullmatch(cell) else cell
