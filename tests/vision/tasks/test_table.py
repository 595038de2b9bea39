"""A new task is one file and one line in the table, because no other code knows the tasks by name."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import station
from station.config.station_file import InferenceConfig
from station.datasets.reading.labelled_folder import read_labelled_folder
from station.domain.errors import InputError
from station.domain.result import Verdict
from station.quality.evaluation.evaluating import evaluate
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from station.vision.models.sealing import seal_model
from station.vision.tasks import table
from tests.kit import plate, write_recipe
from tests.vision.models.test_own_models import PITTED, constant, graph
from tests.vision.tasks.grading_task import GradingTask
from tests.vision.toys import judging, write_own

GRADER = graph(
    constant("ten", 10) + "worst = ReduceMax <axes = [2, 3]> (pit) share = Sigmoid (worst) out = Mul (share, ten)"
)


@pytest.fixture
def grader(tmp_path, monkeypatch):
    monkeypatch.setattr(table, "TASKS", (*table.TASKS, GradingTask()))
    write_own(tmp_path, "own", {"task": "grading"}, GRADER)
    return tmp_path / "models/own"


def test_a_new_task_is_sealed_inspected_and_evaluated(tmp_path, grader):
    assert set(seal_model(grader).manifest.reference.outputs) == {"score"}
    judge = judging(tmp_path)
    assert judge(plate()).verdict == Verdict.ACCEPT
    assert (judge(PITTED).verdict, [defect.kind for defect in judge(PITTED).defects]) == (Verdict.REJECT, ["rough"])

    for n in range(4):
        (folder := tmp_path / "images" / ("rough" if n % 2 else "good")).mkdir(parents=True, exist_ok=True)
        write_image(folder / f"{n}.png", plate(256, 192, *[(64, 48, 32, 24, 0)] * (n % 2), seed=n))
    samples = read_labelled_folder(tmp_path / "images").samples
    figures = evaluate(load_recipe(tmp_path / "recipes/plate.yaml"), samples, InferenceConfig()).as_json()
    assert (figures["task"], figures["auroc"]) == ("grading", 1)


@pytest.mark.parametrize("rule", [{"verdict": "reject", "area_px": 50}, {"verdict": "accept"}])
def test_a_new_task_takes_no_rule_on_size_and_no_accept_rule_unless_it_says_so(tmp_path, grader, rule):
    with pytest.raises(InputError, match="a model for grading"):
        judging(tmp_path, rules=[{"class": "rough"} | rule])


def test_an_unknown_task_is_refused_with_the_list_of_tasks(tmp_path):
    write_own(tmp_path, "own", {"task": "grading", "classes": ["rough"]})
    with pytest.raises(InputError, match=r"no task called 'grading'\. The tasks are: segmentation, "):
        judging(tmp_path)


@pytest.mark.slow
def test_no_code_compares_a_task_with_a_name():
    names = {task.name for task in table.TASKS}
    found = []
    for path in Path(station.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Compare | ast.Match) and "task" in ast.unparse(node).partition("\n")[0]:
                texts = {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
                found += [f"{path}:{node.lineno}"] * bool(texts & names)
    assert found == []


def test_loading_a_recipe_does_not_import_the_runtime(tmp_path):
    code = (
        "import sys, pathlib; from station.recipe.loading import load_recipe; "
        "load_recipe(pathlib.Path(sys.argv[1])); print('onnxruntime' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, write_recipe(tmp_path)]).strip() == b"False"
