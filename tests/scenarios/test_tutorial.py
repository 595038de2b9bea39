"""Runs the commands of the tutorial, taken from its page. The functions above `steps_of` say what differs."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from station.config.station_file import StationContext
from station.operations.production import line
from station.sim.demo.demo_station import free_port
from station.store.audit.releases import last_release
from tests.kit import eventually, write_model
from tests.scenarios.running import running

pytestmark = pytest.mark.patient

PAGE = (Path(__file__).parents[2] / "docs/getting-started/tutorial.md").read_text("utf-8")
NOT_RUN = "## 1. Install"  # it needs a network; `clone_a_few` takes the place of its last line
PATIENCE_S = 120


def substituted(page):
    port = free_port()
    for old, new in {
        "--steps 300": "--steps 20 --batch 2 --scale 0.25 --no-pretrained",
        "deadline_ms: 1000": "deadline_ms: 60000",
        "span_ms: 500": "span_ms: 60000",
        "port: 5020}": f"port: {port}}}\nweb: {{enabled: false}}",
        "-p 5020": f"-p {port} -o 10",
    }.items():
        assert old in page
        page = page.replace(old, new)
    return page


def clone_a_few(source, target):
    """The first and last picture of four spots, with no parts.csv, as the authors have none.

    Their greys are narrowed and their pits blackened, so that the toy model is right about each.
    """
    for folder in ("data", "label"):
        (target / folder).mkdir(parents=True)
    for spot in ("305000_090", "332500_225", "395000_270", "585000_090"):
        first, *_, last = sorted(source.glob(f"data/*_{spot}_crop_2.jpg"))
        for file in (first, last):
            picture = 70 + cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) // 3
            if file == last:
                label = Path(shutil.copy(source / "label" / f"{file.stem}.json", target / "label"))
                for shape in json.loads(label.read_text("utf-8"))["shapes"]:
                    cv2.fillPoly(picture, [np.int32(shape["points"])], 0)
            cv2.imwrite(str(target / "data" / file.name), picture, [cv2.IMWRITE_JPEG_QUALITY, 100])


def swap_in_the_toy_model(folder):
    """What 20 steps teach is chance. The recipe stays as `teach` wrote it."""
    assert (folder / "report.html").is_file()
    write_model(folder, classes=["pitting", "burr"])


def steps_of(page):
    """Each command, with its here-document or continued lines, and each sentence that stops the line."""
    page = re.sub(rf"{NOT_RUN}\n.*?(?=^## )", "", page, flags=re.M | re.S)
    for block, stop in re.findall(r"^```sh\n(.*?)^```|(Ctrl-C)", page, re.M | re.S):
        yield from [stop] if stop else re.findall(r".*<<'END'\n(?:.*\n)*?END|(?:.*\\\n)*.+", block)


def run(command, folder):
    """Only what the page says to repeat, and a switch that a busy PC made too slow, is tried again."""
    shown = command.partition("# shows: ")[2]
    script = f'station() {{ "{sys.executable}" -m station "$@"; }}\n{command}'

    def succeeds():
        done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True, timeout=600)
        print(f"$ {command}\n{done.stdout}{done.stderr}")
        output = " ".join(done.stdout.split())
        return done.returncode == 0 and (not shown or re.search(rf"{re.escape(shown)}\b", output))

    if command.startswith("station recipe use") or (shown and command.startswith("mbpoll")):
        eventually(succeeds, PATIENCE_S)
    else:
        assert succeeds(), command


@pytest.fixture
def ball_screws():
    folder = Path(os.environ.get("STATION_TEST_DATA", "unset")) / "ball-screw"
    if not folder.is_dir():
        pytest.skip("STATION_TEST_DATA does not name a folder that holds ball-screw")
    return folder


def test_the_tutorial_leads_from_an_empty_folder_to_a_released_spare(tmp_path, ball_screws, program):
    program("mbpoll")
    clone_a_few(ball_screws, tmp_path / "BSData")
    folder = tmp_path

    with ExitStack() as second_terminal:
        for step in steps_of(substituted(PAGE)):
            if step.startswith("cd "):
                folder = (folder / step.removeprefix("cd ")).resolve()
            elif step == "station run":
                second_terminal.enter_context(running(folder))
                eventually(partial(line.read_line_status, StationContext.load(folder)), PATIENCE_S)
            elif step == "Ctrl-C":
                second_terminal.close()
            else:
                run(step, folder)
            if step.startswith("station teach"):
                swap_in_the_toy_model(folder / "models" / "ball-screw")

    assert folder.name == "spare"
    assert last_release(StationContext.load(folder), "ball-screw").limits
    assert (folder / "calibration/main.yaml").read_bytes() == (tmp_path / "line1/calibration/main.yaml").read_bytes()
