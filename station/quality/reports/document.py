"""The content of a report: its facts, tables, charts and pictures, before a language and a format are chosen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING, Protocol

from numpy import format_float_positional

from station.datasets.scores import Proportion
from station.system import display_time, stored_time

if TYPE_CHECKING:
    from station.quality.reports.charts import Chart

_NO_VALUE = "\N{EN DASH}"


class Translate(Protocol):
    """Gives the text for a key, in one language."""

    def __call__(self, key: str, /, **values: object) -> str: ...


@dataclass(frozen=True)
class Phrase:
    """A text that is translated when the report is written. JSON gives the end of its key, such as `dark`."""

    key: str
    values: Mapping[str, "Cell"] = field(default_factory=dict)


@dataclass(frozen=True)
class Percentage:
    """A value from 0 to 1, which people see in percent with this many decimal `digits`."""

    value: float
    digits: int = 2

    @classmethod
    def of(cls, count: float, total: float) -> "Percentage | None":
        return cls(count / total) if total else None


@dataclass(frozen=True)
class MeasuredValue:
    """A value in the unit of a measurement. It may be very small, so people see significant digits."""

    value: float

    @classmethod
    def of(cls, value: float | None) -> "MeasuredValue | None":
        return None if value is None else cls(value)

    def __str__(self) -> str:
        return format_float_positional(self.value, 6 if abs(self.value) >= 1 else 4, fractional=False, trim="-")


@dataclass(frozen=True)
class RecordLink:
    """A record's number, which in HTML links to the record."""

    number: int
    href: str

    def __str__(self) -> str:
        return str(self.number)


Cell = RecordLink | str | bool | int | float | Percentage | MeasuredValue | Proportion | date | datetime | Phrase | None


@dataclass(frozen=True)
class ReportTable:
    """A table with its charts and notes. The rows of a `detailed` table are hidden at first, and are not printed."""

    name: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    notes: Sequence[Cell] = ()
    charts: Sequence["Chart"] = field(default=(), compare=False)  # they only draw what the rows hold
    detailed: bool = False

    @property
    def numeric_columns(self) -> list[bool]:
        columns = ([row[n] for row in self.rows] for n in range(len(self.columns)))
        return [any(is_number(cell) or isinstance(cell, Proportion | None) for cell in cells) for cells in columns]


@dataclass(frozen=True)
class GalleryImage:
    """One image of a gallery. `pictures` gives captions and data URLs, and is called only for HTML."""

    name: str
    facts: Sequence[str]
    pictures: Callable[[], Sequence[tuple[str, str]]]


@dataclass(frozen=True)
class ImageGallery:
    """Images that a person should look at, with notes on why."""

    title: str
    notes: Sequence[str]
    images: Sequence[GalleryImage]


@dataclass(frozen=True)
class ReportDocument:
    """A report, which `formats.py` can write in any format.

    The names of facts, tables and columns are the keys in JSON. Their translations have the keys `GROUP.NAME`; in a
    report without a `group` they are shown as they are. `notes` say what the reader must know before trusting the
    figures. The sentences of a `conclusion` stand above everything else, in green if the report has `passed`.
    """

    group: str
    heading: Cell
    facts: Mapping[str, Cell]
    tables: Sequence[ReportTable]
    notes: Sequence[Cell] = ()
    galleries: Sequence[ImageGallery] = ()
    conclusion: Sequence[Cell] = ()
    passed: bool = False

    def title(self, name: str, translate: Translate) -> str:
        return translate(f"{self.group}.{name}") if self.group else name

    def as_json(self) -> dict[str, object]:
        tables = {
            table.name: [dict(zip(table.columns, map(_plain, row), strict=True)) for row in table.rows]
            for table in self.tables
        }
        facts = {name: _plain(cell) for name, cell in self.facts.items()}
        return {**facts, **tables, "notes": [_plain(note) for note in self.notes]}


def untranslated(key: str, /, **values: object) -> str:
    """The `Translate` of a report whose texts are all written out in English."""
    return {"report.language": "en"}[key]


def format_percent(share: float | None, digits: int = 1) -> str:
    """Rounding never gives 100% for less than all, or 0% for more than none."""
    if share is None:
        return _NO_VALUE
    step = 10 ** -(digits + 2)
    return f"{min(max(share, step), 1 - step) if 0 < share < 1 else share:.{digits}%}"


def format_cell(cell: Cell, translate: Translate) -> str:
    match cell:
        case None:
            return _NO_VALUE
        case Phrase():
            return translate(cell.key, **{name: format_cell(value, translate) for name, value in cell.values.items()})
        case Percentage():
            return format_percent(cell.value, cell.digits)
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
    return isinstance(cell, int | float | Percentage | MeasuredValue) and not isinstance(cell, bool)


def _plain(cell: Cell) -> object:
    match cell:
        case Phrase():
            return cell.key.rpartition(".")[2]
        case Percentage() | MeasuredValue():
            return cell.value
        case RecordLink():
            return cell.number
        case datetime():
            return stored_time(cell)
        case date():
            return cell.isoformat()
        case _:
            return cell
