"""Known parts on their way through a running line, into a study."""

import io
import shutil
from unittest.mock import Mock

import pytest

from station.domain.errors import OperationError
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.operations.gauge.studies import GaugeStudyRequest, gauge_study
from station.operations.production import line
from station.quality.gauge.reference_list import read_reference_list
from station.store.audit.master_checks import stored_master_checks
from station.store.images.captures import capture_folder
from tests.kit import eventually, write_recipe
from tests.line.running import BAD, GOOD, OPERATOR, PATIENT, recorded, running, write_station

DARK = GOOD * 0


def study(context, text="", **wanted):
    reference = read_reference_list(io.BytesIO(text.encode()), "list") if text else None
    return gauge_study(context, GaugeStudyRequest(reference, **wanted), Mock()).as_json()


def listed(found, table):
    return [(row["part"], row["error"], row["record"]) for row in found[table]]


def test_in_a_capture_a_missed_part_is_neither_accepted_nor_counted_and_is_still_found(tmp_path):
    context = write_station(tmp_path)
    text = "sample,part_id,verdict\n" + "".join(f"G,{n},accept\nB,{n + 1},reject\n" for n in (1, 3, 5))
    with running(context) as rig:
        version = line.begin_capture(context, OPERATOR, "msa", count=7).recipe.version
        results = [rig.part(scene) for scene in (GOOD, BAD, DARK, GOOD, GOOD, BAD, GOOD)]
        eventually(lambda: not rig.status.capture.running)
    assert set(results) == {(Verdict.REJECT, Reason.CAPTURED)} and set(recorded(context, "outcome")) == {("capture",)}
    folder = capture_folder(context, "msa")
    shutil.move(folder / "unsorted/000004-top.png", folder / "bad")
    (folder / "unsorted/000006-top.png").unlink()

    found = study(context, text, capture="msa")
    assert listed(found, "disagreements") == [("B", "miss", 4)]
    assert listed(found, "fault_list") == [("G", "dark", 3), ("B", "frame_missing", 6)]
    assert (found["version"], found["presentations"], "unlisted" in found["notes"]) == (version, 6, True)

    write_recipe(tmp_path, view={"exposure_us": 700}, **PATIENT)
    with pytest.raises(OperationError, match="was not taken with the settings"):
        study(context, text, capture="msa")
    assert study(context, text, capture="msa", version=version)["rates"] == found["rates"]


def test_master_checks_are_a_study_and_a_wrong_one_leads_to_its_record(tmp_path):
    masters = [{"name": "good", "verdict": "accept"}, {"name": "pitted", "verdict": "reject"}]
    context = write_station(tmp_path, masters={"interval_minutes": 60, "parts": masters})
    with running(context) as rig:
        for scenes in ((GOOD, BAD), (GOOD, GOOD), (GOOD, DARK)):
            line.begin_master_check(context, OPERATOR)
            for scene in scenes:
                rig.part(scene)
            eventually(lambda: rig.status.state.name != "CHECKING_MASTERS")
        eventually(lambda: [len(check.results) for check in stored_master_checks(context)] == [2] * 3)
    found = study(context)
    assert listed(found, "disagreements") + listed(found, "fault_list") == [
        ("pitted", "miss", 4),
        ("pitted", "dark", 6),
    ]
    assert found["presentations"] == 6 and "too_few_parts" in found["notes"]
    for file in (context.database, context.database.with_name("expected-last-record")):
        file.unlink()
    assert listed(study(context), "disagreements") == [("pitted", "miss", None)]
