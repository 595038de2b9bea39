import pytest
from hypothesis import given, strategies as st

from station.quality.reports.production.laney import p_prime

SIZES = (812, 1040, 955, 430, 1210, 1188, 990, 1003, 120, 875, 1100, 1065, 940, 1320, 760, 1015, 980, 1150, 640, 1090)
FAILED = (31, 58, 29, 21, 40, 66, 33, 52, 2, 44, 35, 61, 47, 139, 48, 37, 55, 41, 30, 62)
SUBGROUPS = list(zip(FAILED, SIZES, strict=True))
# Two libraries give these alike: clinical-qikit 0.5.0, qic(chart="pp"), and controlchartspy 0.1.3, spc() with
# chart_type "pp" and outliers_in_limits, which leaves no moving range out.
CENTRE = 0.0498314
UPPER = {0: 0.11614479, 3: 0.14095798, 8: 0.22233122, 13: 0.10184205}


def out(control):
    return [index for index, point in enumerate(control.points) if point and point.is_out]


def test_the_limits_are_those_of_two_libraries():
    control = p_prime(SUBGROUPS)
    assert control.centre == pytest.approx(CENTRE, abs=1e-7)
    for index, upper in UPPER.items():
        assert control.points[index].limits == pytest.approx((0, upper), abs=1e-8)
    assert (out(control), control.basis) == ([13], "established")


def test_counting_the_good_parts_mirrors_the_limits():
    control = p_prime([(size - failed, size) for failed, size in SUBGROUPS])
    for index, upper in UPPER.items():
        assert control.points[index].limits == pytest.approx((1 - upper, 1), abs=1e-8)
    assert out(control) == [13]


def test_empty_subgroups_change_nothing():
    control = p_prime([(0, 0), *SUBGROUPS[:5], (0, 0), *SUBGROUPS[5:]])
    assert [point for point in control.points if point] == p_prime(SUBGROUPS).points
    assert control.points[0] is control.points[6] is None


@pytest.mark.parametrize(
    ("subgroups", "basis"),
    [
        ([(5, 100), (0, 0)], "too_few_subgroups"),
        ([(0, 100)] * 30, "too_few_parts"),
        ([(100, 100)] * 30, "too_few_parts"),
        ([(0, 100)] * 30 + [(1, 100)], "too_few_parts"),
        ([(5, 100), (9, 100), (4, 100)], "provisional"),
        ([(1, 10), (3, 30), (7, 70)] * 10, "established"),
    ],
)
def test_little_or_no_variation_raises_no_alarm(subgroups, basis):
    control = p_prime(subgroups)
    assert (control.basis, out(control)) == (basis, [])
    assert (control.sigma_z is None) == basis.startswith("too_few")


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 10**5)), max_size=30))
def test_limits_hold_the_centre_and_stay_shares(counts):
    control = p_prime([(1, 2), *((failed, failed + good) for failed, good in counts)])
    limits = [point.limits for point in control.points if point and point.limits]
    assert all(0 <= lower <= control.centre <= upper <= 1 for lower, upper in limits)
