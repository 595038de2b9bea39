"""The period that a report covers, and its division into shifts and the subgroups of the control chart."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import Literal

from station.config import ShiftHistory, ShiftSpan
from station.domain import OperationError
from station.system import parse_time

NamedPeriod = Literal["this-shift", "last-shift", "today", "yesterday", "week", "month"]

LONGEST = timedelta(days=400)
_YEARS = range(2000, 3000)
_DAYS_BACK = {"today": (0, 0), "yesterday": (1, 1), "week": (6, 0), "month": (29, 0)}
_LEAST_SUBGROUPS = 23
_MINUTES = (240, 120, 60, 30, 15, 10, 5, 2)


@dataclass(frozen=True)
class ReportPeriod:
    """The time that a report covers, in whole minutes. `until` is the first moment that is left out."""

    since: datetime
    until: datetime


@dataclass(frozen=True)
class PeriodChoice:
    """A period as the user entered it. If nothing was entered, it means the current shift."""

    period: NamedPeriod | None = None
    day: str = ""
    shift: str = ""
    since: str = ""
    until: str = ""


@dataclass(frozen=True)
class CountingInterval:
    """A time in which parts are counted together. It lies in one shift, and in the subgroup with this start."""

    span: ShiftSpan
    subgroup: datetime
    since: datetime
    until: datetime


def period_of(choice: PeriodChoice, shifts: ShiftHistory, now: datetime) -> ReportPeriod:
    if sum(map(bool, (choice.period, choice.day or choice.shift, choice.since or choice.until))) > 1:
        raise OperationError("two_periods", "Choose only one: a named period, a day and its shift, or since and until.")
    if choice.since or choice.until:
        return _between(choice, now)
    current = next(shifts.spans_from(now))
    if choice.day or choice.shift:
        return _of_day(shifts, _day(choice.day) if choice.day else current.day, choice.shift)
    if choice.period in _DAYS_BACK:
        first, last = (shifts.spans_of(current.day - timedelta(days)) for days in _DAYS_BACK[choice.period])
        return ReportPeriod(first[0].since, last[-1].until)
    if choice.period == "last-shift":
        before = spans_in(shifts, ReportPeriod(current.since - timedelta(days=3), current.since))
        current = [span for span in before if span.shift][-1]
    return ReportPeriod(current.since, current.until)


def spans_in(shifts: ShiftHistory, period: ReportPeriod) -> list[ShiftSpan]:
    return list(takewhile(lambda span: span.since < period.until, shifts.spans_from(period.since)))


def subgroup_size(shifts: ShiftHistory, busy: ReportPeriod) -> int | Literal["shift", "day"]:
    """The longest subgroup, in minutes or by name, that still gives enough subgroups for steady limits."""
    longest = (busy.until - busy.since) / _LEAST_SUBGROUPS
    if longest >= timedelta(days=1):
        return "day"
    longest_shift = timedelta(minutes=max(len(shift.minutes) for shift in shifts.at(busy.since)))
    if longest >= longest_shift and len(spans_in(shifts, busy)) >= _LEAST_SUBGROUPS:
        return "shift"
    return next((minutes for minutes in _MINUTES if timedelta(minutes=minutes) <= longest), 1)


def counting_intervals(shifts: ShiftHistory, busy: ReportPeriod) -> list[CountingInterval]:
    size, intervals = subgroup_size(shifts, busy), []
    for span in spans_in(shifts, busy):
        step = timedelta(minutes=size) if isinstance(size, int) else span.until - span.since
        start = span.since + max(0, (busy.since - span.since) // step) * step
        while start < (end := min(span.until, busy.until)):
            subgroup = shifts.spans_of(span.day)[0].since if size == "day" else start
            intervals.append(CountingInterval(span, subgroup, max(start, busy.since), min(start + step, end)))
            start += step
    return intervals


def _between(choice: PeriodChoice, now: datetime) -> ReportPeriod:
    if not choice.since:
        raise OperationError("no_start", "The period has an end, so it needs a start too.")
    ends = parse_time(choice.since), parse_time(choice.until) if choice.until else now + timedelta(minutes=1)
    since, until = (moment.replace(second=0, microsecond=0) for moment in ends)
    if until <= since:
        raise OperationError("period_backwards", "The period must end at least a minute after it starts.")
    if until - since > LONGEST:
        raise OperationError(
            "period_too_long", f"A report covers at most {LONGEST.days} days. Choose a shorter period."
        )
    if since.year not in _YEARS:
        raise OperationError("bad_time", f"{choice.since[:40]!r} is not in the years {_YEARS[0]} to {_YEARS[-1]}.")
    return ReportPeriod(since, until)


def _day(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        day = date.min
    if day.year not in _YEARS:
        raise OperationError("bad_time", f"{text[:40]!r} is not a day such as 2025-03-31.")
    return day


def _of_day(shifts: ShiftHistory, day: date, shift: str) -> ReportPeriod:
    if spans := [span for span in shifts.spans_of(day) if shift in ("", span.shift)]:
        return ReportPeriod(spans[0].since, spans[-1].until)
    names = ", ".join(dict.fromkeys(repr(span.shift) for span in shifts.spans_of(day) if span.shift))
    detail = f"There is no shift {shift[:100]!r} on {day}. That day has {names}."
    raise OperationError("no_such_shift", f"{detail} A change of the shifts applies only after the line starts again.")
