"""Each role's work, by touch in Chromium, against one running demo."""

import json
import re
import zipfile
from contextlib import suppress

import pytest
from playwright.sync_api import expect, sync_playwright

from station.domain.errors import OperationError
from station.domain.plc_interface import StationState
from station.domain.status import Actor
from station.operations.production import line
from station.recipe.library import SHIPPED_FOLDER, RecipeLibrary
from station.recipe.loading import load_recipe
from station.store.records.reading import query_records
from tests.browser.running_demo import TIMEOUT_S, Person, running_demo
from tests.kit import eventually

TEST = Actor("test", "command line")
MARKUP = '<img/src="x"/onerror="alert(1)"><b/id="typed">{{7*7}}</b>'


@pytest.fixture(scope="module")
def browser(program):
    with sync_playwright() as playwright:
        expect.set_options(timeout=TIMEOUT_S * 1000)
        yield playwright.chromium.launch(executable_path=program("chromium"))
        expect.set_options(timeout=None)


@pytest.fixture(scope="module")
def running(browser, tmp_path_factory):
    with running_demo(tmp_path_factory.mktemp("demo"), "casting") as demo:
        yield demo


@pytest.fixture
def demo(running):
    """Whatever an earlier test left behind, the line runs."""
    for restore in (line.resume_line, line.end_capture, line.reset_line):
        with suppress(OperationError):
            restore(running.context, TEST)
    running.wait_for(lambda status: status.ready)
    start = len(running.log.read_text())
    yield running
    output = running.log.read_text()[start:]
    assert "Traceback" not in output, output


@pytest.fixture
def as_(browser, demo):
    people = []

    def arrive(role):
        page = browser.new_page(base_url=demo.url, viewport={"width": 1024, "height": 768}, has_touch=True)
        page.set_default_timeout(TIMEOUT_S * 1000)
        people.append(person := Person(page, demo.url))
        person.log_in(f"{role}1", demo.passwords[f"{role}1"])
        return person

    yield arrive
    for person in people:
        person.page.context.close()
    assert [trouble for person in people for trouble in person.trouble] == []


def parts(demo, where):
    return query_records(demo.context.database, f"SELECT * FROM parts WHERE {where} ORDER BY id")


def last_record(demo):
    return parts(demo, "1")[-1]["id"]


def next_part(demo, where):
    after = last_record(demo)
    return eventually(lambda: parts(demo, f"id > {after} AND {where}"), TIMEOUT_S)[0]


def test_an_operator_reads_the_line(demo, as_):
    operator = as_("operator")
    operator.sees_state("ready")

    part = operator.page.locator("figure[data-outcome=reject]")
    text = eventually(lambda: part.all_inner_texts(), TIMEOUT_S)[0]

    (record,) = eventually(lambda: parts(demo, f"part_id = {re.search(r'#([0-9]+)', text)[1]}"))
    assert record["offered"] == "reject" and "Reject" in text and json.loads(record["defects"])[0]["class"] in text
    operator.sees_picture("figure img")
    for count in ("accept", "reject", "yield", "rate"):
        expect(operator.page.locator(f"[data-count={count}]")).to_have_text(re.compile("^[1-9]"))
    operator.page.get_by_role("region", name="Recent rejects").get_by_role("link").first.tap()
    operator.sees_picture("img.evidence")
    operator.page.get_by_role("link", name="中文").tap()
    operator.open("产线")
    operator.sees("合格率")


@pytest.mark.parametrize("language", ["en", "zh"])
def test_the_defect_table_of_a_classifier_fits_the_panel(demo, as_, language):
    part = eventually(lambda: parts(demo, "outcome = 'reject'"), TIMEOUT_S)[0]
    page = as_("operator").page
    page.goto(f"/language/{language}?next=/parts/{part['id']}")
    assert page.locator("table.defects").evaluate("table => table.offsetWidth <= table.parentElement.offsetWidth")


def test_an_operator_checks_the_masters_which_never_count_as_production(demo, as_):
    operator, before = as_("operator"), last_record(demo)
    operator.open("Masters")

    operator.tap("Begin the check", confirm=True)

    past = operator.page.get_by_role("table", name="Past checks")
    expect(past.get_by_role("row").filter(has_text="operator1")).to_contain_text("Passed")
    operator.sees("Next check in")
    masters = eventually(lambda: (found := parts(demo, f"id > {before} AND purpose = 'master'"))[1:] and found)
    assert [(part["verdict"], part["offered"]) for part in masters] == [("accept", "reject"), ("rework", "reject")]


