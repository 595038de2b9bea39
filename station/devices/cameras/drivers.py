"""Chooses the driver for a camera in the station file. A new make of camera is one more entry in the table."""

from collections.abc import Callable

from station.config import CameraConfig
from station.devices.cameras.basler.driver import BaslerCamera
from station.devices.cameras.camera import Camera

CAMERA_DRIVERS: dict[str, Callable[[CameraConfig], Camera]] = {
    "gige": BaslerCamera,
    "usb": BaslerCamera,
    "emulator": BaslerCamera,
}


def open_camera(config: CameraConfig) -> Camera:
    return CAMERA_DRIVERS[config.transport](config)
