"""Colour and 16-bit images, from files through the pipeline to models, and into the image store."""

import cv2
import numpy as np
import pytest
from PIL import Image

from station.config.station_file import InferenceConfig
from station.domain.errors import Fault, InputError
from station.domain.frame import Frame
from station.domain.pixels import ALL_PIXEL_DATA, PixelLayout, as_8_bit, as_grey, from_12_bit, shows_colour
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.inspection.pipeline import Pipeline
from station.line.workers.repeated_frames import FrameHistory
from station.quality.damage.painters import COLOUR_DAMAGE, GROSS_DAMAGE
from station.quality.damage.painting import paint_damage
from station.quality.perturbations import defocused, faded, shifted
from station.recipe.loading import load_recipe
from station.recipe.schema import Region, View
from station.store.images.tiff import write_tiff
from station.system.image_files import read_frame, write_image
from station.system.stopwatch import Stopwatch
from station.vision.model_spec import ModelInput
from station.vision.runtimes.input_encoder import InputEncoder
from tests.kit import COLOUR_VIEW, OIL, RUST, colour_plate, judge, plate, region_of, view_of, write_recipe
from tests.vision.toys import write_own

RUSTY, OILY = (colour_plate(128, 96, (40, 30, 24, 24, gains)) for gains in (RUST, OIL))
TWELVE = np.random.default_rng(0).integers(4096, size=(48, 64, 3), dtype=np.uint16)
LAYOUTS = [plate(64, 48), from_12_bit(TWELVE[..., 0]), RUSTY, from_12_bit(TWELVE)]
FIRST_OVER_LAST = """g (float[1, 3, h, w] image) => (float[] out) <float edge = {0.2}, float gain = {100}> {
    first, middle, last = Split <axis = 1> (image)
    excess = Sub (first, last)
    over = Sub (excess, edge)
    out = Mul (over, gain)
}"""


def own_model(folder, view, device="cpu", **keys):
    manifest = {"task": "segmentation", "classes": ["rust"], "output": {"layout": "logits"}, "input": keys}
    write_own(folder, "own", manifest, FIRST_OVER_LAST)
    region = {"model": "own", "rules": [], "steps": [{"step": "resize", "width": 128, "height": 96}]}
    pipeline = Pipeline(load_recipe(write_recipe(folder, view=view, region=region)), InferenceConfig(device=device))
    return lambda frame: pipeline.inspect({"top": Frame(frame)}, Stopwatch())


@pytest.mark.parametrize("frame", LAYOUTS)
def test_a_stored_frame_comes_back_exactly_and_damage_is_noticed(tmp_path, frame):
    write_tiff(file := tmp_path / "a.tiff", frame)
    again = read_frame(file, ALL_PIXEL_DATA)
    assert again.dtype == frame.dtype and np.array_equal(again, frame)
    if frame is RUSTY:
        assert np.array_equal(np.asarray(Image.open(file))[..., ::-1], frame)
    file.write_bytes(file.read_bytes()[:-1] + bytes([file.read_bytes()[-1] ^ 1]))
    with pytest.raises(Fault, match="checksum"):
        read_frame(file, ALL_PIXEL_DATA)


