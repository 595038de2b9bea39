"""The networks that have a slim form."""

from station.domain.errors import InputError
from station.training.optimise.slim.classifier import SlimClassifier
from station.training.optimise.slim.detector import SlimDetector
from station.training.optimise.slim.segmenter import SlimSegmenter
from station.training.optimise.slim.slim_network import SlimNetwork
from station.vision.models.model_files import ModelFiles
from station.vision.tasks.task import Task

_SLIM_NETWORKS: dict[Task, type[SlimNetwork]] = {
    kind.task: kind for kind in (SlimSegmenter, SlimDetector, SlimClassifier)
}


def slim_network_for(files: ModelFiles) -> type[SlimNetwork]:
    if (task := files.manifest.task) not in _SLIM_NETWORKS:
        known = ", ".join(map(str, _SLIM_NETWORKS))
        raise InputError(f"{files.onnx}: its task is {task}. Only these have a slim form: {known}")
    return _SLIM_NETWORKS[task]
