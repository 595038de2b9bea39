"""Finds a camera by its serial number, on the one transport layer that the station file names."""

import os
from pathlib import Path
from typing import Any

from pypylon import pylon

from station.config import CameraConfig
from station.devices.cameras.camera import CameraNotFound
from station.domain import Fault, Reason

EMULATED_CAMERAS = 16
EMULATED_SENSOR = 8192

_TRANSPORTS = {"gige": "BaslerGigE", "usb": "BaslerUsb", "emulator": "BaslerCamEmu"}


def open_pylon_device(config: CameraConfig) -> Any:
    """Returns an opened `pylon.InstantCamera`."""
    if config.simulated:
        os.environ["PYLON_CAMEMU"] = str(EMULATED_CAMERAS)
    # Enumerating on the factory instead would search every network that the PC is on.
    transport = pylon.TlFactory.GetInstance().CreateTl(_TRANSPORTS[config.transport])
    found = {info.GetSerialNumber(): info for info in (transport.EnumerateDevices() if transport else ())}
    if config.serial not in found:
        seen = ", ".join(sorted(found)) or "none"
        raise CameraNotFound(
            Reason.CAMERA_LOST, f"no {config.transport} camera has serial number {config.serial} (found: {seen})"
        )
    device = pylon.InstantCamera(transport.CreateDevice(found[config.serial]))
    try:
        device.Open()
    except BaseException:
        device.DestroyDevice()
        raise
    return device


def set_up_emulator(device: Any, config: CameraConfig) -> None:
    # The emulator crops files to its sensor's size, and waits for one frame period before it answers a trigger.
    device.WidthMax.Value = device.HeightMax.Value = EMULATED_SENSOR
    device.AcquisitionFrameRateEnable.Value = True
    device.AcquisitionFrameRate.Value = 5000
    device.ExposureTimeAbs.Value = 100
    if config.images:
        if not Path(config.images).exists():
            raise Fault(Reason.CAMERA_SETTING, f"images: {config.images} does not exist")
        device.TestImageSelector.Value = "Off"
        device.ImageFileMode.Value = "On"
        device.ImageFilename.Value = config.images
