"""Defines the stations that a proof tests, and makes the images that their cameras see."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from station.config import STATION_FILE, InferenceConfig, LightProtocol, StationContext, YamlFile, write_yaml
from station.domain import Array, Frame, Verdict
from station.inspection import Pipeline
from station.prove.belt import LENIENT, STRICT, KnownImage, KnownTray, ProofBelt
from station.prove.trays import copy_tray_recipe
from station.recipe import Recipe, find_recipe, load_recipe
from station.sim.cameras import with_noise
from station.sim.demo import free_port
from station.sim.parts import render_spool
from station.system import Stopwatch
from station.vision.defects import EDGES
from station.vision.steps import cut_region

_IMAGE_SIZE = (96, 64)
_BELT_ROWS, _TRAY_RIM_PX = 4, 16
_LEAST_TRAY_INTERVAL_MS = 200
DEADLINE_PARTS = 5

_MODEL = "valve-spool"
_IMAGE_COUNTS = {None: 16, "dirt": 10, "roughness": 6}
_SEED = 5_000_000


@dataclass(frozen=True)
class StationSetup:
    """Describes one tested station: its cameras, its trigger, its light controller and its word order."""

    name: str
    families: tuple[str, ...]
    wired: bool
    light: LightProtocol
    word_order: str
    has_trays: bool = False

    def interval_ms(self, part_interval_ms: int) -> int:
        """A tray has four parts in a large colour frame, so it needs more time."""
        return max(part_interval_ms * 3 // 2, _LEAST_TRAY_INTERVAL_MS) if self.has_trays else part_interval_ms


STATION_SETUPS = (
    StationSetup("wired trigger, ace 2", ("ace2",), True, "dollar", "low_first"),
    StationSetup("Modbus trigger, ace GigE and ace USB", ("ace_gige", "ace_usb"), False, "gardasoft_rt", "high_first"),
    StationSetup("trays with four nests, ace 2 colour", ("ace2",), False, "dollar", "low_first", has_trays=True),
)


def write_station(folder: Path, setup: StationSetup, belt: ProofBelt, *, has_light: bool) -> StationContext:
    """Writes an ordinary station folder. A camera's name is the family that is simulated for it."""
    for number in (LENIENT, STRICT):
        recipe = _tray_recipe(folder, number, setup) if setup.has_trays else _recipe(number, setup.families)
        recipe["views"][0]["lights"] = [{"controller": "ring", "channel": 1, "intensity": 60}] * has_light
        timing = {"deadline_ms": DEADLINE_PARTS * belt.interval_ms, "span_ms": belt.span_ms}
        write_yaml(folder / "recipes" / f"recipe{number}.yaml", recipe | timing | {"interval_ms": belt.interval_ms})
    trigger = {"trigger": {"line": 1}} if setup.wired else {}
    plc = {"link": "tcp_server", "port": free_port(), "window_ms": belt.window_ms, "word_order": setup.word_order}
    settings = {
        "recipe": f"recipe{LENIENT}",
        "cameras": {
            family: {"transport": "emulator", "serial": f"0815-{n:04}", **trigger}
            for n, family in enumerate(setup.families)
        },
        "lights": {"ring": {"protocol": setup.light, "port": str(folder / "light.tty")}} if has_light else {},
        "plc": plc,
        "inference": {"threads": 2},
    }
    write_yaml(folder / STATION_FILE, settings)
    return StationContext.load(folder)


def frame_of(known: KnownImage) -> Array:
    """Returns what a camera delivers. The sensor's noise is only where nothing is inspected, so results stay exact."""
    image = known.image
    if isinstance(known, KnownTray):
        return np.hstack([with_noise(image[:, :_TRAY_RIM_PX]), image[:, _TRAY_RIM_PX:]])
    return np.vstack([image, with_noise(np.full((_BELT_ROWS, image.shape[1]), 40, np.uint8))])


def make_known_images(scratch: Path) -> tuple[KnownImage, ...]:
    """Cuts small images from rendered spools. It keeps those that the model gets right, as only the line is tested."""
    write_yaml(scratch / "trial.yaml", _recipe(STRICT, ("trial",)))
    pipeline = Pipeline(load_recipe(scratch / "trial.yaml"), InferenceConfig(threads=1))
    known: list[KnownImage] = []
    for defect, wanted in _IMAGE_COUNTS.items():
        goal = len(known) + wanted
        for image in _crops(defect):
            result = pipeline.inspect({"trial": Frame(image)}, Stopwatch())
            candidate = KnownImage(image, defect, result.score or 0)
            is_distinct = all(abs(candidate.score - other.score) > 1e-6 for other in known)
            kinds = {found.kind for found in result.defects}
            if result.verdict == candidate.correct_verdict(STRICT) and kinds == {defect} - {None} and is_distinct:
                known.append(candidate)
            if len(known) == goal:
                break
    assert {candidate.correct_verdict(STRICT) for candidate in known} == {
        Verdict.ACCEPT,
        Verdict.REJECT,
        Verdict.REWORK,
    }
    return tuple(known)


def _crops(defect: str | None) -> Iterator[Array]:
    steps = load_recipe(find_recipe(_MODEL)).recipe.views[0].regions[0].steps
    random, (width, height) = np.random.default_rng(0), _IMAGE_SIZE
    for seed in range(_SEED, _SEED + 20):
        frame, mask = render_spool(seed, defect)
        region_image = cut_region(frame, steps)[0]
        suitable = cv2.erode(region_image.cut_from(mask), np.ones((5, 5))) if defect else region_image.image > 60
        last_corner = np.subtract(region_image.size, _IMAGE_SIZE) - 32
        for y, x in random.permutation(np.argwhere(suitable))[:8]:
            left, top = np.clip((x - width // 2, y - height // 2), 32, last_corner)
            yield region_image.image[top : top + height, left : left + width].copy()


def _tray_recipe(folder: Path, number: int, setup: StationSetup) -> dict[str, Any]:
    recipe = YamlFile(copy_tray_recipe(folder, number)).read(Recipe).model_dump(mode="json", exclude_defaults=True)
    recipe["views"][0]["camera"] = setup.families[0]
    return recipe


def _recipe(number: int, cameras: tuple[str, ...]) -> dict[str, Any]:
    tolerated = {"area_px": 1e6} if number == LENIENT else {}
    region = {
        "name": "piece",
        "steps": [{"step": "rectangle", "x": 0, "y": 0, "width": _IMAGE_SIZE[0], "height": _IMAGE_SIZE[1]}],
        "model": _MODEL,
        # Roughness fills a whole image, and the lenient recipe must still be able to tolerate it.
        "measure_at_edges": list(EDGES),
        "gates": {"min_brightness": 30, "min_contrast": 1, "min_sharpness": 0.5},
        "rules": [{"class": "dirt", "verdict": "reject"}, {"class": "roughness", "verdict": "rework", **tolerated}],
    }
    views = [
        {"name": camera, "camera": camera, "exposure_us": 100, "regions": [deepcopy(region)]} for camera in cameras
    ]
    return {"number": number, "views": views}
