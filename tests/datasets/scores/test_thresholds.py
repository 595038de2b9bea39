from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.special import bdtr, expit

from station.datasets.sample import Sample
from station.datasets.scores.confidence_bounds import Proportion, parts_needed
from station.datasets.scores.metrics import RankingMetrics, VerdictMetrics, auroc
from station.datasets.scores.thresholds import ScoredImage, Thresholds, choose_thresholds
from station.datasets.scores.trade_off_curve import trade_off
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Verdict
from station.recipe.schema import Region

SCORES = st.lists(st.floats(2**-9, 1, width=32), min_size=1, max_size=60)
ANY_SCORES = st.lists(st.floats(0, 1, width=32), max_size=30)
SHAPES = {
    "saturated": lambda random, n: expit(3 * (random.normal([[-2.3], [3.6]], [[1], [1.6]], (2, n)))),
    "heavy tails": lambda random, n: expit(random.standard_t(4, (2, n)) + np.array([[-4], [5]])),
    "skewed": lambda random, n: expit(np.array([random.gumbel(-5, 1, n), random.gamma(3, 3, n) - 2]) / 4),
}


def scored_images(label, scores, per_part=1):
    """A score of None is a fault, and the recipe accepts under 0.5."""
    for n, score in enumerate(scores):
        sample = Sample(Path(), (1, 1), "", label, part=f"{label}{n // per_part}")
        if score is None:
            yield ScoredImage(sample, InspectionResult(Verdict.REJECT, Reason.DARK))
        else:
            verdict = (Verdict.ACCEPT, Reason.OK) if score < 0.5 else (Verdict.REJECT, Reason.DEFECT)
            yield ScoredImage(sample, InspectionResult(*verdict, score=float(score)))


def both(good, bad, per_part=1):
    return [*scored_images("good", good, per_part), *scored_images("pit", bad, per_part)]


@given(SCORES, SCORES)
def test_auroc_is_the_share_of_pairs_in_the_right_order(good, bad):
    pairs = [(b > g) + (b == g) / 2 for g in good for b in bad]
    assert auroc(np.array(good), np.array(bad)) == pytest.approx(np.mean(pairs))


@given(ANY_SCORES, SCORES, st.sampled_from([0, 0.02, 0.2]))
def test_thresholds_keep_to_the_escape_rate_except_for_one_part(good, bad, rate):
    limit = choose_thresholds(both(good, bad), rate).accept_below
    assert sum(score < limit for score in bad) <= rate * len(bad) + (len(bad) > 2)


@given(SCORES, SCORES)
def test_each_point_of_the_curve_is_what_its_threshold_gives(good, bad):
    points = trade_off(both(good, bad))
    for point in points:
        assert Region(name="face", model="toy", threshold=point.threshold)
        assert point.escapes.count == sum(score < point.threshold for score in bad)
        assert point.false_rejects.count == sum(score >= point.threshold for score in good)
    for limit in (score for score in bad if score < 1):
        escapes, stopped = sum(score < limit for score in bad), sum(score >= limit for score in good)
        assert any(each.escapes.count <= escapes and each.false_rejects.count <= stopped for each in points)


@given(SCORES, SCORES)
def test_thresholds_meet_both_aims_whenever_a_point_of_the_curve_does(good, bad):
    limit = choose_thresholds(both(good, bad), 0.1, 0.2).accept_below
    if any(point.meets(0.1, 0.2) for point in trade_off(both(good, bad))):
        assert sum(score < limit for score in bad) <= 0.1 * len(bad) + 1e-9
        assert sum(score >= limit for score in good) <= 0.2 * len(good) + 1e-9


@given(ANY_SCORES, ANY_SCORES)
def test_thresholds_fit_in_a_recipe(good, bad):
    chosen = choose_thresholds(both(good, bad), 0.05)
    assert Region(name="face", model="toy", **vars(chosen)).lowest_score == chosen.accept_below


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("good", "bad", "images"), [(50, 0, 1), (30, 3, 1), (30, 20, 4), (300, 100, 1)])
def test_a_good_model_meets_both_aims_on_new_parts_on_average(shape, good, bad, images):
    random, rates = np.random.default_rng(0), []
    new_good, new_bad = SHAPES[shape](random, 5000)
    assert 0.998 < auroc(new_good, new_bad) < 0.9999
    # With good parts only, the mean is close to the aim, and 40 draws give it only within half a percent.
    for _ in range(40 if bad else 400):
        seen = (np.repeat(random.choice(each, count), images) for each, count in ((new_good, good), (new_bad, bad)))
        limit = choose_thresholds(both(*seen, images)).accept_below
        rates.append((np.mean(new_bad < limit), np.mean(new_good >= limit)))
    assert (np.mean(rates, 0) <= (0.02, 0.05)).all()