@pytest.mark.parametrize("suffix", [".png", ".tiff"])
def test_4095_is_white_in_a_file_of_12_bits_but_a_dark_frame_stays_dark(tmp_path, suffix):
    def read(pixels, layout=ALL_PIXEL_DATA):
        write_image(tmp_path / f"a{suffix}", pixels)
        return read_frame(tmp_path / f"a{suffix}", layout)

    assert np.array_equal(read(TWELVE) >> 4, TWELVE)
    assert read(TWELVE, PixelLayout()).mean() == pytest.approx(127.5, abs=2)
    for dark in (from_12_bit(TWELVE // 16), TWELVE // 256 * 257):
        assert np.array_equal(read(dark), dark)


def test_grey_pictures_with_three_channels_show_no_colour_but_a_small_stain_does():
    noisy = (colour_plate(640, 480) + np.random.default_rng(0).normal(0, 5, (480, 640, 3))).astype(np.uint8)
    assert not shows_colour(cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 1))
    assert shows_colour(colour_plate(640, 480, (101, 101, 6, 6, RUST)))


def test_colour_needs_a_colour_format_and_a_colour_image(tmp_path):
    with pytest.raises(InputError, match="colour: true needs a colour camera, but pixel_format is Mono8"):
        load_recipe(write_recipe(tmp_path, view={"colour": True}))
    result = judge(tmp_path, plate(), COLOUR_VIEW)
    assert result.reason == Reason.FRAME_MISMATCH and "The image is grey" in result.detail


@pytest.mark.parametrize(
    "view", [{}, COLOUR_VIEW, {"pixel_format": "Mono12"}, {"pixel_format": "BayerGB12", "colour": True}]
)
def test_a_grey_model_gives_the_same_score_in_every_layout(tmp_path, view):
    grey = plate(256, 192, (64, 48, 32, 24, 20))
    assert judge(tmp_path, np.dstack([grey] * 3) * np.uint16(257), view).score == judge(tmp_path, grey).score > 0.5


@pytest.mark.parametrize("device", ["cpu", pytest.param("openvino", marks=pytest.mark.slow)])
def test_a_colour_model_tells_rust_from_oil_of_the_same_grey(tmp_path, device):
    assert np.abs(as_grey(RUSTY).astype(int) - as_grey(OILY)).max() <= 1
    rgb = own_model(tmp_path, COLOUR_VIEW, device, channels="rgb")
    assert (rgb(RUSTY).verdict, rgb(OILY).verdict) == (Verdict.REJECT, Verdict.ACCEPT)
    assert rgb(RUSTY).defects[0].box == (40, 30, 24, 24)
    bgr = own_model(tmp_path, COLOUR_VIEW, device, channels="bgr")
    assert (bgr(RUSTY).verdict, bgr(RUSTY[..., ::-1]).verdict) == (Verdict.ACCEPT, Verdict.REJECT)


def test_a_model_with_three_channels_must_fit_its_view(tmp_path):
    with pytest.raises(InputError, match="model own needs colour images, but view top is grey"):
        own_model(tmp_path, {}, channels="rgb")
    with pytest.raises(InputError, match=r"set input\.channels to rgb or bgr"):
        own_model(tmp_path, COLOUR_VIEW)
    assert own_model(tmp_path, {})(RUSTY).verdict == Verdict.ACCEPT
    assert own_model(tmp_path, COLOUR_VIEW, channels="grey")(RUSTY).verdict == Verdict.ACCEPT


def test_a_float_model_gets_all_12_bits_normalised_in_its_own_channel_order():
    spec = ModelInput(channels="rgb", mean=(0.1, 0.2, 0.3), std=(1, 2, 4))
    expected = (TWELVE[..., ::-1] / 4095 - spec.mean) / spec.std
    assert (
        np.abs(InputEncoder("float32", 3, spec).encode(from_12_bit(TWELVE)) - expected.transpose(2, 0, 1)).max() < 2e-5
    )


@pytest.mark.parametrize("frame", LAYOUTS)
def test_a_frozen_camera_is_noticed_and_drift_keeps_the_layout(frame):
    history, view = FrameHistory(), View(**view_of())
    assert history.add(frame, view) is None and history.add(frame, view).reason == Reason.CAMERA_FROZEN
    for changed, gain in ((faded(frame, 0.9), 0.9), (defocused(frame, 1), 1), (shifted(frame, 2, 1), 1)):
        assert (changed.shape, changed.dtype) == (frame.shape, frame.dtype)
        assert changed.mean() == pytest.approx(gain * frame.mean(), rel=0.03)


@pytest.mark.parametrize("level", [np.uint8(1), np.uint16(257)])
def test_damage_is_painted_in_colour_and_some_changes_only_the_hue(level):
    frame, region, rng = RUSTY * level, Region(**region_of()), np.random.default_rng(0)
    for kind, painter in (GROSS_DAMAGE | COLOUR_DAMAGE).items():
        painted = paint_damage(frame, region, painter, rng)
        assert painted.dtype == frame.dtype and as_8_bit(cv2.absdiff(painted, frame)).max() > 8
        grey_change = as_8_bit(cv2.absdiff(as_grey(painted), as_grey(frame)))
        assert (np.percentile(grey_change, 99.9) < 4) == (kind in COLOUR_DAMAGE), kind
