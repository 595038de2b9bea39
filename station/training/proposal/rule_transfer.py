"""Carrying a region's rules and thresholds over to a new model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from station.datasets.scores.thresholds import Thresholds
from station.recipe.rule_checks import rule_problems
from station.recipe.schema import Region, View
from station.vision.models.manifest import Manifest

_STOPPING = ("reject", "rework")


@dataclass(frozen=True)
class TransferredRules:
    """The draft's rules as they are written in a recipe, and a note on each rule that could not stay as it was."""

    kept: Sequence[dict[str, Any]]
    notes: Sequence[str]

    def scores_over(self, limit: float) -> dict[int, float]:
        """By the rule's number in the draft."""
        return {n: rule["score"] for n, rule in enumerate(self.kept, 1) if (rule.get("score") or 0) > limit}

    def covered_by(self, thresholds: Thresholds) -> Thresholds:
        """With a `doubt` if a rule's score would otherwise accept defects that the new threshold stops.

        That score was chosen for another model. `doubt` sends what misses only on its score to rework.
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
        elif lost and rule.verdict not in _STOPPING:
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
    """For a copy that learned the scores of the region's model, so that the region's thresholds still have meaning."""
    threshold = min(region.threshold, chosen.threshold)
    accept_below = min(region.doubt or region.threshold, chosen.accept_below)
    return Thresholds(threshold, accept_below if accept_below < threshold else None)


def threshold_notes(region: Region, rules: TransferredRules, new: Thresholds) -> Iterator[str]:
    """How the draft's thresholds differ from those that the recipe states, and what they mean for the rules' scores."""
    old = Thresholds(region.threshold, region.doubt)
    if old != new and {"threshold", "doubt"} & region.model_fields_set:
        yield f"The new model needs its own thresholds. The draft has {_stated(new)}. The recipe has {_stated(old)}."
    for number, score in rules.scores_over(new.accept_below).items():
        yield (
            f"Rule {number} of the draft keeps its score of {score:g}, which was set for another model. This model "
            f"shows defects from {new.accept_below:g}, so the draft's doubt sends those in between to rework. "
            "To tolerate them, check the score with station evaluate, and then remove doubt."
        )


def _stated(thresholds: Thresholds) -> str:
    return " and ".join(f"{name} {value:g}" for name, value in vars(thresholds).items() if value)
