import subprocess
import sys

import numpy as np
import pytest

from station.datasets.reading.labelled_folder import read_labelled_folder
from station.datasets.training_digests import write_training_digests
from station.system.image_files import write_image
from tests.kit import json_lines, station, write_recipe
from tests.quality.evaluation.plates import CLEAR, WEAK, shot


@pytest.fixture
def line(tmp_path):
    rows = ["file,part,fold,label"]
    (tmp_path / "images").mkdir()
    for n, (label, grey) in enumerate([("good", None), ("pit", CLEAR), ("good", None), ("[bold]pit", WEAK)]):
        sample, mask = shot(tmp_path / "images", f"plate{n}", label, grey), np.zeros((64, 96), np.uint8)
        for mark in sample.marks:
            mark.paint(mask, 255)
        write_image(tmp_path / f"images/plate{n}_mask.png", mask)
        rows.append(f"plate{n}.png,p{n},{n // 2 + 1},{label}")
    (tmp_path / "images/parts.csv").write_text("\n".join(rows))
    write_recipe(tmp_path)
    return tmp_path


def test_one_fold_as_json_with_a_report(line):
    done = station("evaluate", "images", "-r", "plate", "--fold", 1, "--json", "--report", "out/r.html", cwd=line)
    (figures,) = json_lines(done)
    assert (figures["images"], figures["auroc"], figures["miou"], figures["unchecked_models"]) == (2, 1, 1, ["toy"])
    assert "too few parts" in (line / "out/r.html").read_text("utf-8")


def test_the_summary_needs_no_torch_and_keeps_names_as_they_are(line):
    code = "import sys; sys.modules['torch'] = None; from station.cli.main import main; main()"
    command = [sys.executable, "-c", code, "evaluate", str(line / "images"), "-r", str(line / "recipes/plate.yaml")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert "1 of 2 defective images escaped" in done.stdout
    assert "\n[bold]pit " in done.stdout


@pytest.mark.parametrize(("more", "message"), [((), "nothing to score"), (("--fold", 5), "have the folds 1, 2")])
def test_bad_input(line, more, message):
    write_training_digests(line / "models/toy", read_labelled_folder(line / "images").samples)
    done = station("evaluate", "images", "-r", "plate", "--json", *more, cwd=line)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
