from dataclasses import replace

import cv2
import numpy as np
import pytest

from station.datasets.sample import MarkedDefect, Sample
from station.domain.reasons import Reason
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from station.system.progress import NoProgress
from station.training.data.example import mark_from_mask
from station.training.data.training_set import build_training_set
from station.training.proposal.locator_choice import with_locator_if_parts_move
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.steps.cutting import cut_region
from station.vision.tasks.table import task_named
from tests.kit import plate, write_recipe
from tests.pictures import key_outline, key_picture, reason_for
from tests.training.plates import train

POSES = [(20, (160, 120)), (135, (140, 110)), (250, (180, 125)), (310, (150, 130)), (80, (170, 118))]


def lit_key(angle, centre):
    return key_picture(angle, centre, part=70, ground=200, noise=2)


def saved(folder, frames, label="good"):
    (folder / label).mkdir(parents=True, exist_ok=True)
    for n, frame in enumerate(frames):
        write_image(folder / label / f"{label}{n}.png", frame)
    return [Sample(folder / label / f"{label}{n}.png", (320, 240), f"{label}{n}", label) for n in range(len(frames))]


def chosen(samples, recipe=None):
    proposal, notes = with_locator_if_parts_move(
        ProposedRecipe.starting_from(recipe, None), samples, "key", NoProgress()
    )
    return proposal, " ".join(notes)


@pytest.fixture(scope="module")
def turning(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("keys"), [lit_key(*pose) for pose in POSES])


def test_parts_that_turn_are_laid_level_and_their_ground_is_masked(turning):
    proposal, note = chosen(turning)
    assert "turn by up to" in note and "good0.png" in note
    first, *others = (cut_region(sample.read(), proposal.region.steps)[0] for sample in turning)
    assert first.size[0] > 1.8 * first.size[1] and 0.3 < first.ground_mask(first.size).mean() < 0.8
    assert all(cv2.absdiff(first.image, other.image).mean() < 4 for other in others)


@pytest.mark.parametrize(
    ("frames", "steps", "note"),
    [
        ([lit_key(20, (120 + 20 * n, 120)) for n in range(4)], 1, "The parts move by up to 30 px, so"),
        ([lit_key(20 + n / 3, (160 + n, 120)) for n in range(4)], 0, "the same place"),
        ([*(lit_key(*pose) for pose in POSES), lit_key(0, (20, 120))], 0, "only 5 of 6 good images"),
        ([plate(320, 240, seed=n) for n in range(4)], 0, ""),
    ],
)
def test_only_parts_that_move_and_can_be_found_get_a_locator(tmp_path, frames, steps, note):
    proposal, told = chosen(saved(tmp_path, frames))
    assert len(proposal.region.steps) == steps and note in told and bool(note) == bool(told)


def test_a_recipe_keeps_its_steps_and_the_place_of_its_zones(tmp_path, turning):
    proposal, note = chosen(turning, write_recipe(tmp_path, region={"steps": [{"step": "clahe"}]}))
    assert ([step.step for step in proposal.region.steps], note) == (["clahe"], "")
    proposal, note = chosen(turning, write_recipe(tmp_path, region={"zones": {"a": {"rectangle": [0, 0, 9, 9]}}}))
    assert not proposal.region.steps and "zones" in note


def test_a_surface_with_labelled_defects_is_not_taken_for_ground(tmp_path, turning):
    (bad,) = saved(tmp_path, [lit_key(*POSES[0])], "pit")
    proposal, note = chosen([*turning, replace(bad, marks=(MarkedDefect("pit", (20, 200, 8, 8)),))])
    assert not proposal.region.steps and "pit0.png" in note


@pytest.mark.parametrize("as_box", [False, True])
def test_labels_follow_the_part_and_a_missing_part_is_named(tmp_path, turning, as_box):
    frames, marks = [], []
    for pose in POSES[1:4]:
        spot = key_outline(*pose, points=np.array([(-50, 6)]))[0].round().astype(int).tolist()
        mask = cv2.circle(np.zeros((240, 320), np.uint8), spot, 4, 1, cv2.FILLED) > 0
        frames.append(np.where(mask, 20, lit_key(*pose)).astype(np.uint8))
        marks.append(replace(mark_from_mask("pit", mask), **{"mask": None} if as_box else {}))
    *bad, cut_off = saved(tmp_path, [*frames, lit_key(0, (20, 120))], "pit")
    bad = [replace(sample, marks=(mark,)) for sample, mark in zip(bad, marks, strict=True)]
    proposal, _ = chosen([*turning, *bad])

    data = build_training_set([*bad, cut_off], proposal.region, task_named("boxes"), tmp_path, lambda: None)

    assert len(data.examples) == 3 and "1 of 4 images" in data.notes[0] and "pit3.png" in data.notes[0]
    for example in data.examples.values():
        (mark,), dark = example.marks, example.image < 45
        inside = dark[mark.window][... if as_box else mark.mask]
        assert inside.sum() > 0.9 * dark.sum() and inside.mean() > (0.25 if as_box else 0.85)


@pytest.mark.slow
def test_teaching_on_silhouettes_delivers_the_pattern_and_checks_that_pass_them(tmp_path):
    frames = [key_picture(37 * n, (150 + 2 * n, 120), part=8, noise=1) for n in range(10)]
    saved(tmp_path / "data", frames)
    result = train(tmp_path / "data", tmp_path / "out")
    region = load_recipe(result.plan.recipe_file).recipe.views[0].regions[0]
    assert (tmp_path / "out" / "patterns" / "new.png").is_file()
    assert {reason_for(frame, region.gates, region.steps) for frame in frames} == {Reason.OK}
    assert "locator pattern" in (result.plan.model_folder / "card.md").read_text()
