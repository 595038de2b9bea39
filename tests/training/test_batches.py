"""However an image is cut, turned or pasted on, its marks must stay on its defects."""

from unittest.mock import patch

import cv2
import hypothesis
import numpy as np
import pytest
from hypothesis import given, strategies as st

from station.datasets.reading.labelled_folder import read_labelled_folder
from station.datasets.sample import MarkedDefect
from station.recipe.schema import Region
from station.training.batches import full_inputs
from station.training.batches.crops import CropSampler
from station.training.batches.full_inputs import Augmentation, FullInputSampler, cutmix, mosaic
from station.training.batches.whole_regions import WholeRegionSampler
from station.training.data.example import TrainingExample, mark_from_mask
from station.training.data.scales import scale_for_boxes, scale_for_thin_defects
from station.training.data.training_set import build_training_set
from station.vision.model_spec import ModelInput
from station.vision.tasks.segmentation import SegmentationTask
from tests.training.plates import labelled_plates


def example(*box, size=(150, 110), part="a"):
    image = np.full(size[::-1], 200, np.uint8)
    if box:
        x, y, width, height = box
        cv2.fillPoly(image, [np.array([(x, y), (x + width, y), (x, y + height)])], 0)
    marks = (mark_from_mask("pit", image == 0),) if box else ()
    return TrainingExample(image, 200, "pit" if box else "good", part, marks)


def painted(example):
    layer = np.zeros(example.image.shape, np.uint8)
    for mark in example.marks:
        mark.paint(layer, 1)
    return layer


@given(st.integers(0, 2**32), st.integers(0, 110), st.integers(0, 70))
def test_marks_follow_their_defects_through_every_crop(seed, x, y):
    crops = CropSampler([example(x, y, 36, 24), example(part="b")], 6, 96, 0.25).batch(np.random.default_rng(seed))

    assert len({crop.image.shape for crop in crops}) == 1
    for crop in crops:
        dark, marked = (crop.image < 115).view(np.uint8), painted(crop)
        for area in crop.ignored:
            area.paint(dark, 0)
        assert (crop.image[cv2.erode(marked, np.ones((5, 5)), borderValue=0) > 0] < 150).all()
        assert not cv2.erode(dark, np.ones((5, 5)))[cv2.dilate(marked, np.ones((3, 3))) == 0].any()


def test_crops_return_to_a_false_alarm():
    good = example(size=(2000, 2000), part="b")
    good.image[1500:1510, 300:310] = 0
    crops = CropSampler([example(9, 9, 20, 20), good], 200, 96, 0.25)

    def alarms_shown():
        return sum(crop.image.min() < 20 and not crop.marks for crop in crops.batch(np.random.default_rng(0)))

    before = alarms_shown()
    crops.false_alarms[1] = (3.0, 305, 1505)
    assert before < 3 and alarms_shown() > 8


@given(st.integers(0, 2**32))
def test_a_whole_region_never_loses_the_defect_in_its_corner(seed):
    for varied in WholeRegionSampler([example(0, 0, 6, 6, size=(64, 64))], 4, 1).batch(np.random.default_rng(seed)):
        assert varied.image.min() < 60


def test_training_sees_what_the_recipe_cuts(tmp_path):
    samples = read_labelled_folder(labelled_plates(tmp_path / "data", count=6)).samples
    steps = [
        {"step": "rectangle", "x": 4, "y": 6, "width": 90, "height": 88},
        {"step": "resize", "width": 180, "height": 132},
        {"step": "ignore", "rectangle": [0, 0, 180, 2]},
    ]
    training_set = build_training_set(
        samples, Region(name="a", model="b", steps=steps), SegmentationTask(), tmp_path, lambda: None
    )
    training_set.resize(ModelInput(scale=0.5), tmp_path)

    for cut in training_set.examples.values():
        defect, marked = (cut.image < 50) | (cut.image > 200), painted(cut) > 0
        assert cut.image.shape == (66, 90) and cut.ignored[0].box == (0, 0, 90, 1)
        assert (defect & marked).sum() >= 0.8 * (defect | marked).sum()


def test_a_defect_outside_the_region_makes_no_good_example(tmp_path):
    samples = read_labelled_folder(labelled_plates(tmp_path / "data", count=6)).samples
    steps = [{"step": "ignore", "rectangle": [4, 4, 88, 88]}]

    training_set = build_training_set(
        samples, Region(name="a", model="b", steps=steps), SegmentationTask(), tmp_path, lambda: None
    )

    assert [sample.label for sample in training_set.examples] == ["good", "good"]
    assert "no label marks their defect" in training_set.notes[0]


@pytest.mark.parametrize(("side", "scale"), [(6, 1), (18, 0.5), (90, 0.25)])
def test_regions_shrink_only_as_far_as_the_thinnest_defects_allow(side, scale):
    assert scale_for_thin_defects([example(5, 5, side, side), example(5, 5, 100, 100)] * 5) == scale


def test_large_boxes_do_not_shrink_small_ones_away():
    large = example(0, 0, 1000, 1000, size=(1200, 1200))
    assert scale_for_boxes([large], 256) == 0.26
    assert scale_for_boxes([large, example(5, 5, 12, 12, size=(1200, 1200))] * 5, 256) == 1


@given(st.integers(0, 10**6), st.sampled_from([{"mosaic": 1}, {"cutmix": 1}, {"transposing": True}, {"degrees": 15}]))
@hypothesis.example(6163, {"mosaic": 1})
def test_in_a_mixed_or_turned_picture_the_marks_are_the_dark_pixels(seed, mixing):
    examples = [example(50, 40, 36, 24), example(70, 30, 20, 40, part="b"), example(part="c")]
    with patch.object(full_inputs, "_MIN_VISIBLE", 0):  # Otherwise a defect that is almost out of view has no mark.
        pictures = FullInputSampler(examples, 3, (128, 96), Augmentation(**mixing)).batch(np.random.default_rng(seed))
    for picture in pictures:
        marked, core = painted(picture), np.ones((5, 5), np.uint8)
        for mark in picture.ignored:
            mark.paint(marked, 1)
        assert picture.image.shape == (96, 128)
        assert not cv2.erode((picture.image < 60).view(np.uint8) & (1 - marked), core, borderValue=0).any()
        assert not cv2.erode((picture.image > 120).view(np.uint8) & painted(picture), core, borderValue=0).any()


@pytest.mark.parametrize(("mix", "pieces"), [(mosaic, 4), (cutmix, 2)])
def test_pieces_fill_the_picture_at_one_exposure_and_each_keeps_its_label(mix, pieces):
    greys = iter((40, 80, 120, 160))

    def piece(size):
        grey = next(greys)
        return TrainingExample(
            np.full(size[::-1], grey, np.uint8), grey, "pit", "a", (MarkedDefect(str(grey), (0, 0, *size)),)
        )

    mixed = mix(piece, (90, 60), np.random.default_rng(0))

    areas = [np.prod(mark.box[2:]) if mark.mask is None else mark.mask.sum() for mark in mixed.marks]
    assert (len(areas), sum(areas)) == (pieces, 90 * 60) and np.ptp(mixed.image) <= 1
