import json
import math

import numpy as np
import pytest

from station.domain.measurement import Measurement


@pytest.mark.parametrize(
    ("value", "ok", "needs_rework"),
    [(1, True, False), (2, True, False), (0.999, False, False), (2.001, False, True), (np.float32(1.5), True, False)],
)
def test_the_limits_are_within_tolerance_and_each_side_has_its_own_verdict(value, ok, needs_rework):
    measurement = Measurement("bore", value, "mm", 1, 2, if_over="rework")
    assert (measurement.ok, measurement.needs_rework) == (ok, needs_rework)
    assert json.loads(json.dumps(measurement.as_json()))["ok"] is ok


@pytest.mark.parametrize("value", [None, math.nan, math.inf, -math.inf])
def test_a_value_that_is_missing_or_not_finite_is_never_ok_and_never_reworked(value):
    measurement = Measurement("bore", value, "mm", -math.inf, math.inf, "rework", "rework")
    assert (measurement.ok, measurement.needs_rework, measurement.as_json()["value"]) == (False, False, None)
