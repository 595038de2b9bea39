"""The station file's shifts, and the periods of real time that they cover."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import combinations, count, groupby, takewhile
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from station.config.yaml_file import Name, Section
from station.system import first_moment, wall_time

_DAY_MINUTES = 24 * 60


def _time_of_day(value: object) -> str:
    # YAML 1.1, which many editors and scripts write, reads 22:00 without quotes as the number 1320.
    if isinstance(value, str) and re.fullmatch("([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00", value):
        return value
    raise ValueError('The value must be a time of day in quotes, such as "22:00"')


TimeOfDay = Annotated[str, BeforeValidator(_time_of_day)]


class Shift(Section):
    """One shift of the working day, in the PC's local time."""

    name: Name
    """The shift's name in reports."""
    start: TimeOfDay
    """The time of day at which the shift starts, in quotes, such as "06:00"."""
    end: TimeOfDay
    """The time of day at which it ends. If that is not after the start, the shift ends on the next day."""

    @property
    def minutes(self) -> range:
        """The shift's minutes, counted from the midnight before its start."""
        start, end = (60 * int(text[:-3]) + int(text[-2:]) for text in (self.start, self.end))
        start %= _DAY_MINUTES
        return range(start, start + ((end - start) % _DAY_MINUTES or _DAY_MINUTES))


def _require_no_overlap(shifts: tuple[Shift, ...]) -> tuple[Shift, ...]:
    for one, other in combinations(sorted(shifts, key=lambda shift: shift.minutes.start), 2):
        if one.name == other.name:
            raise ValueError(f"Two shifts are named {one.name!r}. Rename one of them")
        if other.minutes.start in one.minutes or one.minutes.start + _DAY_MINUTES in other.minutes:
            raise ValueError(f"The shifts {one.name!r} and {other.name!r} overlap. Change their times")
    return shifts


Shifts = Annotated[tuple[Shift, ...], Field(min_length=1, max_length=12), AfterValidator(_require_no_overlap)]
THREE_SHIFTS = (
    Shift(name="A", start="06:00", end="14:00"),
    Shift(name="B", start="14:00", end="22:00"),
    Shift(name="C", start="22:00", end="06:00"),
)


@dataclass(frozen=True)
class ShiftSpan:
    """One shift on one day, or the pause between two shifts if `shift` is None. It ends just before `until`."""

    day: date
    shift: str | None
    since: datetime
    until: datetime


def spans_of(shifts: Sequence[Shift], day: date, zone: tzinfo | None = None) -> list[ShiftSpan]:
    """A working day runs from the start of its earliest shift to the next day's, so a night shift is never split."""
    starts = {shift.minutes.start: shift.name for shift in shifts}
    borders = sorted({*starts, *(shift.minutes.stop for shift in shifts), min(starts) + _DAY_MINUTES})
    moments = [first_moment(datetime.combine(day, time()) + timedelta(minutes=each), zone) for each in borders]
    periods = zip(borders, moments, moments[1:], strict=False)
    return [ShiftSpan(day, starts.get(border), since, until) for border, since, until in periods if since < until]


def spans_from(shifts: Sequence[Shift], moment: datetime, zone: tzinfo | None = None) -> Iterator[ShiftSpan]:
    """The span that contains this moment, and all later ones."""
    first = wall_time(moment, zone).date() - timedelta(days=1)
    spans = (span for days in count() for span in spans_of(shifts, first + timedelta(days=days), zone))
    return (span for span in spans if span.until > moment)


class ShiftHistory:
    """The shifts that applied at each time. `first` applies before all `changes`, which each have a start time.

    A change replaces any earlier change that has a later date. Such dates come from a clock that was wrong.
    """

    def __init__(self, first: Sequence[Shift], changes: Sequence[tuple[datetime, Sequence[Shift]]] = ()) -> None:
        self._plans = [(datetime.min.replace(tzinfo=UTC), first)]
        for since, shifts in changes:
            self._plans = [*(plan for plan in self._plans if plan[0] < since), (since, shifts)]

    @property
    def names(self) -> list[str]:
        """The names of all shifts, beginning with the present ones."""
        return list(dict.fromkeys(shift.name for _, shifts in reversed(self._plans) for shift in shifts))

    def at(self, moment: datetime) -> Sequence[Shift]:
        return next(shifts for since, shifts in reversed(self._plans) if since <= moment)

    def spans_of(self, day: date) -> list[ShiftSpan]:
        spans = self.spans_from(first_moment(datetime.combine(day, time()), None))
        return [span for span in takewhile(lambda span: span.day <= day, spans) if span.day == day]

    def spans_from(self, moment: datetime) -> Iterator[ShiftSpan]:
        """The span that contains this moment, and all later ones. A change does not split a running shift."""
        for _, group in groupby(self._pieces(moment - timedelta(days=2)), lambda span: (span.day, span.shift)):
            pieces = list(group)
            if pieces[-1].until > moment:
                yield replace(pieces[0], until=pieces[-1].until)

    def _pieces(self, start: datetime) -> Iterator[ShiftSpan]:
        """A working day that has ended does not begin again, even if the new shifts start later than the old ones."""
        day, ends = date.min, [*(since for since, _ in self._plans[1:]), datetime.max.replace(tzinfo=UTC)]
        for (since, shifts), until in zip(self._plans, ends, strict=True):
            for span in spans_from(shifts, max(since, start)) if until > start else ():
                if span.since >= until:
                    break
                day = max(day, span.day)
                yield ShiftSpan(day, span.shift, max(span.since, since), min(span.until, until))
