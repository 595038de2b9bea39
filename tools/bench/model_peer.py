"""Runs another of Station's models as a peer, such as a published network. Decoding is not timed."""

import json
import sys
import time
from pathlib import Path

import numpy as np

from station.config.station_file import InferenceConfig
from station.domain.arrays import Array
from station.domain.errors import InputError
from station.vision.decoding.tiling import Tile, tile_image
from station.vision.findings.settings import Tiles
from station.vision.models.loaded_model import LoadedModel, open_model
from station.vision.models.model_files import load_model


def _tiles(model: LoadedModel, piece: Array) -> list[Tile]:
    return tile_image(piece, model.input, Tiles()).tiles


def _timed(model: LoadedModel, pieces: Array) -> float:
    started = time.perf_counter()
    for piece in pieces:
        for tile in _tiles(model, piece):
            model.runner.run(tile.image)
    return 1000 * (time.perf_counter() - started)


def serve(job: Path, folder: Path, inference: InferenceConfig) -> None:
    parts = np.load(json.loads(job.read_text("utf-8"))["pieces"])
    model = open_model(load_model(folder / "manifest.yaml"), inference)
    if inference.device == "openvino" and model.onnx_runner:
        model.onnx_runner.prepare(1, *_tiles(model, parts[0][0])[0].image.shape)
    _timed(model, parts[0][:1])
    print("{}", flush=True)
    for request in map(json.loads, sys.stdin):
        times: list[float] = []
        end = time.perf_counter() + request["most_s"]
        for part in request["parts"]:
            if times and time.perf_counter() > end:
                break
            time.sleep(request["gap_s"])
            times.append(_timed(model, parts[part]))
        print(json.dumps({"ms": times, "found": 0}), flush=True)


if __name__ == "__main__":
    try:
        serve(Path(sys.argv[1]), Path(sys.argv[2]), InferenceConfig.model_validate({"device": sys.argv[3]}))
    except InputError as error:
        sys.exit(str(error))
