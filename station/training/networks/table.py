"""The table of networks: a compact default for each task, and the published ones by name."""

from station.domain import InputError
from station.training.networks.classifier import Classifier
from station.training.networks.detector import Detector
from station.training.networks.instance_segmenter import InstanceSegmenter
from station.training.networks.network import CompactNetwork
from station.training.networks.published.base import PublishedNetwork
from station.training.networks.published.dense_unet import DenseUnet
from station.training.networks.published.fcos import Fcos
from station.training.networks.published.mask_rcnn import MaskRcnn
from station.training.networks.published.mm_net import MmNet
from station.training.networks.published.resnet_et import ResnetEt
from station.training.networks.segmenter import Segmenter
from station.vision.tasks import TASKS, Task

COMPACT_NETWORKS: dict[Task, type[CompactNetwork]] = {
    network.task: network for network in (Segmenter, InstanceSegmenter, Detector, Classifier)
}
PUBLISHED_NETWORKS: dict[str, type[PublishedNetwork]] = {
    network.title: network for network in (MmNet, MaskRcnn, ResnetEt, Fcos, DenseUnet)
}


def trainable_task(name: str) -> Task:
    """The task that `--task` names. It needs a compact network, unless it learns from good parts alone."""
    tasks = {task.name: task for task in TASKS if task in COMPACT_NETWORKS or task.good_parts_only}
    if name not in tasks:
        raise InputError(f"--task {name}: Station cannot train this task. Choose one of {', '.join(tasks)}")
    return tasks[name]


def published_network(name: str, task: Task | None, *, for_resnet: bool) -> type[PublishedNetwork]:
    """The network that `--network` names. It must fit the `task`, and any options that are for a ResNet."""
    if not (kind := PUBLISHED_NETWORKS.get(name)):
        raise InputError(f"--network {name}: there is no such network. Choose compact, {', '.join(PUBLISHED_NETWORKS)}")
    if task not in (None, kind.task):
        raise InputError(f"--network {name} does {kind.task}, not {task}")
    if for_resnet and not kind.depth:
        raise InputError(
            f"--network {name} has no ResNet and starts from random weights. Leave out --depth and --backbone"
        )
    return kind
