"""YOLO26n as it would be after training on the job: its classes, and one grey channel where Ultralytics allows that."""

import os
import shutil
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
import ultralytics
from ultralytics import YOLO, settings
from ultralytics.engine.exporter import Exporter

settings.update(sync=False)

VERSION = f"ultralytics {ultralytics.__version__}"
NETWORKS = {
    "segmentation": ("yolo26n-sem", "yolo26n-seg"),
    "instances": ("yolo26n-sem", "yolo26n-seg"),
    "boxes": ("yolo26n", "yolo26n-seg"),
    "classification": ("yolo26n-cls",),
}
_TASKS = {"yolo26n": "detect", "yolo26n-seg": "segment", "yolo26n-sem": "semantic", "yolo26n-cls": "classify"}
_FILES = {
    "pytorch": "peer.pt",
    "onnxruntime": "peer.onnx",
    "onnxruntime-int8": "peer_int8.onnx",
    "openvino": "peer_openvino_model",
    "openvino-int8": "peer_int8_openvino_model",
}
_MOST_OBJECTS = 10


def export(job, network):
    """By Ultralytics' own exporter. Only its reading of a data set is replaced, by the job's first part."""
    folder, task = job.folder(network), _TASKS[network]
    sample = torch.from_numpy(job.batches(0)[0].copy())[:, None].repeat(1, 3 if task == "classify" else 1, 1, 1)
    sample = torch.nn.functional.interpolate(sample, job.size)
    if not (folder / "peer.pt").exists():
        _untrained(network, job.classes + (task == "semantic"), sample).save(folder / "peer.pt")
    for runtime, name in _FILES.items():
        if not (folder / name).exists():
            options = {"format": "onnx" if "onnx" in runtime else "openvino", "imgsz": job.size, "batch": job.batch}
            calibration = patch.object(Exporter, "get_int8_calibration_dataloader", return_value=[{"img": sample}])
            with TemporaryDirectory(dir=folder) as scratch, calibration:
                peer = YOLO(shutil.copy(folder / "peer.pt", scratch))
                shutil.move(peer.export(**options, quantize=8 if "int8" in runtime else None), folder / name)


def _untrained(network, classes, sample):
    """Its batch norms are set from the sample, since otherwise the signal dies away and all scores are equal."""
    torch.manual_seed(0)
    peer = YOLO(f"{network}.yaml")
    channels = sample.shape[1]
    layout = {**peer.model.yaml, "channels": channels, "nc": classes}
    model = type(peer.model)(layout, ch=channels, nc=classes, verbose=False)
    model.args, model.task = peer.model.args, peer.model.task
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model.train()(sample / 255)
    peer.model, peer.ckpt = model.eval(), {}
    return peer


def load(job, network, runtime):
    """Untrained scores mean nothing, so a picture gets the threshold that leaves as many objects as Station finds."""
    task = _TASKS[network]
    peer = YOLO(job.folder(network) / _FILES[runtime], task=task)

    def images(batch):
        return [np.dstack([piece] * 3) if task == "classify" else piece[..., None] for piece in batch]

    peer.predict(images(job.batches(0)[0]), imgsz=job.size, batch=job.batch, device="cpu", conf=0.999, verbose=False)
    if runtime == "pytorch":
        torch.set_num_threads(os.cpu_count())  # Ultralytics leaves a core idle
    predictor, thresholds = peer.predictor, {}

    def run(batch, threshold, most):
        predictor.args.conf, predictor.args.max_det = threshold, most
        return predictor(images(batch))

    def predict(batch, key):
        part, number = key
        wanted = min(job.defects[part], _MOST_OBJECTS) if number == 0 and task in ("detect", "segment") else 0
        if wanted and key not in thresholds:
            scores = sorted(float(score) for each in run(batch, 1e-9, wanted) for score in each.boxes.conf)
            thresholds[key] = 0.999 * scores[-wanted:][0] if scores else 0.999
        return sum(len(each.boxes or ()) for each in run(batch, thresholds.get(key, 0.999), wanted or 1))

    return predict
