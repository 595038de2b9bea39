from dataclasses import replace

import pytest

from station.config.station_file import InferenceConfig
from station.datasets.scores.confidence_bounds import Proportion
from station.datasets.scores.thresholds import Thresholds
from station.datasets.training_digests import read_training_digests, write_training_digests
from station.domain.errors import InputError
from station.quality.evaluation.evaluating import score_samples
from station.quality.evaluation.held_out_damage import run_held_out_damage_tests
from station.quality.evaluation.report.wording import evaluation_caveats
from station.recipe.loading import load_recipe
from station.system.progress import NoProgress
from station.vision.runtimes.onnx_runner import OnnxRunner
from tests.kit import TOY, write_model, write_recipe
from tests.quality.evaluation.plates import CLASSIFIER, CLEAR, DETECTOR, WEAK, evaluated, shot, write_other


def scaled(by):
    """The toy model's ending, with scores that tell which model gave them."""
    return f"score = Relu (most) \n by = Constant <value = float {{{by}}}> () \n defect = Mul (score, by)"


@pytest.fixture
def taught(tmp_path):
    """Parts a and b have a fold model each, c has none, and d is new. The second image of each was not trained on."""
    samples = [shot(tmp_path, f"{part}{n}", "pit", CLEAR, part=part) for part in "abcd" for n in (1, 2)]
    a, b, c = samples[:6:2]
    for folder, by, seen in (("", 1, [a, b, c]), ("folds/1", 0.75, [b, c]), ("folds/2", 0.25, [a, c])):
        write_model(tmp_path / "models/toy" / folder, scaled(by))
        write_training_digests(tmp_path / "models/toy" / folder, seen)
    return samples


def test_an_image_is_judged_by_a_model_that_saw_no_image_of_its_part(tmp_path, taught):
    ticks = []
    result = evaluated(tmp_path, taught, on_image=lambda: ticks.append(1))
    assert [(item.part, item.score) for item in result.scored[::2]] == [("a", 0.75), ("b", 0.25), ("d", 1)]
    assert score_samples(result.loaded_recipe, taught, InferenceConfig()) == result.scored
    figures = result.as_json()
    assert (figures["images"], figures["seen_left_out"], figures["judged_by_fold_models"], len(ticks)) == (6, 2, 4, 8)
    assert [fold["escapes"]["count"] for fold in figures["folds"].values()] == [0, 2]


def test_training_images_are_scored_only_on_request_and_prove_nothing(tmp_path, taught):
    with pytest.raises(InputError, match=r"nothing to score.*--include-seen"):
        evaluated(tmp_path, taught[4:6])
    many = [replace(taught[4], part=str(n)) for n in range(6)]
    result = evaluated(tmp_path, many, include_seen=True, escape_rate=0.5)
    assert (result.as_json()["seen_included"], result.meets_aim) == (6, False)
    assert "prove nothing" in result.conclusion.summary


def test_a_fold_model_that_does_not_say_what_it_saw_is_not_used(tmp_path, taught):
    (tmp_path / "models/toy/folds/1/seen.txt").unlink()
    assert {item.part for item in evaluated(tmp_path, taught).scored} == {"b", "d"}


def test_an_anomaly_model_beside_is_held_out_too(tmp_path):
    sample, folder = shot(tmp_path, "a", grey=WEAK), tmp_path / "models/odd"
    alone = TOY.replace(", float[1, 2, h2, w2] classes", "")
    for place, by, seen in ((folder, 0, sample), (folder / "folds/1", 1, shot(tmp_path, "b"))):
        write_other(place, alone.replace("ENDING", scaled(by)), "anomaly", ["anomaly"])
        write_training_digests(place, [seen])
    result = evaluated(tmp_path, [sample], {"anomaly": {"model": "odd", "threshold": 0.2}})
    assert result.pooled.outcome.false_rejects.images == Proportion(1, 1)
    assert result.held_out.unchecked == ["toy"]


