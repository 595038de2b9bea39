import gc
import weakref
from contextlib import closing

import numpy as np
import pytest
from pypylon import pylon

from station.config.cameras import CameraConfig
from station.devices.cameras.basler.buffer import MAX_ZERO_COPY_BUFFERS
from station.devices.cameras.basler.driver import BaslerCamera
from station.devices.cameras.basler.transport import open_pylon_device
from station.domain.errors import Fault
from station.domain.pixels import as_8_bit
from station.domain.reasons import Reason
from station.recipe.schema import View
from station.system.image_files import read_frame, write_image
from tests.kit import eventually, plate, view_of

pytestmark = pytest.mark.patient


def emulated(image=None, **changes):
    config = {"transport": "emulator", "serial": "0815-0001", "images": image and str(image)} | changes
    return closing(BaslerCamera(CameraConfig(**config)))


@pytest.fixture
def camera(tmp_path):
    write_image(tmp_path / "a.png", plate())
    with emulated(tmp_path / "a.png") as camera:
        camera.configure(View(**view_of(exposure_us=250, gain_db=6)))
        yield camera


def test_mono_frames_are_exact(camera):
    assert (camera.shoot(5000).image == plate()).all()


def test_all_4096_values_of_a_12_bit_camera_reach_the_frame(tmp_path):
    values = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    write_image(tmp_path / "a.png", values << 4)
    with emulated(tmp_path / "a.png") as camera:
        camera.configure(View(**view_of(pixel_format="Mono12")))
        image = camera.shoot(5000).image
    assert (image >> 4 == values).all() and image.max() == 65535


@pytest.mark.parametrize("pixel_format", ["BayerRG8", "BayerBG8", "BayerGR8", "BayerGB12", "RGB8", "BGR8"])
def test_colour_frames_equal_the_file_and_pylons_own_conversion(tmp_path, pixel_format):
    write_image(tmp_path / "a.tiff", np.full((64, 64, 3), (20, 100, 240), np.uint8))
    converter = pylon.ImageFormatConverter()
    converter.OutputPixelFormat = pylon.PixelType_BGR8packed
    with emulated(tmp_path / "a.tiff") as camera:
        camera.configure(View(**view_of(pixel_format=pixel_format, colour=True)))
        image = camera.shoot(5000).image
        camera._device.WaitForFrameTriggerReady(5000)
        camera._device.ExecuteSoftwareTrigger()
        with camera._device.RetrieveResult(5000) as result:
            by_pylon = converter.Convert(result).GetArray()
    assert image.dtype == (np.uint16 if pixel_format.endswith("12") else np.uint8)
    assert np.abs(as_8_bit(image).astype(int) - (20, 100, 240)).max() <= 1
    assert np.abs(as_8_bit(image).astype(int) - by_pylon)[:-1, :-1].max() <= 1


@pytest.mark.parametrize("pixel_format", ["BayerRG8", "BayerBG8", "BayerGR8", "BayerGB8", "BayerRG12", "RGB8", "BGR8"])
def test_bayer_frames_weigh_red_and_blue_as_files_do(tmp_path, pixel_format):
    write_image(tmp_path / "a.png", np.full((64, 64, 3), (20, 100, 240), np.uint8))
    with emulated(tmp_path / "a.png") as camera:
        camera.configure(View(**view_of(pixel_format=pixel_format)))
        assert as_8_bit(camera.shoot(5000).image).mean() == pytest.approx(read_frame(tmp_path / "a.png").mean(), abs=2)


def test_exposure_and_gain_reach_the_camera(camera):
    assert (camera._device.ExposureTime.Value, camera._device.Gain.Value) == pytest.approx((250, 6), abs=0.1)


def test_a_failed_buffer_is_a_fault_and_the_next_frame_is_whole(camera):
    camera._device.ForceFailedBufferCount.Value = 1
    camera._device.ForceFailedBuffer.Execute()
    assert camera.shoot(5000).image.reason == Reason.GRAB_FAILED
    assert (camera.shoot(5000).image == plate()).all()


def test_removal_is_noticed_though_pylon_still_says_grabbing(camera):
    camera._device.FirePnPCallback.Execute()
    with pytest.raises(Fault) as raised:
        eventually(camera.poll, 5)
    assert raised.value.reason == Reason.CAMERA_LOST


def test_a_wrong_serial_number_and_a_refused_setting_are_named():
    with pytest.raises(Fault, match=r"serial number 4711 \(found: 0815-0000"):
        emulated(serial="4711")
    with emulated(width=30000) as camera, pytest.raises(Fault, match="Width = 30000"):
        camera.configure(View(**view_of()))


