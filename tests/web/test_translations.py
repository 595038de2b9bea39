import re
import string
import tomllib
from collections import Counter
from pathlib import Path

import station
from station.domain.plc_interface import Notice, StationState
from station.domain.reasons import Reason
from station.domain.result import Verdict
from station.store.audit.users import Role
from station.web.navigation import SCREENS
from station.web.shared.filters import percent
from station.web.vocabulary import vocabulary, word_files

PACKAGE = Path(station.__file__).parent
CHINESE = re.compile("[\u4e00-\u9fff]")


def found_in(pattern, *globs):
    files = [file for glob in globs for file in PACKAGE.glob(glob)]
    return {key for file in files for key in re.findall(pattern, file.read_text("utf-8"))}


def blanks(text):
    return {name for _, name, _, _ in string.Formatter().parse(text) if name is not None}


def test_every_word_has_both_languages_with_the_same_blanks():
    for key, texts in vocabulary().items():
        english, chinese = texts
        assert blanks(english) == blanks(chinese), key
        if re.search("[a-z]{4}", re.sub("{.*?}", "", english)) and key != "shell.other_language":
            assert CHINESE.search(chinese) and not CHINESE.search(english), key


def test_no_word_is_given_twice():
    groups = [group for file in word_files() for group in tomllib.loads(file.read_text("utf-8")).items()]
    counts = Counter(f"{group}.{key}" for group, entries in groups for key in entries)
    assert [key for key, count in counts.items() if count > 1] == []


def test_every_word_that_is_asked_for_exists(app):
    wanted = found_in(
        r"""\b(?:t|done)\(\s*["'](\w+\.\w+)["']\s*(?:[,)]|if)""", "web/**/*.py", "web/templates/**/*.html"
    )
    wanted |= {f"{screen.name}.title" for screen in SCREENS if f"{screen.name}.index" in app.view_functions}
    for group, members in {
        "state": StationState,
        "verdict": Verdict,
        "role": Role,
        "reason": Reason,
        "remedy": Reason,
    }.items():
        wanted |= {f"{group}.{member.name.lower()}" for member in members}
    wanted |= {f"notice.{notice.name.lower()}{end}" for notice in Notice if notice for end in ("", "_remedy")}
    assert len(wanted) > 150
    assert sorted(wanted - set(vocabulary())) == []


def test_every_refusal_is_translated():
    codes = found_in(r'OperationError\(\s*"(\w+)"', "**/*.py")
    assert "no_line" in codes
    assert sorted(code for code in codes if f"refusal.{code}" not in vocabulary()) == []


def test_one_tap_changes_the_language_and_keeps_the_screen(operator):
    link = re.search(r'class="language" lang="zh" href="(.+?)"', operator.get("/recipes").text)[1]
    html = operator.get(link, follow_redirects=True).text
    assert '<html lang="zh-CN">' in html and "<h1>配方</h1>" in html


def test_a_share_is_never_rounded_to_all_or_none():
    assert [percent(share) for share in (0, 1e-5, 0.5, 0.99999, 1)] == ["0.0%", "0.1%", "50.0%", "99.9%", "100.0%"]
