import pytest
from pydantic import ValidationError

from station.config.lights import LightConfig
from station.recipe.light_checks import light_problems
from station.recipe.schema import Recipe
from tests.kit import view_of

LIGHTS = {
    "strobe": LightConfig(protocol="gardasoft_rt", port="COM3", channels=2),
    "ring": LightConfig(protocol="dollar", port="COM4"),
}


def light(**changes):
    return {"controller": "strobe", "channel": 1, "intensity": 80} | changes


def problems(*views, interval_ms=1000):
    return list(light_problems(Recipe(number=1, interval_ms=interval_ms, views=views), LIGHTS))


def test_sound_recipes_have_no_problems():
    assert not problems(view_of(), interval_ms=None)
    assert not problems(view_of(lights=[light(), light(controller="ring", intensity=100)]), interval_ms=None)
    assert not problems(view_of(lights=[light(intensity=999, pulse_us=200, delay_us=99)]))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"controller": "dome"}, "no light controller 'dome'; it has strobe, ring"),
        ({"channel": 3}, "2 channels"),
        ({"intensity": 100.1}, "overdrive"),
        ({"delay_us": 30}, "delay_us needs pulse_us"),
        ({"pulse_us": 19}, "20 to"),
        ({"pulse_us": 100, "intensity": 1000}, "999%"),
        ({"pulse_us": 100, "delay_us": 100}, "is over"),
        ({"controller": "ring", "pulse_us": 100}, "cannot set"),
        ({"controller": "ring", "delay_us": 1}, "cannot set"),
        ({"controller": "ring", "intensity": 101}, "over 100%"),
    ],
)
def test_a_setting_that_the_controller_cannot_hold_is_named(changes, words):
    (problem,) = problems(view_of(lights=[light(**changes)]))
    assert words in problem


def test_the_delay_is_checked_as_the_controller_gets_it():
    assert "starts at 20 us" in problems(view_of(exposure_us=20, lights=[light(pulse_us=100)]))[0]
    assert "at most" in problems(view_of(exposure_us=2e6, lights=[light(pulse_us=100, delay_us=1e6)]))[0]


@pytest.mark.parametrize(
    ("intensity", "longest_us", "interval_ms"),
    [(100, 999_000, 999), (101, 30_000, 100), (200, 30_000, 100), (201, 10_000, 50), (300, 10_000, 50),
     (301, 2000, 20), (500, 2000, 20), (501, 1000, 20), (999, 1000, 20)],
)  # fmt: skip
def test_each_edge_of_the_overdrive_table(intensity, longest_us, interval_ms):
    view = view_of(lights=[light(intensity=intensity, pulse_us=longest_us)])
    assert not problems(view, interval_ms=interval_ms)
    assert "duty" in problems(view, interval_ms=interval_ms - 1)[0]
    assert "may last" in problems(view_of(lights=[light(intensity=intensity, pulse_us=longest_us + 1)]))[0]


def test_duty_adds_up_over_the_views_of_a_part_for_each_channel():
    top = view_of(lights=[light(intensity=900, pulse_us=1000)])
    side = view_of(name="side", lights=[light(intensity=250, pulse_us=1000)])
    assert not problems(top, side, interval_ms=25)
    assert "needs 25 ms" in problems(top, side, interval_ms=24)[0]
    assert not problems(top, side | {"lights": [light(channel=2, intensity=900, pulse_us=1000)]}, interval_ms=20)


def test_duty_counts_every_line_of_a_scan_and_is_tighter_for_short_pulses():
    scan = view_of(line_scan={"lines": 1000}, lights=[light(intensity=900, pulse_us=100)])
    assert "needs 2000 ms" in problems(scan)[0]
    assert "needs 5 ms" in problems(view_of(lights=[light(pulse_us=50)]), interval_ms=4)[0]


def test_a_pulse_needs_the_part_rate():
    assert "interval_ms" in problems(view_of(lights=[light(pulse_us=100)]), interval_ms=None)[0]


def test_a_channel_has_one_setting_at_a_time():
    top = view_of(lights=[light()])
    assert "more than once" in problems(view_of(lights=[light(), light(intensity=5)]))[0]
    assert "cameras main and second" in problems(top, top | {"name": "side", "camera": "second"})[0]
    assert not problems(top, view_of(name="side", camera="second", lights=[light(channel=2)]))


def test_only_the_dollar_protocol_has_a_marker():
    with pytest.raises(ValidationError, match="marker"):
        LightConfig(protocol="gardasoft_rt", port="COM3", marker="#")
