import hashlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, strategies as st

from station.datasets.parts.assignment import assign_parts
from station.datasets.parts.folds import split_by_part
from station.datasets.parts.image_matching import MAX_IMAGES
from station.datasets.sample import Sample
from station.domain.errors import InputError
from station.sim.parts.spool import render_spool
from station.system.image_files import read_frame, write_image
from station.system.image_folders import read_parts_file


def listed(name, part=None, fold=None, digest=None):
    """Has no file, so it also shows that none is read."""
    return Sample(Path("/data/line7") / name, (8, 8), digest or name, "good", part=part, fold=fold)


def sample_of(path, frame):
    return Sample(path, frame.shape[::-1], hashlib.sha256(frame.tobytes()).hexdigest(), "good")


def saved(folder, frames):
    samples = [sample_of(folder / f"{n}.bmp", frame) for n, frame in enumerate(frames)]
    for sample, frame in zip(samples, frames, strict=True):
        write_image(sample.image, frame)
    return samples


def grouping(parts):
    """The parts as numbers, counted as they first appear."""
    numbers = {}
    return [numbers.setdefault(sample.part, len(numbers)) for sample in parts.samples]


def surface(seed, height=240, width=280):
    noise = np.random.default_rng(seed).standard_normal((height, width), np.float32)
    return 110 + 50 * cv2.GaussianBlur(noise, (0, 0), 1.5)


def shot(scene, seed, gain=1.0):
    noise = np.random.default_rng([1, seed]).standard_normal(scene.shape, np.float32)
    return np.clip(scene * gain + 1.5 * noise, 0, 255).astype(np.uint8)


def turned(scene, degrees):
    pose = cv2.getRotationMatrix2D((scene.shape[1] / 2, scene.shape[0] / 2), degrees, 1)
    return cv2.warpAffine(scene, pose, scene.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def test_parts_csv_comes_before_the_pattern():
    parts = assign_parts([listed("a_1", "x"), listed("a_2", "y")], pattern="a")
    assert ([sample.part for sample in parts.samples], parts.source) == (["x", "y"], "parts.csv")
    assert parts.notes == ["The part pattern is not used: parts.csv names every image's part."]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [(r"\d+", ["1", "1", "22"]), (r"(\w)\d+_(.)", ["a", "b", "b"]), ("^[^/]+", ["ok", "坏", "坏"])],
)
def test_the_pattern_sees_the_path_below_the_common_folder(pattern, names):
    parts = assign_parts([listed("ok/a1_x"), listed("坏/b1_y"), listed("坏/b22_x")], pattern=pattern)
    assert ([sample.part for sample in parts.samples], parts.source) == (names, "pattern")


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (r"\d", "b: .* no part in b, nor in 1 more"),
        (r"(\d)?$", "no part in b"),
        ("", "no part in a1"),
        ("(", "regular"),
    ],
)
def test_a_pattern_that_fails_is_an_error(pattern, message):
    with pytest.raises(InputError, match=message):
        assign_parts([listed("a1"), listed("b"), listed("c")], pattern=pattern)


def test_the_pattern_fills_the_gaps_in_parts_csv():
    samples = [listed("a1", "x"), listed("a2"), listed("b1"), listed("c1", "y"), listed("c2", "z"), listed("9", "z")]
    parts = assign_parts(samples, pattern="[a-z]")
    assert [sample.part for sample in parts.samples] == ["x", "x", "b", "y", "z", "z"]
    assert parts.notes == ["parts.csv names no part for 2 of 6 images. Their parts come from the pattern."]


def test_folds_that_cut_a_named_part_are_an_error():
    with pytest.raises(InputError, match="part a in more than one fold"):
        assign_parts([listed("a1", fold="1"), listed("a2", fold="2")], pattern="[a-z]")


