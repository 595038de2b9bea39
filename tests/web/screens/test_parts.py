import io
import re
import sqlite3
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest

from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.operations.recipes.release import read_release_images
from station.operations.users import accounts
from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.sim.parts.casting import render_casting
from station.store.audit.marks import all_marks
from station.store.images.index import image_store_folder
from station.store.images.stored_images import stored_images_of
from station.store.retention import expiry
from station.web.screens import parts as screen
from tests.operations.history import History
from tests.store.inspected_parts import BURR, PIT, Inspection, station_in, stored_frames_of

MARKUP = "<script>x</script>"


@pytest.fixture
def context(tmp_path):
    return station_in(tmp_path, accepts_one_in=2)


@pytest.fixture
def line(context):
    return Inspection(context)


def listed(client, query=""):
    return [int(record) for record in re.findall(r'href="/parts/(\d+)"', client.get(f"/parts?{query}").text)]


def decoded(response):
    return cv2.imdecode(np.frombuffer(response.data, np.uint8), cv2.IMREAD_UNCHANGED)


def remove_images(context, part):
    found = stored_images_of(context, part.key)
    for file in (*found.files.values(), *found.compressed.values()):
        file.unlink()


def test_searching_and_paging(line, maintenance, monkeypatch):
    line.run(), line.run(PIT, serial=MARKUP), line.run(BURR), line.run(PIT, purpose="master")
    queries = ("text=+103", f"text={MARKUP}", "verdict=reject", "verdict=master", "kind=pit", "until=2020-01-01T00:00")
    assert [listed(maintenance, query) for query in queries] == [[3], [2], [2], [4], [4, 2], []]
    assert MARKUP not in maintenance.get(f"/parts?text={MARKUP}").text + maintenance.get("/parts/2").text
    monkeypatch.setattr(screen, "PAGE", 1)
    assert "/parts?after=4&amp;kind=pit" in maintenance.get("/parts?kind=pit").text
    assert listed(maintenance, "after=4&kind=pit") == [2]


def test_a_search_that_finds_nothing_says_how_far_back_the_records_go(context, line, operator):
    line.run(), line.run()
    assert "have been deleted" not in operator.get("/parts?text=999").text
    line.store.delete(expiry.batch_over_age_limit(context, expiry.AgeCutoff(2**62), []))
    assert re.search(r"from before \d{4}-.* have been deleted", operator.get("/parts?text=101").text)


def test_an_accept_that_a_kill_left_open_is_not_shown_as_a_plain_one(context, operator):
    history = History(context)
    history.accept(1)
    history.accept(2, provisional=True)
    history.restart()
    history.check("failed")
    pages = ("/parts/1", "/parts/2", "/parts", "/masters/containment")
    assert [operator.get(page).text.count("Unconfirmed") for page in pages] == [0, 1, 1, 1]
    assert "not known whether the PLC got this verdict" in operator.get("/parts/2").text


def test_bad_addresses_get_an_answer(line, operator):
    line.run(PIT)
    for path in (
        "?since=soon",
        "?since=0001-01-01T00:00%2B08:00",
        "?verdict=x",
        f"?after={10**30}",
        "/9",
        f"/{10**30}",
    ):
        assert operator.get(f"/parts{path}").status_code == 409, path
    for path in ("/1?view=1", "/1/picture?defect=1"):
        assert operator.get(f"/parts{path}").status_code == 404
    assert listed(operator, f"text={10**30}") == listed(operator, "text=%00²") == []


def test_a_part_shows_its_evidence_and_the_rule(line, context, operator):
    part = line.run(PIT)
    page = operator.get("/parts/1").text
    assert "pit" in page and "0.917" in page and "rule 1" in page.lower()
    assert decoded(operator.get("/parts/1/picture?side=128")).shape == (96, 128, 3)
    assert decoded(operator.get("/parts/1/picture?defect=0&side=64"))[32, 32].max() < 30
    assert np.array_equal(decoded(operator.get("/parts/1/frame")), stored_frames_of(context, part)["top"])


