"""Template filters that write times, durations and the details of verdicts."""

import re
from datetime import datetime

from station.system.timestamps import display_time
from station.web.shared.language import _

_UNKNOWN = "\N{EN DASH}"
_RULE_NUMBER = r" \(rule (?P<rule>\d+)(?:, (?P<terms>.*))?\)"
_RULE = re.compile(r"[\w ]+: (?P<kind>.+?) in (?P<region>.+), score (?P<score>[\d.]+), limit [\d.]+" + _RULE_NUMBER)
_RULE_IN_OLDER_RECORDS = re.compile(r"(?P<kind>.+) scores (?P<score>[\d.]+) in (?P<region>.+)" + _RULE_NUMBER)


def local_time(moment: datetime | str | None) -> str:
    if not moment:
        return _UNKNOWN
    return display_time(datetime.fromisoformat(moment) if isinstance(moment, str) else moment)


def time_of_day(moment: datetime | str | None) -> str:
    return local_time(moment).split()[-1]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return _UNKNOWN
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours > 0:
        return _("{hours} h {minutes} min", hours=hours, minutes=minutes)
    return _("{minutes} min", minutes=minutes) if seconds >= 60 else _("{seconds} s", seconds=max(0, int(seconds)))


def verdict_detail(detail: str) -> str:
    """Translate a record's detail if it names the rule that decided. Other details stay in English."""
    if not (found := _RULE.fullmatch(detail) or _RULE_IN_OLDER_RECORDS.fullmatch(detail)):
        return detail
    limits = _(" (limits: {terms})", terms=found["terms"]) if found["terms"] else ""
    return _("Rule {rule}: {kind} in {region}, score {score}", **found.groupdict()) + limits
