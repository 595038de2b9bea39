import os

import pytest

from station.config.station_file import StationConfig, StationContext
from station.domain.errors import InputError
from station.line.recipes.loading import find_recipe_file
from station.recipe.loading import load_recipe

RECIPE = "{}\nviews: [{{name: a, camera: main, exposure_us: 100, regions: [{{name: r, model: casting}}]}}]\n"


def station_with(folder, **numbers):
    (folder / "recipes").mkdir(exist_ok=True)
    for name, number in numbers.items():
        (folder / "recipes" / f"{name}.yaml").write_bytes(RECIPE.format(f"deadline_ms: 500\n{number}").encode())
    return StationContext(
        folder, StationConfig(recipe="first", cameras={"main": {"transport": "emulator", "serial": "0"}})
    )


@pytest.mark.parametrize(
    "written",
    [
        *("number: 12", "number: 12\r", "number: 12  # 13", "number: 0xC", "number: 1_2", "number: 12.0"),
        *('"number": 12', "number:\n  12", "<<: {number: 12}", 'description: "a\nnumber: 5\n"\nnumber : 12'),
    ],
)
def test_a_shared_number_is_found_however_it_is_written(tmp_path, written):
    context = station_with(tmp_path, first="number: 12", second=written, third="number: 13")
    assert find_recipe_file(context, 13).stem == "third"
    with pytest.raises(InputError, match=r"first\.yaml and second\.yaml all have the number 12"):
        find_recipe_file(context, 12)


def test_an_unknown_number_names_the_files_that_do_not_load(tmp_path):
    with pytest.raises(InputError, match=r"second\.yaml.*unknown key"):
        find_recipe_file(station_with(tmp_path, first="number: 12", second="number: 13\nspeed: 1"), 14)


def test_an_edit_is_seen_although_the_size_and_the_time_stay(tmp_path):
    file = find_recipe_file(station_with(tmp_path, first="number: 12"), 12)
    before = file.stat()
    station_with(tmp_path, first="number: 13")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert load_recipe(file).recipe.number == 13
