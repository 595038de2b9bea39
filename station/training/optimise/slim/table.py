"""The networks that have a slim form."""

from station.domain.errors import InputError
from station.training.optimise.slim.classifier import SlimClassifier
from station.training.optimise.slim.detector import SlimDetector
from station.training.optimise.slim.segmenter import SlimSegmenter
from station.training.optimise.slim.slim_network import SlimNetwork
from station.vision.models.model_files import ModelFiles
from station.vision.tasks.task import Task

_STUDENTS: dict[Task, type[SlimNetwork]] = {kind.task: kind for kind in (SlimSegmenter, SlimDetector, SlimClassifier)}


def slim_network_for(taught: ModelFiles) -> type[SlimNetwork]:
    if (task := taught.manifest.task) not in _STUDENTS:
        raise InputError(
            f"{taught.onnx}: its task is {task}; only {', '.join(map(str, _STUDENTS))} models can be slimmed"
        )
    return _STUDENTS[task]
