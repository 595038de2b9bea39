"""Results and recipe keys for a tray of four nests, each with a measured length and a code."""

from dataclasses import replace

from station.domain.code import Code
from station.domain.measurement import Measurement
from station.domain.reasons import Reason
from station.domain.result import InspectionResult, Position, Verdict
from tests.kit import view_of
from tests.line.tracking.bench import GOOD
from tests.trays import NESTS

EMPTY = InspectionResult(Verdict.REJECT, Reason.EMPTY_NEST)
OUTPUTS = {"classes": {"scratch": 11, "rust": 12}, "measurements": ["length"], "code": "label"}
TRAY_RECIPE = {"views": [view_of(nests=NESTS)], "plc": OUTPUTS}


def found(result=GOOD, length=1.5, text="A", *, ok=True, is_serial=False):
    codes = (Code("label", text, ok=ok, is_serial=is_serial),)
    return replace(result, measurements=(Measurement("length", length, "mm", 1, 2),), codes=codes)


def tray_of(*results):
    return InspectionResult.of_positions(
        [Position(n, str(n), (0, 0, 9, 9), result, (100.25 * n, 50)) for n, result in enumerate(results, 1)]
    )
