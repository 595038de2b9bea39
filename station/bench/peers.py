"""Peers, each in a process of its own that answers a line of JSON with a line. tools/bench/peer_side/main.py is the other end."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from station.bench.processes import memory_mb
from station.bench.workload import Workload, regions_of
from station.domain.arrays import Array
from station.domain.errors import InputError
from station.recipe.loading import LoadedRecipe

_PIECE = 640, 1024
_NO_NETWORK = ["unshare", "-rn"]


@dataclass(frozen=True)
class Peer:
    """`facts` go into the report as they are."""

    facts: dict[str, Any]
    process: "subprocess.Popen[str]"
    log: Path

    def ask(self, parts: Sequence[int], gap_s: float, most_s: float) -> dict[str, Any]:
        """It stops early, after at least one part, when `most_s` are up."""
        assert self.process.stdin
        try:
            print(json.dumps({"parts": parts, "gap_s": gap_s, "most_s": most_s}), file=self.process.stdin, flush=True)
        except OSError:
            raise self._failure() from None
        return self.answer()

    def answer(self) -> dict[str, Any]:
        assert self.process.stdout
        try:
            return dict(json.loads(self.process.stdout.readline()))
        except (ValueError, TypeError):
            raise self._failure() from None

    def peak_mb(self) -> float | None:
        return memory_mb([self.process.pid], peak=True)

    def _failure(self) -> InputError:
        last_words = self.log.read_text("utf-8", "replace").strip().splitlines()[-1:] or ["it said nothing"]
        return InputError(f"the peer failed: {last_words[0][:300]}")


def write_job(folder: Path, loaded_recipe: LoadedRecipe, workload: Workload, cache: Path) -> Path:
    """The regions ready cut. Small ones of a part go as one batch."""
    parts = [_pieces(regions_of(loaded_recipe, specimen.frames)) for specimen in workload.specimens]
    if len({piece.shape for part in parts for piece in part}) > 1:
        raise InputError("a peer takes regions of one size; give --size")
    pieces: Array = np.array(parts)
    np.save(folder / "pieces.npy", pieces)
    manifest = next(iter(loaded_recipe.models.values())).manifest
    job = {
        "task": manifest.task,
        "classes": len(manifest.classes),
        "defects": [len(specimen.result.defects) for specimen in workload.specimens],
        "batch": pieces.shape[1] if pieces[0].size <= _PIECE[0] * _PIECE[1] else 1,
        "cache": str(cache.resolve()),
        "pieces": str(folder / "pieces.npy"),
    }
    (file := folder / "job.json").write_text(json.dumps(job), "utf-8")
    return file


def _pieces(regions: Sequence[Array]) -> list[Array]:
    """A large region goes in pieces if it divides evenly. They do not overlap, as Station's tiles must."""
    rows, columns = _PIECE
    pieces = []
    for region in regions:
        if region.shape[0] % rows or region.shape[1] % columns:
            pieces.append(region)
        else:
            bands = np.vsplit(region, region.shape[0] // rows)
            pieces += [piece for band in bands for piece in np.hsplit(band, region.shape[1] // columns)]
    return pieces


@contextmanager
def fastest_peer(python: Path, script: Path, job: Path) -> Iterator[Peer]:
    """The trial's winner starts afresh, so that its memory is its own."""
    for file in (python, script):
        if not file.is_file():
            raise InputError(f"{file}: no such file")
    isolation = _NO_NETWORK if _can_cut_network() else []
    command = [*isolation, str(python.absolute()), str(script.absolute())]
    with _started([*command, "trial", str(job)], job.parent, {}) as trial:
        facts = trial.answer()
    if not (timed := [run for run in facts["trial"] if "ms" in run]):
        raise InputError(f"the peer ran in no runtime: {facts['trial'][0]['error']}")
    best = min(timed, key=lambda run: run["ms"])
    facts |= {"name": "{network} in {runtime}".format(**best), "network_cut_off": bool(isolation)}
    with _started([*command, "serve", str(job), best["network"], best["runtime"]], job.parent, facts) as peer:
        peer.answer()
        yield peer


@contextmanager
def model_as_peer(model: Path, device: str, job: Path) -> Iterator[Peer]:
    command = [sys.executable, "-m", "station.bench.model_peer", str(job), str(model.resolve()), device]
    with _started(command, job.parent, {"name": f"{model.resolve().name} in {device}"}) as peer:
        peer.answer()
        yield peer


@contextmanager
def _started(command: Sequence[str], folder: Path, facts: dict[str, Any]) -> Iterator[Peer]:
    log, pipe = folder / f"peer{len(list(folder.glob('*.log')))}.log", subprocess.PIPE
    try:
        with log.open("wb") as errors:
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True)
    except OSError as error:
        raise InputError(f"{command[0]}: {error.strerror}") from error
    try:
        yield Peer(facts, process, log)
    finally:
        process.kill()
        process.communicate()


def _can_cut_network() -> bool:
    if not shutil.which(_NO_NETWORK[0]):
        return False
    return subprocess.run([*_NO_NETWORK, "true"], capture_output=True, check=False).returncode == 0