def test_what_is_no_ordinary_part_or_has_no_image_says_so(line, context, operator):
    line.run(purpose="master", sent=Verdict.REJECT, sent_reason=Reason.MASTER)
    line.run(sent=Verdict.REJECT, sent_reason=Reason.DEADLINE)
    line.run(), line.run()
    remove_images(context, line.run(PIT))
    line.run(), remove_images(context, line.run())
    master, late, _, _, lost, _, gone = (operator.get(f"/parts/{record}").text for record in range(1, 8))
    assert "not a production part" in master and "Station fault" in late and "Mark as wrong" not in master + late
    assert "No image is kept" in gone and "could not be stored" in lost and "<img" not in gone + lost


def test_an_accept_shows_its_compressed_image_and_the_list_shows_the_days_kept(line, context, operator):
    line.run(), line.run()
    assert "This is the compressed image" in operator.get("/parts/2").text
    assert decoded(operator.get("/parts/2/picture?side=128")).shape == (96, 128, 3)
    assert "-compressed.png" in operator.get("/parts/2/frame").headers["Content-Disposition"]
    earlier = f"{datetime.now(UTC) - timedelta(days=12):%Y-%m-%dT%H}"
    with closing(sqlite3.connect(image_store_folder(context) / "index.sqlite")) as index, index:
        index.execute("UPDATE compressed SET files = json_object('top', ?) WHERE id = 1", (f"{earlier}/a.1.jpg",))
    assert "Compressed images: 12.0 days, 2 parts. Lossless frames: 0.0 days" in operator.get("/parts").text


def test_a_damaged_index_of_images_hides_no_record(line, context, operator):
    line.run(PIT)
    line.keeper.finish()
    (image_store_folder(context) / "index.sqlite").write_bytes(b"damaged" * 99)
    assert listed(operator) == [1] and "cannot be stored or shown" in operator.get("/parts").text
    assert "could not be stored" in operator.get("/parts/1").text


def test_an_operator_marks_and_an_engineer_exports(line, context, operator, engineer):
    line.run(), line.run(PIT)
    refused = operator.post("/parts/1/mark", data={"verdict": "reject"}, follow_redirects=True)
    assert "Choose the defect" in refused.text and not all_marks(context)
    page = operator.post("/parts/1/mark", data={"verdict": "reject", "new_kind": MARKUP}, follow_redirects=True).text
    assert "Find it and hold it" in page and MARKUP not in page + engineer.get("/audit").text
    operator.post("/parts/2/mark", data={"verdict": "accept", "kind": "pit"})
    assert listed(operator, "verdict=marked") == [2, 1]
    operator.post("/parts/1/unmark")
    download = engineer.post("/parts/export", data={"recipe": "plate"})
    assert [name[-9:] for name in zipfile.ZipFile(io.BytesIO(download.data)).namelist()] == [
        "parts.csv",
        "2-v1.json",
        "r2-v1.png",
    ]


def test_each_role_is_refused_what_is_not_its_own(line, context, stranger, operator, maintenance):
    line.run(PIT)
    engineers = ["/parts/export", "/users/add", "/users/role", "/users/password", "/users/remove"]
    for client, posts in ((operator, engineers), (maintenance, [*engineers, "/parts/1/mark", "/parts/1/unmark"])):
        assert {client.post(path, data={"verdict": "accept"}).status_code for path in posts} == {403}
        assert {client.get(path).status_code for path in ("/users", "/users/edit?name=operator1", "/audit")} == {403}
    assert {stranger.get(f"/parts{path}").status_code for path in ("", "/1", "/1/picture", "/1/frame")} == {302}
    assert not all_marks(context)


def test_an_engineer_manages_users(context, engineer, operator, stranger):
    def post(what, **form):
        return engineer.post(f"/users/{what}", data=form, follow_redirects=True).text

    new = {"name": "操作员2", "role": "operator", "password": "another password"}
    assert "passwords differ" in post("add", **new, again="a typing error")
    assert "操作员2 is added" in post("add", **new, again=new["password"])
    assert stranger.log_in(new["name"], new["password"]).location == "/"
    assert "Set role" in engineer.get("/users/edit?name=operator1").text
    post("role", name="operator1", role="maintenance")
    assert operator.get("/parts").status_code == 302
    assert "at least one engineer" in post("remove", name="engineer1")
    post("remove", name="操作员2")
    assert [user.role for user in accounts.list_users(context)] == ["engineer", "maintenance"]
    trail = engineer.get("/audit").text
    assert "User removed" in trail and "role: maintenance" in trail and new["password"] not in trail


