import cv2
import numpy as np
import pytest

from station.config.yaml_file import YamlFile
from station.domain.reasons import Reason
from station.recipe.loading import find_recipe
from station.recipe.schema import Recipe
from station.sim.parts.spool import DEFECTS, render_spool
from station.training.proposal.proposed_recipe import ProposedRecipe
from station.vision.checks.image_quality import measure_quality
from station.vision.checks.limits import ImageCheckLimits
from tests.kit import plate
from tests.pictures import noisy, reason_for, seen_picture

Y, X = np.mgrid[-1:1:300j, -1:1:400j]


def shipped(name):
    return YamlFile(find_recipe(name)).read(Recipe).views[0].regions[0]


def drafted_region():
    return (
        ProposedRecipe.starting_from(None, None)
        .with_image_checks([seen_picture(noisy(plate(), 3))], [(400, 300)])
        .region
    )


@pytest.fixture(params=["default", "magnetic-tile", "drafted"])
def gates(request):
    drafted = drafted_region().gates
    gates = {"default": ImageCheckLimits(), "drafted": drafted}.get(request.param) or shipped(request.param).gates
    assert reason_for(noisy(plate(400, 300), 3), gates) == Reason.OK
    return gates


@pytest.mark.parametrize("sigma", [2, 6, 30])
@pytest.mark.parametrize(
    "light", [120 + 80 * X, 150 - 50 * (X**2 + Y**2), np.random.default_rng(1).normal(110, 15, (300, 1)) + 0 * X]
)
def test_noise_on_uneven_light_is_empty(gates, light, sigma):
    assert reason_for(noisy(light, sigma), gates) == Reason.EMPTY


def test_noise_does_not_pass_for_detail():
    blurred = cv2.GaussianBlur(plate(400, 300), (0, 0), 3)
    assert measure_quality(noisy(blurred, 6)).sharpness == pytest.approx(measure_quality(blurred).sharpness, abs=0.3)


@pytest.mark.parametrize("half", [np.s_[:, 200:], np.s_[150:]])
@pytest.mark.parametrize(("grey", "sigma"), [(0, 0), (125, 0), (6, 2)])
def test_half_a_picture_is_torn(gates, half, grey, sigma):
    frame = plate(400, 300)
    frame[half] = noisy(np.full(frame[half].shape, grey), sigma)
    assert reason_for(frame, gates.model_copy(update={"min_brightness": 20, "min_sharpness": 1})) == Reason.TORN


@pytest.mark.parametrize("size", [(16, 16), (400, 20), (20, 300)])
def test_a_scrap_is_no_tile(size):
    tile = shipped("magnetic-tile")
    for steps in (tile.steps, drafted_region().steps):
        assert reason_for(plate(*size), tile.gates, steps) == Reason.FRAME_MISMATCH


@pytest.mark.slow
@pytest.mark.parametrize("defect", [None, *DEFECTS])
def test_a_spool_passes_only_whole_and_sharp(defect):
    spool, frame = shipped("valve-spool"), render_spool(3, defect)[0]
    assert reason_for(frame, spool.gates, spool.steps) == Reason.OK
    assert reason_for(noisy(cv2.GaussianBlur(frame, (0, 0), 4), 5), spool.gates, spool.steps) == Reason.BLURRED
    y, x = np.argwhere(frame > 60).mean(0).astype(int)
    frame[y:, x:] = 10
    assert reason_for(frame, spool.gates, spool.steps) == Reason.NO_PART
