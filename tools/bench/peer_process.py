"""Runs each peer in its own process, and exchanges lines of JSON with it. peer_side/main.py is the other end."""

import json
import shutil
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from station.bench.figures import percentiles
from station.bench.processes import memory_mb
from station.bench.workload import Workload, regions_of
from station.domain.arrays import Array
from station.domain.errors import InputError
from station.recipe.loading import LoadedRecipe

_TURN_S = 2
_PIECE = 640, 1024
_NO_NETWORK = ["unshare", "-rn"]


@dataclass(frozen=True)
class PeerProcess:
    """A running peer, with the times that it has reported. `facts` go into the report as they are."""

    facts: dict[str, Any]
    process: "subprocess.Popen[str]"
    log: Path
    replies: defaultdict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))

    def take_turn(self, pace: str, parts: Sequence[int], gap_ms: float) -> None:
        self.replies[pace].append(self.ask(parts, gap_ms / 1000, _TURN_S))

    def report(self, station_paces: dict[str, Any]) -> dict[str, Any]:
        figures = compare_paces(station_paces, self.replies["one_by_one"], self.replies["idle_gaps"])
        return {**self.facts, "peak_mb": memory_mb([self.process.pid], peak=True), **figures}

    def ask(self, parts: Sequence[int], gap_s: float, most_s: float) -> dict[str, Any]:
        """Let the peer inspect the parts. It stops early after `most_s` seconds, but inspects at least one."""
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

    def _failure(self) -> InputError:
        last_lines = self.log.read_text("utf-8", "replace").strip().splitlines()[-1:] or ["it printed nothing"]
        return InputError(f"the peer failed: {last_lines[0][:300]}")


def compare_paces(
    ours: dict[str, Any], one_by_one: Sequence[dict[str, Any]], idle_gaps: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """Compare a peer with Station. A peer's calls cannot overlap, so one by one is also its full speed."""
    theirs = {"one_by_one": _peer_figures(one_by_one), "idle_gaps": _peer_figures(idle_gaps)}
    del theirs["idle_gaps"]["parts_per_s"]
    times_faster = {
        name: round(figures["latency_ms"]["p50"] / median_ms, 2)
        for name, figures in theirs.items()
        if (median_ms := ours[name]["latency_ms"]["p50"])
    }
    times_faster["flat_out"] = round(ours["flat_out"]["parts_per_s"] / theirs["one_by_one"]["parts_per_s"], 2)
    return {"paces": theirs, "times_faster": times_faster}


def _peer_figures(replies: Sequence[dict[str, Any]]) -> dict[str, Any]:
    times = [ms for reply in replies for ms in reply["ms"]]
    return {
        "parts": len(times),
        "objects_found": sum(reply["found"] for reply in replies),
        "latency_ms": percentiles(times),
        "parts_per_s": round(1000 * len(times) / sum(times), 3),
    }


def write_job(folder: Path, loaded_recipe: LoadedRecipe, workload: Workload, cache: Path) -> Path:
    """Write the regions, already cut, for the peers. The small regions of one part form one batch."""
    parts = [_pieces(regions_of(loaded_recipe, part.frames)) for part in workload.parts]
    if len({piece.shape for part in parts for piece in part}) > 1:
        raise InputError("a peer needs all regions in one size. Give that size with --size")
    pieces: Array = np.array(parts)
    np.save(folder / "pieces.npy", pieces)
    manifest = next(iter(loaded_recipe.models.values())).manifest
    job = {
        "task": manifest.task.name,
        "classes": len(manifest.classes),
        "defects": [len(part.result.defects) for part in workload.parts],
        "batch": pieces.shape[1] if pieces[0].size <= _PIECE[0] * _PIECE[1] else 1,
        "cache": str(cache.resolve()),
        "pieces": str(folder / "pieces.npy"),
    }
    (file := folder / "job.json").write_text(json.dumps(job), "utf-8")
    return file


def _pieces(regions: Sequence[Array]) -> list[Array]:
    """Cut a large region into pieces if it divides evenly. Unlike Station's tiles, they do not overlap."""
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
def fastest_peer(python: Path, script: Path, job: Path) -> Iterator[PeerProcess]:
    """Try each network in each runtime. Start the fastest in a new process, so that its memory can be measured."""
    for file in (python, script):
        if not file.is_file():
            raise InputError(f"{file}: no such file")
    isolation = _NO_NETWORK if _can_cut_network() else []
    command = [*isolation, str(python.absolute()), str(script.absolute())]
    with _started([*command, "trial", str(job)], job.parent, {}) as trial:
        facts = trial.answer()
    if not (timed := [run for run in facts["trial"] if "ms" in run]):
        raise InputError(f"the peer could not run in any runtime: {facts['trial'][0]['error']}")
    best = min(timed, key=lambda run: run["ms"])
    facts |= {"name": "{network} in {runtime}".format(**best), "network_cut_off": bool(isolation)}
    with _started([*command, "serve", str(job), best["network"], best["runtime"]], job.parent, facts) as peer:
        peer.answer()
        yield peer


@contextmanager
def model_as_peer(model: Path, device: str, job: Path) -> Iterator[PeerProcess]:
    command = [sys.executable, str(Path(__file__).with_name("model_peer.py")), str(job), str(model.resolve()), device]
    with _started(command, job.parent, {"name": f"{model.resolve().name} in {device}"}) as peer:
        peer.answer()
        yield peer


@contextmanager
def _started(command: Sequence[str], folder: Path, facts: dict[str, Any]) -> Iterator[PeerProcess]:
    log, pipe = folder / f"peer{len(list(folder.glob('*.log')))}.log", subprocess.PIPE
    try:
        with log.open("wb") as errors:
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, text=True)
    except OSError as error:
        raise InputError(f"{command[0]}: {error.strerror}") from error
    try:
        yield PeerProcess(facts, process, log)
    finally:
        process.kill()
        process.communicate()


def _can_cut_network() -> bool:
    if not shutil.which(_NO_NETWORK[0]):
        return False
    return subprocess.run([*_NO_NETWORK, "true"], capture_output=True, check=False).returncode == 0
