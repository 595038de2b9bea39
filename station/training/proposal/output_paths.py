"""Where a new model and its recipe are written."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from station.domain import InputError
from station.system import rename_into_place
from station.training.proposal.proposed_recipe import ProposedRecipe

CARD_FILE = "card.md"
TRAINING_RECORD_FILE = "training.json"
_LONGEST_NAME = 100


@dataclass(frozen=True)
class OutputPaths:
    """The files and folders that belong to a new model of this `name`, under the folder `out`."""

    name: str
    out: Path

    @property
    def model_folder(self) -> Path:
        return self.out / "models" / self.name

    @property
    def recipe_file(self) -> Path:
        return self.out / "recipes" / f"{self.name}.yaml"

    @property
    def work_folder(self) -> Path:
        """The folder for the checkpoints and the unfinished model. It is removed at the end."""
        return self.out / f".teaching-{self.name}"

    @property
    def staging_folder(self) -> Path:
        return self.work_folder / "model"

    @property
    def is_unused(self) -> bool:
        return not (self.model_folder.exists() or self.recipe_file.exists())

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """Check that the result can be written, before an hour is spent on training, and make the work folder."""
        if Path(self.name).name != self.name or self.name.startswith(".") or not 0 < len(self.name) <= _LONGEST_NAME:
            raise InputError(f"--name {self.name}: give a name of 1 to {_LONGEST_NAME} characters, and not a path")
        self._require_unused()
        for folder in (self.model_folder.parent, self.recipe_file.parent, self.work_folder):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                TemporaryFile(dir=folder).close()
            except OSError as error:
                raise InputError(f"{folder}: cannot be written ({error.strerror}). Choose another --out") from error
        shutil.rmtree(self.staging_folder, ignore_errors=True)
        try:
            yield
        finally:
            with suppress(OSError):
                self.work_folder.rmdir()

    def deliver(self, proposal: ProposedRecipe | None, *, beside: bool = False) -> None:
        """Move the finished model from the staging folder into its place, and write its recipe if it has one."""
        self._require_unused()
        rename_into_place(self.staging_folder, self.model_folder)
        if proposal:
            proposal.write(self.recipe_file, beside=beside)

    def _require_unused(self) -> None:
        for taken in (self.model_folder, self.recipe_file):
            if taken.exists():
                raise InputError(f"{taken}: exists already. Choose another --name or --out")
