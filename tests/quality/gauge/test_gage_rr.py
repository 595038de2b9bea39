import io
from datetime import UTC, datetime
from itertools import product
from unittest.mock import Mock

import numpy as np
import pytest

from station.domain import Measurement, OperationError
from station.operations.gauge.studies import GaugeStudyRequest, gauge_study
from station.quality.gauge.gage_rr import gage_rr
from station.quality.gauge.reference_list import read_reference_list
from station.quality.gauge.report import PresentedParts, gauge_report
from station.quality.gauge.study import GaugeTrial, ReferencePart
from station.quality.reports.formats import report_csv, report_html
from station.web.translations.translator import Translator
from tests.store.made_records import Session, measured, station_at, tray

# The worked example of AIAG's Measurement Systems Analysis, 4th edition. Each row is a part. Each of the three
# appraisers measured it three times.
AIAG = [
    [0.29, 0.41, 0.64, 0.08, 0.25, 0.07, 0.04, -0.11, -0.15],
    [-0.56, -0.68, -0.58, -0.47, -1.22, -0.68, -1.38, -1.13, -0.96],
    [1.34, 1.17, 1.27, 1.19, 0.94, 1.34, 0.88, 1.09, 0.67],
    [0.47, 0.50, 0.64, 0.01, 1.03, 0.20, 0.14, 0.20, 0.11],
    [-0.80, -0.92, -0.84, -0.56, -1.20, -1.28, -1.46, -1.07, -1.45],
    [0.02, -0.11, -0.21, -0.20, 0.22, 0.06, -0.29, -0.67, -0.49],
    [0.59, 0.75, 0.66, 0.47, 0.55, 0.83, 0.02, 0.01, 0.21],
    [-0.31, -0.20, -0.17, -0.63, 0.08, -0.34, -0.46, -0.56, -0.49],
    [2.26, 1.99, 2.01, 1.80, 2.12, 2.19, 1.77, 1.45, 1.87],
    [-1.36, -1.25, -1.31, -1.68, -1.62, -1.50, -1.49, -1.77, -2.16],
]


def report_of(values, appraisers=1, reference="", limit=4):
    def trial(value):
        measured = Measurement("length", value, "mm", -limit, limit), Measurement("holes", 4, "", 4, 4)
        return GaugeTrial(
            "accept", "ok", datetime(2025, 3, 31, tzinfo=UTC), "lid", "v1", 1, [("", m) for m in measured]
        )

    parts = [ReferencePart(f"P{n}", reference, tuple(map(trial, own))) for n, own in enumerate(values)]
    return gauge_report(PresentedParts(parts, {}), "", "/parts", appraisers)


def test_the_published_example_gives_the_published_figures():
    """The expected figures are those of Minitab's example for the same values, with a tolerance of 8."""
    found = report_of(AIAG, appraisers=3).as_json()
    (row,) = found["gage_rr"]
    variances = [row[f"{name}_sigma"] ** 2 for name in ("repeatability", "reproducibility", "grr", "part")]
    assert variances == pytest.approx([0.03997, 0.05146, 0.09143, 1.08645], abs=5e-6)
    assert (row["of_variation"], row["of_tolerance"]) == pytest.approx((0.2786, 0.2268), abs=5e-5)
    assert (row["categories"], row["band"], found["conclusion"]) == (4, "marginal", "marginal")


@pytest.mark.parametrize("appraisers", [1, 40])
def test_known_variations_are_found_again_with_an_interaction_and_missing_trials(appraisers):
    rng = np.random.default_rng(1)
    parts, people = rng.normal(0, 2, (4000 // appraisers, 1)), rng.normal(0, 0.4, appraisers)
    truth = 1000 + parts + (people + rng.normal(0, 0.3, (len(parts), appraisers))) * (appraisers > 1)
    found = gage_rr([[rng.normal(value, 0.2, rng.integers(2, 5)) for value in part] for part in truth])
    assert (found.repeatability, found.part_variation) == pytest.approx((0.2, parts.std(ddof=1)), rel=0.03)
    assert found.reproducibility == (
        pytest.approx(np.hypot(people.std(ddof=1), 0.3), rel=0.03) if appraisers > 1 else None
    )


def test_a_part_that_was_fed_once_more_is_left_out_but_a_fault_loses_no_other_value():
    found = report_of([[*AIAG[0], 0.3], [None, *AIAG[1][1:]], *AIAG[2:]], appraisers=3).as_json()
    assert (found["gage_rr"][0]["parts_studied"], found["conclusion"]) == (9, "inconclusive")
    assert {"left_out", "too_few_values"} <= set(found["notes"])


@pytest.mark.parametrize(
    ("values", "options", "conclusion"),
    [
        (AIAG, {"limit": 20}, "acceptable"),
        (AIAG, {"limit": 1}, "unacceptable"),
        (AIAG, {"limit": 1, "reference": "accept"}, "unacceptable"),
        (AIAG, {"limit": 20, "reference": "accept"}, "inconclusive"),
        (AIAG, {"limit": 20, "appraisers": 2}, "inconclusive"),
        ([part[:2] for part in AIAG], {"limit": 20}, "inconclusive"),
        ([[None] * 3] * 10, {}, "inconclusive"),
        ([[0.1] * 3] * 10, {}, "acceptable"),
    ],
)
def test_the_conclusion_is_the_worst_of_the_verdicts_and_the_measurements(values, options, conclusion):
    report = report_of(values, **options)
    assert report.as_json()["conclusion"] == conclusion
    for language in ("en", "zh"):
        translate = Translator(language).report_text
        assert "GRR" in report_html(report, translate) and "length" in report_csv(report, translate)


def test_a_list_without_verdicts_needs_measurements():
    part = ReferencePart("P", "", (GaugeTrial("accept", "ok", datetime.now(UTC), "lid", "v1"),))
    with pytest.raises(OperationError, match="a column 'verdict'"):
        gauge_report(PresentedParts([part], {}), "", "")


@pytest.mark.parametrize(("listed", "parts"), [("serial\nT1\nT2\nT3", 12), ("serial\nS1-0\nS2-0\nS2-1", 3)])
def test_a_tray_is_listed_as_a_whole_or_by_the_codes_of_its_parts(tmp_path, listed, parts):
    line = Session(station_at(tmp_path))
    for error, number in product((-0.001, 0, 0.001), (1, 2, 3)):
        nests = (measured(10 + number / 100 + nest / 50 + error, f"S{number}-{nest}") for nest in range(4))
        line.add(1, tray(*nests), serial=f"T{number}")
    reference = read_reference_list(io.BytesIO(listed.encode()), "list")
    request = GaugeStudyRequest(reference, since="2025-03-30 00:00", until="2025-04-02 00:00")
    (row,) = gauge_study(line.context, request, Mock()).as_json()["gage_rr"]
    assert (row["parts_studied"], row["grr_sigma"], row["of_tolerance"]) == pytest.approx((parts, 0.001, 0.03))
