"""Times a recipe's network beside any ONNX file, in the same runtime and with the same settings."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from station.bench.figures import percentiles
from station.config.station_file import InferenceConfig
from station.domain.errors import InputError
from station.vision.decoding.tiling import tile_image
from station.vision.findings.settings import Tiles
from station.vision.models.loaded_model import open_model
from station.vision.models.model_files import ModelFiles
from station.vision.models.reference import reference_pattern
from station.vision.runtimes.onnx_runner import open_session

_ROUNDS, _RUNS = 8, 10


def compare_networks(model: ModelFiles, peer: Path, inference: InferenceConfig) -> dict[str, object]:
    """Time both at the peer's input size. They take turns, so that a slow moment affects both."""
    try:
        theirs = open_session(peer.read_bytes(), inference)
        shape = theirs.get_inputs()[0].shape
        pattern = reference_pattern(shape[3], shape[2])
        their_input = {theirs.get_inputs()[0].name: np.broadcast_to(pattern / np.float32(255), shape).copy()}
        theirs.run(None, their_input)
    except InputError:
        raise
    except Exception as error:  # the runtime's exceptions share no base class
        raise InputError(f"{peer}: needs an ONNX file with one float input of a fixed size: {error}") from error
    ours = open_model(model, inference)
    tiles = tile_image(pattern, ours.input, Tiles()).tiles
    our_times, their_times = [], []
    for _ in range(_ROUNDS):
        our_times += _timed(lambda: [ours.runner.run(tile.image) for tile in tiles])
        their_times += _timed(lambda: theirs.run(None, their_input))
    return {
        "peer": peer.name,
        "size": f"{shape[3]}x{shape[2]}",
        "network_ms": percentiles(our_times),
        "peer_ms": percentiles(their_times),
        "times_faster": round(float(np.median(their_times) / np.median(our_times)), 2),
    }


def _timed(run: Callable[[], object]) -> list[float]:
    run()
    times = []
    for _ in range(_RUNS):
        started = time.perf_counter()
        run()
        times.append((time.perf_counter() - started) * 1000)
    return times
