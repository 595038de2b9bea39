from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pytest

from station.domain import Decision, InspectionResult, Reason, Verdict
from station.operations.reports.production_report import build_production_report
from station.quality.reports.formats import report_csv, report_html
from station.quality.reports.periods import PeriodChoice
from station.quality.reports.production import measurement_trends
from station.quality.reports.production.capability import Spread, capability
from station.web.translations.translator import Translator
from tests.store.made_records import EMPTY_NEST, NOON, Session, measured, record, station_at, tray

DAY = PeriodChoice(since="2025-03-31 00:00Z", until="2025-04-02 00:00Z")
TOO_LONG = InspectionResult(
    Verdict.REWORK, Reason.OUT_OF_TOLERANCE, decision=Decision("measurement", stated="length: 9.9 to 10.1 mm")
)


def produce(folder, minutes):
    """Record the results of each minute, and return the report."""
    line = Session(station_at(folder))
    for results in minutes:
        line.store.write([record(line.number + n, result) for n, result in enumerate(results, 1)])
        line.number += len(results)
        line.now += 60
    return build_production_report(line.context, DAY, now=datetime.fromtimestamp(NOON + 10**6, UTC))


def test_the_short_term_sigma_gives_the_published_control_limits():
    """The flow rates of section 6.3.2.2 in the NIST/SEMATECH e-Handbook of Statistical Methods."""
    spread = Spread.of([np.array([49.6, 47.6, 49.9, 51.3, 47.8, 51.2, 52.6, 52.4, 53.6, 52.1])])
    assert [spread.mean + n * spread.within for n in (-3, 0, 3)] == pytest.approx([45.8159, 50.81, 55.8041], abs=5e-5)


def test_the_indices_are_those_of_the_published_example():
    """The piston rings of Montgomery's Introduction to Statistical Quality Control, as R's package qcc gives them."""
    assert capability(74.00118, 0.009785039, 73.95, 74.05) == pytest.approx((1.703, 1.663), abs=5e-4)
    assert capability(2, 0.5, None, 8) == (None, 4)
    assert capability(4, 0, 3, 5) == (None, None)


@pytest.mark.parametrize("most_parts", [15_000, 600])
def test_drift_lowers_ppk_but_not_cpk_and_a_sample_shows_the_same(tmp_path, monkeypatch, most_parts):
    monkeypatch.setattr(measurement_trends, "MOST_MEASURED_PARTS", most_parts)
    values = np.random.default_rng(0).normal(np.linspace(9.98, 10.06, 60)[:, None], 0.01, (60, 25))
    found = produce(tmp_path, [[measured(value) for value in minute] for minute in values]).as_json()
    (row,) = found["capability"]
    assert (row["measured"] == 1500) == (most_parts > 1500)
    expected = 10.02, 0.2 / 0.06, 0.08 / 0.03, 0.2 / 6 / values.std(), 0.08 / 3 / values.std()
    assert [row[name] for name in ("mean", "cp", "cpk", "pp", "ppk")] == pytest.approx(expected, rel=0.12)
    assert found["trend_points"][0]["mean"] < 9.99 and found["trend_points"][-1]["mean"] > 10.05


@pytest.mark.slow
def test_few_values_give_no_index_and_the_pareto_names_the_measurement(tmp_path):
    first = tray(measured(10), EMPTY_NEST, measured(10.3, result=TOO_LONG), measured(None))
    report = produce(tmp_path, [[first], [], [measured(10)]])
    found = report.as_json()
    (row,) = found["capability"]
    assert [row[name] for name in ("measured", "not_measured", "out_of_tolerance", "cpk")] == [3, 1, 1, None]
    assert [(each["cause"], each["rework"]) for each in found["pareto"]] == [("length", 1)]
    assert "9.9,10.1,3,1,1,10.1," in report_csv(report, Translator("en").report_text)
    chart = next(table for table in report.tables if table.name == "capability").charts[0]
    tooltips = [each.text for each in ElementTree.fromstring(chart.svg(Translator("en").report_text)).iter("title")]
    assert [text.rpartition(" ")[2] for text in tooltips] == ["10.15", "10"]
    assert "过程能力" in report_html(report, Translator("zh").report_text)