def test_an_operator_marks_a_verdict_and_an_engineer_exports_it_and_markup_stays_text(demo, as_):
    part = eventually(lambda: parts(demo, "outcome = 'reject'"), TIMEOUT_S)[0]
    operator = as_("operator")
    operator.open("Parts")
    operator.fill("Part ID or serial", MARKUP)
    operator.tap("Search")
    operator.sees("No part matches")
    expect(operator.page.get_by_label("Part ID or serial")).to_have_value(MARKUP)
    operator.fill("Part ID or serial", str(part["part_id"]))
    operator.tap("Search")
    operator.tap(str(part["part_id"]))

    operator.choose("verdict", "rework")
    operator.fill("Or a new class", MARKUP)
    operator.tap("Mark as wrong")

    operator.sees(MARKUP)
    engineer = as_("engineer")
    engineer.open("Parts")
    with engineer.page.expect_download() as download:
        engineer.tap("Export for teaching")
    with zipfile.ZipFile(download.value.path()) as export:
        (labels,) = (json.loads(export.read(name)) for name in export.namelist() if name.endswith(".json"))
        assert any(name.endswith(labels["imagePath"]) for name in export.namelist())
    engineer.open("Audit trail")
    expect(engineer.page.get_by_role("row").filter(has_text="Verdict marked as wrong")).to_contain_text("operator1")
    expect(engineer.page.locator("main")).to_contain_text(MARKUP)
    assert not operator.page.locator("#typed").count() and not engineer.page.locator("#typed").count()


def test_an_engineer_captures_and_sorts_and_an_operator_resets_the_stop_after_it(demo, as_):
    engineer, before = as_("engineer"), last_record(demo)
    engineer.open("Capture")
    engineer.fill("Name", "new casting")
    engineer.fill("Number of parts", "2")
    engineer.tap("Start", confirm=True)
    engineer.sees("took 2 of 2 parts")

    engineer.tap("Sort")
    engineer.sees_picture("img.picture")
    engineer.tap("Good")
    engineer.sees("Good 1")
    engineer.tap("Bad")
    engineer.sees("Bad 1")

    frames = (demo.context.folder / "captures/new casting").rglob("*.png")
    assert sorted(file.parent.name for file in frames) == ["bad", "good"]
    assert [part["offered"] for part in parts(demo, f"id > {before} AND purpose = 'capture'")] == ["reject"] * 2
    operator = as_("operator")
    operator.sees_state("stopped")
    operator.tap("Reset")
    operator.sees_state("ready")
    assert next_part(demo, "outcome = 'accept'") and ("operator1", "line.reset") in demo.changes()


def test_maintenance_sees_the_live_picture_calibrates_and_rolls_back(demo, as_):
    shipped, before = (
        (SHIPPED_FOLDER / "calibration/casting-camera.yaml").read_bytes(),
        line.read_line_status(demo.context).recipe,
    )
    maintainer = as_("maintenance")
    maintainer.open("Maintenance")
    maintainer.tap("Hold the line", confirm=True)
    maintainer.sees_picture("img[alt^='Live picture']")
    expect(maintainer.page.locator(".readings")).to_contain_text(re.compile(r"Focus\s*\d.*Brightness\s*[1-9]", re.S))

    for number, put in enumerate(("Cap the lens", "white sheet", "grey card", "dot sheet"), 1):
        if number > 1:
            maintainer.tap("Next step")
        maintainer.sees(put)
        maintainer.tap("Measure")
        maintainer.sees("Saved as version")

    (calibration,) = load_recipe(
        RecipeLibrary.of(demo.context).recipe(before.name), demo.context.folder
    ).calibrations.values()
    assert calibration.measured and calibration.mm_per_pixel == pytest.approx((0.3, 0.3), rel=0.002)
    assert (
        line.read_line_status(demo.context).recipe.version != before.version
        and not line.read_line_status(demo.context).ready
    )
    maintainer.tap("History")
    maintainer.tap("Use this version", maintainer.page.get_by_role("row").filter(has_text="Original"), confirm=True)
    maintainer.sees("is in use again")
    assert line.read_line_status(demo.context).recipe.version == before.version
    maintainer.tap("Devices")
    maintainer.sees("Working")
    maintainer.tap("Resume", confirm=True)
    assert next_part(demo, "outcome = 'accept'")["recipe_version"] == before.version
    assert (SHIPPED_FOLDER / "calibration/casting-camera.yaml").read_bytes() == shipped


