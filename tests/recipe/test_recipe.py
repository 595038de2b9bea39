import pytest
from hypothesis import given, strategies as st

from station.config.station_file import StationConfig, StationContext
from station.config.yaml_file import write_yaml
from station.domain.errors import InputError
from station.domain.reasons import Reason
from station.line.recipes.loading import read_release_status
from station.recipe.loading import find_recipe, load_recipe
from tests.kit import write_recipe


def problems_of(path):
    with pytest.raises(InputError) as raised:
        load_recipe(path)
    return raised.value.problems


def test_all_mistakes_are_reported_together_with_line_key_and_value(tmp_path):
    path = tmp_path / "bad.yaml"
    path.write_text(
        "number: 1\nnumber: 2\ndeadline_ms: soon\nviews:\n  - name: a\n    camera: main\n    exposure: 100\n"
        "    regions:\n      - name: r\n        model: x\n        steps:\n          - {step: resize, width: 3}\n"
    )
    text = "\n".join(problems_of(path))
    assert f"{path}:2: number: This key is repeated (value '2')" in text
    assert ":3: deadline_ms:" in text and "'soon'" in text
    assert ":7: views[0].exposure: This is an unknown key (value 100). Did you mean exposure_us?" in text
    assert ":12: views[0].regions[0].steps[0].width:" in text


@pytest.mark.parametrize(
    ("region", "words"),
    [
        ({"model": None}, "model"),
        ({"model": "absent"}, "no model 'absent'"),
        ({"rules": [{"class": "dent", "verdict": "reject"}]}, "no class 'dent'; it has pit, burr"),
        ({"rules": [{"class": "pit", "verdict": "accept"}]}, "would tolerate every pit"),
        ({"rules": [{"class": "pit", "verdict": "reject", "length_mm": 1}]}, "names no calibration"),
        ({"rules": [{"class": "pit", "verdict": "reject", "zone": "rim"}]}, "no zone 'rim'"),
        ({"rules": [{"class": "pit", "verdict": "reject", "area_px": True}]}, "area_px: The value must be a number"),
        ({"zones": {"rim": {"circle": [5, 5, True]}}}, "circle[2]: The value must be a number"),
        ({"zones": {"rim": {"polygon": [[5, 5]] * 3}}}, "encloses no area"),
        ({"steps": [{"step": "ignore", "polygon": [[0, 0], [5, 5], [9, 9]]}]}, "encloses no area"),
        ({"steps": [{"step": "frame", "min_width": 90, "max_width": 80}]}, "must not be larger than max_width"),
        ({"treshold": 0.5}, "Did you mean threshold?"),
        ({"steps": [{"step": "resize", "widht": 99}]}, "Did you mean width?"),
        ({"threshold": 1}, "less than 1"),
        ({"threshold": float("nan")}, "finite"),
        ({"threshold": 0.4, "doubt": 0.6}, "under the threshold"),
        ({"gates": {"min_brightness": 0}}, "at least 5"),
        ({"steps": [{"step": "clahe"}, {"step": "groove", "width_px": [5, 9]}]}, "before clahe"),
    ],
)
def test_an_unsafe_recipe_does_not_load(tmp_path, region, words):
    assert words in "\n".join(problems_of(write_recipe(tmp_path, region=region)))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("# 磁瓦\n---\n" + text + "\n\n").encode(),
    ],
)
def test_a_file_as_people_save_it_is_the_same_recipe(tmp_path, save):
    path = write_recipe(tmp_path)
    version = load_recipe(path).version
    path.write_bytes(save(path.read_text()))
    assert load_recipe(path).version == version


def test_the_version_follows_the_limits_and_the_model(tmp_path):
    first = load_recipe(write_recipe(tmp_path)).version
    second = load_recipe(write_recipe(tmp_path, region={"threshold": 0.4})).version
    manifest = tmp_path / "models/toy/manifest.yaml"
    manifest.write_text(manifest.read_text().replace("[pit, burr]", "[burr, pit]"))
    assert len({first, second, load_recipe(write_recipe(tmp_path)).version}) == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no settings"),
        ("a: " + "[" * 5000, "depth"),
        ("#" * 300_000, "256 KiB"),
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "50,000 values"),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
    ],
    ids=["empty", "deep", "large", "aliases", "tag"],
)
def test_limits_are_refused_by_name(tmp_path, text, words):
    (tmp_path / "r.yaml").write_text(text)
    assert words in problems_of(tmp_path / "r.yaml")[0]


@given(st.integers(0, 400), st.integers(0, 6), st.text(" \n\t:-[]{}&*!|>'\"#%@?,.0a", max_size=5))
def test_a_damaged_recipe_loads_or_names_its_file(tmp_path, at, cut, insert):
    path = write_recipe(tmp_path)
    text = path.read_text()
    at %= len(text)
    path.write_text(text[:at] + insert + text[at + cut :])
    try:
        assert load_recipe(path).recipe.views
    except InputError as error:
        assert all(problem.startswith(str(path)) for problem in error.problems)


def test_a_server_on_the_network_must_name_its_plc(tmp_path):
    cameras = {"main": {"transport": "emulator", "serial": "0815-0000"}}
    plc = {"link": "tcp_server", "address": "192.0.2.1"}
    write_yaml(tmp_path / "station.yaml", {"recipe": "x", "cameras": cameras, "plc": plc})
    with pytest.raises(InputError, match="writers"):
        StationContext.load(tmp_path)


def test_a_real_camera_bars_the_examples(tmp_path):
    context = StationContext(
        tmp_path, StationConfig(recipe="x", cameras={"main": {"transport": "usb", "serial": 40012345}})
    )
    spool, tile = (
        read_release_status(context, load_recipe(find_recipe(name))).blocking_fault
        for name in ("valve-spool", "magnetic-tile")
    )
    assert spool.reason == Reason.WRONG_CALIBRATION and "made for camera 0815-0000, not 40012345" in spool.detail
    assert tile.reason == Reason.UNRELEASED


@pytest.mark.parametrize("text", ["2024-13-45", "2024-01-02"])
def test_what_looks_like_a_date_is_text(tmp_path, text):
    path = write_recipe(tmp_path)
    path.write_text(f"{path.read_text()}description: {text}\n")
    assert load_recipe(path).recipe.description == text
