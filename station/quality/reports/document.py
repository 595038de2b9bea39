"""A report as a value: facts and tables, in no language and no format yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Protocol

from station.system.timestamps import display_time, stored_time

NOTHING = "\N{EN DASH}"


class Translate(Protocol):
    """The words for a key, in one language."""

    def __call__(self, key: str, /, **values: object) -> str: ...


@dataclass(frozen=True)
class Phrase:
    """Words that are chosen when the language is known. JSON gives the key's last part, such as `dark`."""

    key: str
    values: Mapping[str, "Cell"] = field(default_factory=dict)


@dataclass(frozen=True)
class Percentage:
    """From 0 to 1. People see it in percent."""

    value: float

    @classmethod
    def of(cls, part: float, whole: float) -> "Percentage | None":
        return cls(part / whole) if whole else None


@dataclass(frozen=True)
class RecordLink:
    """A record's number, and in HTML the way to it."""

    number: int
    href: str

    def __str__(self) -> str:
        return str(self.number)


Cell = RecordLink | str | bool | int | float | Percentage | date | datetime | Phrase | None


class Chart(Protocol):
    @property
    def caption(self) -> Phrase: ...

    def svg(self, translate: Translate) -> str:
        """Markup, with users' text escaped."""


@dataclass(frozen=True)
class ReportTable:
    """`detailed` rows lie behind the charts: the page folds them away, and they are not printed."""

    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[Phrase] = ()
    charts: Sequence[Chart] = ()
    detailed: bool = False


@dataclass(frozen=True)
class ReportDocument:
    """The names of facts, tables and columns are JSON's keys. Their words are `GROUP.NAME`, and `GROUP.heading`.

    `notes` are what the reader must know before trusting any figure.
    """

    group: str
    facts: Mapping[str, Cell]
    tables: Sequence[ReportTable]
    notes: Sequence[Phrase] = ()

    def as_json(self) -> dict[str, object]:
        tables = {
            table.name: [dict(zip(table.columns, map(_plain, row), strict=True)) for row in table.rows]
            for table in self.tables
        }
        facts = {name: _plain(cell) for name, cell in self.facts.items()}
        return {**facts, **tables, "notes": [_plain(note) for note in self.notes]}


def format_percent(share: float | None, digits: int = 1) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return NOTHING
    step = 10 ** -(digits + 2)
    return f"{min(max(share, step), 1 - step) if 0 < share < 1 else share:.{digits}%}"


def format_cell(cell: Cell, translate: Translate) -> str:
    """As people read it."""
    match cell:
        case None:
            return NOTHING
        case Phrase():
            return translate(cell.key, **{name: format_cell(value, translate) for name, value in cell.values.items()})
        case Percentage():
            return format_percent(cell.value, 2)
        case bool():
            return translate("common.yes" if cell else "common.no")
        case int():
            return f"{cell:,}"
        case float():
            return f"{cell:.3f}"
        case datetime():
            return display_time(cell, "seconds" if cell.second or cell.microsecond else "minutes")
        case _:
            return str(cell)


def is_number(cell: Cell) -> bool:
    return isinstance(cell, int | float | Percentage) and not isinstance(cell, bool)


def _plain(cell: Cell) -> object:
    match cell:
        case Phrase():
            return cell.key.rpartition(".")[2]
        case Percentage():
            return cell.value
        case RecordLink():
            return cell.number
        case datetime():
            return stored_time(cell)
        case date():
            return cell.isoformat()
        case _:
            return cell
