"""Export YOLO26n-sem as a peer for `station bench --peer`.

Ultralytics is under the AGPL, so run this from a virtual environment of its own, without a network.
The peer gets our task, which makes it a little faster: one grey channel, five defects and the background.
Its weights are untrained, which does not change its speed.
"""

import os
from pathlib import Path

os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0")

from ultralytics import YOLO, settings
from ultralytics.nn.tasks import SemanticSegmentationModel

settings.update(sync=False)
peer = YOLO("yolo26n-sem.yaml")
grey = SemanticSegmentationModel({**peer.model.yaml, "channels": 1}, ch=1, nc=6, verbose=False)
grey.args, grey.task = peer.model.args, peer.model.task
peer.model = grey
print(Path(peer.export(format="onnx", imgsz=(640, 1024), opset=17)).resolve())
