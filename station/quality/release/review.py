"""The outcome of a release's review: what the replayed parts show, and whether that is sufficient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from station.datasets.scores import CONFIDENCE, ErrorCount, Proportion
from station.quality.damage.damage_test import DamageTestResult
from station.quality.release.aims import ReleaseAims, escapes_among, false_rejects_among
from station.quality.release.appearance import NewAppearanceCheck
from station.quality.release.drift_limits import DriftMargin
from station.quality.release.findings import FAILS, INSUFFICIENT, SUFFICIENT, ReleaseFinding, findings_of
from station.quality.release.replay import ReplayedPart, distinct
from station.recipe import DriftLimit, LoadedRecipe
from station.store.audit import FailedReview

EvidenceGrade = Literal["fails", "thin", "sound"]
_AGAINST_THE_RECIPE = ("new_escapes", "escapes", "false_rejects", "too_slow")


@dataclass(frozen=True)
class ReleaseReview:
    """Everything that one replay has shown about a recipe. An engineer looks at it, and may then approve it."""

    loaded_recipe: LoadedRecipe  # with the new appearance checks
    file_version: str  # without them
    equipment: str  # the hash of the cameras and devices
    known_bad: frozenset[str]  # the recipe's bad parts when the replay began
    aims: ReleaseAims
    beside_line: bool
    replayed: Sequence[ReplayedPart]
    left_out: Mapping[str, int]  # by cause
    other_products: Sequence[str]  # why captures seem to show another product
    missing: Sequence[str]  # bad parts that could not be replayed
    not_copied: Sequence[str]  # the same, of the recipes that this one may be a copy of
    foreign: int  # images that may come from another camera
    unused_calibrations: Mapping[str, Sequence[str]]  # by view
    previous: str | None  # the released version in use, if it could be replayed
    previous_problem: str
    failures: Sequence[FailedReview]
    limits: Sequence[DriftLimit]
    margins: Sequence[DriftMargin]
    drifted: int  # stored parts that had drifted, and set no limit
    moved: Sequence[str]  # how the other parts differ from the last release
    new_checks: Sequence[NewAppearanceCheck]
    unfitted: int  # regions with too few good images for a check
    damage: DamageTestResult | None
    vanished: Proportion  # parts whose images were removed before the tests of drift and damage had ended
    withdrawn: bool = False  # whether this replay failed, and so ended the recipe's release

    @cached_property
    def known(self) -> list[ReplayedPart]:
        """The parts that a person has labelled or marked."""
        return distinct([part for part in self.replayed if part.source.good is not None])

    @cached_property
    def escapes(self) -> ErrorCount:
        return escapes_among([part for part in self.known if part.is_evidence])

    @cached_property
    def false_rejects(self) -> ErrorCount:
        return false_rejects_among([part for part in self.known if part.is_evidence])

    @cached_property
    def changed_from_record(self) -> list[ReplayedPart]:
        return _worst_first([p for p in self.replayed if p.source.recorded not in (None, p.result.verdict)])

    @cached_property
    def changed_from_release(self) -> list[ReplayedPart]:
        return _worst_first([part for part in self.replayed if part.before not in (None, part.result.verdict)])

    @cached_property
    def wrong(self) -> list[ReplayedPart]:
        return _worst_first([part for part in self.known if part.is_wrong])

    @cached_property
    def time_ms(self) -> dict[str, float]:
        """Parts with a fault are left out, because their inspection ends early."""
        times = [part.ms for part in self.replayed if not part.result.reason.is_fault] or [0]
        figures = np.percentile(times, (50, 99, 100), method="higher").round(1).tolist()
        return dict(zip(("p50", "p99", "max"), figures, strict=True))

    @cached_property
    def counts(self) -> dict[str, int]:
        return {
            "parts": len(self.replayed),
            "stored": sum(part.source.record is not None for part in self.replayed),
            "known_bad": sum(part.source.known_bad is not None for part in self.replayed),
            "unconfirmed": sum(part.source.good is None for part in self.replayed),
            "trained_on": sum(part.seen for part in self.known),
            "refused": sum(part.result.reason.is_fault for part in self.replayed),
        }

    @cached_property
    def findings(self) -> list[ReleaseFinding]:
        return findings_of(self)

    @property
    def grade(self) -> EvidenceGrade:
        weights = {finding.weight for finding in self.findings}
        return FAILS if FAILS in weights else INSUFFICIENT if INSUFFICIENT in weights else SUFFICIENT

    @property
    def objection(self) -> str:
        """What fails the recipe itself, as opposed to the choice of parts."""
        return " ".join(finding.detail for finding in self.findings if finding.code in _AGAINST_THE_RECIPE)

    @property
    def fails_by_known_bad(self) -> bool:
        """Whether the objection is only to known or marked bad parts, which the next replay will include again."""
        new = (part.source for part in self.known if part.is_new_escape)
        codes = {finding.code for finding in self.findings if finding.code in _AGAINST_THE_RECIPE}
        return codes == {"new_escapes"} and all(each.known_bad or each.is_marked_bad for each in new)

    def summary(self) -> dict[str, object]:
        """What the audit trail keeps."""
        return {
            "evidence": self.grade,
            **self.counts,
            "aims": self.aims.model_dump(),
            "escapes": self.escapes.as_json(),
            "false_rejects": self.false_rejects.as_json(),
            "time_ms": self.time_ms,
            "new_appearance_checks": [check.as_json() for check in self.new_checks],
            "painted_damage": self.damage and self.damage.as_json(),
            "findings": [vars(finding) for finding in self.findings],
        }

    def as_json(self) -> dict[str, object]:
        return {
            **self.loaded_recipe.as_json(),
            "version": self.loaded_recipe.version,
            **self.summary(),
            "confidence": CONFIDENCE,
            "deadline_ms": self.loaded_recipe.recipe.deadline_ms,
            "left_out": self.left_out,
            "previous_version": self.previous,
            "withdrawn": self.withdrawn,
            "changed_from_record": list(map(_as_json, self.changed_from_record)),
            "changed_from_release": list(map(_as_json, self.changed_from_release)),
            "wrong": list(map(_as_json, self.wrong)),
            "drift": [margin.as_json() for margin in self.margins],
            "drift_limits": [limit.model_dump() for limit in self.limits],
        }


def _as_json(part: ReplayedPart) -> dict[str, object]:
    source, result = part.source, part.result
    verdicts = {"recorded": source.recorded, "released": part.before, "verdict": result.verdict}
    return {
        "part": source.name,
        "record": source.record,
        "known_bad": source.known_bad and source.known_bad.id,
        "files": {view: str(file) for view, file in source.files.items()},
        "good": source.good,
        **{name: verdict.slug if verdict else None for name, verdict in verdicts.items()},
        "reason": result.reason.slug,
        "detail": result.detail,
    }


def _worst_first(parts: Sequence[ReplayedPart]) -> list[ReplayedPart]:
    return sorted(parts, key=lambda part: (not part.accepted, not part.is_wrong))