def test_an_id_is_found_as_the_line_screen_writes_it(line, operator):
    line.run(), line.run(serial="#7")
    assert [listed(operator, f"text=%23{text}") for text in ("101", "7", "")] == [[1], [2], []]


def test_a_stale_tab_neither_replaces_nor_undoes_another_mark(line, context, operator, engineer):
    line.run(PIT)
    operator.post("/parts/1/mark", data={"verdict": "accept"})
    seen = re.search(r'name="seen" value="(.+?)"', operator.get("/parts/1").text)[1]
    tab = {"headers": {"Referer": "http://localhost/parts/1"}, "follow_redirects": True}
    page = engineer.post("/parts/1/mark", data={"verdict": "rework", "kind": "pit"}, **tab).text
    assert "Their mark stays" in page and "operator1, " in page
    assert "mark is removed" in engineer.post("/parts/1/unmark", data={"seen": seen}, **tab).text
    engineer.post("/parts/1/mark", data={"verdict": "rework", "kind": "pit"})
    assert "Their mark stays" in operator.post("/parts/1/unmark", data={"seen": "2020-01-01T00:00Z"}, **tab).text
    assert [(mark.who, mark.verdict) for mark in all_marks(context).values()] == [("engineer1", Verdict.REWORK)]


def test_an_export_says_how_many_marked_parts_have_no_image(line, context, engineer, tmp_path):
    _, lost = line.run(PIT), line.run(PIT)
    remove_images(context, lost)
    for record in (1, 2):
        engineer.post(f"/parts/{record}/mark", data={"verdict": "accept"})
    assert "plate: 1 to export, 1 with no image" in engineer.get("/parts").text
    download = zipfile.ZipFile(io.BytesIO(engineer.post("/parts/export", data={"recipe": "plate"}).data))
    assert b"exported: 1. Left out, as they have no image: 1." in download.read("left-out.md")
    download.extractall(tmp_path / "export")
    assert len(read_release_images(tmp_path / "export")) == 1


def test_a_classifier_gives_no_size(context, engineer):
    loaded_recipe = load_recipe(RecipeLibrary.of(context).recipe("casting"))
    inspection = Inspection(context, "casting")
    (view,) = loaded_recipe.recipe.views
    assert loaded_recipe.calibration_of(view).mm_per_pixel
    part = inspection.run(frames={view.name: render_casting(1, ["hole"]).frame})
    assert {(defect.length_mm, defect.area_mm2) for defect in part.result.defects} == {(None, None)}
    for path in ("/parts/1", "/editor?name=casting"):
        page = engineer.get(path).text
        assert f"{part.result.defects[0].score:.3f}" in page and not re.search(r"\d (px|mm)²", page)


def test_a_refused_new_user_keeps_the_name_and_is_told_once(context, engineer):
    def add(name, again="another password"):
        form = {"name": name, "role": "maintenance", "password": "another password", "again": again}
        return engineer.post("/users/add", data=form, follow_redirects=True).text

    page = add("operator2", "a typing error")
    assert 'value="operator2"' in page and 'value="maintenance" selected' in page
    assert page.count("passwords differ") == 1
    assert (
        all("reserved for the PLC" in add(name) for name in ("plc", "Station"))
        and len(accounts.list_users(context)) == 1
    )


def test_a_part_shows_what_decided_and_an_engineer_downloads_it_with_its_product(line, operator, engineer):
    part = line.run(PIT)
    page = operator.get("/parts/1").text
    assert "{class: pit, verdict: reject}" in page and "View top, region face" in page and "0.9167" in page
    assert part.model_versions["toy"] in page and "/parts/1/folder" not in page
    assert operator.get("/parts/1/folder").status_code != 200
    names = zipfile.ZipFile(io.BytesIO(engineer.get("/parts/1/folder").data)).namelist()
    assert {"frames/1-top.png", "record.json", "recipes/plate.yaml", "models/toy/model.onnx"} < set(names)