def test_a_folder_is_served_in_name_order_whatever_the_exposure(tmp_path):
    for name in (2, 1, 10):
        write_image(tmp_path / f"{name}.png", np.full((8, 8), name, np.uint8))
    with emulated(tmp_path) as camera:
        camera.configure(View(**view_of(exposure_us=900)))
        assert [camera.shoot(5000).image[0, 0] for _ in range(4)] == [1, 10, 2, 1]


def test_a_file_that_is_no_image_is_a_fault(tmp_path):
    (tmp_path / "a.png").write_text("labels")
    with emulated(tmp_path) as camera:
        camera.configure(View(**view_of()))
        assert camera.shoot(5000).image.reason == Reason.GRAB_FAILED


def test_a_feature_file_is_loaded_and_our_own_settings_prevail(camera, tmp_path):
    camera._device.StopGrabbing()
    camera._device.BlackLevel.Value = 12
    pylon.FeaturePersistence.Save(str(tmp_path / "a.pfs"), camera._device.GetNodeMap())
    write_image(tmp_path / "b.png", plate(seed=1))
    with emulated(tmp_path / "b.png", serial="0815-0002", features=str(tmp_path / "a.pfs")) as other:
        other.configure(View(**view_of(exposure_us=400)))
        assert (other._device.BlackLevel.Value, other._device.ExposureTime.Value) == pytest.approx((12, 400), abs=0.1)
        assert (other.shoot(5000).image == plate(seed=1)).all()


@pytest.mark.parametrize("ending", [None, "NoSuchNode\t1\n", "Width\t-5\n"])
def test_a_missing_or_wrong_feature_file_is_named(camera, tmp_path, ending):
    path = tmp_path / "a.pfs"
    if ending:
        camera._device.StopGrabbing()
        path.write_text(pylon.FeaturePersistence.SaveToString(camera._device.GetNodeMap()) + ending)
    with pytest.raises(Fault, match=r"features: .*a\.pfs") as raised:
        emulated(serial="0815-0002", features=str(path))
    assert raised.value.reason == Reason.CAMERA_SETTING


@pytest.mark.parametrize(
    ("config", "view"), [({"trigger": {}}, {}), ({"encoder": {}}, {}), ({}, {"line_scan": {"lines": 99}})]
)
def test_it_has_no_wires_and_scans_no_lines(config, view):
    with pytest.raises(Fault, match="the emulator") as raised, emulated(**config) as camera:
        camera.configure(View(**view_of(**view)))
    assert raised.value.reason == Reason.CAMERA_SETTING


def test_closing_and_a_failed_open_free_pylon_s_camera_without_the_garbage_collector():
    opened = []

    def watched(config):
        device = open_pylon_device(config)
        opened.append(weakref.ref(device))
        return device

    gc.disable()
    try:
        camera = BaslerCamera(CameraConfig(transport="emulator", serial="0815-0001", width=64, height=64), watched)
        camera.configure(View(**view_of()))
        camera.shoot(5000)
        camera.close()
        camera.close()
        with pytest.raises(Fault):
            BaslerCamera(CameraConfig(transport="emulator", serial="0815-0001", trigger={}), watched)
        assert [device() for device in opened] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("width", [64, 61])
def test_a_kept_frame_outlasts_later_shots_a_new_set_up_and_the_camera(tmp_path, width):
    for grey in range(23):
        write_image(tmp_path / f"{grey:02}.png", np.full((48, width), grey, np.uint8))
    kept, view = [], View(**view_of())
    with emulated(tmp_path) as camera:
        for _ in range(2):
            camera.configure(view)
            for shot in range(46):
                image = camera.shoot(5000).image
                assert image.shape == (48, width) and (image == shot % 23).all()
                if shot % 7 == 1:
                    kept.append((shot % 23, image[1:][::2].T))
    del camera, image
    gc.collect()
    with emulated(tmp_path) as other:
        other.configure(view)
        for _ in range(10):
            other.shoot(5000)
    assert all((piece == grey).all() for grey, piece in kept)


def test_frames_are_copied_only_while_many_are_kept(camera):
    def is_lent(image):
        return not isinstance(image.base, bytearray)

    kept = [camera.shoot(5000).image for _ in range(20)]
    assert list(map(is_lent, kept)) == [True] * MAX_ZERO_COPY_BUFFERS + [False] * (20 - MAX_ZERO_COPY_BUFFERS)
    kept.clear()
    assert all(is_lent(camera.shoot(5000).image) for _ in range(20))
