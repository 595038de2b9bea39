import io
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest
from hypothesis import given, settings, strategies as st
from scipy.stats import beta

from station.datasets.scores.confidence_bounds import Proportion
from station.domain.errors import OperationError
from station.quality.gauge.kappa import fleiss
from station.quality.gauge.reference_list import MAX_BYTES, ListedPart, read_reference_list
from station.quality.gauge.report import PresentedParts, gauge_report
from station.quality.gauge.study import GaugeTrial, ReferencePart
from station.quality.reports.formats import report_csv, report_html
from station.web.translations.translator import LABELS_BY_GROUP, Translator

LETTERS = {"a": "accept", "r": "reject", "w": "rework", "f": None}
SOUND = {"a aaa": 20, "r rrr": 10}


def report_of(groups, version="", **options):
    """`groups` counts parts by their reference and verdicts, a letter each. A capital is judged by version 2."""
    numbers, parts, start = count(1), [], datetime(2025, 3, 31, tzinfo=UTC)
    for group, size in groups.items():
        for _ in range(size):
            trials = [
                GaugeTrial(
                    LETTERS[got.lower()], "dark", start + timedelta(got.isupper()), "lid", f"v{1 + got.isupper()}", n
                )
                for got, n in zip(group[2:], numbers, strict=False)
            ]
            parts.append(ReferencePart(f"=<b>{len(parts)}", LETTERS[group[0]], tuple(trials)))
    return gauge_report(PresentedParts(parts, {}, **options), version, "/parts")


def study(groups, **options):
    found = report_of(groups, **options).as_json()
    return found | {row["measure"]: row for row in found["rates"] + found["kappas"]}


# The rates and kappa are those of scikit-learn 1.9.1: confusion_matrix, by good and bad, and cohen_kappa_score.
@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ({"a aaa": 29, "r rrr": 13, "a aar": 5, "r rra": 3}, (42 / 50, 0.0625, 0.049020, 0.878788)),
        (
            {"a aaa": 28, "r rrr": 12, "a aar": 3, "a arr": 3, "r rra": 2, "r raa": 2},
            (40 / 50, 0.125, 0.088235, 0.773960),
        ),
        (
            {"a aaa": 25, "r rrr": 10, "w www": 6, "a aaw": 3, "r rwr": 4, "w waa": 2},
            (41 / 50, 0.060606, 0.035714, 0.874199),
        ),
    ],
)
def test_the_rates_and_cohens_kappa_are_those_of_a_library(groups, expected):
    found = study(groups)
    measures = ("effectiveness", "miss_rate", "false_alarm_rate", "kappa_reference")
    assert [found[name]["value"] for name in measures] == pytest.approx(expected, abs=1e-6)
    assert (found["miss_rate"]["band"], found["conclusion"]) == ("unacceptable", "unacceptable")


def test_fleiss_kappa_of_the_published_fourteen_raters():
    rows = ["0000e", "02642", "00356", "03920", "22811", "77000", "32630", "25322", "65210", "02237"]
    ratings = ["".join(str(kind) * int(times, 16) for kind, times in enumerate(row)) for row in rows]
    assert round(fleiss(ratings), 3) == 0.210
    assert fleiss([*ratings, "0"]) == fleiss(ratings) and fleiss(["aa", "aaa"]) is None


@pytest.mark.parametrize(("hits", "total"), [(0, 1), (0, 48), (3, 48), (42, 50), (50, 50), (7, 20_000)])
def test_intervals_are_scipys_exact_ones(hits, total):
    lower = beta.ppf(0.025, hits, total - hits + 1) if hits else 0
    upper = beta.ppf(0.975, hits + 1, total - hits) if hits < total else 1
    assert Proportion(hits, total).interval == pytest.approx((lower, upper), abs=1e-8)


@pytest.mark.parametrize(
    ("groups", "conclusion", "notes"),
    [
        (SOUND, "acceptable", []),
        ({"a aaa": 17, "a aar": 3, "r rrr": 10}, "acceptable", []),
        ({"a aaa": 20, "r rrr": 9, "r rra": 1}, "marginal", []),
        ({"a aaa": 19, "r rrr": 10}, "inconclusive", ["too_few_parts"]),
        ({"a " + "a" * 500: 1, "r " + "r" * 500: 1}, "inconclusive", ["too_few_parts"]),
        ({"a aaa": 1, "r aaa": 1}, "unacceptable", ["too_few_parts"]),
        ({"a aaa": 50}, "inconclusive", ["no_bad_parts", "too_few_parts"]),
        ({"r rrr": 50}, "inconclusive", ["no_good_parts", "too_few_parts"]),
        (SOUND | {"r ": 1}, "inconclusive", ["never_presented"]),
        (SOUND | {"r fff": 1}, "inconclusive", ["too_few_trials"]),
        (SOUND | {"r rrf": 1}, "acceptable", ["unequal"]),
        (SOUND | {"r rrrf": 7}, "inconclusive", ["too_many_faults"]),
    ],
)
def test_a_conclusion_needs_a_whole_study(groups, conclusion, notes):
    found = study(groups)
    assert (found["conclusion"], found["notes"]) == (conclusion, notes)
    assert conclusion != "inconclusive" or "acceptable" not in [row["band"] for row in found["rates"] + found["kappas"]]


