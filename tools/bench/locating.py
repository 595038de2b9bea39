"""Measures the accuracy and the speed of the locator `pattern`.

    python -m tools.bench.locating [accuracy] [refusals] [screws] [castings] [speed] [--seed N] [--count N]

`screws` and `castings` read their folders under STATION_TEST_DATA. All other pictures are rendered.
"""

import argparse
import cmath
import math
import os
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from station.domain import Array, Fault, InputError, image_size
from station.vision.calibration import ShadingCorrection
from station.vision.geometry import RegionImage, transform_points
from station.vision.locators import PatternLocator
from station.vision.steps.cutting import frame_image
from tools.bench.exact_parts import Form, Paint, TestCamera, box, disc, polygon
from tools.bench.measuring import WIDE, region_of, tool_of, value_of

SIZE = (400, 360)
Drawing = tuple[Sequence[Form], Sequence[Form]]
"""The shapes that make up a part, and the holes in it."""


def _around(count: int, form: Callable[[complex, float], Form]) -> list[Form]:
    return [form(cmath.rect(1, 2 * math.pi * n / count), 360 * n / count) for n in range(count)]


_GEAR = [disc(0, 180), *_around(18, lambda turn, degrees: box(95 * turn, 24, 15, degrees))]
PARTS: dict[str, tuple[Drawing, int]] = {
    "L bracket": (([box(-30j, 200, 50), box(-75 + 10j, 50, 130)], [disc(70 - 30j, 20), disc(-75 + 50j, 20)]), 1),
    "plate with one hole": (([box(0, 220, 100)], [disc(70 + 20j, 22)]), 1),
    "washer with keyway": (([disc(0, 220)], [disc(0, 90), box(48, 24, 22)]), 1),
    "gear with keyway": ((_GEAR, [disc(0, 60), box(32, 20, 16)]), 1),
    "gear": ((_GEAR, [disc(0, 60)]), 18),
    "flange": (([disc(0, 220)], [disc(0, 70), *_around(6, lambda turn, _: disc(78 * turn, 22))]), 6),
    "nut": (([polygon(*(cmath.rect(100, n * math.pi / 3) for n in range(6)))], [disc(0, 90)]), 6),
    "bar": (([box(0, 230, 60)], []), 2),
    "washer": (([disc(0, 200)], [disc(0, 100)]), 0),
}
"""Each part, and the number of orientations in which it looks the same."""


def paints(drawing: Drawing, part: float, ground: float) -> list[Paint]:
    return [*((form, part) for form in drawing[0]), *((form, ground) for form in drawing[1])]


def taught(image: Array) -> PatternLocator:
    return PatternLocator(step="pattern", image="pattern").with_image(image)


def pose_errors(
    name: str, camera: TestCamera, levels: tuple[int, int], count: int, rng: np.random.Generator, *, belt: bool = False
) -> Array:
    """The error of each part's place in px and of its angle in degrees. Both are infinite if it was not found."""
    (drawing, orientations), ground = PARTS[name], levels[1]
    shading = ShadingCorrection(camera.calibration(), None, None, None)

    def take(shift: complex = 0, degrees: float = 0) -> Array:
        seed = int(rng.integers(1 << 30))
        frame = camera.take(ground, paints(drawing, *levels), shift=shift, degrees=degrees, seed=seed)
        return on_belt(frame, levels, rng) if belt else frame

    locator = taught(pattern := take())
    on_part = np.array([(0, 0), (-20, 0), (20, 0)]) + np.divide(camera.size, 2)
    in_region = transform_points(on_part, np.linalg.inv(locator.apply(frame_image(pattern, shading)).to_frame))
    errors = np.full((count, 2), np.inf)
    for error in errors:
        shift, degrees = complex(*rng.uniform(-40, 40, 2)), rng.uniform(0, 360)
        try:
            part = locator.apply(frame_image(take(shift, degrees), shading))
        except Fault:
            continue
        centre, left, right = camera.ideal(transform_points(in_region, part.to_frame) @ (1, 1j))
        turn = math.degrees(cmath.phase(right - left)) - degrees
        error[:] = abs(centre - shift), abs(math.remainder(turn, 360 / orientations)) if orientations else 0
    return errors


def on_belt(frame: Array, levels: tuple[int, int], rng: np.random.Generator) -> Array:
    """The frame with a woven ground, and with light that falls by 30% from one side to the other."""
    y, x = np.indices(frame.shape)
    weave = 8 * np.sin(x * 0.7 + rng.uniform(0, 7)) * np.sin(y * 0.6) + cv2.blur(rng.normal(0, 20, x.shape), (5, 5))
    is_ground = np.clip((frame - float(levels[0])) / (levels[1] - levels[0]), 0, 1)
    return np.clip((frame + weave * is_ground) * (1 - 0.3 * x / x.max()), 0, 255).astype(np.uint8)


