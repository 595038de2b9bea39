"""What a model was taught from, and with which options. `station improve` reads it, so nobody has to remember that."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from station.config import fingerprint
from station.datasets import Sample
from station.datasets.reading import ImageFolder
from station.datasets.scores import Thresholds
from station.domain import InputError
from station.training.networks.backbone import Backbone
from station.training.proposal.output_paths import TRAINING_RECORD_FILE
from station.training.run.plan import TrainingPlan

_FOR_ONE_RUN = ("name", "check_folds", "hold_out")


@dataclass(frozen=True)
class TrainingRecord:
    """The file `training.json` in a model's folder. `options` has the numbers and names of the `TrainingPlan`."""

    folders: tuple[ImageFolder, ...]
    options: dict[str, int | float | str]
    backbone: Backbone
    thresholds: Thresholds
    images: dict[str, str]

    @classmethod
    def of(cls, plan: TrainingPlan, samples: Sequence[Sample], thresholds: Thresholds) -> "TrainingRecord":
        """A folder inside `plan.out` gets a relative path, so that it is still found on a spare PC."""
        values: dict[str, Any] = {field.name: getattr(plan, field.name) for field in fields(plan)}
        options = {
            k: value for k, value in values.items() if type(value) in (int, float, str) and k not in _FOR_ONE_RUN
        }
        folders = tuple(replace(folder, path=_seen_from(plan.out, folder.path)) for folder in plan.folders)
        backbone = replace(plan.backbone, files=tuple(file.resolve() for file in plan.backbone.files))
        return cls(folders, options, backbone, thresholds, label_fingerprints(samples))

    @classmethod
    def read(cls, model_folder: Path) -> "TrainingRecord | None":
        """Gives None for a model that has no record. Options that this version does not have are left out."""
        path = model_folder / TRAINING_RECORD_FILE
        if not path.is_file():
            return None
        try:
            record = TypeAdapter(cls).validate_json(path.read_bytes())
        except ValidationError as error:
            raise InputError(f"{path}: the file is damaged. Restore it from a backup, or delete it") from error
        known, out = {field.name for field in fields(TrainingPlan)}, model_folder.resolve().parent.parent
        return replace(
            record,
            folders=tuple(replace(folder, path=out / folder.path) for folder in record.folders),
            options={name: value for name, value in record.options.items() if name in known},
        )

    def write(self, model_folder: Path) -> None:
        (model_folder / TRAINING_RECORD_FILE).write_bytes(TypeAdapter(TrainingRecord).dump_json(self, indent=2))


def label_fingerprints(samples: Sequence[Sample]) -> dict[str, str]:
    """A hash of each image's labels, by the hash of its pixels."""
    labels = defaultdict[str, set[str]](set)
    for sample in samples:
        marks = (f"{mark.kind} {list(map(int, mark.box))} {mark.area}" for mark in sample.marks)
        labels[sample.full_digest].update((sample.label, *marks))
    return {digest: fingerprint(*sorted(texts)) for digest, texts in labels.items()}


def _seen_from(out: Path, folder: Path) -> Path:
    out, folder = out.resolve(), folder.resolve()
    return Path(folder.relative_to(out).as_posix()) if folder.is_relative_to(out) else folder
