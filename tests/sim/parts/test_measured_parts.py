"""Bolts and trays: their pictures agree with the truth that comes with them."""

import csv

import cv2
import numpy as np
import pytest
import zxingcpp

from station.domain.result import Verdict
from station.sim.parts import bolt, tray
from station.sim.parts.placement import PartPlacement
from station.sim.parts.rendered_set import RenderedSet


def test_a_shape_is_drawn_with_its_exact_area_and_place():
    placement = PartPlacement(30.37, 25.81, 33, 0.1)
    covered = placement.coverage(lambda along, across: 1.5 - np.hypot(along, across), np.s_[0:60, 0:60])
    moments = cv2.moments(covered)
    assert 2 * np.sqrt(moments["m00"] / np.pi) == pytest.approx(30, abs=0.005)
    assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx(
        (30.37, 25.81), abs=0.005
    )


def dark_mm(view, start, end):
    """The length of the shadow along a line between two points on the bolt, from the sum of its grey levels."""
    x, y, degrees = view.truth[0].pose
    points = np.linspace(complex(*start), complex(*end), 4000) * np.exp(1j * np.radians(degrees)) / bolt.MM_PER_PIXEL
    at = [np.float32(side)[None] for side in (x + points.real, y + points.imag)]
    grey = cv2.remap(view.frame.astype(np.float32), *at, cv2.INTER_LINEAR)[0]
    glass, steel = np.linspace(grey[:80].mean(), grey[-80:].mean(), len(grey)), np.median(grey[grey < 30])
    return ((glass - grey) / (glass - steel)).mean() * abs(complex(*end) - complex(*start))


@pytest.mark.parametrize("defect", [None, "too_long", "thin"])
def test_a_bolts_shadow_has_its_true_sizes(defect):
    view = bolt.render_bolt(3, defect)
    true = view.truth[0].values
    assert dark_mm(view, (-19, 0), (20, 0)) == pytest.approx(true["length"], abs=0.02)
    assert dark_mm(view, (-5, -3.4), (-5, 3.4)) == pytest.approx(true["diameter"], abs=0.01)
    assert dark_mm(view, (-15, -5.4), (-15, 5.4)) == pytest.approx(true["head_width"], abs=0.01)
    assert view.mask.any() == bool(defect)


def test_each_nest_of_a_tray_shows_its_own_truth():
    view = tray.render_tray(5, ["missing_hole", "unreadable_code", None, "empty_nest"])
    assert [each.verdict for each in view.truth] == [Verdict.REJECT, Verdict.REJECT, Verdict.ACCEPT, Verdict.REJECT]
    assert [each.values.get("holes") for each in view.truth] == [3, 4, 4, None]
    for (x, y), truth in zip(tray.NESTS, view.truth, strict=True):
        nest = np.ascontiguousarray(view.frame[y - 160 : y + 160, x - 220 : x + 220])
        assert [code.text for code in zxingcpp.read_barcodes(nest)] == [truth.code] * bool(truth.code)


def test_rust_and_oil_have_the_same_grey_level():
    rusty, good = tray.render_tray(5, ["rust"] * 4), tray.render_tray(5)
    greys = [cv2.cvtColor(view.frame, cv2.COLOR_BGR2GRAY) for view in (rusty, good)]
    oily = (rusty.mask > 0) & (greys[1] < 120)
    assert oily.sum() > 1000 and greys[0][oily].mean() == pytest.approx(greys[1][oily].mean(), abs=1)
    assert rusty.frame[oily][:, 2].mean() > good.frame[oily][:, 2].mean() + 50


def test_a_rendered_folder_states_the_truth_of_every_position(tmp_path):
    parts = list(RenderedSet(tray.TRAY, ("top",), 4).write(tmp_path, 2))
    rows = list(csv.DictReader((tmp_path / "truth.csv").read_text().splitlines()))
    truth = [each for part in parts for each in part.shots["top"].truth]
    assert [(row["label"], row["code"], row["holes"]) for row in rows] == [(t.label, t.code, "4") for t in truth]
    assert [row["position"] for row in rows] == list("12341234") and "rust" in {row["label"] for row in rows}
