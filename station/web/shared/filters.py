"""How times, shares and rules are written on every screen."""

import re
from datetime import datetime

from station.system.timestamps import display_time
from station.web.shared.language import _

_UNKNOWN = "\N{EN DASH}"
_RULE_NUMBER = r" \(rule (?P<rule>\d+)(?:, (?P<terms>.*))?\)"
_RULE = re.compile(r"[\w ]+: (?P<kind>.+?) in (?P<region>.+), score (?P<score>[\d.]+), limit [\d.]+" + _RULE_NUMBER)
_RULE_IN_OLDER_RECORDS = re.compile(r"(?P<kind>.+) scores (?P<score>[\d.]+) in (?P<region>.+)" + _RULE_NUMBER)


def local(moment: datetime | str | None) -> str:
    if not moment:
        return _UNKNOWN
    return display_time(datetime.fromisoformat(moment) if isinstance(moment, str) else moment)


def clock(moment: datetime | str | None) -> str:
    return local(moment).split()[-1]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return _UNKNOWN
    hours, minutes = divmod(int(seconds) // 60, 60)
    if hours > 0:
        return _("{hours} h {minutes} min", hours=hours, minutes=minutes)
    return _("{minutes} min", minutes=minutes) if seconds >= 60 else _("{seconds} s", seconds=max(0, int(seconds)))


def grounds(detail: str) -> str:
    """A record's detail is English. Where it names the rule that decided, it is put in the user's language."""
    if not (found := _RULE.fullmatch(detail) or _RULE_IN_OLDER_RECORDS.fullmatch(detail)):
        return detail
    return _("Rule {rule}: {kind} in {region}, score {score}", **found.groupdict()) + (
        _(" (limits: {terms})", terms=found["terms"]) if found["terms"] else ""
    )