def test_a_fault_on_a_bad_part_is_no_catch():
    found = study(SOUND | {"r aff": 1})
    assert (found["miss_rate"]["count"], found["miss_rate"]["of"], found["faults"]) == (1, 31, 2)
    assert [row["error"] for row in found["disagreements"] + found["fault_list"]] == ["miss", "dark", "dark"]


def test_an_easy_part_fed_often_does_not_bury_a_miss():
    found = study(SOUND | {"r aaa": 1, "r " + "r" * 500: 1})
    assert found["miss_rate"]["band"] == "acceptable" and found["miss_rate_by_part"]["value"] == pytest.approx(1 / 12)
    assert found["conclusion"] == "unacceptable"


def test_the_wrong_bin_is_wrong_but_no_miss_unless_the_list_knows_no_rework():
    three, two = (study({"a aaa": 20, "r www": 10}, two_way=two_way) for two_way in (False, True))
    assert [three[name]["count"] for name in ("effectiveness", "miss_rate", "wrong_bin_rate")] == [20, 0, 30]
    assert (three["conclusion"], two["conclusion"]) == ("unacceptable", "acceptable")
    assert study(SOUND | {"a aaw": 1, "w wwa": 1})["cross_table"][2] == {
        "reference": "rework", "accept": 1, "reject": 0, "rework": 2, "faults": 0
    }  # fmt: skip


def test_versions_are_never_pooled():
    groups = {"a aaaAAA": 20, "r aaaRRR": 10}
    latest, first = study(groups), study(groups, version="v1")
    assert (latest["version"], latest["conclusion"], latest["notes"]) == ("v2", "acceptable", ["other_versions"])
    assert [row["miss"] for row in latest["versions"]] == [30, 0] and first["miss_rate"]["value"] == 1
    with pytest.raises(OperationError, match="under version 'v3'"):
        study(groups, version="v3")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_word_exists_and_a_parts_name_stays_text(language):
    def say(key, /, **values):
        group, code = key.split(".")
        assert code in LABELS_BY_GROUP[group]
        return Translator(language).report_text(key, **values)

    report = report_of({"a AW": 1, "a A": 1, "r ARWF": 1, "w a": 1, "w F": 1})
    html, sheet = report_html(report, say), report_csv(report, say)
    assert '<a href="/parts/2">2</a>' in html and "<b>" not in html
    assert "\n'=<b>0," in sheet and "\n=" not in sheet


def read(data):
    return read_reference_list(io.BytesIO(data if isinstance(data, bytes) else data.encode()), "list.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
@pytest.mark.parametrize("separator", ",;\t")
def test_a_chinese_list_as_excel_saves_it(encoding, separator):
    text = "量具分析,,\r\n,,\r\n序列号,零件编号,判定\r\n阀-1,,合格\r\n'007,5,返工\r\n,4711.0,NG\r\n,,\r\n"
    reference = read(text.replace(",", separator).encode(encoding))
    expected = (
        ListedPart("阀-1", "accept", ("阀-1",)),
        ListedPart("007", "rework", ("007",)),
        ListedPart("#4711", "reject", (4711,)),
    )
    assert (reference.parts, reference.two_way) == (expected, False)


def test_a_sample_may_have_another_id_at_each_pass():
    reference = read("Sample,Part ID,Reference\nA,1,good\nB,2,bad\nA,3,good\nA,3,OK\n")
    assert reference.parts == (ListedPart("A", "accept", (1, 3)), ListedPart("B", "reject", (2,))) and reference.two_way


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("serial,verdict\nA,1", "row 2: The verdict '1'"),
        ("serial,verdict\nA,OK?", "row 2: The verdict"),
        ("serial,verdict\nA,good\nA,bad", "row 3: 'A' is listed as accept and as bad"),
        ("serial,verdict\n1.23457E+14,good", "rounded the serial"),
        ("part_id,verdict\n0,good", "whole number of 1"),
        ("part_id,verdict\n4.000,good", "whole number of 1"),
        ("sample,serial,verdict\nA,x,good\nB,x,good", "given to both"),
        ("serial,verdict,reference\nA,good,bad", "Two columns"),
        ('serial,verdict,note\nA,good,"thin\nB,bad,', "stray quotation"),
        ("serial,verdict\n", "lists 0 parts"),
        ("A,good", "No row names the columns"),
        ("serial,verdict".encode("utf-16"), "CSV UTF-8"),
        pytest.param(" " * (MAX_BYTES + 1), "over the limit", id="large"),
    ],
)
def test_a_doubtful_list_is_refused_with_its_cause(text, words):
    with pytest.raises(OperationError, match=words):
        read(text)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*",;\"'\n\r\0 1é", "good", "bad", "x"])))
def test_any_list_is_read_or_refused(pieces):
    try:
        parts = read("serial,verdict\n" + "".join(pieces)).parts
    except OperationError:
        return
    assert parts and all(part.ids[0] and part.verdict in ("accept", "reject") for part in parts)
