"""What is to be taught."""

from dataclasses import dataclass, field

from station.config.station_file import InferenceConfig
from station.datasets.scores.thresholds import FALSE_REJECT_RATE
from station.training.networks.backbone import Backbone
from station.training.networks.network import TrainableNetwork
from station.training.networks.table import COMPACT, PUBLISHED_NETWORKS
from station.training.optimise.slim.table import slim_network_for
from station.training.proposal.output_paths import OutputPaths
from station.vision.models.model_files import ModelFiles
from station.vision.tasks.task import Task


@dataclass(frozen=True)
class TrainingPlan(OutputPaths):
    """`check_folds` folds are held out in turn, each for a model of its own. With `hold_out` there is one model.

    `network` names a published one in place of the task's compact one. `steps`, `batch` and `scale` are the network's
    own choice where they are None. `inference` says where the exported files are checked. `slims` is the taught
    model of which a slim copy is to be made.
    """

    task: Task
    backbone: Backbone
    network: str | None = None
    inference: InferenceConfig = field(default_factory=InferenceConfig)
    steps: int | None = None
    batch: int | None = None
    scale: float | None = None
    seed: int = 0
    check_folds: int = 4
    hold_out: str | None = None
    escape_rate: float = 0.05
    false_reject_rate: float = FALSE_REJECT_RATE
    beside: bool = False
    slim_of: ModelFiles | None = None

    @property
    def kind(self) -> type[TrainableNetwork]:
        """Of any task but anomaly."""
        if self.slim_of:
            return slim_network_for(self.slim_of)
        return PUBLISHED_NETWORKS[self.network] if self.network else COMPACT[self.task]
