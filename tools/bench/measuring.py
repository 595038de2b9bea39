"""Measures the accuracy and the speed of the measuring tools and of the code reader.

    python -m tools.bench.measuring [accuracy] [holes] [screws] [codes] [speed] [--seed N] [--count N]

`screws` reads the folder `screw` under STATION_TEST_DATA. All other pictures are rendered.
"""

import argparse
import cmath
import math
import os
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np

from station.config import InferenceConfig, write_yaml
from station.domain import Array, Frame, Verdict, image_size
from station.inspection import Pipeline
from station.recipe import Region, load_recipe
from station.system import Stopwatch
from station.vision import InspectedRegion, ViewSettings
from station.vision.calibration import Calibration
from station.vision.geometry import RegionImage, shift_and_scale, warp_image
from station.vision.geometry.transforms import rotation
from station.vision.tools import RecipeTool
from tools.bench.exact_parts import MM_PER_PIXEL, Paint, TestCamera, box, code_picture, disc, polygon

VIEW = ViewSettings(name="top", camera="top", exposure_us=100)
WIDE = {"nominal": 1000, "plus": 1e6, "minus": 999}
HOLES = (-90 - 40j, -90 + 40j, -30 - 40j, -30 + 40j)
HOLE_PX = 24
SIZE = (560, 480)
MARGIN_PX = 20


def tool_of(tool: str, **keys: object) -> RecipeTool:
    return Region.model_validate({"name": "part", "tools": [{"tool": tool, "name": tool, **keys}]}).tools[0]


def region_of(
    frame: Array, calibration: Calibration | None = None, image: RegionImage | None = None
) -> InspectedRegion:
    return InspectedRegion(VIEW, "part", image or RegionImage(frame), image_size(frame), calibration=calibration)


def value_of(tool: RecipeTool, region: InspectedRegion) -> float:
    value = tool.inspect(region).measurements[0].value
    return math.nan if value is None else value


def plate(part: float, ground: float, length: float = 280, width: float = 150, bore: float = 60) -> list[Paint]:
    """A plate with four holes, a bore, and one corner cut off at 45 degrees."""
    right, top = length / 2, -width / 2
    corners = [-right + top * 1j, right - 50 + top * 1j, right + (top + 50) * 1j, right - top * 1j, -right - top * 1j]
    return [
        (polygon(*corners), part),
        (disc(50 + 10j, bore), ground),
        *((disc(each, HOLE_PX), ground) for each in HOLES),
    ]


def plate_tools() -> dict[str, dict[str, Any]]:
    """The keys of the tools for a region in which the plate lies upright, with a margin around it."""
    centre = complex(140 + MARGIN_PX, 75 + MARGIN_PX)

    def line(middle: complex, across: complex, width: int = 40) -> dict[str, object]:
        start, end = centre + middle - across, centre + middle + across
        return {"line": [start.real, start.imag, end.real, end.imag], "width_px": width}

    def circle(middle: complex, diameter: float) -> dict[str, object]:
        return {"circle": [(centre + middle).real, (centre + middle).imag, diameter / 2], "search_px": 6}

    corner = [line(-75j, 9j, 120), line(115 - 50j, 6 - 6j, 50)]
    tools = {
        "distance_along": {"tool": "distance", "between": [line(-140 + 25j, 9), line(140 + 25j, -9)]},
        "distance_across": {"tool": "distance", "between": [line(-75j, 9j), line(75j, 9j)]},
        "distance_of_holes": {"tool": "distance", "between": [circle(HOLES[0], 24), circle(HOLES[3], 24)]},
        "diameter_of_bore": {"tool": "circle", **circle(50 + 10j, 60)},
        "diameter_of_hole": {"tool": "circle", **circle(HOLES[1], HOLE_PX)},
        "outline_length": {"tool": "outline", "measure": "length"},
        "outline_width": {"tool": "outline", "measure": "width"},
        "outline_area": {"tool": "outline", "measure": "area"},
        "angle": {"tool": "angle", "between": corner, "nominal": 135, "plus": 1, "minus": 1},
    }
    return {name: WIDE | {"name": name} | keys for name, keys in tools.items()}


def plate_pipeline(folder: Path, camera: TestCamera, part: float, ground: float, *, deep: bool = False) -> Pipeline:
    """A recipe that finds the plate by a picture of a perfect one, and then measures it in millimetres."""
    pattern = folder / "plate.png"
    cv2.imwrite(str(pattern), camera.take(ground, plate(part, ground), deep=deep))
    write_yaml(folder / "lens.yaml", camera.calibration().model_dump(mode="json", exclude_defaults=True))
    region = {"name": "part", "steps": [{"step": "pattern", "image": str(pattern), "margin_px": MARGIN_PX}]}
    # The rendered plate has no texture, so a soft one has hardly any fine detail.
    region |= {"gates": {"min_sharpness": 0.5, "max_noise": 0.9}, "tools": list(plate_tools().values())}
    view = VIEW.model_dump(exclude_defaults=True) | {"calibration": str(folder / "lens.yaml"), "regions": [region]}
    write_yaml(folder / "plate.yaml", {"number": 1, "views": [view | {"pixel_format": "Mono12" if deep else "Mono8"}]})
    return Pipeline(load_recipe(folder / "plate.yaml"), InferenceConfig())


