"""Switches off a colour camera's own processing, so that its values are proportional to the light.

The flat field and the white balance of the calibration are only valid for such values.
"""

from station.devices.cameras.basler.nodes import CameraNodes

# A preset rewrites the other nodes, so the presets come first. Each family has only some of these nodes.
_NEUTRAL: dict[str, object] = {
    "BslLightSourcePreset": "Off",
    "LightSourcePreset": "Off",
    "LightSourceSelector": "Off",
    "BslColorSpace": "Off",
    "GammaEnable": False,
    "Gamma": 1.0,
    "LUTEnable": False,
    "ColorAdjustmentEnable": False,
    "BslColorAdjustmentEnable": False,
    "ColorTransformationEnable": False,
    "BslSaturation": 1.0,
}
_RATIOS = ("BalanceRatio", "BalanceRatioAbs")


class ColourProcessing:
    """Remembers what it has changed, because a grey view must find the camera as it was after it was opened."""

    def __init__(self, nodes: CameraNodes) -> None:
        self._nodes = nodes
        self._before: dict[str, object] = {}
        self._ratios_before: dict[tuple[str, str], float] = {}

    def switch_off(self) -> None:
        nodes = self._nodes
        self._before = {name: nodes.get(name) for name in _NEUTRAL if nodes[name].IsWritable()}
        self._ratios_before = {}
        for ratio in (name for name in _RATIOS if nodes[name].IsWritable()):
            for channel in ("Red", "Green", "Blue"):
                nodes.set("BalanceRatioSelector", channel)
                self._ratios_before[ratio, channel] = nodes.get(ratio)
        self._write(_NEUTRAL, dict.fromkeys(self._ratios_before, 1.0))

    def restore(self) -> None:
        self._write(self._before, self._ratios_before)
        self._before, self._ratios_before = {}, {}

    def _write(self, values: dict[str, object], ratios: dict[tuple[str, str], float]) -> None:
        self._nodes.set_if_present(**values)
        for (ratio, channel), value in ratios.items():
            self._nodes.set_all(BalanceRatioSelector=channel, **{ratio: value})
