import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from itertools import takewhile
from pathlib import Path

import pytest

from station.cli.simulation.demo_inputs import demo_inputs
from station.store.records.reading import query_records
from station.system.image_files import write_image
from tests.kit import json_lines, plate, station, write_recipe

ROOT = Path(__file__).parents[2]


def test_a_thousand_photographs_get_the_verdicts_that_inspect_gives(tiles, tmp_path):
    inspected = json_lines(station("inspect", "--recipe", "magnetic-tile", tiles, "--json"))
    demo = ("demo", "--recipe", "magnetic-tile", "--images", tiles, "--parts", 1000, "--keep", tmp_path, "--json")
    (summary,) = json_lines(station(*demo))

    assert not any(line["fault"] for line in inspected)
    assert (summary["triggered"], summary["answered"], summary["faults"]) == (1000, 1000, 0)
    expected = [(line["file"], line["verdict"], line["reason"]) for line in inspected[:1000]]
    assert [(part["file"], part["verdict"], part["reason"]) for part in summary["results"]] == expected
    rows = query_records(tmp_path / "data/records.sqlite", "SELECT score, defects FROM parts ORDER BY part_id")
    assert [(r["score"], json.loads(r["defects"])) for r in rows] == [
        (i["score"], i["defects"]) for i in inspected[:1000]
    ]


def test_an_unreadable_picture_rejects_its_own_part_and_no_other(tmp_path):
    write_image(tmp_path / "1.png", plate())
    (tmp_path / "2.png").write_bytes(b"\x89PNG")
    write_image(tmp_path / "3.png", plate(5000, 100, (4990, 20, 8, 8, 255)))
    demo = ("demo", "--recipe", write_recipe(tmp_path), "--images", tmp_path, "--parts", 4, "--json")
    (summary,) = json_lines(station(*demo))
    assert [part["reason"] for part in summary["results"]] == ["ok", "grab_failed", "defect", "ok"]
    assert [summary[count] for count in ("accept", "reject", "rework", "faults")] == [2, 1, 1, 1]


def test_bench_times_a_recipe_that_has_masters_with_and_without_pages_that_see_its_parts(tmp_path):
    write_image(tmp_path / "1.png", plate())
    masters = {"parts": [{"name": "good", "verdict": "accept"}, {"name": "bad", "verdict": "reject"}]}
    recipe = write_recipe(tmp_path, masters=masters, deadline_ms=5000, span_ms=5000)
    bench = ("bench", "--recipe", recipe, "--images", tmp_path / "1.png", "--parts", 200, "--pause-ms", 10)
    (report,) = json_lines(station(*bench, "--pages", 2, "--json"))
    assert (report["without"]["parts"], report["with"]["parts"], report["with"]["faults"]) == (96, 96, 0)
    assert report["requests"] > 2 * report["pictures"] > 0


def test_sigterm_interrupts_a_demo_that_a_script_started_in_the_background(monkeypatch):
    monkeypatch.setattr("station.app.logs.setup.log_to_stderr", lambda level: None)
    before = {
        signal.SIGTERM: signal.getsignal(signal.SIGTERM),
        signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),
    }
    try:
        with demo_inputs("valve-spool", None, None), pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def test_the_demo_runs_until_ctrl_c_and_ends_with_a_summary():
    command = [sys.executable, "-u", "-m", "station", "demo"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, process_group=0
    ) as demo:
        seen = "".join(takewhile(lambda said: "(corrosion)" not in said, demo.stdout))
        os.killpg(demo.pid, signal.SIGINT)
        rest = demo.communicate(timeout=30)[0]
    assert "only rendered parts" in seen and "accept" in seen and "clamp_mark in body" in seen
    assert len(set(re.findall(r"password (\w{12})", seen))) == 3 and "http://127.0.0.1:" in seen
    assert not Path(re.search(r"Folder: (.*)", seen)[1]).exists()
    assert demo.returncode == 0 and "answered" in rest and "Traceback" not in rest


def test_the_demo_runs_from_the_wheel_alone_and_without_torch(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path)
    for folder, pattern, packed in (
        ("station", "*.pyi", "station"),
        ("station", "*.po", "station"),
        ("patterns", "*", "station/shipped/patterns"),
        ("appearance", "*", "station/shipped/appearance"),
    ):
        files = [file.relative_to(ROOT / folder) for file in (ROOT / folder).rglob(pattern)]
        assert files and [file for file in files if not (tmp_path / packed / file).is_file()] == []
    (tmp_path / "torch.py").write_text("raise ImportError")
    (summary,) = json_lines(station("demo", "--parts", 2, "--keep", "kept", "--json", cwd=tmp_path))
    assert (summary["accept"], summary["reject"]) == (1, 1)
    assert str(tmp_path / "station/shipped") in (tmp_path / "kept/station.yaml").read_text()
    (listed,) = json_lines(station("recipe", "list", "--json", cwd=tmp_path))
    names = ["bolt", "brake-cylinder", "casting", "magnetic-tile", "spool-scan", "tray", "valve-spool"]
    assert [(entry["file"], entry["problems"]) for entry in listed["recipes"]] == [
        (str(tmp_path / f"station/shipped/recipes/{name}.yaml"), []) for name in names
    ]
