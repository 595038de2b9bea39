"""The networks that can be trained: a compact default for each task, and five published ones by name."""

from station.core.manifest import Task
from station.teach.networks.classifier import Classifier
from station.teach.networks.detector import Detector
from station.teach.networks.network import Network
from station.teach.networks.outliner import Outliner
from station.teach.networks.published.base import Published
from station.teach.networks.published.dense_unet import DenseUnet
from station.teach.networks.published.fcos import Fcos
from station.teach.networks.published.mask_rcnn import MaskRcnn
from station.teach.networks.published.mm_net import MmNet
from station.teach.networks.published.resnet_et import ResnetEt
from station.teach.networks.segmenter import Segmenter

COMPACT: dict[Task, type[Network]] = {network.task: network for network in (Segmenter, Outliner, Detector, Classifier)}
PUBLISHED: dict[str, type[Published]] = {
    network.title: network for network in (MmNet, MaskRcnn, ResnetEt, Fcos, DenseUnet)
}
