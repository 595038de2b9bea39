"""Stations and labelled plates for the release gate. On them, a pit is darker than 30 and a burr brighter than 225."""

import csv
from dataclasses import replace
from functools import cache

import numpy as np

from station.config.station_file import StationContext
from station.config.yaml_file import write_yaml
from station.operations.recipes import release
from station.quality.appearance.fitting import fit_appearance_check
from station.quality.appearance.regions import GoodRegion
from station.quality.appearance.saving import save_appearance_check
from station.quality.perturbations import defocused, faded
from station.quality.release.aims import ReleaseAims
from station.recipe.schema import Region
from station.system.image_files import write_image
from tests.kit import plate, region_of

PIT, BURR = (20, 20, 12, 8, 5), (30, 20, 10, 10, 255)
FAINT, MISSED = (20, 20, 12, 8, 24), (20, 20, 9, 9, 50)
"""A threshold of 0.7 lets the first through, and the model never finds the second."""
LOOSE = ReleaseAims(escape_rate=0.4, false_reject_rate=0.4)
"""Six parts of each sort are enough to show these."""


def station_in(folder, transport="emulator", serial="0815-0000", **camera):
    cameras = {"main": {"transport": transport, "serial": serial, **camera}}
    settings = {"inference": {"threads": 1}, "evidence": {"accepts_one_in": 1, "min_free_mb": 100}}
    write_yaml(folder / "station.yaml", {"recipe": "plate", "cameras": cameras, **settings})
    return StationContext.load(folder)


def trained_on(context, *digests):
    """Gives the toy model what teaching would: a list of its images, and an appearance check."""
    (context.folder / "models" / "toy" / "seen.txt").write_text("\n".join(["0" * 32, *digests]))
    save_appearance_check(lenient_check(), Region.model_validate(region_of()), context.folder / "models" / "toy")


@cache
def lenient_check():
    """Its good parts had marks where the tests put theirs, so that the model alone decides on those."""
    marks = [(), (PIT,), (FAINT,), (MISSED,), (BURR,)]
    frames = [faded(small(*marks[n % 5], seed=900 + n), 0.6 + 0.05 * (n % 13)) for n in range(40)]
    regions = [GoodRegion(defocused(frame, n % 4 / 2), (96, 80), str(n)) for n, frame in enumerate(frames)]
    return replace(fit_appearance_check(regions).check, sizes=np.array([(16, 16), (4096, 4096)])).to_bytes()


def small(*marks, seed):
    return plate(96, 80, *marks, seed=seed)


def write_parts(folder, frames, source=""):
    """`frames` are given as file name, part, label and pixels."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "parts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "part", "label", "source"), *((*row[:3], source) for row in frames)])
    for name, _, _, frame in frames:
        write_image(folder / name, frame)
    return release.read_release_images(folder)


def labelled(folder, good=6, defects=(PIT,) * 6, source=""):
    frames = [(f"good{n}.png", f"g{n}", "good", small(seed=n)) for n in range(good)]
    frames += [(f"bad{n}.png", f"b{n}", "flaw", small(mark, seed=100 + n)) for n, mark in enumerate(defects)]
    return write_parts(folder, frames, source)
