"""The tool `code`."""

from dataclasses import replace

import numpy as np
import pytest

from station.domain import Reason, Verdict
from tests.kit import plate
from tools.bench.exact_parts import code_picture
from tools.bench.measuring import region_of, tool_of

TEXT = "SN12345678"


def read(picture, plc_serial=None, **keys):
    result = tool_of("code", **keys).inspect(replace(region_of(picture), plc_serial=plc_serial))
    (code,) = result.codes
    assert code.ok == (result.by_rules.verdict == Verdict.ACCEPT) and not result.by_rules.reason.is_fault
    return code, result.by_rules


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("kind", "symbology", "options"),
    [
        ("DataMatrix", "datamatrix", {}),
        ("DataMatrix", "datamatrix", {"cell": 8, "dots": 0.7}),
        ("QRCode", "qr", {}),
        ("Code128", "code128", {"cell": 2.2, "size": 320}),
    ],
)
def test_each_kind_is_read_at_any_angle_dark_or_bright(kind, symbology, options, seed):
    rng = np.random.default_rng(seed)
    text, levels = f"SN{rng.integers(10**8)}", (60, 170) if seed % 2 else (200, 40)
    code, _ = read(code_picture(text, kind, degrees=rng.uniform(0, 360), levels=levels, seed=seed, **options))
    assert (code.text, code.symbology, code.ok) == (text, symbology, True)


def test_colour_and_12_bit_pictures_are_read():
    picture = code_picture(TEXT, "DataMatrix")
    assert read(np.dstack([picture] * 3))[0].text == read(picture * np.uint16(257))[0].text == TEXT


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_code_is_read_rightly_or_not_at_all(seed):
    rng = np.random.default_rng(seed)
    picture = code_picture(TEXT, ("DataMatrix", "QRCode", "Code128")[seed % 3], cell=2 if seed % 3 == 2 else 5)
    for x, y in rng.integers(95, 150, (3, 2)):
        picture[y - 10 : y + rng.integers(40), x : x + rng.integers(2, 14)] = rng.choice([40, 200])
    assert read(picture)[0].text in (TEXT, None)


def test_no_read_is_a_reject():
    qr = code_picture(TEXT, "QRCode")
    for picture, keys in (
        (plate(), {}),
        (np.full((40, 3), 90, np.uint8), {}),
        (qr, {"symbology": "datamatrix"}),
        (qr, {"area": {"rectangle": [0, 0, 60, 260]}}),
    ):
        code, result = read(picture, is_serial=True, **keys)
        assert (code.text, code.is_serial, result.verdict) == (None, False, Verdict.REJECT)
        assert result.reason == Reason.NO_READ


def test_two_different_codes_are_a_reject_unless_an_area_chooses_one():
    first, second = (code_picture(text, "DataMatrix", size=130) for text in (TEXT, "OTHER"))
    assert read(np.hstack([first, second]))[1].reason == Reason.WRONG_CODE
    assert read(np.hstack([first, second]), area={"rectangle": [130, 0, 130, 130]})[0].text == "OTHER"
    assert read(np.hstack([first, first]))[0].ok


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"pattern": "SN[0-9]{8}"}, None),
        ({"pattern": "SN[0-9]{7}"}, "does not match"),
        ({"pattern": "SN1|5678"}, "does not match"),
        ({"equals_plc_serial": True, "plc_serial": TEXT}, None),
        ({"equals_plc_serial": True, "plc_serial": TEXT[:-1]}, "but the PLC sent 'SN1234567'"),
        ({"equals_plc_serial": True, "plc_serial": ""}, "but the PLC sent no serial"),
    ],
)
def test_the_text_is_checked_against_a_pattern_and_the_plc(keys, problem):
    code, result = read(code_picture(TEXT, "DataMatrix", size=130), **keys)
    assert (code.text, code.ok) == (TEXT, not problem)
    assert not problem or (result.reason == Reason.WRONG_CODE and problem in result.detail)


@pytest.mark.parametrize(
    ("content", "options", "text", "ok"),
    [
        ("(01)04012345678901(21)A7", {"gs1": True}, "(01)04012345678901(21)A7", True),
        ("[)>\x1e06\x1dS12\x1e\x04", {}, "[)><RS>06<GS>S12<RS><EOT>", True),
        ("零件7", {}, "零件7", True),
        ("  ", {}, "  ", False),
        ("7" * 201, {"size": 400}, "7" * 200, False),
    ],
)
def test_unusual_texts_are_written_in_printable_characters(content, options, text, ok):
    code, _ = read(code_picture(content, "DataMatrix", **options))
    assert (code.text, code.ok) == (text, ok)