def plate_errors(rng: np.random.Generator, folder: Path, plates: int, *, dark: bool, deep: bool) -> Iterator[Array]:
    """For one random camera, the error of each tool on each of some plates. The whole pipeline inspects them."""
    camera = TestCamera(SIZE, *rng.uniform((0.6, 1, -0.03, -0.01), (1.8, 4, 0.03, 0.01)))
    part, ground = (50, 210) if dark else (170, 40)
    pipeline = plate_pipeline(folder, camera, part, ground, deep=deep)
    for _ in range(plates):
        length, width, bore = np.array([280, 150, 60]) + rng.uniform(-1.5, 1.5, 3)
        pose = {"shift": complex(*rng.uniform(-45, 45, 2)), "degrees": rng.uniform(0, 360)}
        paints = plate(part, ground, length, width, bore)
        frame = camera.take(ground, paints, **pose, seed=rng.integers(1 << 30), deep=deep)
        result = pipeline.inspect({VIEW.name: Frame(frame)}, Stopwatch())
        if result.verdict != Verdict.ACCEPT:
            print(" ", result.detail)
        truth = [length, width, abs(HOLES[0] - HOLES[3]), bore, HOLE_PX, length, width, length * width - 1250, 135]
        values = np.array([each.value for each in result.measurements] or [None] * len(truth), float)
        errors = values / [*[MM_PER_PIXEL] * 7, MM_PER_PIXEL**2, 1] - truth
        errors[7] *= 100 / truth[7]
        yield errors


def accuracy(rng: np.random.Generator, count: int) -> None:
    print("Errors on rendered plates at any angle, in px (the angle in degrees, and the area in percent)")
    errors = []
    with TemporaryDirectory() as folder:
        for number in range(math.ceil(count / 5)):
            errors += plate_errors(rng, Path(folder), 5, dark=number % 2 == 0, deep=number % 3 == 0)
    for name, each in zip(plate_tools(), np.transpose(errors), strict=True):
        figures = f"mean {np.nanmean(each):+.3f}  deviation {np.nanstd(each):.3f}  worst {np.nanmax(np.abs(each)):.3f}"
        print(f"  {name:22}{figures}  not measured {np.isnan(each).sum()} of {len(each)}")


def false_holes(rng: np.random.Generator, part: float, ground: float) -> dict[str, list[Paint]]:
    """What may stand at the place of the fourth hole."""
    at, turn, hole = HOLES[3], cmath.rect(1, rng.uniform(0, 7)), (disc(HOLES[3], HOLE_PX), ground)

    def between(low: float, high: float) -> float:
        return part + (ground - part) * rng.uniform(low, high)

    lumps = [disc(at + 7 * turn * cmath.rect(1, n * 2.1), rng.uniform(12, 18)) for n in range(3)]
    return {
        "nothing": [],
        "a speck": [(disc(at, rng.uniform(2, 12)), ground)],
        "a lump of dirt": [(each, ground) for each in lumps],
        "a round stain": [(disc(at, HOLE_PX), between(0.2, 0.85))],
        "round dirt or glare beyond the ground's level": [(disc(at, HOLE_PX), between(1.12, 1.25))],
        "soft glare or shadow": [(disc(at, 36 - 2.4 * n), between(n / 10, n / 10)) for n in range(1, 11)],
        "a half-drilled hole": [(disc(at, HOLE_PX), between(0.3, 0.8)), (disc(at, rng.uniform(0, 16)), ground)],
        "a half-blocked hole": [
            hole,
            (box(at + turn * rng.uniform(10, 17), 20, 26, math.degrees(cmath.phase(turn))), part),
        ],
        "a chip in the hole": [hole, (disc(at + turn * rng.uniform(0, 6), rng.uniform(8, 12)), part)],
        "a ring": [hole, (disc(at, rng.uniform(14, 19)), part)],
        "a hole merged with another": [(disc(HOLES[2] + turn * rng.uniform(8, 23), HOLE_PX), ground)],
        "a notch": [(disc(at.real + 1j * rng.uniform(64, 75), HOLE_PX), ground)],
        "a hole cut open to the edge": [hole, (box(at + 20j, rng.uniform(4, 12), 40), ground)],
        "a small hole": [(disc(at, rng.uniform(16, 21.7)), ground)],
        "a large hole": [(disc(at, rng.uniform(26.3, 36)), ground)],
        "a square": [(box(at, 21.3, 21.3, rng.uniform(0, 90)), ground)],
        "a slot": [(disc(at + turn * step, 20), ground) for step in range(-4, 5)],
    }


