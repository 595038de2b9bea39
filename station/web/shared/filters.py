"""Template filters that write times, durations and the details of verdicts."""

import re
from datetime import datetime

from station.domain import Decision, InspectionResult, Measurement, Reason
from station.system import display_time, printable
from station.web.shared.language import _, label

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
    """Name the rule, measurement or code that decided, in the user's language. Other details stay in English."""
    decision = result.decision
    if result.reason == Reason.EMPTY_NEST:
        return ""
    if decision and (detail := _tool_detail(result, decision)):
        return detail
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


def short_cause(result: InspectionResult) -> str:
    """Name what stopped a part in a word or two, for a list."""
    if measurement := _deciding_measurement(result):
        return f"{measurement.name} {measurement.shown} {measurement.unit}"
    if result.reason in (Reason.NO_READ, Reason.WRONG_CODE):
        return _("No read") if result.reason == Reason.NO_READ else _("Wrong code")
    return result.defects[0].kind if result.defects else label("reason", result.reason.slug)


def _tool_detail(result: InspectionResult, decision: Decision) -> str:
    if measurement := _deciding_measurement(result):
        return _measurement_detail(measurement)
    place = decision.view, decision.region
    for code in (code for code in result.codes if not code.ok and (code.view, code.region) == place):
        if result.reason == Reason.NO_READ and code.text is None:
            return _("No code was read for {name} in {region}", name=code.name, region=code.region)
        if result.reason == Reason.WRONG_CODE and code.text is not None:
            return _("The code {name} reads {text}", name=code.name, text=printable(code.text))
    return ""


def _deciding_measurement(result: InspectionResult) -> Measurement | None:
    if result.reason != Reason.OUT_OF_TOLERANCE or not (decision := result.decision):
        return None
    own = (each for each in result.measurements if (each.view, each.region) == (decision.view, decision.region))
    return next((each for each in own if not each.ok and decision.stated.startswith(f"{each.name}: ")), None)


def _measurement_detail(each: Measurement) -> str:
    if each.value is None:
        return _("{name} could not be measured in {region}", name=each.name, region=each.region)
    value = f"{each.shown} {each.unit}".strip()
    if each.value < each.low:
        return _("{name} is {value}, under the limit of {limit:.10g}", name=each.name, value=value, limit=each.low)
    return _("{name} is {value}, over the limit of {limit:.10g}", name=each.name, value=value, limit=each.high)


def _size_note(decision: Decision) -> str:
    """Explain why a defect that measures less than the rule's size has broken the rule."""
    measured = {reading.name: reading.measured for reading in decision.readings}
    limits = dict(_STATED_SIZE.findall(decision.stated))
    if not limits.keys() <= measured.keys():
        return _(", size unknown because it reaches the region's edge")
    if any(measured[name] < float(limit) for name, limit in limits.items()):
        return _(", within the model's measuring error")
    return ""
