from pathlib import Path

import numpy as np
import pytest

import station.web
from station.bench.browsers import PULSE_S
from station.bench.pages import STRETCH, compare_stretches, has_open_pages
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.sim.plc.feeder import PlcPartResult


def answers(cost, slowing=0.0, count=1400):
    """Pages add `cost` as a share, and the machine grows `slowing` slower from the first part to the last."""
    noise = np.random.default_rng(0).uniform(20, 30, count)
    times = [ms * (1 + cost * has_open_pages(n // STRETCH)) * (1 + slowing * n / count) for n, ms in enumerate(noise)]
    return [PlcPartResult(n, "", Verdict.ACCEPT, Reason.OK, float(ms)) for n, ms in enumerate(times)]


@pytest.mark.slow
@pytest.mark.parametrize(("cost", "slowing"), [(0, 0), (0.2, 0), (0, 0.3), (0.2, 0.3)])
def test_the_cost_of_pages_is_told_apart_from_a_machine_that_slows_down(cost, slowing):
    report = compare_stretches(answers(cost, slowing))

    low, high = report["p99_rise_interval"]
    assert report["p99_rise_percent"] == pytest.approx(100 * cost, abs=2) and low <= 100 * cost <= high
    assert report["with"]["parts"] == report["without"]["parts"] == 672


def test_a_part_with_no_answer_is_not_left_out_of_the_figure():
    with pytest.raises(InputError, match="unanswered"):
        compare_stretches([*answers(0)[1:], PlcPartResult(0, "", Verdict.REJECT, None, None)])


def test_the_viewers_keep_the_pace_of_the_pages_script():
    assert f"PULSE_MS = {PULSE_S * 1000:.0f};" in (Path(station.web.__file__).parent / "static/station.js").read_text()