@pytest.mark.parametrize(("bad", "images"), [(3, 1), (10, 1), (10, 8), (40, 1), (700, 1)])
def test_one_good_part_that_is_labelled_defective_does_not_stop_half_of_the_good_parts(bad, images):
    good, scores = np.linspace(0.01, 0.3, 200), np.linspace(0.7, 0.99, bad * images)
    scores[:images] = 0.15
    assert np.mean(good >= choose_thresholds(both(good, scores, images)).accept_below) <= 0.05


def test_one_weak_defect_is_caught_if_that_costs_little():
    good, bad = np.linspace(0.01, 0.3, 200), [0.28, *np.linspace(0.7, 0.99, 20)]
    assert 0.27 < choose_thresholds(both(good, bad)).accept_below <= 0.28


def test_a_poor_model_keeps_to_the_escape_rate_and_sends_good_parts_to_rework():
    random = np.random.default_rng(0)
    good, bad = expit(random.normal(0, 1, 300)), expit(random.normal(1, 1, 300))
    chosen = choose_thresholds(both(good, bad))
    assert np.mean(bad < chosen.doubt) <= 0.02 and np.mean(good >= chosen.threshold) <= 0.05


@pytest.mark.parametrize(("usual", "odd"), [(10, 1), (100, 7)])
def test_good_parts_that_score_like_defects_do_not_lift_the_threshold(usual, odd):
    good = [*np.linspace(0.1, 0.3, usual), *np.linspace(0.8, 0.9, odd)]
    assert 0.3 < choose_thresholds(both(good, [])).accept_below < 0.7


def test_no_escape_is_allowed_that_buys_little():
    good, bad = [*np.linspace(0, 0.1, 99), 0.8], np.linspace(0.7, 0.9, 100)
    assert 0.1 < choose_thresholds(both(good, bad), 0.2).accept_below < 0.5


def test_scores_that_crowd_near_one_are_still_told_apart():
    assert 0.9995 < choose_thresholds(both([0.9994, 0.9995], [0.9997, 1]), 0.05).accept_below < 0.9997


def test_good_images_alone_set_the_share_of_false_rejects():
    good = np.linspace(0.1, 0.6, 99)
    chosen = choose_thresholds(both(good, []), 0.05, false_reject_rate=0.1)
    assert (np.count_nonzero(good >= chosen.threshold), chosen.doubt) == (pytest.approx(8, abs=1), None)


def test_little_evidence_accepts_little():
    assert choose_thresholds(both([], [0.4, 0.9, None]), 0.05) == Thresholds(0.2)
    assert choose_thresholds(both([], [1] * 50), 0.05) == Thresholds(0.5)
    assert choose_thresholds(both([None], []), 0.05).accept_below == 0.001


def test_under_one_percent_takes_299_parts():
    assert Proportion(0, 299).bound < 0.01 < Proportion(0, 298).bound
    assert [parts_needed(0.01), parts_needed(0.05), parts_needed(0.05, 1), parts_needed(0)] == [299, 59, 93, None]


@given(st.integers(0, 3000), st.integers(1, 5000))
def test_at_its_bound_a_count_so_low_has_a_chance_of_5_percent(count, more):
    assert bdtr(count, count + more, Proportion(count, count + more).bound) == pytest.approx(0.05)


def test_a_part_is_missed_if_any_image_is_and_faults_prove_nothing():
    figures = VerdictMetrics.of(both([0.1, 0.1, 0.9, None], [0.2, 0.9, 0.9, 0.9, None, None], per_part=2))
    escapes, false_rejects = figures.outcome.escapes, figures.outcome.false_rejects
    assert (escapes.images, escapes.parts) == (Proportion(1, 4), Proportion(1, 2))
    assert (false_rejects.images, figures.faults, figures.good_faults) == (Proportion(1, 3), 3, 1)


def test_faults_rank_worst_and_ties_count_against():
    good = [*[0.1] * 18, 0.6, None]
    assert RankingMetrics.of(both(good, [0.6, 0.7, 0.8, 0.9])) == RankingMetrics(75.5 / 80, 0.25, 0.1)
    assert RankingMetrics.of(both(good, [])) is None