def test_the_list_of_seen_images_survives_an_editor_but_not_damage(tmp_path):
    (tmp_path / "seen.txt").write_bytes(b"\xef\xbb\xbfAB12 \r\n\r\ncd34")
    assert read_training_digests(tmp_path) == {"ab12", "cd34"}
    for damaged in (b"", "ab12".encode("utf-16")):
        (tmp_path / "seen.txt").write_bytes(damaged)
        with pytest.raises(InputError, match=r"seen\.txt"):
            read_training_digests(tmp_path)


def test_figures_by_hand_with_one_run_of_the_network_for_each_image(tmp_path, monkeypatch):
    samples = [
        shot(tmp_path, "found", "pit", CLEAR),
        shot(tmp_path, "weak", "pit", WEAK),
        shot(tmp_path, "sound"),
        shot(tmp_path, "stained", grey=CLEAR),
        replace(shot(tmp_path, "lost", "pit"), image=tmp_path / "gone.png"),
    ]
    write_recipe(tmp_path)
    shapes, run = [], OnnxRunner.run
    monkeypatch.setattr(OnnxRunner, "run", lambda self, image: shapes.append(image.shape) or run(self, image))
    result = evaluated(tmp_path, samples, {"threshold": 0.2})
    figures = result.as_json()
    assert shapes.count((64, 96)) == 4
    assert (figures["escapes"]["count"], figures["escapes"]["of"], figures["faults"]) == (0, 2, 1)
    assert (figures["false_rejects"]["count"], figures["auroc"]) == (1, 4.5 / 6)
    # At the fixed threshold the weak pit is missed, though this recipe finds it.
    assert figures["classes"]["pit"]["iou"] == figures["defect_miou"] == 1 / 4
    assert figures["miou"] == pytest.approx((1 / 4 + (5 * 96 - 4) / (5 * 96 - 1)) / 2)
    assert all(defect.footprint is None for item in result.scored for defect in item.result.defects)
    assert any("cannot be checked" in caveat for caveat in evaluation_caveats(result))


def test_each_fold_is_also_judged_at_the_other_folds_thresholds(tmp_path):
    samples = [shot(tmp_path, f"good{fold}", fold=fold) for fold in "12"]
    samples += [shot(tmp_path, "a", "pit", CLEAR, fold="1"), shot(tmp_path, "b", "pit", WEAK, fold="2")]
    result = evaluated(
        tmp_path, samples, {"threshold": 0.2}, choose=lambda scored: Thresholds(max(item.score for item in scored) / 2)
    )
    assert (result.pooled.outcome.escapes.images, result.cross_validated.escapes.images) == (
        Proportion(0, 2),
        Proportion(1, 2),
    )


def test_a_defect_that_a_rule_tolerates_is_an_escape_whatever_its_score(tmp_path):
    samples = [shot(tmp_path, fold, "pit", CLEAR, fold=fold) for fold in "12"]
    result = evaluated(tmp_path, samples, {"rules": [{"class": "pit", "verdict": "reject", "area_px": 100}]})
    assert (result.pooled.outcome.escapes.images, result.cross_validated) == (Proportion(2, 2), None)
    assert result.conclusion.summary.startswith("The recipe misses")


def test_many_images_of_few_parts_do_not_prove_the_aim(tmp_path):
    pit = shot(tmp_path, "pit", "pit", CLEAR)
    few, enough = ([replace(pit, part=str(n % parts)) for n in range(14)] for parts in (13, 14))
    result = evaluated(tmp_path, few, escape_rate=0.2)
    assert "too few parts for the claim: 20% takes 14 defective parts" in " ".join(result.conclusion.details)
    assert (result.meets_aim, result.as_json()["auroc"], result.as_json()["false_rejects"]["rate"]) == (
        False,
        None,
        None,
    )
    assert evaluated(tmp_path, enough, escape_rate=0.2).conclusion.summary.startswith("The recipe meets")
    useless = evaluated(tmp_path, [*enough, shot(tmp_path, "spotted", "good", CLEAR, mark=None)], escape_rate=0.2)
    assert not useless.meets_aim and useless.conclusion.summary.startswith("The model is not good enough")


