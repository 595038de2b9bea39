"""Prepares the recipe, the parts and the folder of a simulated line, for `demo` and `bench`."""

import logging
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from station.domain import InputError

if TYPE_CHECKING:
    from station.recipe import LoadedRecipe
    from station.sim.demo import PartFrames
    from station.sim.parts import RenderedSet


@dataclass(frozen=True)
class DemoInputs:
    """What a simulated line runs on. `samples` is None if the parts are photographs."""

    folder: Path
    file: Path
    loaded_recipe: "LoadedRecipe"
    parts: Iterator["PartFrames"]
    samples: "RenderedSet | None"


@contextmanager
def demo_inputs(recipe: str, images: Sequence[str] | None, keep: Path | None) -> Iterator[DemoInputs]:
    from station.app.logs import log_to_stderr
    from station.recipe import find_recipe, load_recipe
    from station.sim.demo import photographed_parts, rendered_parts
    from station.sim.parts import RenderedSet
    from station.system import find_images

    log_to_stderr(logging.WARNING)
    # The temporary folder must also be removed when a service manager or `timeout` ends the demo.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    # A script starts its background jobs with SIGINT ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    file = find_recipe(recipe)
    loaded_recipe, samples = load_recipe(file), None
    if images:
        parts = photographed_parts(find_images(images), [view.name for view in loaded_recipe.recipe.views])
    else:
        try:
            parts = rendered_parts(samples := RenderedSet.of(file))
        except InputError as error:
            raise InputError(f"{error}. Give images of parts with --images") from error
    with tempfile.TemporaryDirectory(prefix="station-demo-") as scratch:
        yield DemoInputs(keep or Path(scratch), file, loaded_recipe, parts, samples)


def describe_camera(loaded_recipe: "LoadedRecipe") -> str:
    scans = any(view.line_scan for view in loaded_recipe.recipe.views)
    return "a simulated line-scan camera" if scans else "an emulated camera"
