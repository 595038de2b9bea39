"""The peers' side of tools/bench/peers.py, which runs this script with the peers' own Python.

Ultralytics is under the AGPL, so nothing here imports Station, and Station imports nothing here.

    main.py export JOB                  fill the cache
    main.py trial JOB                   that too, then one line: each network's time in each runtime
    main.py serve JOB NETWORK RUNTIME   a line when loaded, then a line of times for each line that asks for parts
"""

import gc
import importlib
import json
import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

RUNTIMES = ("openvino-int8", "openvino", "onnxruntime-int8", "onnxruntime", "pytorch")
TRIAL_RUNS = 30
TRIAL_MS = 600
LEADERS = 4


@dataclass(frozen=True)
class Job:
    """`pieces` has the axes part, piece, row, column. `defects` is how many Station finds in each part."""

    task: str
    classes: int
    defects: list
    batch: int
    cache: Path
    pieces: np.ndarray

    @classmethod
    def read(cls, file):
        fields = json.loads(Path(file).read_text("utf-8"))
        return cls(**fields | {"cache": Path(fields["cache"]), "pieces": np.load(fields["pieces"])})

    @property
    def size(self):
        """Rows and columns, up to the networks' stride."""
        return tuple(-(-side // 32) * 32 for side in self.pieces.shape[2:])

    def batches(self, part):
        return self.pieces[part].reshape(-1, self.batch, *self.pieces.shape[2:])

    def folder(self, network):
        folder = self.cache / "{}-{}-classes-{}x{}x{}".format(network, self.classes, self.batch, *self.size)
        folder.mkdir(parents=True, exist_ok=True)
        return folder


def trial(library, job, network, runtime):
    """The least time. A runtime that fails is reported as that."""
    try:
        predict = library.load(job, network, runtime)
        times, first = [], job.batches(0)[:1]
        timed(predict, first, 0)
        while len(times) < 2 or (len(times) < TRIAL_RUNS and sum(times) < TRIAL_MS):
            times.append(timed(predict, first, 0)[0])
        outcome = {"ms": round(min(times) * len(job.batches(0)), 2)}
    except Exception as error:
        outcome = {"error": repr(error)[:300]}
    predict = None
    gc.collect()
    return {"network": network, "runtime": runtime, **outcome}


def timed(predict, batches, part):
    started = time.perf_counter()
    found = sum(predict(batch, (part, n)) for n, batch in enumerate(batches))
    return 1000 * (time.perf_counter() - started), found


def serve(job, predict, send):
    for part in range(len(job.pieces)):
        if part < 2 or job.defects[part]:
            timed(predict, job.batches(part), part)
    send({})
    for request in map(json.loads, sys.stdin):
        times, found, end = [], 0, time.perf_counter() + request["most_s"]
        for part in request["parts"]:
            if times and time.perf_counter() > end:
                break
            time.sleep(request["gap_s"])
            ms, objects = timed(predict, job.batches(part), part)
            times.append(ms)
            found += objects
        send({"ms": times, "found": found})


def main(action, job_file, *choice):
    # The libraries print as they please, so the answers get standard output to themselves.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", HF_HUB_OFFLINE="1")
    job = Job.read(job_file)
    library = importlib.import_module("with_anomalib" if job.task == "anomaly" else "with_ultralytics")

    def send(answer):
        print(json.dumps(answer), file=answers, flush=True)

    if action == "serve":
        serve(job, library.load(job, *choice), send)
        return
    for network in library.NETWORKS[job.task]:
        library.export(job, network)
    if action == "trial":
        runs = [trial(library, job, network, runtime) for network in library.NETWORKS[job.task] for runtime in RUNTIMES]
        # A slow spell can outlast one trial, so the leaders get a second.
        for run in sorted((run for run in runs if "ms" in run), key=lambda run: run["ms"])[:LEADERS]:
            run["ms"] = min(run["ms"], trial(library, job, run["network"], run["runtime"]).get("ms", run["ms"]))
        send({"library": library.VERSION, "trial": runs})


if __name__ == "__main__":
    main(*sys.argv[1:])