def test_copies_are_one_part_in_one_fold_whatever_was_given():
    rows = [("x", "1", "copy"), ("y", "2", "copy"), ("y", "2", None), *[(name, "3", None) for name in "klm"]]
    parts = assign_parts([listed(str(n), *row) for n, row in enumerate(rows)])
    assert [(sample.part, sample.fold) for sample in parts.samples[:4]] == [("y", "2")] * 3 + [("k", "3")]
    assert [note[note.index("(") :] for note in parts.notes] == ["(from x to y).", "(from 1 to 2)."]


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 30)), max_size=25), st.booleans())
def test_no_given_part_and_no_picture_is_ever_on_two_sides(rows, with_folds):
    samples = [
        listed(str(n), f"part{part}", str(part % 4) if with_folds else None, f"digest{picture}")
        for n, (part, picture) in enumerate(rows)
    ]
    folds = split_by_part(assign_parts(samples).samples)
    given_part = {sample.image: sample.part for sample in samples}
    sides = [{key for member in fold for key in (member.digest, given_part[member.image])} for fold in folds.values()]
    assert sum(map(len, sides)) == len(set().union(*sides))


def test_a_part_is_found_again_however_it_was_shot(tmp_path):
    ways = [
        lambda scene: scene,
        lambda scene: scene[::-1, ::-1] * 0.4,
        lambda scene: scene[:, ::-1] * 1.9,
        lambda scene: scene[::-1][21:, :-13],
        lambda scene: turned(scene, 3.3)[:-9, 15:],
        lambda scene: turned(scene, -4.5)[:, ::-1] * np.linspace(0.5, 1.3, 280, dtype=np.float32),
    ]
    # Only two shots of each, so that no way is rescued by an easier one.
    frames = [shot(view(surface(n)), 2 * n + k) for n, way in enumerate(ways) for k, view in enumerate([ways[0], way])]
    calls = []
    parts = assign_parts(saved(tmp_path, frames), on_image=lambda: calls.append(1))
    assert grouping(parts) == [n // 2 for n in range(12)]
    assert (parts.source, len(calls)) == ("images", 12)
    (note,) = parts.notes
    assert all(words in note for words in ("from the surface", "too optimistic", "parts.csv", "--part-pattern"))


def test_parts_with_more_shots_than_the_shortlist_stay_whole(tmp_path):
    scenes = [turned(surface(n % 2, 90, 90), 3 * (n % 4 // 2)) for n in range(140)]
    assert grouping(assign_parts(saved(tmp_path, [shot(scene, n) for n, scene in enumerate(scenes)]))) == [0, 1] * 70


RADIUS = np.hypot(*np.mgrid[-120:120, -140:140])
RINGS = np.where(RADIUS % 30 < 8, 0.4, 1.3)
KNURL = 1 + 0.3 * np.outer(np.sin(np.arange(240) / 2.1), np.sin(np.arange(280) / 2.1))


@pytest.mark.parametrize(
    ("shape", "size", "images", "notes"),
    [(RINGS, 999, 8, 0), (1, 105, 8, 0), (KNURL, 105, 16, 1)],
    ids=["rings", "fixture", "knurl"],
)
def test_what_all_parts_share_does_not_make_them_one(tmp_path, shape, size, images, notes):
    scenes = [np.where(size > RADIUS, surface(n // 2) * shape, surface(99)) for n in range(images)]
    parts = assign_parts(saved(tmp_path, [shot(scene, n, 1 - n % 2 / 3) for n, scene in enumerate(scenes)]))
    assert grouping(parts) == [n // 2 for n in range(images)]
    assert len(parts.notes) == 1 + notes


def test_a_part_is_found_anywhere_in_a_large_frame(tmp_path):
    spools = [render_spool(seed)[0] for seed in range(3)]
    frames = [frame for spool in spools for frame in (spool, cv2.convertScaleAbs(spool[::-1, ::-1], alpha=0.7))]
    assert grouping(assign_parts(saved(tmp_path, frames))) == [0, 0, 1, 1, 2, 2]


def test_blank_tiny_and_narrow_images_beside_others(tmp_path):
    odd = [np.zeros((200, 200)), np.full((200, 200), 255), np.ones((1, 1)), np.ones((1, 1)), np.ones((2, 900))]
    small = [shot(surface(n, 30, 30), n) for n in range(40)]
    strips = [shot(surface(n // 2, 60, 9000), n) for n in range(4)]
    parts = assign_parts(saved(tmp_path, [frame.astype(np.uint8) for frame in (*odd, *small, *strips)]))
    assert grouping(parts) == [0, 1, 2, 2, *range(3, 44), 44, 44, 45, 45]


def test_the_images_fill_the_gaps_in_parts_csv_and_overrule_its_folds(tmp_path):
    samples = saved(tmp_path, [shot(surface(n // 2), n) for n in range(6)])
    rows = [("x", "1"), (None, "2"), ("y", "1"), ("z", "2"), (None, "3"), (None, "3")]
    parts = assign_parts([replace(s, part=part, fold=fold) for s, (part, fold) in zip(samples, rows, strict=True)])
    assert [sample.part for sample in parts.samples] == ["x", "x", "y", "z", "4.bmp", "4.bmp"]
    assert [sample.fold for sample in parts.samples] == list("111233")
    assert "1.bmp (from 2 to 1)" in parts.notes[2]


def test_a_part_that_swallows_the_set_is_reported(tmp_path):
    _, note = assign_parts(saved(tmp_path, [shot(surface(n // 17, 120, 120), n) for n in range(18)])).notes
    assert "has 17 of the 18 images" in note
    assert "--part-pattern" in note


@pytest.mark.parametrize(
    ("folders", "labels", "parts", "said"),
    [
        ("k1 k1 k2 k2 k3 k4", "good pit good pit good good", "001123", "Each of the 4 numbered folders, such as k1,"),
        ("ok/k1 pit/k1 ok/k2 pit/k2 ok/k3 ok/k4", "good pit good pit good good", "001123", "is kept in one fold"),
        ("d1/k1 d1/k1 d1/k2 d2/k3 d2/k4 d2", "good " * 6, "001234", "is kept in one fold"),
        ("k1 k1 k2 k2 k3 k3", "good " * 6, "012345", None),
        ("k1 k1 k2 k2 k3 k4", "pit pit good good good good", "012345", "nothing to split"),
        ("m1 m1 m2 m2 m3 m4", "m1 m1 m2 m2 m3 m4", "012345", None),
    ],
)
def test_numbered_folders_stay_in_one_fold(tmp_path, folders, labels, parts, said):
    samples = []
    for n, (folder, label) in enumerate(zip(folders.split(), labels.split(), strict=True)):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        write_image(path := tmp_path / folder / f"{n}.bmp", frame := shot(surface(n, 60, 60), n))
        samples.append(replace(sample_of(path, frame), label=label))
    found = assign_parts(samples)
    assert "".join(map(str, grouping(found))) == parts
    assert said in found.notes[0] if said else "numbered" not in found.notes[0]
    in_given_folds = assign_parts([replace(sample, fold=str(n % 2)) for n, sample in enumerate(samples)])
    assert grouping(in_given_folds) == list(range(6))


def test_too_many_images_are_refused_before_any_is_read():
    with pytest.raises(InputError, match="too many to compare"):
        assign_parts([listed("a")] * (MAX_IMAGES + 1))


@pytest.mark.slow
def test_real_tiles_are_grouped_as_listed(tiles):
    rows = {image: row["part"] for image, row in read_parts_file(tiles).items() if row["fold"] == "3"}
    found = grouping(assign_parts([sample_of(image, read_frame(image)) for image in rows]))
    assert len(Counter(zip(found, rows.values(), strict=True))) == len(set(found)) == len(set(rows.values()))


def test_names_that_differ_only_in_letter_case_are_one_part():
    parts = assign_parts([listed("a", "SN7", "A"), listed("b", "sn7", "\uff41"), listed("c", "SN8", "b")])
    assert [(sample.part, sample.fold) for sample in parts.samples] == [("SN7", "A"), ("SN7", "A"), ("SN8", "b")]
    assert "sn7 and SN7" in parts.notes[0]
    assert grouping(assign_parts([listed("K1_a"), listed("k1_b"), listed("k2_a")], pattern=r".\d")) == [0, 0, 1]
    with pytest.raises(InputError, match="more than one fold"):
        assign_parts([listed("a", "SN7", "1"), listed("b", "sn7", "2")])


@pytest.mark.parametrize("pattern", [None, ".+"])
def test_roboflow_copies_of_one_image_are_one_part(tmp_path, pattern):
    samples = []
    for n in range(6):
        write_image(path := tmp_path / f"cap{n // 3}_jpg.rf.{n:032x}.bmp", frame := shot(surface(n, 60, 60), n))
        samples.append(sample_of(path, frame))
    parts = assign_parts(samples, pattern=pattern)
    assert grouping(parts) == [0, 0, 0, 1, 1, 1]
    assert "4 such copies" in parts.notes[0]
