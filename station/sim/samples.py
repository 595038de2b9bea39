"""Rendered parts as a labelled folder, for teaching and for trying the commands."""

import csv
from collections.abc import Iterator
from pathlib import Path

from station.core.errors import InputError
from station.core.images import PARTS_FILE, write_image
from station.core.manifest import GOOD
from station.sim.parts.spool import DEFECTS, render_spool

_SEEDS_PER_SET = 1_000_000


def label_of(index: int) -> str:
    """Every other part is good; the rest take the defects in turn."""
    return DEFECTS[index // 2 % len(DEFECTS)] if index % 2 else GOOD


def write_spools(folder: Path, count: int, seed: int, *, masks: bool = True) -> Iterator[Path]:
    """Write the frames, yielding each. Sets with different seeds share no part."""
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / PARTS_FILE).open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file", "part", "label", "source"])
        for index in range(count):
            label, part = label_of(index), f"spool{index:05}"
            frame, mask = render_spool(seed * _SEEDS_PER_SET + index, None if label == GOOD else label)
            path = folder / f"{part}_{label}.tiff"
            write_image(path, frame)
            if masks and label != GOOD:
                write_image(path.with_suffix(".png"), mask)
            table.writerow([path.name, part, label, "rendered"])
            yield path
