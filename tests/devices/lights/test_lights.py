from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from hypothesis import given, strategies as st

from station.config.lights import LightConfig, LightSetting
from station.devices.lights import gardasoft as replies
from station.devices.lights.dollar import DollarCommand, frame, parse_acceptance, parse_level
from station.devices.lights.drivers import open_light
from station.devices.lights.gardasoft import ChannelOutput
from station.domain.errors import Fault
from station.domain.reasons import Reason
from station.sim.lights.controller import SimulatedLight
from station.sim.lights.dollar import SimulatedDollarUnit
from station.sim.lights.gardasoft import SimulatedGardasoftUnit

pytestmark = pytest.mark.patient
LOST, SETTING = Reason.LIGHT_LOST, Reason.LIGHT_SETTING
both = pytest.mark.parametrize("protocol", ["gardasoft_rt", "dollar"])
gardasoft = pytest.mark.parametrize("protocol", ["gardasoft_rt"])
dollar = pytest.mark.parametrize("protocol", ["dollar"])


@pytest.fixture
def light(protocol, tmp_path):
    with closing(SimulatedLight(protocol, tmp_path / "light")) as light:
        yield light


@pytest.fixture
def connect(protocol, light):
    with ExitStack() as stack:
        yield lambda **keys: stack.enter_context(
            closing(open_light(LightConfig(**{"protocol": protocol, "port": str(light.path)} | keys)))
        )


def lit(intensity=40, **timing):
    return LightSetting(controller="ring", channel=1, intensity=intensity, **timing)


@contextmanager
def fault(reason, words=None):
    with pytest.raises(Fault, match=words) as caught:
        yield
    assert caught.value.reason is reason, caught.value


@both
def test_channels_start_off_and_are_set_one_by_one(light, connect):
    controller = connect()
    controller.set(2, lit(40))
    controller.set(4, lit(100))
    controller.verify()
    assert [light.intensity(channel) for channel in (1, 2, 3, 4)] == [0, 40, 0, 100]
    controller.set(2, None)
    controller.set(1, lit(0.01))
    controller.verify()
    assert light.intensity(2) == 0 < light.intensity(1)


@both
def test_a_power_cycle_is_noticed(light, connect):
    controller = connect()
    controller.set(1, lit())
    light.power_cycle()
    with fault(SETTING, "channel 1 holds"):
        controller.verify()


@both
def test_replugging(light, connect):
    controller = connect()
    light.unplug()
    with fault(LOST):
        controller.verify()
    controller.close()
    with fault(LOST, "cannot be opened"):
        connect()
    light.plug()
    connect().set(1, lit())
    assert light.intensity(1) == 40


@both
def test_the_port_has_one_user(connect):
    first = connect()
    with fault(LOST, "lock"):
        connect()
    first.verify()
    first.close()
    connect()


@both
def test_a_channel_that_is_not_there_is_refused_and_the_port_is_freed(connect):
    with fault(SETTING):
        connect(channels=5)
    controller = connect()
    controller.verify()
    for channel in (0, 5):
        with fault(SETTING, "no channel"):
            controller.set(channel, lit())


@both
def test_a_late_reply_is_not_taken_for_the_next_one(light, connect):
    controller, withheld = connect(), []
    light.distort = lambda reply: withheld.append(reply) or b""
    with fault(LOST, "no answer"):
        controller.set(1, lit())
    light.distort = bytes
    light.port.send(withheld[0])
    with fault(LOST, "earlier command"):
        controller.set(1, lit())
    controller.close()
    connect().verify()


@both
def test_replies_that_lag_by_one_command_are_noticed(light, connect):
    controller, queue = connect(), [b">" if isinstance(light.unit, SimulatedGardasoftUnit) else b"$"]
    light.distort = lambda reply: queue.append(reply) or queue.pop(0)
    with fault(LOST):
        controller.set(1, lit())


