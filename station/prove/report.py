"""What a proof showed, as figures and as a page to file."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from station.prove.faults import FAULTS, KILL, PERMANENT_HANG
from station.prove.proof import ProofPlan
from station.prove.station_run import FaultOutcome, StationOutcome
from station.prove.violations import VIOLATION_KINDS

RECOVERY_LIMIT_MS = 5000
_HARMS_LISTED = 20
_LEAST_JUDGED = 0.1
_GROWTH_MIB = 10


@dataclass(frozen=True)
class ProofReport:
    plan: ProofPlan
    outcomes: Sequence[StationOutcome]
    seconds: float

    @property
    def failures(self) -> list[str]:
        violations = [(each.arrangement, violation) for each in self.outcomes for violation in each.violations][
            :_HARMS_LISTED
        ]
        failures = [
            f"{arrangement}: part {violation.part_id}: {violation.what}" for arrangement, violation in violations
        ]
        for each in self.outcomes:
            # A station that rejects everything would pass every other test.
            if each.judged < _LEAST_JUDGED * each.parts or not each.gates["accept"]:
                failures.append(f"{each.arrangement}: too few parts were judged and accepted; raise --interval-ms")
            if _has_grown(each):
                failures.append(f"{each.arrangement}: memory, threads or descriptors grew")
            failures += [
                f"{each.arrangement}: {w.fault.name}: {flaw}" for w in each.fault_outcomes for flaw in _flaws(w)
            ]
        return failures

    def as_json(self) -> dict[str, Any]:
        violations = Counter(violation.kind for each in self.outcomes for violation in each.violations)
        faults = self._faults()
        return {
            "passed": not self.failures,
            "parts": sum(each.parts for each in self.outcomes),
            "judged": sum(each.judged for each in self.outcomes),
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
        yield f"Station {version('station')}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC, seed {self.plan.seed},"
        yield f"a part every {self.plan.interval_ms} ms, {self.seconds:.0f} s."
        yield "Cameras, lights and PLC were simulated.\n"
        yield from (f"- Station {n}: {each.arrangement}" for n, each in enumerate(self.outcomes, 1))
        yield "\n| | Count |\n|---|---|"
        for name in ("parts", "judged", "faults_injected", *VIOLATION_KINDS):
            yield f"| {name.replace('_', ' ').capitalize()} | {figures[name]:,} |"
        yield from (f"| Sent to {gate} | {count:,} |" for gate, count in sorted(figures["gates"].items()))
        yield from (
            f"| Of the rejects, by the PLC's rule `{rule}` | {n:,} |" for rule, n in figures["refusals"].items()
        )
        yield "\nA part that was on its way when the PLC restarted reached no gate, which is a reject."
        if figures["faults_not_run"]:
            yield f"\nNot part of this run: {', '.join(figures['faults_not_run'])}."
        yield from (f"\nFailed: {failure}" for failure in self.failures)

    def _tables(self) -> Iterator[str]:
        if faults := self._faults():
            yield "| Fault | Times | Slowest recovery, s |\n|---|---|---|"
            yield from (f"| {name} | {row['count']} | {row['slowest_recovery_s']} |" for name, row in faults.items())
        if any(each.usage for each in self.outcomes):
            yield "\n| Station | After parts | Resident MiB | Threads | Descriptors |\n|---|---|---|---|---|"
            for n, each in enumerate(self.outcomes, 1):
                yield from (f"| {n} | {' | '.join(map(str, sample))} |" for sample in each.usage)

    def _faults(self) -> dict[str, dict[str, float | None]]:
        times = defaultdict(list)
        for fault_outcome in (fault_outcome for each in self.outcomes for fault_outcome in each.fault_outcomes):
            times[fault_outcome.fault.name].append(fault_outcome.recovery_ms)
        return {
            name: {
                "count": len(ms),
                "slowest_recovery_s": None if None in ms else round(max(t or 0 for t in ms) / 1000, 2),
            }
            for name, ms in sorted(times.items())
        }


def _has_grown(outcome: StationOutcome) -> bool:
    """Only a run without faults has one process and one recipe throughout."""
    if outcome.fault_outcomes or len(outcome.usage) < 2:
        return False
    (_, memory, threads, descriptors), last = outcome.usage[0], outcome.usage[-1]
    return last[1] > memory + _GROWTH_MIB or last[2] > threads or last[3] > descriptors + 1


def _flaws(fault_outcome: FaultOutcome) -> Iterator[str]:
    if not fault_outcome.named:
        yield f"the PLC was never shown {' or '.join(reason.slug for reason in fault_outcome.fault.shown_as)}"
    if fault_outcome.recovery_ms is None:
        yield "the station never recovered"
    elif fault_outcome.recovery_ms > RECOVERY_LIMIT_MS and not fault_outcome.fault.restarts:
        yield f"recovery took {fault_outcome.recovery_ms / 1000:.1f} s"
