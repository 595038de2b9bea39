from contextlib import closing

import numpy as np
import pytest

from station.core.camera_config import CameraConfig
from station.core.errors import Fault
from station.core.images import read_frame, write_image
from station.core.reasons import Reason
from station.core.recipe import View
from station.devices.basler.driver import BaslerCamera
from tests.kit import eventually, plate, view_of


def emulated(image=None, **changes):
    config = {"transport": "emulator", "serial": "0815-0001", "images": image and str(image)} | changes
    return closing(BaslerCamera(CameraConfig(**config)))


@pytest.fixture
def camera(tmp_path):
    write_image(tmp_path / "a.png", plate())
    with emulated(tmp_path / "a.png") as camera:
        camera.configure(View(**view_of(exposure_us=250, gain_db=6)))
        yield camera


@pytest.mark.parametrize("pixel_format", ["Mono8", "Mono12"])
def test_mono_frames_are_exact(camera, pixel_format):
    camera.configure(View(**view_of(pixel_format=pixel_format)))
    assert (camera.shoot(5000).image == plate()).all()


@pytest.mark.parametrize("pixel_format", ["BayerRG8", "BayerBG8", "BayerGR8", "BayerGB8", "BayerRG12"])
def test_bayer_frames_weigh_red_and_blue_as_files_do(tmp_path, pixel_format):
    write_image(tmp_path / "a.png", np.full((64, 64, 3), (20, 100, 240), np.uint8))
    with emulated(tmp_path / "a.png") as camera:
        camera.configure(View(**view_of(pixel_format=pixel_format)))
        assert camera.shoot(5000).image.mean() == pytest.approx(read_frame(tmp_path / "a.png").mean(), abs=2)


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