@both
@pytest.mark.parametrize("distort", [lambda reply: b"\xff" + reply, lambda _: b"x" * 3000, lambda reply: reply * 2])
def test_garbled_endless_and_doubled_replies(light, connect, distort):
    controller = connect()
    light.distort = distort
    with fault(LOST):
        controller.set(1, lit())


@gardasoft
def test_the_wrong_protocol_gets_no_answer(connect):
    with fault(LOST, "no answer"):
        connect(protocol="dollar")


@gardasoft
@pytest.mark.parametrize(
    ("version", "reason"), [("PP860 (HW01) V012", SETTING), ("PP520F V3", SETTING), ("E33", LOST), ("", LOST)]
)
def test_only_an_rt_is_sent_settings(light, connect, version, reason):
    light.unit.version = version
    with fault(reason):
        connect()
    assert list(light.unit.received) == [b"VR"]


@gardasoft
@pytest.mark.parametrize("echoes", [True, False])
@pytest.mark.parametrize("line_end", [b"\r\n", b"\n\r", b"\r"])
def test_a_pulse_is_sent_with_units_and_nothing_is_saved(light, connect, echoes, line_end):
    light.unit.echoes = echoes
    light.distort = lambda reply: reply.replace(b"\r\n", line_end)
    controller = connect()
    controller.set(1, lit(450.04, pulse_us=150.2))
    controller.verify()
    assert b"RT1,150us,20us,450,0" in light.unit.received
    assert not any(b"AW" in line for line in light.unit.received)


@gardasoft
@pytest.mark.parametrize(
    ("setting", "words"), [(lit(150), "error 1"), (lit(600, pulse_us=1001), "error 1"), (lit(pulse_us=5), "error 5")]
)
def test_a_refused_or_altered_setting(connect, setting, words):
    controller = connect()
    with fault(SETTING, words):
        controller.set(1, setting)


@gardasoft
@pytest.mark.parametrize(
    ("held", "shown"),
    [(b"PU0.150", b"PU0.140"), (b"DL0.030", b"DL0.040"), (b"S200.0", b"S199.9"), (b"MD1", b"MD0"), (b"MD1", b"MD2")],
)
def test_a_setting_altered_in_silence_shows_in_the_read_back(light, connect, held, shown):
    controller = connect()
    light.distort = lambda reply: reply.replace(held, shown)
    with fault(SETTING, "holds"):
        controller.set(1, lit(200, pulse_us=150, delay_us=30))


@gardasoft
def test_a_light_without_a_rating(light, connect):
    light.unit.rated = False
    controller = connect()
    with fault(SETTING, "no rating"):
        controller.set(1, lit())


@gardasoft
@pytest.mark.parametrize(("code", "words"), [(130, "too hot"), (131, "overcurrent"), (140, "duty"), (99, "manual")])
def test_fault_events(light, connect, code, words):
    light.unit.event = 2, code
    controller = connect()
    controller.verify()
    light.unit.event = 2, 128
    controller.verify()
    light.unit.event = 2, code
    with fault(SETTING, words):
        controller.verify()


@gardasoft
def test_an_internal_trigger_left_in_flash_is_stopped_and_watched(light, connect):
    light.unit.receive(b"TT1,20;AW\r")
    controller = connect()
    assert not light.unit.internal_trigger
    light.power_cycle()
    with fault(SETTING, "internal trigger"):
        controller.verify()


@gardasoft
def test_too_high_a_duty_loses_flashes_without_any_error(light, connect):
    controller = connect()
    controller.set(1, lit(900, pulse_us=1000))
    assert [light.unit.trigger(1, at_ms) for at_ms in (0, 19, 20)] == [True, False, True]
    controller.verify()


@dollar
def test_the_hash_variant(light, connect):
    light.unit.marker = b"#"
    connect(marker="#").set(2, lit(20))
    assert light.intensity(2) == 20


@dollar
@pytest.mark.parametrize("setting", [lit(101), lit(pulse_us=100), lit(delay_us=5)])
def test_what_a_dollar_controller_cannot_do_is_never_sent(light, connect, setting):
    controller = connect()
    light.unit.received.clear()
    with fault(SETTING):
        controller.set(1, setting)
    assert not light.unit.received


