"""Writes and reads the list of the images that a model was trained on."""

import re
from collections.abc import Iterable
from pathlib import Path

from station.datasets.sample import Sample
from station.domain import InputError

SEEN_FILE = "seen.txt"
FOLDS_FOLDER = "folds"
MAX_BYTES = 128 * 1024 * 1024


def write_training_digests(model_folder: Path, samples: Iterable[Sample], also: Iterable[str] = ()) -> None:
    model_folder.mkdir(parents=True, exist_ok=True)
    digests = sorted({each for sample in samples for each in (sample.digest, sample.full_digest)}.union(also))
    (model_folder / SEEN_FILE).write_text("".join(f"{digest}\n" for digest in digests), "utf-8")


def read_training_digests(model_folder: Path) -> frozenset[str] | None:
    """Returns None if the model has no list. A damaged list is an error, because it must not count as empty."""
    path = model_folder / SEEN_FILE
    if not path.exists():
        return None
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: the file is larger than the limit of {MAX_BYTES >> 20} MiB")
    digests = path.read_text("utf-8-sig", errors="replace").lower().split()
    if not digests or not all(re.fullmatch("[0-9a-f]+", digest) for digest in digests):
        raise InputError(f"{path}: the file must have one image hash on each line. Restore it from the trained model")
    return frozenset(digests)
