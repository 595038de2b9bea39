"""Adds the tour's examples to a copy of the code, exactly as the tour says, and inspects with them."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from station.system.image_files import write_image
from tests.kit import plate, write_recipe
from tests.vision.models.test_own_models import PITTED
from tests.vision.tasks.test_table import GRADER
from tests.vision.toys import write_own

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
TOUR = (ROOT / "docs/development/architecture.md").read_text("utf-8")
TABLES = {"STEPS": "recipe/kinds.py", "TOOLS": "recipe/kinds.py", "TASKS": "vision/tasks/table.py"}


def add_examples(package):
    for entry, table, path, code in re.findall(
        r"Add\s+`(\S+)`\s+to\s+`(\w+)`\.\s+```python\n# (\S+)\n(.*?)```", TOUR, re.S
    ):
        (package / path).write_text(code, "utf-8")
        name, module = entry.strip("()"), Path("station", path).with_suffix("")
        if table != "TASKS":
            with (package / path).with_name("__init__.pyi").open("a", encoding="utf-8") as public:
                public.write(f"from .{module.name} import {name} as {name}\n")
            module = module.parent
        imported = f"from {'.'.join(module.parts)} import {name}"
        file = package / TABLES[table]
        file.write_text(
            re.sub(rf"^{table}:.*", rf"{imported}\n\g<0>\n    {entry},", file.read_text("utf-8"), flags=re.M), "utf-8"
        )


def test_a_new_step_tool_and_task_each_take_one_file_and_one_table_entry(tmp_path):
    add_examples(shutil.copytree(ROOT / "station", tmp_path / "station"))
    shutil.copytree(ROOT / "tools", tmp_path / "tools")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    lint = [sys.executable, "-c", "from importlinter.cli import lint_imports_command as run; run()", "--no-cache"]
    linted = subprocess.run(lint, cwd=tmp_path, capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout
    write_own(tmp_path, "grader", {"task": "grading"}, GRADER)
    tool = {
        "tool": "contrast",
        "name": "knurl",
        "area": {"rectangle": [20, 20, 60, 60]},
        "nominal": 10,
        "plus": 10,
        "minus": 10,
    }
    recipe = write_recipe(
        tmp_path, region={"model": "grader", "steps": [{"step": "median", "size": 5}], "tools": [tool], "rules": []}
    )
    write_image(tmp_path / "1-good.png", plate())
    write_image(tmp_path / "2-pitted.png", PITTED)

    command = [sys.executable, "-m", "station", "inspect", "--recipe", recipe, "--json", "1-good.png", "2-pitted.png"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert output.returncode == 0, output.stderr
    good, pitted = map(json.loads, output.stdout.splitlines())

    assert (good["verdict"], pitted["verdict"], pitted["defects"][0]["class"]) == ("accept", "reject", "rough")
    (measurement,) = good["measurements"]
    assert measurement["name"] == "knurl"
    assert measurement["value"] < plate()[20:80, 20:80].std() * 0.9, "the median filter removes noise"


def test_the_files_and_names_in_the_tour_exist():
    source = "\n".join(file.read_text("utf-8") for file in ROOT.glob("station/**/*.py"))
    prose = re.sub(r"```.*?```", "", TOUR[TOUR.index("## The packages") : TOUR.index("### A new step")], flags=re.S)
    for path in re.findall(r"`([\w/]+\.pyi?|\w+/[\w/]*)`", prose):
        assert any(ROOT.glob(f"station/**/{path}")), path
    for name in re.findall(r"`([A-Z]\w+(?:\.\w+)?)`", prose):
        for word in name.split("."):
            assert re.search(rf"(class|def) {word}\b|^{word}\b", source, re.M), name
