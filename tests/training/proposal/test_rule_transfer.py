import numpy as np
import pytest

from station.datasets.scores.thresholds import Thresholds
from station.domain.result import Defect, Verdict
from station.recipe.schema import Recipe
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.training.proposal.rule_transfer import no_higher_than, threshold_notes, transfer_rules
from station.vision.defects.measuring import MeasuredDefects
from station.vision.defects.rules import apply_rules
from station.vision.models.manifest import Manifest
from tests.kit import region_of, view_of

SEGMENTER = Manifest(task="segmentation", classes=("pit", "burr"))
CLASSIFIER = Manifest(task="classification", classes=("good", "pit", "burr"))


def proposal_of(**region):
    recipe = Recipe.model_validate({"number": 1, "views": [view_of(regions=[region_of(**region)])]})
    return ProposedRecipe(recipe, None, [(0, 0)], {})


def verdict(proposal, score):
    measured = MeasuredDefects("top", "face", score, (Defect("pit", score, (0, 0, 9, 9), 81, 12),))
    return apply_rules(measured, proposal.region.rule_set, SEGMENTER).verdict


def test_all_that_the_user_set_stays():
    rules = [
        {"class": "pit", "verdict": "reject", "score": 0.2, "area_px": 30, "count": 2, "zone": "seat"},
        {"class": "burr", "verdict": "rework", "length_px": 9},
    ]
    beside = {"model": "good", "threshold": 0.6, "verdict": "reject"}
    proposal = proposal_of(rules=rules, zones={"seat": {"circle": [9, 9, 9]}}, tiles={"size": 512}, anomaly=beside)

    again = proposal.with_model("new", SEGMENTER, Thresholds(0.4)).region
    seconded = proposal.with_anomaly_model("new", Thresholds(0.4)).region

    assert again == proposal.region.model_copy(update={"model": "new", "threshold": 0.4})
    assert seconded.anomaly.model_dump() == {"model": "new", "threshold": 0.4, "verdict": "reject"}


def test_a_kept_score_accepts_nothing_that_the_new_thresholds_stop():
    random = np.random.default_rng(0)
    for n in range(200):
        doubt, threshold = np.sort(random.choice([0.001, 0.9999999, *random.uniform(0.002, 0.999, 4)], 2, False))
        chosen, score = Thresholds(threshold, doubt) if n % 2 else Thresholds(doubt), random.uniform(0.001, 0.9999)
        proposal = proposal_of(rules=[{"class": "pit", "verdict": "reject", "score": score}])

        proposal = proposal.with_model("new", SEGMENTER, chosen)

        assert proposal.region.rules[0].score == score and verdict(proposal, score) == Verdict.REJECT
        assert verdict(proposal, chosen.accept_below) != Verdict.ACCEPT
        assert verdict(proposal, 0.999 * min(score, chosen.accept_below)) == Verdict.ACCEPT


def test_changed_thresholds_and_a_score_over_them_are_told():
    proposal = proposal_of(threshold=0.7, rules=[{"class": "pit", "verdict": "reject", "score": 0.9}])
    rules = transfer_rules(proposal.view, proposal.region, SEGMENTER)

    changed, over = threshold_notes(proposal.region, rules, rules.covered_by(Thresholds(0.4)))

    assert "its own thresholds: threshold 0.404 and doubt 0.4. The old recipe has threshold 0.7." in changed
    assert "keeps its score of 0.9" in over and "rework" in over


def test_a_classifier_keeps_scores_and_names_each_limit_that_it_loses():
    proposal = proposal_of(rules=[{"class": "pit", "verdict": "rework", "score": 0.3, "area_px": 30, "count": 2}])

    rules = transfer_rules(proposal.view, proposal.region, CLASSIFIER)

    assert rules.kept == [{"class": "pit", "verdict": "rework", "score": 0.3}, {"class": "burr", "verdict": "reject"}]
    assert "now applies to every pit" in rules.notes[0] and "area_px: 30.0, count: 2" in rules.notes[0]


@pytest.mark.parametrize(
    ("recipe", "chosen", "expected"),
    [
        ({"threshold": 0.2}, (0.6, 0.4), (0.2, None)),
        ({"threshold": 0.8, "doubt": 0.1}, (0.5, None), (0.5, 0.1)),
        ({"threshold": 0.5}, (0.6, 0.4), (0.5, 0.4)),
    ],
)
def test_a_slim_copy_gets_no_higher_thresholds_than_its_recipe_has(recipe, chosen, expected):
    assert no_higher_than(proposal_of(**recipe).region, Thresholds(*chosen)) == Thresholds(*expected)
