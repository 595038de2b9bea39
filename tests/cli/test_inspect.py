import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import zxingcpp
from typer.testing import CliRunner

from station.cli.main import app
from station.config.station_file import InferenceConfig
from station.domain.errors import InputError, OperationError
from station.inspection.reinspection import OfflineRecipe
from station.recipe.loading import load_recipe
from station.system.image_files import write_image
from tests.kit import plate, write_recipe
from tests.pictures import key_picture

PATTERN = {"step": "pattern", "image": "key.png"}


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)


def key_recipe(folder, **region):
    (folder / "patterns").mkdir()
    write_image(folder / "patterns" / "key.png", key_picture(0))
    for kind, frame in (("good", key_picture(30, (170, 110))), ("cut", key_picture(0, (20, 120)))):
        (folder / "images" / kind).mkdir(parents=True)
        write_image(folder / "images" / kind / "a.png", frame)
    return write_recipe(folder, region={"model": None, "rules": [], "steps": [PATTERN], **region})


def test_a_locator_can_be_tried_alone_but_the_line_refuses_it(tmp_path):
    recipe = key_recipe(tmp_path)
    done = inspect(tmp_path / "images", "-r", recipe, "--json")
    cut, good = map(json.loads, done.stdout.splitlines())
    assert (cut["reason"], cut["located"], good["verdict"]) == ("part_cut_off", [], "accept")
    assert (good["measurements"], good["positions"]) == ([], [])
    assert (*good["located"][0]["centre"], good["located"][0]["angle"]) == pytest.approx((170, 110, 30), abs=1.5)
    assert "The line does not run this recipe" in done.stderr
    with pytest.raises(InputError, match="nothing inspects this region"):
        load_recipe(recipe)


def test_a_region_without_tools_passes_only_in_a_trial(tmp_path):
    loaded = load_recipe(key_recipe(tmp_path), unfinished=True)
    as_on_line = OfflineRecipe(replace(loaded, is_unfinished=False), InferenceConfig())
    assert as_on_line.inspect({"top": key_picture()}).reason.is_fault


def test_each_step_and_the_work_of_the_tools_is_saved(tmp_path):
    searches = [{"line": [35, 3, 35, 27]}, {"line": [35, 73, 35, 49]}]
    width = {
        "tool": "distance",
        "name": "width",
        "between": searches,
        "unit": "px",
        "nominal": 44,
        "plus": 1,
        "minus": 1,
    }
    steps = [PATTERN, {"step": "ignore", "rectangle": [100, 0, 20, 20]}]
    recipe, folder = key_recipe(tmp_path, name="../key", steps=steps, tools=[width]), tmp_path / "steps"

    text = inspect(tmp_path / "images", "-r", recipe, "--save-steps", folder).stdout

    assert "measurement width: 44." in text and "turned by 30.0 degrees" in text
    names = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.png"))
    own = [f"good/a/___key-{ending}.png" for ending in ("1-pattern", "2-ignore", "tools")]
    assert names == ["cut/a/frame.png", *own, "good/a/frame.png"]
    located, _, tools = (cv2.imread(str(folder / name)).astype(int) for name in own)
    assert located.shape == tools.shape and not np.ptp(located, axis=2).any()
    assert (tools[..., 1] - np.maximum(tools[..., 0], tools[..., 2]) > 100).any()
    with pytest.raises(OperationError, match="not an empty folder"):
        inspect(tmp_path / "images", "-r", recipe, "--save-steps", folder)


def test_each_nest_shows_its_code_which_is_compared_with_the_serial(tmp_path):
    frame = plate(400, 200)
    write_image(tmp_path / "empty.png", frame)
    for left, text in ((40, "SN1"), (240, "SN2")):
        code = np.array(zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.DataMatrix).to_image(scale=6))
        frame[60 : 60 + len(code), left : left + code.shape[1]] = 50 + code // 2
    write_image(image := tmp_path / "tray.png", frame)
    places = [{"name": "left", "x": 0, "y": 0}, {"name": "right", "x": 200, "y": 0}]
    nests = {"empty_image": str(tmp_path / "empty.png"), "width": 200, "height": 200, "places": places}
    region = {"model": None, "rules": [], "tools": [{"tool": "code", "name": "serial", "equals_plc_serial": True}]}
    recipe = write_recipe(tmp_path, view={"nests": nests}, region=region)

    done = inspect(image, "-r", recipe, "--save-steps", tmp_path / "steps")
    assert "  accept  position right\n    code serial: 'SN2'" in done.stdout and "--serial" in done.stderr
    assert (tmp_path / "steps" / "tray" / "right-face-tools.png").is_file()
    positions = json.loads(inspect(image, "-r", recipe, "--serial", "SN1", "--json").stdout)["positions"]
    assert [each["reason"] for each in positions] == ["ok", "wrong_code"]
