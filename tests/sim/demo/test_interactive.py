import pytest

from station.domain.status import MasterResult, MasterStatus
from station.sim.demo.interactive import needs_a_person


@pytest.mark.parametrize(
    ("reasons", "person"), [(["deadline"], False), (["ok"], True), (["deadline", "ok"], True), (["dark"], True)]
)
def test_the_demo_repeats_a_check_that_failed_only_for_the_stations_own_faults(reasons, person):
    results = tuple(MasterResult("pitted", "reject", "reject", reason, passed=False) for reason in reasons)
    failed = MasterStatus(
        names=("pitted",), load=None, due="failed", seconds_left=0, last_good=None, failure="x", results=results
    )
    assert needs_a_person(failed) == person
