"""The networks that can be trained: a compact default for each task, and five published ones by name."""

from station.recipe.manifest import Task
from station.training.networks.classifier import Classifier
from station.training.networks.detector import Detector
from station.training.networks.network import Network
from station.training.networks.outliner import Outliner
from station.training.networks.published.base import Published
from station.training.networks.published.dense_unet import DenseUnet
from station.training.networks.published.fcos import Fcos
from station.training.networks.published.mask_rcnn import MaskRcnn
from station.training.networks.published.mm_net import MmNet
from station.training.networks.published.resnet_et import ResnetEt
from station.training.networks.segmenter import Segmenter

COMPACT: dict[Task, type[Network]] = {network.task: network for network in (Segmenter, Outliner, Detector, Classifier)}
PUBLISHED: dict[str, type[Published]] = {
    network.title: network for network in (MmNet, MaskRcnn, ResnetEt, Fcos, DenseUnet)
}
