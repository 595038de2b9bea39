import io
import json
import sys

import pytest
from typer.testing import CliRunner

from station.cli.main import app
from station.cli.shared.labelled_images import load_labelled
from station.domain.errors import InputError
from tests.kit import station
from tests.labels import PHOTO, labelme, shape, write

FILES = {"p1_a.jpg": PHOTO, "p1_a.json": labelme(shape("[red]pit"), shape()), "p1_b.jpg": PHOTO, "p2_a.jpg": PHOTO}


def check(*arguments):
    return CliRunner().invoke(app, ["data", "check", *map(str, arguments)], catch_exceptions=False)


def test_unlabelled_images_are_counted_and_fail_no_check(tmp_path):
    done = station("data", "check", write(tmp_path, FILES), "--json")
    expected = {"images": 3, "good": 0, "defective": 1, "unlabelled": 2, "parts": 1, "problems": []}
    assert done.returncode == 0
    assert json.loads(done.stdout).items() >= (expected | {"classes": {"[red]pit": 1, "pit": 1}}).items()


def test_the_options_decide_labels_and_parts(tmp_path):
    done = check(write(tmp_path, FILES), "--unlabelled", "good", "--part-pattern", r"p\d")
    assert "3 (2 good, 1 defective, 0 unlabelled)\nParts: 2 (from pattern)" in done.stdout
    assert "[red]pit" in done.stdout


def test_problems_with_labels_and_parts_fail_the_check_together(tmp_path):
    done = check(write(tmp_path, FILES | {"\x1b[2J.xml": "<"}), "--part-pattern", "lot")
    assert (done.exit_code, done.stdout.count("problem: ")) == (1, 2)
    assert "\x1b" not in done.stdout


def test_no_images_and_a_broken_pattern_are_bad_input(tmp_path):
    with pytest.raises(InputError, match="holds no images"):
        check(tmp_path)
    with pytest.raises(InputError, match="not a regular expression"):
        check(tmp_path, "--part-pattern", "(")


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_only_a_user_at_a_terminal_is_asked(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="--unlabelled good"):
        load_labelled(write(tmp_path, FILES), None, r"p\d")
    monkeypatch.setattr(sys, "stdin", Terminal("good\n"))
    monkeypatch.setattr(sys, "stderr", Terminal())
    samples = load_labelled(tmp_path, None, r"p\d").samples
    assert [(sample.part, sample.good) for sample in samples] == [("p1", False), ("p1", True), ("p2", True)]
