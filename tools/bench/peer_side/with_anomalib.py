"""anomalib's DFM, with its pre- and post-processing: one pass through three stages of ResNet-18, and little else."""

import os

import anomalib
import nncf
import numpy as np
import onnxruntime
import openvino
import torch
from anomalib.deploy import OpenVINOInferencer
from anomalib.models import Dfm
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

VERSION = f"anomalib {anomalib.__version__}"
NETWORKS = {"anomaly": ("dfm-resnet18",)}
_FILES = {
    "onnxruntime": "peer.onnx",
    "onnxruntime-int8": "peer_int8.onnx",
    "openvino": "peer.onnx",
    "openvino-int8": "peer_int8.xml",
}
_OUTPUTS = ["pred_score", "pred_label", "anomaly_map", "pred_mask"]


class _Whole(torch.nn.Module):
    def __init__(self, peer):
        super().__init__()
        self.peer = peer

    def forward(self, images):
        found = self.peer(images)
        return tuple(getattr(found, name) for name in _OUTPUTS)


class _Sample(CalibrationDataReader):
    def __init__(self, images):
        self._feeds = iter([{"input": images}])

    def get_next(self):
        return next(self._feeds, None)


def _as_input(batch):
    return OpenVINOInferencer.pre_process(np.repeat(batch[..., None], 3, axis=-1))


@torch.no_grad()
def _fitted(job):
    """On a few of the job's parts, which leaves DFM fewer components than real fitting would, and so less work."""
    peer = Dfm(backbone="resnet18", pre_trained=False, pre_processor=Dfm.configure_pre_processor(job.size))
    peer.model.train()
    peer.model.feature_extractor.eval()
    for part in (0, 1, 2, 3):
        images = torch.from_numpy(_as_input(job.batches(part % len(job.pieces))[0]))
        peer.model(peer.pre_processor(images.roll(part, -1)))
    peer.fit()
    # Validation would set these. Left as NaN, they switch the post-processing off.
    for name, value in peer.post_processor.named_buffers():
        value.fill_(0 if name.endswith("min") else 1000 if name.endswith("max") else 500)
    return _Whole(peer).eval()


def export(job, network):
    folder, sample = job.folder(network), np.ascontiguousarray(_as_input(job.batches(0)[0]))
    if (folder / "peer_int8.xml").exists():
        return
    whole, names = folder / "peer.onnx", {"input_names": ["input"], "output_names": _OUTPUTS}
    torch.onnx.export(_fitted(job), (torch.from_numpy(sample),), whole, dynamo=False, **names)
    only_convolutions = {
        "op_types_to_quantize": ["Conv", "Add", "Relu", "MaxPool"],
        "activation_type": QuantType.QUInt8,
    }
    quantize_static(whole, folder / "peer_int8.onnx", _Sample(sample), **only_convolutions)
    quantized = nncf.quantize(openvino.Core().read_model(whole), nncf.Dataset([sample]), subset_size=1)
    openvino.save_model(quantized, folder / "peer_int8.xml", compress_to_fp16=False)


def load(job, network, runtime):
    if runtime == "pytorch":
        peer = _fitted(job)
        run = torch.no_grad()(lambda batch: peer(torch.from_numpy(_as_input(batch))))
    elif runtime.startswith("openvino"):
        os.chdir(job.folder(network))  # it makes a cache where it stands
        inferencer = OpenVINOInferencer(_FILES[runtime], device="CPU")

        def run(batch):
            return inferencer.predict(np.repeat(batch[..., None], 3, axis=-1))
    else:
        session = onnxruntime.InferenceSession(job.folder(network) / _FILES[runtime])

        def run(batch):
            return session.run(None, {"input": np.ascontiguousarray(_as_input(batch))})

    def predict(batch, _key):
        run(batch)
        return 0

    return predict