def test_a_model_that_no_threshold_helps_is_called_not_good_enough(tmp_path):
    samples = [shot(tmp_path, "sound"), shot(tmp_path, "found", "pit", CLEAR), shot(tmp_path, "unseen", "pit")]
    conclusion = evaluated(tmp_path, samples).as_json()["conclusion"]
    assert conclusion["result"] == "model_not_good_enough"
    assert conclusion["summary"].startswith("The model is not good enough: no threshold meets the aims")
    assert "At 5% false rejects, 1 of 2 defective images escape" in conclusion["summary"]
    assert "defective part in unseen.png" in str(conclusion) and "too few" not in str(conclusion)


def test_a_misplaced_threshold_is_told_from_a_poor_model(tmp_path):
    samples = [shot(tmp_path, "sound"), shot(tmp_path, "weak", "pit", WEAK)]
    result = evaluated(tmp_path, samples)
    (point,) = result.trade_off
    assert result.conclusion.result == "misses_aims" and f"under {point.threshold}." in result.conclusion.details[0]
    assert evaluated(tmp_path, samples, {"threshold": point.threshold}).conclusion.result == "not_proven"


def test_with_good_parts_only_painted_damage_shows_what_is_caught(tmp_path):
    result = evaluated(tmp_path, samples := [shot(tmp_path, "sound")])
    assert result.conclusion.result == "not_measured"
    (damage,) = run_held_out_damage_tests([(result.loaded_recipe, InferenceConfig())], samples, NoProgress(), 1)
    conclusion = replace(result, damage=damage).conclusion
    # The toy model sees only what is nearly black.
    assert conclusion.summary.startswith("The model is not good enough: it accepts")
    assert "It can miss a bright spot even of 8 px across if it is 60 grey levels brighter." in conclusion.details


def test_a_size_that_holds_both_sorts_is_scored_apart(tmp_path):
    samples = [shot(tmp_path, "a"), shot(tmp_path, "b", "pit", CLEAR)]
    samples += [replace(shot(tmp_path, name, "pit", mark=None), size=(50, 50)) for name in "cd"]
    result = evaluated(tmp_path, samples)
    assert {size: figures.ranking.auroc for size, figures in result.sizes.items()} == {"96x64": 1}
    assert result.pooled.ranking.auroc < 1


def test_a_classifier_is_scored_at_one_half_whatever_the_recipe_says(tmp_path):
    write_other(tmp_path / "models/toy", CLASSIFIER, "classification", ["good", "pit", "burr"])
    shown = [("good", None), ("pit", CLEAR), ("pit", WEAK), ("burr", CLEAR)]
    samples = [shot(tmp_path, str(n), *each, mark=None) for n, each in enumerate(shown)]
    figures = evaluated(tmp_path, samples, {"threshold": 0.2}).as_json()
    assert figures["confusion"] == {"good": {"good": 1}, "pit": {"pit": 1, "good": 1}, "burr": {"pit": 1}}
    assert (figures["accuracy"], figures["escapes"]["count"], figures["miou"]) == (0.5, 0, None)


@pytest.mark.parametrize(("task", "precision"), [("boxes", 1), ("instances", 0)])
def test_faint_findings_count_for_precision_and_instances_match_by_mask(tmp_path, task, precision):
    write_other(tmp_path / "models/toy", DETECTOR, task, ["P it"])
    result = evaluated(tmp_path, [shot(tmp_path, "a", "pit", WEAK)], {"rules": []})
    assert (result.ap50, result.pooled.outcome.escapes.images) == ({"pit": precision}, Proportion(1, 1))


def test_several_views_are_refused(tmp_path):
    loaded_recipe = load_recipe(write_recipe(tmp_path))
    both = loaded_recipe.recipe.model_copy(update={"views": loaded_recipe.recipe.views * 2})
    with pytest.raises(InputError, match="one view at a time"):
        score_samples(replace(loaded_recipe, recipe=both), [shot(tmp_path, "a")], InferenceConfig())
