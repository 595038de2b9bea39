import time
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, strategies as st

from station.config.shifts import THREE_SHIFTS, Shift, ShiftHistory, spans_from, spans_of
from station.config.station_file import StationContext
from station.domain.errors import InputError, OperationError
from station.quality.reports.periods import PeriodChoice, ReportPeriod, counting_intervals, period_of, spans_in
from station.system.timestamps import display_time, parse_time
from tests.store.inspected_parts import station_in

BERLIN = ZoneInfo("Europe/Berlin")
# Changes by an hour, by half an hour, by two hours, at midnight, at an odd offset, and by a whole day.
CHANGES = [
    ("Europe/Berlin", "2025-03-30T01:00Z"),
    ("Europe/Berlin", "2025-10-26T01:00Z"),
    ("Australia/Lord_Howe", "2025-04-05T15:00Z"),
    ("Australia/Lord_Howe", "2025-10-04T15:30Z"),
    ("Antarctica/Troll", "2025-10-26T01:00Z"),
    ("America/Santiago", "2025-04-06T03:00Z"),
    ("America/Santiago", "2025-09-07T04:00Z"),
    ("America/St_Johns", "2006-10-29T02:31Z"),
    ("Pacific/Chatham", "2025-09-27T14:00Z"),
    ("Asia/Kathmandu", "2025-01-01T00:00Z"),
    ("Pacific/Apia", "2011-12-30T10:00Z"),
]


@st.composite
def plans(draw):
    """Borders near the hours at which clocks change, and anywhere."""
    borders = sorted(draw(st.sets(st.integers(0, 240) | st.integers(0, 1439), min_size=1, max_size=6)))
    texts = ["{:02}:{:02}".format(*divmod(border, 60)) for border in borders]
    shifts = [Shift(name=start, start=start, end=end) for start, end in pairwise([*texts, texts[0]])]
    return draw(st.lists(st.sampled_from(shifts), min_size=1, unique=True))


def utc(text):
    return datetime.fromisoformat(text + "Z")


def hours(spans):
    return [(span.shift, (span.until - span.since) / timedelta(hours=1)) for span in spans]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "change"), CHANGES)
@given(plans(), st.integers(-200, 200) | st.integers(-2000, 2000))
def test_every_moment_is_in_exactly_one_span_and_it_is_the_one_on_the_wall(name, change, shifts, minutes):
    zone, change = ZoneInfo(name), datetime.fromisoformat(change)
    moment = change + timedelta(minutes=minutes)
    spans = [span for days in range(-4, 5) for span in spans_of(shifts, change.date() + timedelta(days), zone)]
    assert all(earlier.until == later.since for earlier, later in pairwise(spans))
    (span,) = [span for span in spans if span.since <= moment < span.until]
    assert next(spans_from(shifts, moment, zone)) == span
    if not (wall := moment.astimezone(zone)).fold:
        minute = 60 * wall.hour + wall.minute
        named = [shift.name for shift in shifts if minute in shift.minutes or minute + 1440 in shift.minutes]
        assert [span.shift] == (named or [None])


@given(plans(), st.integers(0, 3000), st.sampled_from([1, 50, 480, 1500, 20_000, 50_000]))
def test_counting_intervals_fill_a_period_and_keep_within_their_shifts(shifts, offset, length):
    since = utc("2025-10-25T00:00") + timedelta(minutes=offset)
    period = ReportPeriod(since, since + timedelta(minutes=length))
    intervals = counting_intervals(ShiftHistory(shifts), period)
    assert [period.since, *(each.until for each in intervals)] == [*(each.since for each in intervals), period.until]
    assert all(each.span.since <= each.since < each.until <= each.span.until for each in intervals)
    assert list(dict.fromkeys(each.span for each in intervals)) == spans_in(ShiftHistory(shifts), period)
    assert len({each.subgroup for each in intervals}) >= min(length, 23)


def test_a_night_lasts_seven_or_nine_hours_when_the_clock_is_changed():
    assert hours(spans_of(THREE_SHIFTS, date(2025, 3, 29), BERLIN)) == [("A", 8), ("B", 8), ("C", 7)]
    assert hours(spans_of(THREE_SHIFTS, date(2025, 10, 25), BERLIN)) == [("A", 8), ("B", 8), ("C", 9)]


def test_a_skipped_start_is_at_the_change_and_a_repeated_one_the_first():
    shifts = [Shift(name="early", start="2:30", end="10:00")]
    assert spans_of(shifts, date(2025, 3, 30), BERLIN)[0].since == utc("2025-03-30T01:00")
    assert spans_of(shifts, date(2025, 10, 26), BERLIN)[0].since == utc("2025-10-26T00:30")
    assert hours(spans_of(shifts, date(2025, 6, 1), BERLIN)) == [("early", 7.5), (None, 16.5)]