@dollar
@pytest.mark.parametrize(
    ("shown", "reason"),
    [(b"$4106600", LOST), (frame(b"$", DollarCommand.READ, 2, 102), LOST), (b"$410", LOST), (b"&", SETTING),
     (frame(b"$", DollarCommand.READ, 1, 101), SETTING)],
)  # fmt: skip
def test_an_acknowledged_level_is_still_read_back(light, connect, shown, reason):
    controller = connect()
    light.distort = lambda reply: shown if len(reply) == 8 else reply
    with fault(reason):
        controller.set(1, lit(40))


@dollar
def test_a_unit_that_wakes_with_its_levels_but_switched_off_is_lit_again(light, connect):
    light.unit.keeps_levels = True
    controller = connect()
    controller.set(1, lit())
    light.power_cycle()
    controller.verify()
    assert light.intensity(1) == 40


def test_known_bytes():
    assert frame(b"$", DollarCommand.SET, 2, 0x38) == b"$320381E"
    status = b"CH2,MD0,S 50.0, 0.0,DL1.000ms,PU1.000ms,RT 0.0us,IP2,FL0,CS0.000A,RA0.000A\r\n>"
    assert replies.parse_output(replies.reply_text(status, "ST2"), 2) == ChannelOutput(50)


def test_the_simulated_units_are_strict():
    assert [SimulatedDollarUnit().receive(sent) for sent in (b"$320381E", b"$3203800", b"$3210014")] == [
        b"$",
        b"&",
        b"&",
    ]
    for sent, code in ((b"RS0,5", 1), (b"XX", 2), (b"RS1,5A", 3), (b"RS1,0,5", 4), (b"RT1,1,0,50", 5)):
        assert SimulatedGardasoftUnit().receive(sent + b"\r").endswith(b"Err %d\r\n>" % code)


@given(st.integers(1, 9990), st.integers(20, 1000), st.integers(20, 999_000), st.integers(1, 4))
def test_any_pulse_reads_back_as_set_among_all_channels(tenths, pulse_us, delay_us, channel):
    unit = SimulatedGardasoftUnit()
    unit.receive(f"RT{channel},{pulse_us}us,{delay_us}us,{tenths / 10}\r".encode())
    text = replies.reply_text(unit.receive(b"ST\r"), "ST")
    assert replies.parse_output(text, channel) == ChannelOutput(tenths / 10, pulse_us, delay_us)


@given(st.sampled_from([b"$", b"#"]), st.integers(1, 8), st.integers(0, 255), st.integers(0, 7), st.integers(1, 255))
def test_no_spoilt_byte_gives_another_level(marker, channel, level, place, flip):
    reply = bytearray(frame(marker, DollarCommand.READ, channel, level))
    assert parse_level(bytes(reply), marker, channel) == level
    reply[place] ^= flip
    with suppress(ValueError):
        assert parse_level(bytes(reply), marker, channel) == level


@given(
    st.sampled_from([b"", b"VR\r", b"ST0\r", b"ST1\r", b"XX\r", b"XX;GR\r"]),
    st.integers(0, 80),
    st.binary(max_size=12) | st.text("0123456789.,>$& ", max_size=12).map(str.encode),
)
def test_parsers_meet_noise_with_nothing_but_value_error(command, place, noise):
    valid = SimulatedGardasoftUnit().receive(command)
    reply = valid[:place] + noise + valid[place:]
    parsers = [replies.parse_error, replies.parse_nothing, replies.parse_model, replies.parse_event]
    for parse in (*parsers, replies.parse_internal_trigger, lambda text: replies.parse_output(text, 1)):
        with suppress(ValueError):
            parse(replies.reply_text(reply, command.decode().strip()))
    with suppress(ValueError):
        parse_level(reply, b"$", 1)
    with suppress(ValueError):
        assert parse_acceptance(reply, b"$") == (reply.strip() == b"$")
