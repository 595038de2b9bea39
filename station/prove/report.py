"""Reports a proof's outcome, as JSON and as a Markdown page."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice
from typing import Any

from station.prove.faults import FAULTS, KILL, PERMANENT_HANG
from station.prove.proof import FaultOutcome, ProofPlan, StationOutcome
from station.prove.violations import VIOLATION_KINDS

RECOVERY_LIMIT_MS = 5000
_VIOLATIONS_LISTED = 20
_LEAST_INSPECTED = 0.1
_GROWTH_MIB = 10
_WARM_UP_PARTS = 10
"""Each of the camera's buffers takes its memory when it is first filled."""
_ROW_TITLES = {
    "parts": "Parts fed",
    "judged": "Parts inspected without a station fault",
    "positions": "Nests whose verdict, values and code the PLC read",
    "faults_injected": "Faults injected",
    "wrong_accepts": "Bad parts accepted (must be 0)",
    "wrong_part": "Verdicts from another part's image (must be 0)",
    "misplaced_values": "Nests with a wrong or misplaced verdict, value or code (must be 0)",
    "accepts_without_record": "Parts sent to accept or rework without a record (must be 0)",
    "record_errors": "Missing or repeated records (must be 0)",
}


@dataclass(frozen=True)
class ProofReport:
    """Decides whether a proof passed, and presents its figures."""

    plan: ProofPlan
    outcomes: Sequence[StationOutcome]
    seconds: float

    @property
    def failures(self) -> list[str]:
        listed = (f"{each.setup}: part {v.part_id}: {v.what}" for each in self.outcomes for v in each.violations)
        failures = list(islice(listed, _VIOLATIONS_LISTED))
        for each in self.outcomes:
            # A station that rejects everything would pass every other test.
            if each.inspected < _LEAST_INSPECTED * each.parts or not each.gates["accept"]:
                failures.append(f"{each.setup}: too few parts were inspected and accepted. Raise --interval-ms")
            if _has_grown(each):
                failures.append(f"{each.setup}: its use of memory, threads or open files grew during the run")
            for outcome in each.fault_outcomes:
                failures += [f"{each.setup}: {outcome.fault.name}: {failure}" for failure in _failures_of(outcome)]
        return failures

    def as_json(self) -> dict[str, Any]:
        violations = Counter(violation.kind for each in self.outcomes for violation in each.violations)
        faults = self._faults()
        return {
            "passed": not self.failures,
            "parts": sum(each.parts for each in self.outcomes),
            "judged": sum(each.inspected for each in self.outcomes),
            "positions": sum(each.positions for each in self.outcomes),
            "faults_injected": sum(len(each.fault_outcomes) for each in self.outcomes),
            **{kind: violations[kind] for kind in VIOLATION_KINDS},
            "failures": self.failures,
            "gates": sum((each.gates for each in self.outcomes), Counter[str]()),
            "refusals": sum((each.refusals for each in self.outcomes), Counter[str]()),
            "faults": faults,
            "faults_not_run": [each.name for each in (KILL, PERMANENT_HANG, *FAULTS) if each.name not in faults],
            "usage": [each.usage for each in self.outcomes],
            "seed": self.plan.seed,
            "seconds": round(self.seconds, 1),
            "simulated": True,
        }

    def as_markdown(self) -> str:
        return "\n".join([*self._summary(), "", *self._tables(), ""])

    def _summary(self) -> Iterator[str]:
        figures = self.as_json()
        yield f"# Fault acceptance test: {'passed' if figures['passed'] else 'FAILED'}\n"
        yield f"Station {version('station')}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC, seed {self.plan.seed}."
        yield f"The test took {self.seconds:.0f} s."
        yield "The cameras, the lights and the PLC were simulated.\n"
        for n, (setup, _) in enumerate(self.plan.schedules, 1):
            yield f"- Station {n}: {setup.name}, one trigger every {setup.interval_ms(self.plan.interval_ms)} ms"
        yield "\n| | Count |\n|---|---|"
        yield from (f"| {title} | {figures[name]:,} |" for name, title in _ROW_TITLES.items())
        yield from (f"| Sent to {gate} | {count:,} |" for gate, count in sorted(figures["gates"].items()))
        yield from (f"| Rejected by the PLC's own rule `{rule}` | {n:,} |" for rule, n in figures["refusals"].items())
        yield "\nParts that were on the belt when the PLC restarted are in no gate's count. No gate opened for them."
        if figures["faults_not_run"]:
            yield f"\nThese faults were not injected: {', '.join(figures['faults_not_run'])}."
        yield from (f"\nFailed: {failure}" for failure in self.failures)

    def _tables(self) -> Iterator[str]:
        if faults := self._faults():
            yield "| Fault | Times injected | Slowest recovery (s) |\n|---|---|---|"
            for name, row in faults.items():
                seconds = row["slowest_recovery_s"]
                yield f"| {name} | {row['count']} | {'never recovered' if seconds is None else seconds} |"
        if any(each.usage for each in self.outcomes):
            yield "\n| Station | Parts so far | Memory (MiB) | Threads | Open files |\n|---|---|---|---|---|"
            for n, each in enumerate(self.outcomes, 1):
                yield from (f"| {n} | {' | '.join(map(str, sample))} |" for sample in each.usage)

    def _faults(self) -> dict[str, dict[str, float | None]]:
        times = defaultdict(list)
        for outcome in (outcome for each in self.outcomes for outcome in each.fault_outcomes):
            times[outcome.fault.name].append(outcome.recovery_ms)
        return {
            name: {
                "count": len(ms),
                "slowest_recovery_s": None if None in ms else round(max(t or 0 for t in ms) / 1000, 2),
            }
            for name, ms in sorted(times.items())
        }


def _has_grown(outcome: StationOutcome) -> bool:
    """Only a run without faults has one process and one recipe throughout."""
    usage = [sample for sample in outcome.usage if sample[0] >= _WARM_UP_PARTS]
    if outcome.fault_outcomes or len(usage) < 2:
        return False
    (_, memory, threads, descriptors), last = usage[0], usage[-1]
    return last[1] > memory + _GROWTH_MIB or last[2] > threads or last[3] > descriptors + 1


def _failures_of(outcome: FaultOutcome) -> Iterator[str]:
    if not outcome.reported:
        yield f"the PLC was never shown {' or '.join(reason.slug for reason in outcome.fault.shown_as)}"
    if outcome.recovery_ms is None:
        yield "the station never recovered"
    elif outcome.recovery_ms > RECOVERY_LIMIT_MS and not outcome.fault.restarts:
        yield f"recovery took {outcome.recovery_ms / 1000:.1f} s, but the limit is {RECOVERY_LIMIT_MS / 1000:g} s"
