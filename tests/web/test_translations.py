import re
import string
from pathlib import Path

import pytest
from jinja2 import nodes

import station
from station.domain.plc_interface import Notice, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.quality.reports.document import format_percent
from station.store.audit.users import Role
from station.web.translations.translator import LABELS_BY_GROUP, Translator
from tools.update_translations import extract_messages, read_catalogue

PACKAGE = Path(station.__file__).parent
CHINESE = re.compile("[\u4e00-\u9fff]")
UPDATE = "run: python tools/update_translations.py"


@pytest.fixture(scope="module")
def messages():
    return [message for message in read_catalogue("zh") if message.id]


def found_in(pattern, *globs):
    files = [file for glob in globs for file in PACKAGE.glob(glob)]
    return {key for file in files for key in re.findall(pattern, file.read_text("utf-8"))}


def placeholders(text):
    return {(name, spec) for _, name, spec, _ in string.Formatter().parse(text) if name is not None}


def test_the_catalogue_has_every_text_that_is_used_and_no_other(messages):
    used = {(message.context, message.id) for message in extract_messages() if message.id}
    translated = {(message.context, message.id) for message in messages}
    assert len(used) > 700
    assert (used - translated, translated - used) == (set(), set()), UPDATE
    assert not read_catalogue("zh").obsolete, UPDATE


def test_every_text_has_checked_chinese_with_the_same_placeholders(messages):
    for message in messages:
        chinese = message.string[0] if message.pluralizable else message.string
        assert chinese and not message.fuzzy, message.id
        for english in message.id if message.pluralizable else [message.id]:
            assert placeholders(english) == placeholders(chinese), english
            if re.search("[a-z]{4}", re.sub("{.*?}", "", english)):
                assert CHINESE.search(chinese) and not CHINESE.search(english), english


def test_a_template_gives_a_value_for_every_placeholder(app):
    calls = [
        call
        for file in PACKAGE.glob("web/templates/**/*.html")
        for call in app.jinja_env.parse(file.read_text("utf-8")).find_all(nodes.Call)
        if getattr(call.node, "name", "") in ("_", "ngettext") and not call.dyn_kwargs
    ]
    assert len(calls) > 300
    for call in calls:
        given = {keyword.key for keyword in call.kwargs} | ({"count"} if call.node.name == "ngettext" else set())
        assert {name for name, _ in placeholders(call.args[0].value)} == given, call.args[0].value


def test_every_state_verdict_role_reason_and_screen_has_a_label(app):
    codes = {"state": StationState, "verdict": Verdict, "role": Role, "reason": Reason, "remedy": Reason}
    codes |= dict.fromkeys(("notice", "notice_remedy"), tuple(filter(None, Notice)))
    wanted = {(group, member.name.lower()) for group, members in codes.items() for member in members}
    wanted |= {("screen", name.removesuffix(".index")) for name in app.view_functions if name.endswith(".index")}
    assert sorted((group, code) for group, code in wanted if code not in LABELS_BY_GROUP[group]) == []
    assert found_in(r'\blabel\(\s*"(\w+)"', "web/**/*.py", "web/**/*.html") <= LABELS_BY_GROUP.keys()


def test_every_error_code_has_a_message():
    codes = found_in(r'OperationError\(\s*"(\w+)"', "**/*.py")
    assert "no_line" in codes
    assert sorted(codes - LABELS_BY_GROUP["error"].keys()) == []


def test_every_translated_stage_is_one_that_a_job_reports():
    assert LABELS_BY_GROUP["stage"].keys() <= found_in(r'\.begin\(\s*"([^"]+)"', "**/*.py")


def test_a_count_chooses_the_plural_form():
    forms = "And {count} more part", "And {count} more parts"
    assert [Translator("en").ngettext(*forms, count) for count in (1, 2)] == ["And 1 more part", "And 2 more parts"]
    assert [Translator("zh").ngettext(*forms, count) for count in (1, 2)] == ["另有 1 件", "另有 2 件"]


def test_english_with_two_meanings_has_two_translations_and_an_unknown_code_is_shown_as_it_is():
    labels = ("screen", "maintenance"), ("role", "maintenance"), ("role", "{unknown}")
    assert [Translator("en").label(*each) for each in labels] == ["Maintenance", "Maintenance", "{unknown}"]
    assert [Translator("zh").label(*each) for each in labels] == ["维护", "维修员", "{unknown}"]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_value_in_a_text_is_escaped_and_is_not_read_as_a_placeholder(app, language):
    template = app.jinja_env.from_string('{{ _("Held by {name}", name=name) }}')
    with app.test_request_context(headers={"Cookie": f"station8080_language={language}"}):
        assert template.render(name="<b>{name}%s").endswith("&lt;b&gt;{name}%s")


def test_one_tap_changes_the_language_and_keeps_the_screen(operator):
    link = re.search(r'class="language" lang="zh" href="(.+?)"', operator.get("/recipes").text)[1]
    html = operator.get(link, follow_redirects=True).text
    assert '<html lang="zh-CN">' in html and "<h1>配方</h1>" in html


def test_a_share_is_never_rounded_to_all_or_none():
    shares = 0, 1e-5, 0.5, 0.99999, 1
    assert list(map(format_percent, shares)) == ["0.0%", "0.1%", "50.0%", "99.9%", "100.0%"]