def test_a_repeated_hour_is_shown_so_that_it_can_be_entered_again():
    moments = [utc(f"2025-10-26T0{hour}:30") for hour in range(3)]
    texts = ["2025-10-26 02:30:00+02:00", "2025-10-26 02:30:00+01:00", "2025-10-26 03:30:00"]
    assert time.tzname == ("CET", "CEST")
    assert [display_time(moment) for moment in moments] == texts
    assert [parse_time(text) for text in texts] == moments
    assert [parse_time("2025-10-26 02:30"), parse_time("2025-03-30 02:30")] == [moments[0], utc("2025-03-30T01:00")]


def with_shifts(folder, text):
    station_in(folder)
    file = folder / "station.yaml"
    file.write_text(f"{file.read_text()}shifts: {text}\n", "utf-8")
    return StationContext.load(folder).config.shifts


def test_times_need_no_quotes(tmp_path):
    shifts = with_shifts(tmp_path, "\n- name: 夜班\n  start: 22:00\n  end: 6:00\n- {name: 2, start: 14:00, end: 22:00}")
    assert hours(spans_of(shifts, date(2025, 6, 1))) == [("2", 8), ("夜班", 8), (None, 8)]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (
            "[{name: a, start: 1320, end: '06:00'}]",
            r"shifts\[0\].start: The value must be a time of day in quotes.*1320",
        ),
        ("[{name: a, start: '06:00', end: '25:00'}]", "must be a time of day"),
        ("[{name: a, start: '22:00', end: '06:01'}, {name: b, start: '06:00', end: '14:00'}]", "overlap"),
        ("[{name: a, start: '06:00', end: '06:00'}, {name: b, start: '07:00', end: '08:00'}]", "overlap"),
        ("[{name: a, start: '00:00', end: '08:00'}, {name: a, start: '16:00', end: '24:00'}]", "named 'a'"),
        ("[]", "1 or more"),
    ],
)
def test_wrong_shifts_are_refused(tmp_path, text, problem):
    with pytest.raises(InputError, match=problem):
        with_shifts(tmp_path, text)


@pytest.mark.parametrize(
    ("choice", "since", "until"),
    [
        (PeriodChoice(), "06-09 22:00", "06-10 06:00"),
        (PeriodChoice("last-shift"), "06-09 14:00", "06-09 22:00"),
        (PeriodChoice("today"), "06-09 06:00", "06-10 06:00"),
        (PeriodChoice("yesterday"), "06-08 06:00", "06-09 06:00"),
        (PeriodChoice("week"), "06-03 06:00", "06-10 06:00"),
        (PeriodChoice(shift="A"), "06-09 06:00", "06-09 14:00"),
        (PeriodChoice(day="2025-06-01", shift="C"), "06-01 22:00", "06-02 06:00"),
        (PeriodChoice(since="2025-06-09 12:00"), "06-09 12:00", "06-10 03:01"),
    ],
)
def test_periods_at_three_in_the_night(choice, since, until):
    period = period_of(choice, ShiftHistory(THREE_SHIFTS), utc("2025-06-10T01:00"))
    assert period == ReportPeriod(parse_time(f"2025-{since}"), parse_time(f"2025-{until}"))


def test_between_shifts_the_last_is_the_one_that_ended():
    shifts, now = THREE_SHIFTS[:1], parse_time("2025-06-10 18:00")
    assert period_of(PeriodChoice(), ShiftHistory(shifts), now) == ReportPeriod(
        parse_time("2025-06-10 14:00"), parse_time("2025-06-11 06:00")
    )
    assert period_of(PeriodChoice("last-shift"), ShiftHistory(shifts), now).since == parse_time("2025-06-10 06:00")


@pytest.mark.parametrize(
    ("choice", "code"),
    [
        (PeriodChoice("today", day="2025-06-01"), "two_periods"),
        (PeriodChoice(until="2025-06-01"), "no_start"),
        (PeriodChoice(since="2025-06-02", until="2025-06-01"), "period_backwards"),
        (PeriodChoice(since="2020-01-01", until="2025-06-01"), "period_too_long"),
        (PeriodChoice(since="9999-12-29", until="9999-12-30"), "bad_time"),
        (PeriodChoice(day="0001-01-01"), "bad_time"),
        (PeriodChoice(day="soon"), "bad_time"),
        (PeriodChoice(shift="D"), "no_such_shift"),
    ],
)
def test_wrong_periods_are_refused(choice, code):
    with pytest.raises(OperationError) as refused:
        period_of(choice, ShiftHistory(THREE_SHIFTS), datetime.now(UTC))
    assert refused.value.code == code
