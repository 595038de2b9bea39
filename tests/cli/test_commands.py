import json
import os
import socket
import sys

import cv2
import numpy as np
import pytest

from station.sim.demo.demo_station import free_port
from station.system.image_files import write_image
from tests.kit import json_lines, plate, station, write_recipe


@pytest.mark.parametrize("recipe", ["magnetic-tile", "valve-spool"])
def test_no_broken_picture_is_accepted(tmp_path, recipe):
    shape = (2048, 2448) if recipe == "valve-spool" else (300, 400)
    random = np.random.default_rng(0)
    (tmp_path / "empty.png").touch()
    (tmp_path / "truncated.jpg").write_bytes(cv2.imencode(".jpg", plate())[1].tobytes()[:5000])
    pictures = {"black": 0, "white": 255, "grey": 120, "noise": random.integers(0, 256, shape)}
    for name, pixels in (pictures | {"faint": random.normal(110, 8, shape)}).items():
        write_image(tmp_path / f"{name}.bmp", np.broadcast_to(pixels, shape).astype(np.uint8))

    lines = json_lines(station("inspect", "--recipe", recipe, tmp_path, "--json"))

    assert [(line["verdict"], line["fault"], line["score"]) for line in lines] == [("reject", True, None)] * 7
    assert all(line["reason"] and line["detail"] for line in lines)


def test_inspect_gives_the_promised_fields_and_prints_names_as_text(tmp_path):
    recipe, image = write_recipe(tmp_path), tmp_path / "[bold]a:smile:.png"
    write_image(image, plate(256, 192, (20, 30, 40, 10, 0)))
    (line,) = json_lines(station("inspect", "--recipe", recipe, image, "--json"))
    assert (
        line.items()
        >= {"file": str(image), "verdict": "reject", "reason": "defect", "fault": False, "score": 1}.items()
    )
    assert line["defects"][0].items() >= {"class": "pit", "score": 1, "box": [20, 30, 40, 10]}.items()
    write_image(tmp_path / "\x1b[2J.png", plate(256, 192))
    output = station("inspect", "--recipe", recipe, image, tmp_path / "\x1b[2J.png").stdout
    assert str(image) in output and "\\x1b[2J.png" in output and "\x1b" not in output


@pytest.mark.parametrize("command", [("inspect", __file__), ("demo", "--parts", 1, "--images", __file__)])
def test_a_wrong_hash_or_recipe_is_bad_input(tmp_path, command):
    recipe = write_recipe(tmp_path)
    with (tmp_path / "models/toy/model.onnx").open("ab") as file:
        file.write(b"\0")
    for name, words in ((recipe, "SHA-256"), ("no-such", "valve-spool (trained only on rendered parts: ")):
        done = station(*command, "--recipe", name, "--json")
        assert (done.returncode, done.stdout) == (2, "")
        assert words in done.stderr


def test_a_new_station_passes_its_check_and_a_broken_one_lists_every_problem(tmp_path):
    port, file = free_port(), tmp_path / "station.yaml"
    assert station("init", tmp_path).returncode == 0
    file.write_text(file.read_text().replace("5020", str(port)))
    assert json_lines(station("check", "--json", cwd=tmp_path))[0]["problems"] == []
    assert station("init", tmp_path).returncode == 2

    file.write_text(file.read_text().replace("0815-0000", "4711"))
    (tmp_path / "recipes/broken.yaml").write_text("number: [")
    (tmp_path / "data/records.sqlite").write_text("not a database" * 100)
    with socket.create_server(("127.0.0.1", port)):
        done = station("check", tmp_path, "--json")
    subjects = [problem.partition(":")[0] for problem in json.loads(done.stdout)["problems"]]
    assert (done.returncode, subjects) == (1, ["recipe broken", "camera main", "PLC link", "records"])


@pytest.mark.realtime
def test_bench_times_every_stage():
    (report,) = json_lines(station("bench", "--parts", 4, "--json"))
    stages = {"grab", "queue", "region", "gates", "network", "decode", "rules", "appearance"}
    stages |= {"tools", "record_and_plc", "trigger_to_plc"}
    assert report["stages_ms"].keys() == stages
    assert all(times["p50"] > 0 for times in report["stages_ms"].values())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_file_name_that_is_not_text_is_printed_escaped(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:strict")
    write_image(tmp_path / os.fsdecode(b"\xff.png"), plate())
    done = station("inspect", "--recipe", write_recipe(tmp_path), tmp_path)
    assert done.returncode == 0 and "\\udcff.png" in done.stdout
