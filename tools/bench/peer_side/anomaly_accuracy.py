"""Score one of anomalib's models on a folder with a parts.csv, as a peer for the good-parts-only model.

Each fold is scored by a model fitted on good images of the other folds, at anomalib's default 256x256.
Prints the AUROC, pooled and by fold, and the median time per image as JSON. Run it from a virtual environment
of its own, without a network, once timm has fetched the backbone. OMP_NUM_THREADS sets the number of cores.
"""

import argparse
import csv
import json
import random
import time
from collections import Counter
from pathlib import Path
from statistics import median

import torch
from anomalib.data.utils import read_image
from anomalib.models import Padim, Patchcore
from sklearn.metrics import roc_auc_score


def spread_over_parts(rows, limit):
    """One image of every part, then a second of each, and so on."""
    taken, turns = Counter(), []
    for row in random.Random(0).sample(rows, len(rows)):
        taken[row["part"]] += 1
        turns.append((taken[row["part"]], row))
    return [row for _, row in sorted(turns, key=lambda turn: turn[0])[:limit]]


def load(peer, path):
    return peer.pre_processor.transform(read_image(path, as_tensor=True))[None]


def fit(options, rows):
    torch.manual_seed(0)
    if options.model == "padim":
        peer = Padim(backbone=options.backbone)
    else:
        peer = Patchcore(backbone=options.backbone, coreset_sampling_ratio=options.coreset)
    peer.model.train()
    peer.model.feature_extractor.eval()
    for row in spread_over_parts(rows, options.fit_images):
        peer.model(load(peer, options.folder / row["file"]))
    peer.fit()
    return peer.eval()


def score(peer, path):
    image = load(peer, path)
    wall, cpu = time.perf_counter(), time.process_time()
    value = float(peer.model(image).pred_score)
    return {"score": value, "ms": 1000 * (time.perf_counter() - wall), "cpu_ms": 1000 * (time.process_time() - cpu)}


def auroc(rows):
    bad = [row["label"] != "good" for row in rows]
    return round(roc_auc_score(bad, [row["score"] for row in rows]), 4) if len(set(bad)) == 2 else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", choices=["padim", "patchcore"])
    parser.add_argument("--backbone", default="resnet18", help="a timm name")
    parser.add_argument("--fit-images", type=int, help="fit on at most this many good images")
    parser.add_argument("--score-images", type=int, help="score at most this many images of a fold, for a timing")
    parser.add_argument("--coreset", type=float, default=0.1, help="the share of patches that PatchCore keeps")
    parser.add_argument("--folds", nargs="+", help="score only these folds")
    options = parser.parse_args()
    rows = list(csv.DictReader((options.folder / "parts.csv").read_text("utf-8-sig").splitlines()))
    folds = {}
    for fold in options.folds or sorted({row["fold"] for row in rows}):
        peer = fit(options, [row for row in rows if row["fold"] != fold and row["label"] == "good"])
        held_out = spread_over_parts([row for row in rows if row["fold"] == fold], options.score_images)
        folds[fold] = [row | score(peer, options.folder / row["file"]) for row in held_out]
    scored = [row for fold in folds.values() for row in fold]
    result = {"images": len(scored), "auroc": auroc(scored), "by_fold": {name: auroc(folds[name]) for name in folds}}
    times = {key: round(median(row[key] for row in scored), 1) for key in ("ms", "cpu_ms")}
    print(json.dumps(result | times | {"threads": torch.get_num_threads()}))


if __name__ == "__main__":
    with torch.no_grad():
        main()