def accuracy(rng: np.random.Generator, count: int) -> None:
    print("The largest errors on rendered parts at any angle, with noise, blur and lens distortion")
    for name in PARTS:
        line = f"  {name:22}"
        for belt in (False, True):
            each = []
            for levels in ((170, 40), (50, 210)):
                camera = TestCamera(SIZE, rng.uniform(0.6, 1.8), rng.uniform(1, 4), rng.uniform(-0.03, 0.03))
                each.append(pose_errors(name, camera, levels, count // 2, rng, belt=belt))
            errors = np.vstack(each)
            found = errors[np.isfinite(errors[:, 0])]
            line += "{}: {:.3f} px {:.3f} degrees, ".format("belt" if belt else "plain", *found.max(0, initial=0))
            line += f"{len(found)} of {len(errors)} found    "
        print(line, flush=True)


def outcome(locator: PatternLocator, frame: Array) -> str:
    try:
        locator.apply(RegionImage(frame))
    except Fault as fault:
        return fault.reason.name
    return "found"


def refusals(rng: np.random.Generator, count: int) -> None:
    print("Objects that passed as the pattern's part")
    camera, passed, tried = TestCamera(SIZE), Counter(), Counter()
    pictures = {name: camera.take(40, paints(drawing, 170, 40)) for name, (drawing, _) in PARTS.items()}

    def placed(picture: Array, scale: float = 1, shift: float = 0) -> Array:
        matrix = cv2.getRotationMatrix2D((SIZE[0] / 2, SIZE[1] / 2), rng.uniform(0, 360), scale)
        matrix[0, 2] += shift
        return cv2.warpAffine(picture, matrix, SIZE, borderValue=(40,))

    for name, picture in pictures.items():
        locator = taught(picture)
        for _ in range(count // 2):
            whole = placed(picture)
            left = cv2.boundingRect((whole > 100).view(np.uint8))[0]
            frames = {
                "cut off": whole[:, left + rng.integers(2, 60) :],
                "two parts": np.hstack([whole, placed(picture)]),
                f"15% smaller: {name}": placed(picture, 0.85),
                f"15% larger: {name}": placed(picture, 1.15),
            } | {f"a {other} as {name}": placed(pictures[other]) for other in pictures if other != name}
            if name in ("L bracket", "plate with one hole"):
                frames["mirrored"] = cv2.flip(whole, 1)
            for kind, frame in frames.items():
                tried[kind.partition(":")[0] if " as " not in kind else "another part"] += 1
                passed[kind] += outcome(locator, frame) == "found"
    print("  tried:", dict(tried), "\n  passed:", dict(+passed))


def _real(folder: str) -> dict[Path, Array]:
    files = sorted(Path(os.environ["STATION_TEST_DATA"], folder).glob("*/*.jp*g"))
    return {file: cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files}


def head_direction(image: Array) -> complex:
    """From the middle of a dark screw to its wider end. It does not use the locator."""
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    points = cv2.findNonZero((small < 0.6 * np.median(small)).view(np.uint8)).reshape(-1, 2) @ (1, 1j)
    points -= points.mean()
    axis = cmath.rect(1, cmath.phase((points**2).sum()) / 2)
    along, across = (points / axis).real, (points / axis).imag
    return axis if np.ptp(across[along > 0]) > np.ptp(across[along < 0]) else -axis


def screws(rng: np.random.Generator, count: int) -> None:
    images = _real("screw")
    heads = {file: head_direction(image) for file, image in images.items()}
    print(f"{len(images)} real screws, with each of some good ones as the pattern")
    for file in rng.permutation([file for file in images if file.parent.name == "good"])[: count // 2]:
        locator, turns, faults = taught(images[file]), [], []
        for other, image in images.items():
            try:
                (across, _, _), (down, _, _), _ = locator.apply(RegionImage(image)).to_frame
                turns.append(abs(math.degrees(cmath.phase(heads[other] / heads[file] / complex(across, down)))))
            except Fault as fault:
                faults.append(f"{other.name}: {fault}")
        aligned = sum(turn < 5 for turn in turns)
        print(f"  {file.name}: {aligned} head first, at most {max(turns):.1f} degrees off", *faults[:3], flush=True)

    tool, changes = tool_of("outline", measure="length", unit="px", **WIDE), []
    for image in images.values():
        padded, lengths = cv2.copyMakeBorder(image, *[80] * 4, cv2.BORDER_REPLICATE), []
        for degrees in (0, *rng.uniform(0, 360, 2)):
            matrix = cv2.getRotationMatrix2D((len(padded) / 2, len(padded) / 2), degrees, 1)
            turned = cv2.warpAffine(padded, matrix, image_size(padded), borderMode=cv2.BORDER_REPLICATE)
            parts = [found.part for found in locator.find_all(RegionImage(turned)) if found.part]
            lengths.append(value_of(tool, region_of(turned, image=parts[0])) if parts else math.nan)
        changes.append(100 * np.ptp(lengths) / lengths[0])
    figures = f"median {np.nanmedian(changes):.3f}%, worst {np.nanmax(changes):.3f}%"
    print(f"  The located screw's length at three angles: {figures}, {np.less(changes, 0.1).sum()} under 0.1%")


def castings(rng: np.random.Generator, count: int) -> None:
    images = _real("casting")
    print("Real castings, with each of some good ones as the pattern")
    for file in rng.permutation([file for file in images if file.parent.name == "ok_front"])[: count // 2]:
        try:
            locator = taught(images[file])
        except InputError as error:
            print(f"  {file.name}: {error}")
            continue
        print(f"  {file.name}:", dict(Counter(outcome(locator, image) for image in list(images.values())[::10])))


class PlainPyramidSearch:
    """Correlation at 72 angles in the image reduced 16 times. Each finer level tries three angles near the best."""

    LEVELS = 4

    def __init__(self, template: Array) -> None:
        self.templates = self._pyramid(template)
        self.coarse = {degrees: self._turned(self.templates[-1], degrees) for degrees in range(0, 360, 5)}

    def find(self, frame: Array) -> tuple[float, Array]:
        *finer, top = zip(self._pyramid(frame), self.templates, strict=True)
        _, place, degrees = max((*self._best(top[0], each), degrees) for degrees, each in self.coarse.items())
        corner, step = np.array(place), 5.0
        for image, template in reversed(finer):
            corner, step = np.maximum(2 * corner - 3, 0), step / 2
            window = image[corner[1] :, corner[0] :][: len(template) + 6, : len(template) + 6]
            angles = (degrees - step, degrees, degrees + step)
            _, place, degrees = max((*self._best(window, self._turned(template, each)), each) for each in angles)
            corner += place
        return degrees, corner

    def _pyramid(self, image: Array) -> list[Array]:
        levels = [image]
        for _ in range(self.LEVELS):
            levels.append(cv2.pyrDown(levels[-1]))
        return levels

    @staticmethod
    def _turned(template: Array, degrees: float) -> Array:
        matrix = cv2.getRotationMatrix2D((len(template) / 2 - 0.5,) * 2, degrees, 1)
        return cv2.warpAffine(template, matrix, image_size(template), borderMode=cv2.BORDER_REPLICATE)

    @staticmethod
    def _best(image: Array, template: Array) -> tuple[float, Sequence[int]]:
        return cv2.minMaxLoc(cv2.matchTemplate(image, template, cv2.TM_CCOEFF_NORMED))[1::2]


def speed(rng: np.random.Generator, count: int) -> None:
    cv2.setNumThreads(2)
    print("The median time to find and cut out a part in a 2448x2048 frame, and that of a plain pyramid search")
    noise = rng.normal(0, 2, (2048, 2448)).round().astype(np.int8)
    brackets = [("L bracket", scale) for scale in (1, 3, 6)]
    for name, scale in (*brackets, ("gear with keyway", 3), ("washer with keyway", 3)):
        small = TestCamera((280, 280), 0.5, 0).take(40, paints(PARTS[name][0], 170, 40))
        template = cv2.resize(small, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        searches, times = (taught(template), PlainPyramidSearch(template)), []
        for _ in range(count):
            matrix = cv2.getRotationMatrix2D((len(template) / 2,) * 2, rng.uniform(0, 360), 1)
            matrix[:, 2] += rng.uniform(50, 2000 - len(template), 2)
            frame = cv2.add(cv2.warpAffine(template, matrix, (2448, 2048), borderValue=(40,)), noise, dtype=cv2.CV_8U)
            start = time.perf_counter()
            searches[0].apply(RegionImage(frame))
            between = time.perf_counter()
            searches[1].find(frame)
            times.append((between - start, time.perf_counter() - between))
        own, plain = 1000 * np.median(times, 0)
        print(f"  {name + f', {220 * scale} px':30}{own:5.1f} ms {plain:6.1f} ms  ratio {own / plain:.3f}")


def main() -> None:
    trials = {each.__name__: each for each in (accuracy, refusals, screws, castings, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trials", nargs="*", default=list(trials), help=", ".join(trials))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=12)
    options = parser.parse_args()
    cv2.setNumThreads(1)
    for name in options.trials:
        trials[name](np.random.default_rng(options.seed), options.count)


if __name__ == "__main__":
    main()
