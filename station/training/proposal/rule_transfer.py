"""Transferring a region's rules and thresholds to a new model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from station.datasets.scores import Thresholds
from station.recipe import Region, View, rule_problems
from station.vision.models import Manifest


@dataclass(frozen=True)
class TransferredRules:
    """The new recipe's rules as they will be written, and a note on each rule that had to change."""

    kept: Sequence[dict[str, Any]]
    notes: Sequence[str]

    def scores_over(self, limit: float) -> dict[int, float]:
        """The rules' scores that are over this limit, by the rule's number in the new recipe."""
        return {n: rule["score"] for n, rule in enumerate(self.kept, 1) if (rule.get("score") or 0) > limit}

    def covered_by(self, thresholds: Thresholds) -> Thresholds:
        """The thresholds, with a `doubt` added if a rule's score would accept defects that the new threshold stops.

        That score was chosen for another model. `doubt` sends a defect that misses only the score to rework.
        """
        limit = thresholds.threshold
        if thresholds.doubt or not (scores := self.scores_over(limit)):
            return thresholds
        return Thresholds(min(round(limit + min(limit, 1 - limit) / 100, 12), *scores.values()), limit)


def transfer_rules(view: View, region: Region, manifest: Manifest) -> TransferredRules:
    """Every key of a rule stays, unless the model cannot apply it. A class that has no rule gets one that rejects."""
    refused = {key for key, _ in rule_problems((), view, region, manifest, scaled=True)}
    kept, notes = [], []
    for n, rule in enumerate(region.rules):
        keys, title = rule.model_dump(exclude_unset=True), f"Rule {n + 1} of the recipe"
        lost = [name for name in keys if (n, name) in refused and not manifest.task.measures_size]
        unusable = "a classifier cannot apply its " + ", ".join(f"{name}: {keys[name]}" for name in lost)
        if (n, "class") in refused:
            notes.append(f"{title} is left out, because the new model has no class {rule.kind} and will not find it.")
        elif lost and rule.verdict == "accept":
            notes.append(f"{title} is left out, because a classifier cannot safely tolerate the class {rule.kind}.")
        else:
            kept.append({name: value for name, value in keys.items() if name not in lost})
            if lost:
                notes.append(
                    f"{title} now applies to every {rule.kind}, because {unusable}. "
                    "To keep such limits, outline the defects and teach segmentation."
                )
    ruled = {rule["class"] for rule in kept}
    added = [{"class": kind, "verdict": "reject"} for kind in manifest.defect_classes if kind not in ruled]
    return TransferredRules([*kept, *added], notes)


def no_higher_than(region: Region, chosen: Thresholds) -> Thresholds:
    """Limit a slim copy's thresholds to the region's. The copy learned the original's scores, so they still apply."""
    threshold = min(region.threshold, chosen.threshold)
    accept_below = min(region.doubt or region.threshold, chosen.accept_below)
    return Thresholds(threshold, accept_below if accept_below < threshold else None)


def threshold_notes(region: Region, rules: TransferredRules, new: Thresholds) -> Iterator[str]:
    """Notes on how the new thresholds differ from the old recipe's, and on what that means for the rules' scores."""
    old = Thresholds(region.threshold, region.doubt)
    if old != new and {"threshold", "doubt"} & region.model_fields_set:
        yield f"The new model needs its own thresholds: {_in_words(new)}. The old recipe has {_in_words(old)}."
    for number, score in rules.scores_over(new.accept_below).items():
        yield (
            f"Rule {number} of the new recipe keeps its score of {score:g}, which was set for another model. "
            f"This model shows defects from {new.accept_below:g}, so the key doubt sends scores in between to rework. "
            "To tolerate them, check the score with station evaluate, and then remove doubt."
        )


def _in_words(thresholds: Thresholds) -> str:
    return " and ".join(f"{name} {value:g}" for name, value in vars(thresholds).items() if value)
