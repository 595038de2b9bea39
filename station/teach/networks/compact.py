"""The default network for each task that is trained."""

from station.core.manifest import Task
from station.teach.networks.classifier import Classifier
from station.teach.networks.detector import Detector
from station.teach.networks.network import Network
from station.teach.networks.outliner import Outliner
from station.teach.networks.segmenter import Segmenter

COMPACT: dict[Task, type[Network]] = {network.task: network for network in (Segmenter, Outliner, Detector, Classifier)}
