"""The table of tasks. A manifest may name any task that is listed here."""

from station.vision.tasks.anomaly import AnomalyTask
from station.vision.tasks.boxes import BoxesTask
from station.vision.tasks.classification import ClassificationTask
from station.vision.tasks.instances import InstancesTask
from station.vision.tasks.segmentation import SegmentationTask
from station.vision.tasks.task import Task

TASKS: tuple[Task, ...] = (
    SegmentationTask(),
    InstancesTask(),
    BoxesTask(),
    ClassificationTask(),
    AnomalyTask(),
)


def task_named(name: object) -> Task:
    """The task of this name. Raises ValueError if there is none."""
    for task in TASKS:
        if name in (task.name, task):
            return task
    raise ValueError(f"there is no task called {name!r}. The tasks are: {', '.join(task.name for task in TASKS)}")
