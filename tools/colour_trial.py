"""Measure whether taught models tell rust from oil of the same grey level, with colour images and with grey ones.

python tools/colour_trial.py FOLDER
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from station.domain import Array, as_grey
from station.system import write_image

SIDE, TAUGHT, UNSEEN, STEPS = 128, 80, 400, 200
RUST, OIL = np.array([0.7, 0.9, 1.25]), np.array([0.9, 1.0, 1.03])
"""The response of blue, green and red. Oil is a little yellow."""


def stained_plate(seed: int, *, rusty: bool) -> tuple[Array, Array]:
    """A ground steel plate as a Bayer camera shows it, and its stain. Rust and oil differ only in their hue."""
    rng = np.random.default_rng(seed)
    steel = rng.uniform(110, 150) + cv2.blur(rng.normal(0, 24, (SIDE, SIDE)), (5, 1))
    centre, axes = rng.integers(24, SIDE - 24, 2).tolist(), rng.integers(5, 18, 2).tolist()
    mask = cv2.ellipse(np.zeros((SIDE, SIDE), np.uint8), centre, axes, rng.uniform(0, 180), 0, 360, 255, -1)
    hue = (RUST if rusty else OIL) ** rng.uniform(0.6, 1.2)
    hue *= rng.uniform(0.6, 0.9) / (hue @ (0.114, 0.587, 0.299))
    cover = cv2.GaussianBlur(mask / 255, (0, 0), 1)[..., None]
    blue, mosaic, red = np.moveaxis(steel[..., None] * (1 + cover * (hue - 1)) * rng.normal(1, 0.015, 3), 2, 0)
    mosaic[::2, ::2], mosaic[1::2, 1::2] = red[::2, ::2], blue[1::2, 1::2]
    noisy = cv2.convertScaleAbs(mosaic + rng.normal(0, 2, mosaic.shape))
    return cv2.cvtColor(noisy, cv2.COLOR_BayerRGGB2BGR), mask


def write_plates(folder: Path, seeds: range, *, colour: bool, masks: bool) -> Path:
    """Every second plate is rusty. The oily ones are good parts."""
    for seed in seeds:
        image, mask = stained_plate(seed, rusty=bool(seed % 2))
        (own := folder / ("rust" if seed % 2 else "good")).mkdir(parents=True, exist_ok=True)
        write_image(own / f"{seed}.png", image if colour else as_grey(image))
        if masks and seed % 2:
            write_image(own / f"{seed}_mask.png", mask)
    return folder


def station(*arguments: object) -> str:
    command = [sys.executable, "-m", "station", *map(str, arguments)]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder for the images and the models")
    root = parser.parse_args().folder
    for name in ("colour", "grey"):
        out, colour = root / name, name == "colour"
        taught = write_plates(out / "plate", range(TAUGHT), colour=colour, masks=True)
        unseen = write_plates(out / "unseen", range(TAUGHT, TAUGHT + UNSEEN), colour=colour, masks=False)
        station("teach", taught, "--out", out, "--steps", STEPS, "--hold-out", 1, "--part-pattern", r"(\d+)\.png")
        for kind, folder in (("rusty", "rust"), ("oily", "good")):
            lines = station("inspect", unseen / folder, "--recipe", out / "recipes" / "plate.yaml", "--json")
            verdicts = [json.loads(line)["verdict"] for line in lines.splitlines()]
            print(f"{name}: {verdicts.count('accept')} of {len(verdicts)} {kind} plates were accepted", flush=True)


if __name__ == "__main__":
    main()
