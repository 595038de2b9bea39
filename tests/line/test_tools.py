"""The line runs a recipe that has tools and no model."""

from station.domain.reasons import Reason
from station.domain.result import Verdict
from tests.kit import ONLY_TOOLS, SEAT, plate, region_of, view_of
from tests.line.running import running, write_station


def test_the_plc_gets_the_verdicts_of_a_measurement(tmp_path):
    regions = [region_of(**ONLY_TOOLS), region_of(**ONLY_TOOLS | {"name": "rim", "tools": [SEAT | {"area": None}]})]
    with running(write_station(tmp_path, views=[view_of(regions=regions)])) as rig:
        assert [rig.part(plate(256, 192, (20, 20, 30, 30, grey))) for grey in (125, 160, 90)] == [
            (Verdict.ACCEPT, Reason.OK),
            (Verdict.REWORK, Reason.OUT_OF_TOLERANCE),
            (Verdict.REJECT, Reason.OUT_OF_TOLERANCE),
        ]
