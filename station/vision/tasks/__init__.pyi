from .anomaly import AnomalyTask as AnomalyTask
from .boxes import BoxesTask as BoxesTask
from .classification import ClassificationTask as ClassificationTask
from .instances import InstancesTask as InstancesTask
from .segmentation import SegmentationTask as SegmentationTask
from .table import TASKS as TASKS
from .task import Task as Task
