"""Template filters that write times, durations and the details of verdicts."""

import re
from datetime import datetime

from station.domain import Decision, InspectionResult, Reason
from station.system import display_time
from station.web.shared.language import _

_UNKNOWN = "\N{EN DASH}"
_STATED_RULE = re.compile(r"\{class: (?P<kind>.+), verdict: \w+(?:, (?P<terms>.*))?\}")
_STATED_SIZE = re.compile(r", ((?:area|length)_(?:px|mm2?)): ([\d.e+-]+)")
_DETAIL_WITHOUT_DECISION = re.compile(
    r"(?P<kind>.+) scores (?P<score>[\d.]+) in (?P<region>.+) \(rule (?P<rule>\d+)(?:, (?P<terms>.*))?\)"
)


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


def verdict_detail(result: InspectionResult) -> str:
    """Name the rule that decided, in the user's language. Other details stay in English."""
    decision = result.decision
    if (
        decision
        and result.reason in (Reason.DEFECT, Reason.DOUBT)
        and (rule := _STATED_RULE.fullmatch(decision.stated))
    ):
        score = decision.readings[0].shown_as_score
        facts = {"rule": decision.number, "kind": rule["kind"], "region": decision.region, "score": score}
        terms = (rule["terms"] or "").replace(": ", " ") + _size_note(decision)
    elif not decision and (older := _DETAIL_WITHOUT_DECISION.fullmatch(result.detail)):
        facts, terms = {**older.groupdict()}, older["terms"]
    else:
        return result.detail
    limits = _(" (limits: {terms})", terms=terms) if terms else ""
    return _("Rule {rule}: {kind} in {region}, score {score}", **facts) + limits


def _size_note(decision: Decision) -> str:
    """Explain why a defect that measures less than the rule's size has broken the rule."""
    measured = {reading.name: reading.measured for reading in decision.readings}
    limits = dict(_STATED_SIZE.findall(decision.stated))
    if not limits.keys() <= measured.keys():
        return _(", size unknown because it reaches the region's edge")
    if any(measured[name] < float(limit) for name, limit in limits.items()):
        return _(", within the model's measuring error")
    return ""
