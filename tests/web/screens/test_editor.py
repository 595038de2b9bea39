import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings, strategies as st

from station.recipe.library import RecipeLibrary
from station.recipe.loading import load_recipe
from station.recipe.schema import Region
from station.web.screens import region_form
from tests.kit import ONLY_TOOLS, region_of, write_recipe
from tests.operations.production.test_capture import take
from tests.store.inspected_parts import PIT, Inspection, station_in
from tests.web.fake_line import FakeLine


class Form(HTMLParser):
    """What a browser would send from a page."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200
        self.text, self.values, self.wrong = response.text, {}, set()
        self.feed(self.text)
        self.verdicts = re.findall(r'class="verdict (\w+)"', self.text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if "aria-invalid" in attributes:
            self.wrong.add(attributes["name"])
        if tag == "select":
            self.select = attributes["name"]
        elif tag == "input" or "selected" in attributes:
            self.values[attributes["name"] if tag == "input" else self.select] = attributes["value"]

    def send(self, client, button, typed=None):
        data = self.values | (typed or {}) | {"button": button}
        return Form(client.post("/editor", data=data, follow_redirects=True))


@pytest.fixture
def context(tmp_path):
    context = station_in(tmp_path)
    Inspection(context).run(PIT)
    return context


@pytest.fixture
def opened(engineer):
    return Form(engineer.get("/editor?name=plate"))


def region(context):
    return load_recipe(RecipeLibrary.of(context).recipe("plate")).recipe.views[0].regions[0]


def test_an_engineer_sees_the_new_verdict_beside_the_present_one_then_saves_and_restores(
    context, engineer, opened, monkeypatch
):
    running = FakeLine(context, monkeypatch)
    running.on_command = lambda request: pytest.fail("saving reached the line")
    tried = opened.send(engineer, "ignore 256 192").send(
        engineer, "try", {"steps.0.rectangle": "30\uff0c50, 40 \uff13\uff10"}
    )

    assert (opened.verdicts, tried.verdicts) == (["reject", "reject"], ["reject", "accept"])
    assert 'data-drag="steps.0"' in tried.text and not region(context).steps
    saved = tried.send(engineer, "save")
    assert region(context).steps[0].rectangle == (30, 50, 40, 30)
    assert "does not change the running line" in saved.text and "/release?recipe=plate" in saved.text

    earlier = Form(engineer.get("/editor/versions?name=plate&kept=1"))
    engineer.post("/editor/restore", data=earlier.values)
    assert not region(context).steps


def test_values_whose_result_was_not_shown_are_not_saved(context, engineer, opened):
    shown = opened.send(engineer, "save", {"threshold": "0,95"})

    assert (shown.verdicts, region(context).threshold) == (["reject", "accept"], 0.5)
    shown.send(engineer, "save")
    assert region(context).threshold == 0.95


def test_every_problem_is_shown_at_its_field_and_nothing_typed_is_lost(context, engineer, opened):
    typed = {"threshold": '"><b>', "gates.min_brightness": "", "rules.1.count": "0", "doubt": "0.20"}

    refused = opened.send(engineer, "save", typed)

    assert refused.values.items() >= typed.items()
    assert refused.wrong == {"threshold", "gates.min_brightness", "rules.1.count"}
    assert "<b>" not in refused.text and refused.verdicts == ["reject"]


def test_a_file_that_changed_meanwhile_is_left_alone_and_the_typed_values_stay(context, engineer, opened):
    tried = opened.send(engineer, "try", {"threshold": "0.7"})
    write_recipe(context.folder, region={"doubt": 0.2})

    refused = tried.send(engineer, "save")

    assert "Someone else has changed" in refused.text and "face.doubt" in refused.text
    assert (refused.values["threshold"], region(context).threshold, region(context).doubt) == ("0.7", 0.5, 0.2)


def test_a_shape_is_drawn_where_it_lies_in_the_frame_also_on_a_captured_one(context, engineer):
    crop = {"step": "rectangle", "x": 10, "y": 4, "width": 40, "height": 32}
    steps = [crop, {"step": "resize", "width": 80}, {"step": "ignore", "polygon": [[0, 0], [20, 0], [0, 20]]}]
    write_recipe(context.folder, region={"steps": steps})
    take(context, "lid", 1)
    source = "capture/lid/unsorted/000001-top.png"

    assert 'points="10.0 4.0 20.0 4.0 10.0 14.0"' in engineer.get(f"/editor?name=plate&source={source}").text
    assert engineer.get(f"/editor/picture?source={source}").mimetype == "image/jpeg"
    assert engineer.get("/editor/picture?source=capture/lid/../../station.yaml").status_code == 409


def test_only_an_engineer_edits(operator, maintenance):
    for client in (operator, maintenance):
        assert {client.get(f"/editor{path}?name=plate").status_code for path in ("", "/versions", "/picture")} == {403}
        assert {client.post(f"/editor{path}", data={"name": "plate"}).status_code for path in ("", "/restore")} == {403}


EVERYTHING = region_of(
    steps=[
        {"step": "frame", "max_width": 900},
        {"step": "part", "threshold": 40, "length_px": [9, 10], "width_px": [5, 6]},
        {"step": "groove", "width_px": [2, 3]},
        {"step": "clahe"},
        {"step": "resize", "height": 64},
        {"step": "ignore", "circle": [4, 5, 6]},
    ],
    zones={"1": {"polygon": [[0, 0], [9, 0], [9, 9]]}},
    rules=[{"class": "pit", "verdict": "reject", "area_px": 1e-5, "length_px": 1500, "zone": "1"}],
)


def test_a_form_that_is_sent_back_untouched_changes_nothing(context, engineer):
    write_recipe(context.folder, region=EVERYTHING)

    assert (
        "Nothing has changed"
        in Form(engineer.get("/editor?name=plate")).send(engineer, "try").send(engineer, "save").text
    )


@settings(max_examples=30)
@given(st.floats(0.001, 1, exclude_max=True), st.floats(1e-12, 1e12))
def test_a_number_survives_the_form(threshold, area):
    rules = [{"class": "pit", "verdict": "reject", "area_px": area}]
    before = Region.model_validate(region_of(threshold=threshold, rules=rules))

    values = region_form.region_values(region_form.texts_of_region(before))

    assert (values["threshold"], values["rules"][0]["area_px"]) == (threshold, area)


def test_a_try_has_an_address_that_outlasts_a_later_try_and_a_change_of_language(app, engineer, opened):
    first = engineer.post("/editor", data=opened.values | {"threshold": "0.61", "button": "try"}).location
    opened.send(engineer, "try", {"threshold": "0.62"})
    link = re.search(r'class="language" lang="zh" href="(.+?)"', engineer.get(first).text)[1]
    chinese = Form(engineer.get(link, follow_redirects=True))
    assert chinese.values["threshold"] == "0.61" and "试算" in chinese.text
    app.extensions["editor_tries"].clear()
    assert "已不再保留" in engineer.get(first).text


def test_a_rule_that_tolerates_a_class_outside_its_zone_is_offered_saved_and_shown_again(context, engineer):
    rules = [{"class": "pit", "verdict": "reject", "zone": "seat"}]
    write_recipe(context.folder, region={"zones": {"seat": {"rectangle": [200, 150, 20, 20]}}, "rules": rules})
    added = Form(engineer.get("/editor?name=plate")).send(engineer, "rule pit")
    assert '<option value="accept"' in added.text

    tried = added.send(engineer, "try", {"rules.1.verdict": "accept"})
    tried.send(engineer, "save")

    assert tried.verdicts == ["reject", "accept"]
    assert [rule.verdict for rule in region(context).rules] == ["reject", "accept"]
    assert Form(engineer.get("/editor?name=plate")).values["rules.1.verdict"] == "accept"


def test_a_region_without_a_model_can_be_edited_and_its_part_can_be_shown(context, engineer):
    write_recipe(context.folder, region=ONLY_TOOLS)
    Inspection(context).run((20, 20, 30, 30, 90))
    opened = Form(engineer.get("/editor?name=plate"))
    assert opened.verdicts == ["reject", "reject"] and "Add a rule" not in opened.text
    opened.send(engineer, "try", {"gates.min_brightness": "30"}).send(engineer, "save")
    assert (region(context).gates.min_brightness, region(context).tools[0].name) == (30, "seat")
    page = engineer.get("/parts/2").text
    assert "A measurement" in page and "seat: 110 to 145 grey" in page
