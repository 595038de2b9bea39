"""Reads a gauge study's list of known parts from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import IO

from station.domain import OperationError

MAX_BYTES = 200 * 1024
MAX_ROWS = 2000
_TITLE_ROWS, _PROBLEMS_SHOWN = 20, 10
_COLUMNS = {
    "serial": "serial serialnumber serialno sn 序列号",
    "part_id": "partid 零件编号 零件id",
    "sample": "sample 样件 样件号 样件编号",
    "verdict": "verdict reference trueverdict referenceverdict 判定 参考判定 基准 基准判定 标准判定",
}
_VERDICTS = {
    "accept": "accept accepted good ok pass 合格 良品",
    "reject": "reject rejected scrap 报废",
    "rework": "rework 返工",
    "bad": "bad ng nok fail 不合格 不良 不良品",
}
_PART_ID = re.compile(r"#?([0-9]{1,10})(\.0{1,2})?")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+")


@dataclass(frozen=True)
class ListedPart:
    """One part of the list. In `ids`, a number is a part ID and a text is a serial. Each pass may have its own.

    `verdict` is empty if the list has no such column. Then only the measurements are studied.
    """

    name: str
    verdict: str
    ids: tuple[int | str, ...]


@dataclass(frozen=True)
class ReferenceList:
    """The known parts. A `two_way` list says only good or bad, so reject and rework count as one verdict."""

    parts: tuple[ListedPart, ...]
    two_way: bool


def read_reference_list(file: IO[bytes], name: str) -> ReferenceList:
    """`name` is the file's, for messages."""
    try:
        rows = _rows(file.read(MAX_BYTES + 1))
    except csv.Error as error:
        raise OperationError("bad_reference", f"{name}: A cell is too long, or has a stray quotation mark.") from error
    except ValueError as error:
        raise OperationError("bad_reference", f"{name}: {error}") from error
    parts: dict[str, ListedPart] = {}
    owners: dict[int | str, str] = {}
    problems = []
    for line, cells in rows:
        try:
            _add(_listed(cells), parts, owners)
        except ValueError as error:
            problems.append(f"{name}, row {line}: {error}")
    if problems:
        raise OperationError("bad_reference", *problems[:_PROBLEMS_SHOWN])
    listed = [ListedPart(p.name, "reject", p.ids) if p.verdict == "bad" else p for p in parts.values()]
    return ReferenceList(tuple(listed), two_way={part.verdict for part in parts.values()} <= {"accept", "bad"})


def _rows(data: bytes) -> list[tuple[int, dict[str, str]]]:
    if len(data) > MAX_BYTES:
        raise ValueError(f"The file is over the limit of {MAX_BYTES // 1024} KiB.")
    text = _decoded(data)
    for needed, delimiter in product(({"verdict"}, set[str]()), ",;\t"):
        if _header(_table(text, delimiter, strict=False), needed):
            # Read leniently, a quote that is never closed would swallow the rows below it.
            columns = _header(table := _table(text, delimiter, strict=True), needed)
            rows = [(line, {c: "".join(row[i : i + 1]).strip() for c, i in columns.items()}) for line, row in table]
            rows = [(line, cells) for line, cells in rows if any(cells.values())]
            if not 0 < len(rows) <= MAX_ROWS:
                raise ValueError(f"The file lists {len(rows):,} parts, but it must list 1 to {MAX_ROWS:,}.")
            return rows
    raise ValueError("No row names the columns. The file needs 'serial' or 'part_id', and usually 'verdict'.")


def _table(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline=None)
    return enumerate(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 1)


def _decoded(data: bytes) -> str:
    # On a Chinese PC, Excel saves a plain "CSV" as GB 18030.
    for encoding in ("utf-8-sig", "gb18030"):
        try:
            if "\0" not in (text := data.decode(encoding)):
                return text
        except UnicodeDecodeError:
            continue
    raise ValueError("The file cannot be read. Save it as 'CSV UTF-8'.")


def _header(table: Iterator[tuple[int, list[str]]], needed: set[str]) -> dict[str, int]:
    for line, row in islice(table, _TITLE_ROWS):
        named = [(column, index) for index, cell in enumerate(row) if (column := _meaning(cell, _COLUMNS))]
        columns = dict(named)
        if needed <= columns.keys() and columns.keys() & {"serial", "part_id"}:
            if len(columns) < len(named):
                raise ValueError(f"Two columns in row {line} have the same meaning. Remove or rename one.")
            return columns
    return {}


def _meaning(cell: str, words: dict[str, str]) -> str | None:
    word = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", cell).casefold())
    return next((meaning for meaning, spellings in words.items() if word in spellings.split()), None)


def _listed(cells: dict[str, str]) -> ListedPart:
    said, identity = cells.get("verdict", ""), _identity(cells)
    # A mark beside the word, as in "OK?" or "!OK", may turn its meaning.
    verdict = (said.isalpha() and _meaning(said, _VERDICTS)) or ""
    if "verdict" in cells and not verdict:
        raise ValueError(f"The verdict {said[:40]!r} is not known. Write accept, reject, rework, good or bad.")
    return ListedPart(
        cells.get("sample") or (f"#{identity}" if isinstance(identity, int) else identity), verdict, (identity,)
    )


def _identity(cells: dict[str, str]) -> int | str:
    """The station's own exports put an apostrophe before a serial that a spreadsheet would alter."""
    if serial := cells.get("serial", "").removeprefix("'"):
        if _ROUNDED.fullmatch(serial):
            raise ValueError(f"The spreadsheet has rounded the serial to {serial}. Format the column as text.")
        return serial
    if not (written := cells.get("part_id", "")):
        raise ValueError("The row has no serial and no part ID.")
    number = _PART_ID.fullmatch(unicodedata.normalize("NFKC", written).removeprefix("'"))
    if not number or not 0 < int(number[1]) < 2**32:
        raise ValueError(f"The part ID {written[:40]!r} is not a whole number of 1 or more. Write only digits.")
    return int(number[1])


def _add(new: ListedPart, parts: dict[str, ListedPart], owners: dict[int | str, str]) -> None:
    known, (identity,) = parts.setdefault(new.name, new), new.ids
    if known.verdict != new.verdict:
        raise ValueError(f"{new.name[:40]!r} is listed as {known.verdict} and as {new.verdict}. Keep one of them.")
    if owners.setdefault(identity, new.name) != new.name:
        raise ValueError(f"{identity!r} is given to both {owners[identity][:40]!r} and {new.name[:40]!r}.")
    if identity not in known.ids:
        parts[new.name] = ListedPart(new.name, new.verdict, (*known.ids, identity))