def test_an_engineer_tries_a_limit_on_a_stored_image_saves_it_and_releases_it(demo, as_):
    eventually(lambda: parts(demo, "outcome = 'rework'")[1:], TIMEOUT_S)
    engineer, running = as_("engineer"), line.read_line_status(demo.context).recipe
    card = engineer.page.get_by_role("region", name="casting")
    engineer.open("Recipes")
    engineer.tap("Edit", card)
    image = engineer.page.locator("select[name=source] option").filter(has_text="Rework").last
    with engineer.page.expect_navigation():
        engineer.choose("source", image.get_attribute("value"))

    engineer.page.locator("select[name='rules.2.verdict']").select_option("reject")
    engineer.tap("Try")

    expect(engineer.page.locator("#new .verdict")).to_have_text("Reject")
    expect(engineer.page.locator("#present .verdict")).to_have_text("Rework")
    engineer.tap("Save")
    engineer.sees("Saved a new version of casting")
    assert (
        load_recipe(RecipeLibrary.of(demo.context).recipe("casting")).recipe.views[0].regions[0].rules[2].verdict
        == "reject"
    )
    assert line.read_line_status(demo.context).recipe == running

    engineer.open("Recipes")
    engineer.tap("Release", card)
    engineer.tap("Replay")
    engineer.sees("The evidence is insufficient")
    engineer.fill("Your reason for the release, for the audit trail", MARKUP)
    engineer.tap("Release on insufficient evidence", confirm=True)
    engineer.sees("Released on insufficient evidence by engineer1")
    engineer.sees(MARKUP)
    engineer.open("Audit trail")
    for change in ("Saved a recipe", "Released a recipe on insufficient evidence"):
        expect(engineer.page.get_by_role("row").filter(has_text=change)).to_contain_text("engineer1")


ENGINEERS = ["/editor", "/editor/restore", "/release/replay", "/release/approve", "/parts/export", "/users/add"]
ENGINEERS += ["/capture/begin", "/capture/sort"]
MAINTAINERS = [f"/maintenance/{change}" for change in ("hold", "resume", "calibrate", "rollback")]


@pytest.mark.parametrize(
    ("role", "changes", "screens", "controls"),
    [
        ("operator", ENGINEERS + MAINTAINERS, ["/audit", "/users", "/maintenance/live"], ["Edit", "Hold the line"]),
        ("maintenance", [*ENGINEERS, "/recipes/use", "/parts/1/mark"], ["/audit", "/users"], ["Use", "Edit", "Start"]),
        ("engineer", MAINTAINERS, ["/maintenance/live"], ["Hold the line", "Measure"]),
    ],
)
def test_each_role_is_refused_what_is_not_its_own(demo, as_, role, changes, screens, controls):
    person, before = as_(role), len(demo.changes())

    for screen in ("Recipes", "Maintenance", "Capture"):
        person.open(screen)
        assert [name for name in controls if person.control(name).count()] == []

    assert {path: person.post(path) for path in changes} == dict.fromkeys(changes, 403)
    assert {path: person.page.goto(path).status for path in screens} == dict.fromkeys(screens, 403)
    assert [action for who, action in demo.changes()[before:] if who == f"{role}1" and action != "logged_in"] == []


def test_an_operator_switches_in_two_taps_and_the_belt_brings_that_recipes_parts(demo, as_):
    operator = as_("operator")
    # On a slow machine the station may rightly refuse a switch that would take over a second.
    for _ in range(10):
        operator.open("Recipes")
        operator.tap("Use", operator.page.get_by_role("region", name="magnetic-tile"), confirm=True)
        operator.sees(re.compile("The recipe is now magnetic-tile|would take over 1 s"))
        if line.read_line_status(demo.context).recipe.name == "magnetic-tile":
            break

    operator.open("Line")
    operator.sees("magnetic-tile")
    assert next_part(demo, "outcome = 'accept'")["recipe"] == "magnetic-tile"
    assert {part["fault"] for part in parts(demo, "recipe = 'magnetic-tile'")} == {0}
    assert ("operator1", "recipe.switch") in demo.changes()


def test_ctrl_c_ends_the_demo_with_a_summary_and_the_page_says_that_it_has_lost_the_station(demo, as_):
    operator = as_("operator")
    expect(operator.page.locator("figure .verdict")).to_be_visible()
    assert line.read_line_status(demo.context).state == StationState.READY

    assert demo.interrupt() == 0

    expect(operator.page.get_by_text("No connection to the station")).to_be_visible(timeout=3000)
    expect(operator.page.locator("figure .verdict")).to_be_hidden()
    assert re.search(r"(\d+) triggered, \1 answered", demo.log.read_text())
