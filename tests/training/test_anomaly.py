import io
import warnings

import cv2
import numpy as np
import pytest
import torch

from station.config.station_file import InferenceConfig
from station.training.anomaly import fitting
from station.training.anomaly.fitting import fit_anomaly
from station.training.anomaly.network import FeatureExtractor
from station.training.anomaly.synthetic_defects import draw_synthetic_defects
from station.training.data.example import TrainingExample
from station.training.networks.backbone import Backbone
from station.training.run.plan import missing_data
from station.vision.findings.settings import Tiles
from station.vision.runtimes.onnx_runner import OnnxRunner
from station.vision.tasks.anomaly import AnomalyTask

UNTRAINED = Backbone(pretrained=False)


def plate(seed, *, hole=True, size=(128, 96)):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(120, 12, size[::-1]), (0, 0), 1)
    if hole:
        cv2.circle(grain, (32, 32), 14, 30, -1)
    return grain.astype(np.uint8)


def scratched(image):
    return cv2.line(image.copy(), (76, 56), (108, 72), 50, 2)


def scores(model, image):
    return model(torch.tensor(image)[None, None])[0, 0].numpy()


def fit_plates(images, subsets, parts=None, tiles=None):
    return fit_anomaly(images, parts or [str(n) for n in range(len(images))], subsets, UNTRAINED, 1, tiles or Tiles())


@pytest.fixture(scope="module", autouse=True)
def short_training():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fitting, "_STEPS", 60)
        patch.setattr(fitting, "_MAX_COPIES", 5)
        yield


@pytest.fixture
def hardly_any_training(monkeypatch):
    monkeypatch.setattr(fitting, "_STEPS", 3)
    monkeypatch.setattr(fitting, "_MAX_COPIES", 1)


@pytest.fixture(scope="module")
def models():
    return fit_plates([plate(n) for n in range(12)], [range(12), range(5)])


def test_half_divides_new_good_parts_from_a_scratch_even_after_five_images(models):
    for model in models:
        assert max(scores(model, plate(n)).max() for n in range(100, 110)) < 0.5
        found = scores(model, scratched(plate(100)))
        row, column = np.unravel_index(found.argmax(), found.shape)
        assert 0.5 < found.max() < 1
        assert 6 <= row <= 9 and 8 <= column <= 14


def test_a_missing_hole_is_found_where_it_belongs(models):
    found = scores(models[0], plate(100, hole=False))
    assert found[2:6, 2:6].max() == found.max() > 0.5


def test_the_exposure_does_not_matter(models):
    dim = (plate(100) * 0.7).round().astype(np.uint8)
    assert scores(models[0], dim).max() == pytest.approx(scores(models[0], plate(100)).max(), abs=0.05)


@pytest.mark.parametrize("grey", [0, 128, 255])
def test_a_blank_image_is_no_good_part(models, grey):
    assert 0.5 < scores(models[0], np.full((96, 128), grey, np.uint8)).max() < 1


def test_the_export_is_small_and_agrees_at_other_sizes(models):
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            models[0],
            (torch.zeros(1, 1, 64, 64, dtype=torch.uint8),),
            file,
            dynamo=False,
            opset_version=17,
            input_names=["image"],
            output_names=["defect"],
            dynamic_axes={"image": {2: "height", 3: "width"}, "defect": {2: "rows", 3: "columns"}},
        )
    assert len(file.getvalue()) < 5e6
    network = OnnxRunner(file.getvalue(), InferenceConfig())
    for size in [(128, 96), (200, 72), (8, 8)]:
        image = scratched(plate(100, size=size))
        np.testing.assert_allclose(network.run(image)["defect"][0], scores(models[0], image), atol=1e-3)


@pytest.mark.usefixtures("hardly_any_training")
def test_a_model_owes_nothing_to_images_outside_its_subset():
    own, others = [plate(n) for n in range(4)], [scratched(plate(n)) for n in range(4, 7)]
    (alone,) = fit_plates(own, [range(4)])
    _, beside = fit_plates(others + own, [range(7), range(3, 7)])
    np.testing.assert_array_equal(scores(alone, plate(100)), scores(beside, plate(100)))


@pytest.mark.usefixtures("hardly_any_training")
@pytest.mark.parametrize(
    "images",
    [[np.zeros((40, 40), np.uint8)] * 3, [plate(0, size=size) for size in [(5, 3), (61, 9), (33, 70)]]],
    ids=["identical", "odd sizes"],
)
def test_three_awkward_images_of_one_part_give_scores_in_range(images):
    (model,) = fit_plates(images, [range(3)], parts=["one"] * 3)
    found = scores(model, plate(100))
    assert ((found > 0) & (found < 1)).all()


def test_too_few_images_are_refused():
    good = TrainingExample(plate(0), 100, "good", "one")
    assert [missing_data(AnomalyTask(), [good] * count) for count in (2, 3)] == ["it needs 3 good images or more", None]


def test_a_tile_is_compared_with_the_good_tiles_from_its_own_place():
    def region(seed, hole=True):
        """Two tiles, of which the left one has a hole and the right one a groove."""
        return cv2.line(plate(seed, hole=hole, size=(224, 96)), (190, 0), (190, 96), 40, 12)

    (model,) = fit_plates([region(n) for n in range(9)], [range(9)], tiles=Tiles(size=128, overlap=32))

    assert max(scores(model, tile).max() for tile in (region(100)[:, :128], region(100)[:, 96:])) < 0.5
    found = scores(model, region(100, hole=False)[:, :128])
    assert found[2:6, 2:6].max() == found.max() > 0.5


def test_what_is_kept_for_fitting_does_not_grow_with_the_images(monkeypatch):
    monkeypatch.setattr(fitting, "_MAX_PIXELS", 64 * 100)
    features, rng = FeatureExtractor(UNTRAINED.create()).eval().requires_grad_(False), np.random.default_rng(0)
    for size in [(128, 96), (600, 130)]:
        assert len(fitting._extract(features, plate(0, size=size), Tiles(size=256), 1, rng).cells) <= 100

    huge, parts = [np.broadcast_to(np.uint8(0), (8000, 8000))] * 999, list(map(str, range(999)))
    assert len(fitting._spread_over_parts(range(999), huge, parts, Tiles())) == 10


@pytest.mark.parametrize("seed", range(10))
def test_each_synthetic_defect_changes_the_cells_that_it_names(seed):
    image = plate(seed, size=(256, 192))
    painted, places = draw_synthetic_defects(image, 8, np.random.default_rng(seed))
    change = cv2.absdiff(painted, image).reshape(24, 8, 32, 8).max((1, 3)).ravel()
    assert places
    assert all(change[place].mean() > 1 for place in places)
    assert len(set(np.concatenate(places))) == sum(map(len, places))
