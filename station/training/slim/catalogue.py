"""The networks that have a slim form."""

from station.domain.errors import InputError
from station.recipe.loading import ModelFiles
from station.training.slim.classifier import SlimClassifier
from station.training.slim.detector import SlimDetector
from station.training.slim.segmenter import SlimSegmenter
from station.training.slim.student import Student

_STUDENTS: dict[str, type[Student]] = {kind.task: kind for kind in (SlimSegmenter, SlimDetector, SlimClassifier)}


def student_of(taught: ModelFiles) -> type[Student]:
    if (task := taught.manifest.task) not in _STUDENTS:
        raise InputError(f"{taught.onnx}: its task is {task}; only {', '.join(_STUDENTS)} models can be slimmed")
    return _STUDENTS[task]
