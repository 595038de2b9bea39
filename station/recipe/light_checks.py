"""Checks that a station's light controllers can do what a recipe asks of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from station.config import LightConfig, LightSetting
from station.recipe.schema import Recipe, View


@dataclass(frozen=True)
class _OverdriveLimit:
    """The longest pulse and the highest duty that a controller allows, up to an intensity."""

    intensity: int
    longest_us: int
    duty_percent: int


# Gardasoft RT. The maker's table ends at 1000%, but the pulse command takes no more than 999.
_OVERDRIVE = (
    _OverdriveLimit(100, 999_000, 100),
    _OverdriveLimit(200, 30_000, 30),
    _OverdriveLimit(300, 10_000, 20),
    _OverdriveLimit(500, 2_000, 10),
    _OverdriveLimit(999, 1_000, 5),
)
_SHORTEST_US = 20
_LONGEST_DELAY_US = 999_000
# The controller cannot measure a shorter pulse's current, and allows it as little as 1% duty.
_MEASURABLE_US = 70

_Use = tuple[View, LightSetting]


def pulse_start_us(setting: LightSetting) -> float:
    """The delay that is sent to the controller, which cannot start a pulse at once."""
    return max(setting.delay_us, _SHORTEST_US)


def light_problems(recipe: Recipe, lights: Mapping[str, LightConfig]) -> Iterator[str]:
    channels: dict[tuple[str, int], list[_Use]] = defaultdict(list)
    for view in recipe.views:
        for setting in view.lights:
            channels[setting.controller, setting.channel].append((view, setting))
    for (name, channel), uses in channels.items():
        if name not in lights:
            yield f"the station file has no light controller {name!r}; it has {', '.join(lights) or 'none'}"
            continue
        for problem in _channel_problems(channel, uses, lights[name], recipe.interval_ms):
            yield f"light {name} channel {channel}: {problem}"


def dollar_protocol_problems(setting: LightSetting) -> Iterator[str]:
    if setting.pulse_us is not None or setting.delay_us:
        yield "a dollar controller cannot set pulse_us or delay_us"
    if setting.intensity > 100:
        yield f"a dollar controller cannot go over 100%, and {setting.intensity:g}% is asked"


def _channel_problems(
    channel: int, uses: Sequence[_Use], config: LightConfig, interval_ms: int | None
) -> Iterator[str]:
    if channel > config.channels:
        yield f"the station file gives this controller {config.channels} channels"
    yield from _sharing_problems([view for view, _ in uses])
    pulses = config.protocol == "gardasoft_rt"
    for view, setting in uses:
        for problem in _gardasoft_problems(setting, view) if pulses else dollar_protocol_problems(setting):
            yield f"in view {view.name}, {problem}"
    if pulses:
        yield from _duty_problems(uses, interval_ms)


def _sharing_problems(views: Sequence[View]) -> Iterator[str]:
    for name, count in Counter(view.name for view in views).items():
        if count > 1:
            yield f"view {name} lists it more than once"
    cameras = dict.fromkeys(view.camera for view in views)
    if len(cameras) > 1:
        yield f"cameras {' and '.join(cameras)} shoot at the same time, so they cannot share it"


def _gardasoft_problems(setting: LightSetting, view: View) -> Iterator[str]:
    if setting.pulse_us is None:
        if setting.intensity > 100:
            yield f"{setting.intensity:g}% is overdrive, which needs pulse_us"
        if setting.delay_us:
            yield "delay_us needs pulse_us"
        return
    limit = _overdrive(setting)
    if setting.intensity > limit.intensity:
        yield f"the controller goes no higher than {limit.intensity}%"
    if not _SHORTEST_US <= setting.pulse_us <= limit.longest_us:
        allowed = f"{_SHORTEST_US} to {limit.longest_us} us"
        yield f"a pulse at {setting.intensity:g}% may last {allowed}, not {setting.pulse_us:g}"
    if setting.delay_us > _LONGEST_DELAY_US:
        yield f"delay_us may be {_LONGEST_DELAY_US} at most"
    if (start := pulse_start_us(setting)) >= view.exposure_us:
        yield f"the pulse starts at {start:g} us, when the exposure of {view.exposure_us:g} us is over"


def _duty_problems(uses: Sequence[_Use], interval_ms: int | None) -> Iterator[str]:
    # A line scan exposes, and so fires the strobe, once for each line.
    needed_us = sum(_period_us(setting) * (view.line_scan.lines if view.line_scan else 1) for view, setting in uses)
    if needed_us and interval_ms is None:
        yield "a pulsed light needs the recipe's interval_ms, to check its duty"
    elif interval_ms is not None and needed_us > interval_ms * 1000:
        yield f"the duty limit needs {needed_us / 1000:g} ms between parts, and interval_ms is {interval_ms}"


def _period_us(setting: LightSetting) -> float:
    """The time of a pulse and of the pause after it. During the pause, the controller ignores triggers."""
    if setting.pulse_us is None:
        return 0
    duty_percent = 1 if setting.pulse_us < _MEASURABLE_US else _overdrive(setting).duty_percent
    return setting.pulse_us * 100 / duty_percent


def _overdrive(setting: LightSetting) -> _OverdriveLimit:
    return next((row for row in _OVERDRIVE if setting.intensity <= row.intensity), _OVERDRIVE[-1])
