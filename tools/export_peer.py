"""Export YOLO26n-sem at 1024x640, as peers for `station bench --peer`.

Ultralytics is under the AGPL, so run this from a virtual environment of its own, without a network.
One file is the network as published. The other is cut down to our task, which makes it faster: one grey channel,
five defects and the background. The weights are untrained, which does not change the speed.
"""

import os
from pathlib import Path

os.environ.update(ORT_DISABLE_TELEMETRY="1", YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0")

from ultralytics import YOLO, settings
from ultralytics.nn.tasks import SemanticSegmentationModel

settings.update(sync=False)
for name, changes in (("published", {}), ("grey", {"channels": 1, "nc": 6})):
    peer = YOLO("yolo26n-sem.yaml")
    layout = {"channels": 3, **peer.model.yaml, **changes}
    network = SemanticSegmentationModel(layout, ch=layout["channels"], nc=layout["nc"], verbose=False)
    network.args, network.task = peer.model.args, peer.model.task
    peer.model = network
    Path(peer.export(format="onnx", imgsz=(640, 1024), opset=17)).rename(f"yolo26n-sem-{name}.onnx")