def holes(rng: np.random.Generator, count: int) -> None:
    print("Parts that passed as having four holes")
    passed: Counter[str] = Counter()
    for number in range(count):
        part, ground = (170, 40) if number % 2 else (50, 210)
        camera = TestCamera((340, 340), rng.uniform(0.6, 1.8), rng.uniform(1, 6))
        polarity = "dark" if ground < part else "bright"
        tool = tool_of("count", polarity=polarity, diameter=[22, 26], unit="px", nominal=4)
        good = plate(part, ground)
        parts = {"four holes": good} | {name: good[:-1] + each for name, each in false_holes(rng, part, ground).items()}
        for name, paints in parts.items():
            frame = camera.take(ground, paints, degrees=rng.uniform(0, 360), seed=rng.integers(1 << 30))
            passed[name] += value_of(tool, region_of(frame)) == 4
    for name, times in passed.items():
        print(f"  {name if name == 'four holes' else 'three holes and ' + name:62}{times} of {count}")


def screws(rng: np.random.Generator, count: int) -> None:
    tool, changes, angles = tool_of("outline", measure="length", unit="px", **WIDE), {}, 6
    files = sorted(Path(os.environ["STATION_TEST_DATA"], "screw").glob("*/*.jpg"))
    for file in files:
        # The border keeps the turned screw inside the picture.
        image = cv2.copyMakeBorder(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), *[80] * 4, cv2.BORDER_REPLICATE)
        lengths = []
        for degrees in (0, *rng.uniform(0, 360, angles)):
            matrix = cv2.getRotationMatrix2D((len(image) / 2, len(image) / 2), degrees, 1)
            turned = cv2.warpAffine(image, matrix, image_size(image), borderMode=cv2.BORDER_REPLICATE)
            lengths.append(value_of(tool, region_of(turned)))
        changes[file.name] = 100 * np.ptp(lengths) / lengths[0]
    each = np.array(list(changes.values()))
    print(f"The length of {len(files)} real screws, each also turned to {angles} angles: largest less smallest value")
    print(f"  median {np.nanmedian(each):.3f}%  worst {np.nanmax(each):.3f}%  not measured {np.isnan(each).sum()}")
    print(f"  under 0.1%: {np.less(each, 0.1).sum()}, and the worst is {max(changes, key=changes.__getitem__)}")


def codes(rng: np.random.Generator, count: int) -> None:
    print("Rendered codes at any angle, half of them bright on dark")
    tool = tool_of("code")
    kinds = {
        "DataMatrix": ("DataMatrix", (3, 8), (0, 0)),
        "DataMatrix of dots": ("DataMatrix", (6, 10), (0.55, 1)),
        "QR": ("QRCode", (3, 8), (0, 0)),
        "Code 128": ("Code128", (2, 2.6), (0, 0)),
    }
    for name, (kind, cells, dots) in kinds.items():
        outcomes, times = Counter(), []
        for number in range(count):
            text, levels = f"SN{rng.integers(10**7, 10**8)}", (190, 60) if number % 2 else (50, 170)
            picture = code_picture(
                text, kind, cell=rng.uniform(*cells), degrees=rng.uniform(0, 360), dots=rng.uniform(*dots),
                levels=levels, noise=rng.uniform(1, 8), size=340, seed=number,
            )  # fmt: skip
            start = time.process_time()
            read = tool.inspect(region_of(picture)).codes[0].text
            times.append(1000 * (time.process_time() - start))
            outcomes["read" if read == text else "not read" if read is None else "wrong"] += 1
        print(f"  {name:20}{dict(outcomes)}  median {np.median(times):.1f} ms, longest {max(times):.1f} ms")


def speed(rng: np.random.Generator, count: int) -> None:
    camera = TestCamera(SIZE, barrel=0.03)
    to_frame = shift_and_scale(SIZE[0] / 2, SIZE[1] / 2) @ rotation(math.radians(30)) @ shift_and_scale(-160, -95)
    frame = camera.take(40, plate(170, 40), degrees=30)
    image = RegionImage(warp_image(frame, to_frame, (320, 190), cv2.INTER_LINEAR), to_frame)
    region = region_of(frame, camera.calibration(), image)
    in_colour = replace(region, region_image=region.region_image.with_pixels(cv2.merge([region.image] * 3)))
    jobs = {name: (tool_of(**keys), region) for name, keys in plate_tools().items()}
    jobs["count of holes"] = tool_of("count", polarity="dark", diameter=[1.1, 1.3], nominal=4), region
    jobs["count of blobs"] = tool_of("count", of="blobs", polarity="dark", diameter=[1, 1.4], nominal=4), region
    jobs["colour"] = tool_of("colour", area={"circle": [160, 95, 30]}, nominal=[170] * 3, plus=5), in_colour
    print("The time of one measurement in a region of {}x{} px, with lens correction".format(*region.region_image.size))
    for name, (tool, each) in jobs.items():
        assert not math.isnan(value_of(tool, each))
        times = []
        for _ in range(10 * count):
            start = time.thread_time()
            tool.inspect(each)
            times.append(1000 * (time.thread_time() - start))
        print(f"  {name:22}median {np.median(times):.3f} ms")


def main() -> None:
    trials = {each.__name__: each for each in (accuracy, holes, screws, codes, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="*", default=list(trials), help=", ".join(trials))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=60)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in options.trials:
        trials[name](np.random.default_rng(options.seed), options.count)


if __name__ == "__main__":
    main()
