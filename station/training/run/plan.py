"""The settings of a training run."""

from dataclasses import dataclass, field

from station.config.station_file import InferenceConfig
from station.datasets.scores.thresholds import FALSE_REJECT_RATE
from station.training.networks.backbone import Backbone
from station.training.networks.network import TrainableNetwork
from station.training.networks.table import COMPACT_NETWORKS, PUBLISHED_NETWORKS
from station.training.optimise.slim.table import slim_network_for
from station.training.proposal.output_paths import OutputPaths
from station.vision.models.model_files import ModelFiles
from station.vision.tasks.task import Task


@dataclass(frozen=True)
class TrainingPlan(OutputPaths):
    """What to train, and how. The fields are the options of `station teach`.

    `check_folds` folds are held out in turn, each for a model of its own. With `hold_out` there is only one model.
    `network` names a published network. The network chooses `steps`, `batch` and `scale` if they are None. `inference`
    says where the exported files are checked. `slim_of` is the model of which to make a slim copy.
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
    def network_type(self) -> type[TrainableNetwork]:
        """The network to train. A task that learns from good parts alone is fitted in another way, and has none."""
        if self.slim_of:
            return slim_network_for(self.slim_of)
        return PUBLISHED_NETWORKS[self.network] if self.network else COMPACT_NETWORKS[self.task]
