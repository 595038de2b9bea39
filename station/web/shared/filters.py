"""How times, shares and rules are written on every screen."""

import re
from datetime import datetime

from station.system.timestamps import display_time
from station.web.words import t

_UNKNOWN = "\N{EN DASH}"
_RULE = re.compile(
    r"(?P<kind>.+) scores (?P<score>[\d.]+) in (?P<region>.+) \(rule (?P<rule>\d+)(?:, (?P<terms>.*))?\)"
)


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
    unit = "hours" if hours > 0 else "minutes" if seconds >= 60 else "seconds"
    return t(f"duration.{unit}", hours=hours, minutes=minutes, seconds=max(0, int(seconds)))


def grounds(detail: str) -> str:
    """A record's detail is English. Where it names the rule that decided, it is put in the user's language."""
    if not (found := _RULE.fullmatch(detail)):
        return detail
    return t("shell.rule", **found.groupdict()) + (t("shell.terms", terms=found["terms"]) if found["terms"] else "")
