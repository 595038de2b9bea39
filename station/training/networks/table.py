"""The table of networks: a compact default for each task, and the published ones by name."""

from station.training.networks.classifier import Classifier
from station.training.networks.detector import Detector
from station.training.networks.instance_segmenter import InstanceSegmenter
from station.training.networks.network import TrainableNetwork
from station.training.networks.published.base import PublishedNetwork
from station.training.networks.published.dense_unet import DenseUnet
from station.training.networks.published.fcos import Fcos
from station.training.networks.published.mask_rcnn import MaskRcnn
from station.training.networks.published.mm_net import MmNet
from station.training.networks.published.resnet_et import ResnetEt
from station.training.networks.segmenter import Segmenter
from station.vision.tasks.task import Task

COMPACT_NETWORKS: dict[Task, type[TrainableNetwork]] = {
    network.task: network for network in (Segmenter, InstanceSegmenter, Detector, Classifier)
}
PUBLISHED_NETWORKS: dict[str, type[PublishedNetwork]] = {
    network.title: network for network in (MmNet, MaskRcnn, ResnetEt, Fcos, DenseUnet)
}
