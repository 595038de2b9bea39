"""Sets the window, exposure and gain, and removes the settings that another program left in the camera."""

from typing import Any

from pypylon import pylon

from station.config import CameraConfig
from station.devices.cameras.basler.families import EMULATOR, CameraFamily
from station.devices.cameras.basler.nodes import CameraNodes
from station.devices.cameras.basler.transport import set_up_emulator
from station.domain import Fault, Reason
from station.recipe import View


def reset_settings(device: Any, family: CameraFamily, config: CameraConfig) -> None:
    """Loads the factory settings and then the feature file. A camera keeps old settings until it loses power."""
    nodes = CameraNodes(device)
    if family is not EMULATOR:
        nodes.set_if_present(SequencerMode="Off", SequenceEnable=False)
        nodes.set("UserSetSelector", "Default")
        nodes.run("UserSetLoad")
    if config.features:
        with nodes.faults_for(f"features: {config.features}"):
            pylon.FeaturePersistence.Load(config.features, device.GetNodeMap(), True)
    if family is EMULATOR:
        set_up_emulator(device, config)


def disable_automatic_features(nodes: CameraNodes, family: CameraFamily) -> None:
    """Switches off everything that would expose at another time, or in another way, than the recipe says."""
    nodes.set_if_present(SequencerMode="Off", SequenceEnable=False, ExposureAuto="Off", GainAuto="Off")
    nodes.set_if_present(BalanceWhiteAuto="Off", ExposureMode="Timed", AcquisitionMode="Continuous")
    nodes.set_if_present(CenterX=False, CenterY=False, GainSelector="All")
    # Without image files, a test pattern is all that the emulator has to show.
    if family is not EMULATOR:
        nodes.set_if_present(TestImageSelector="Off", TestPattern="Off", AcquisitionFrameRateEnable=False)
    for trigger in nodes.choices("TriggerSelector"):
        nodes.set_all(TriggerSelector=trigger, TriggerMode="Off")


def set_window(nodes: CameraNodes, config: CameraConfig, view: View) -> None:
    # The ace GigE, and the emulator, have the older names RGB8Packed and BGR8Packed.
    older_name = f"{view.pixel_format}Packed"
    has_older_name = view.pixel_format in ("RGB8", "BGR8") and older_name in nodes.choices("PixelFormat")
    nodes.set("PixelFormat", older_name if has_older_name else view.pixel_format)
    _set_side(nodes, "OffsetX", "Width", config.offset_x, config.width)
    if view.line_scan:
        nodes.set("Height", view.line_scan.strip_lines)
    else:
        _set_side(nodes, "OffsetY", "Height", config.offset_y, config.height)


def set_exposure(nodes: CameraNodes, family: CameraFamily, view: View) -> None:
    nodes.set_near(family.exposure, view.exposure_us, slack=1)
    if family.gain_raw and view.gain_raw is not None:
        nodes.set(family.gain_raw, view.gain_raw)
    elif family.gain_db and (view.gain_db or view.gain_raw is None):
        nodes.set_near(family.gain_db, view.gain_db, slack=0.2)
    elif family.gain_raw and not view.gain_db:
        nodes.set(family.gain_raw, nodes[family.gain_raw].GetMin())
    else:
        # The size of a raw step differs from sensor to sensor, and the camera does not tell it.
        given, needed = ("gain_db", "gain_raw") if family.gain_raw else ("gain_raw", "gain_db")
        raise Fault(Reason.CAMERA_SETTING, f"{given} cannot be converted for the {family.name}: give {needed}")


def _set_side(nodes: CameraNodes, offset: str, side: str, start: int, length: int | None) -> None:
    nodes.set(offset, 0)
    rest = nodes[side].GetMax() - start
    nodes.set(side, length or rest - (rest - nodes[side].GetMin()) % nodes[side].GetInc())
    nodes.set(offset, start)
