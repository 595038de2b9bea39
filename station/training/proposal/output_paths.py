"""Where a new model and its draft recipe go."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from station.domain.errors import InputError

_LONGEST_NAME = 100


@dataclass(frozen=True)
class OutputPaths:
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
        """Holds the checkpoints and the unfinished model, and is removed at the end."""
        return self.out / f".teaching-{self.name}"

    @property
    def staging_folder(self) -> Path:
        return self.work_folder / "model"

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """A place that cannot take the result must not cost an hour of training."""
        if Path(self.name).name != self.name or self.name.startswith(".") or not 0 < len(self.name) <= _LONGEST_NAME:
            raise InputError(f"--name {self.name}: a name is 1 to {_LONGEST_NAME} characters, and not a path")
        self.require_unused()
        for folder in (self.model_folder.parent, self.recipe_file.parent, self.work_folder):
            try:
                folder.mkdir(parents=True, exist_ok=True)
                TemporaryFile(dir=folder).close()
            except OSError as error:
                raise InputError(f"{folder}: cannot be written ({error.strerror}); choose another --out") from error
        shutil.rmtree(self.staging_folder, ignore_errors=True)
        try:
            yield
        finally:
            with suppress(OSError):
                self.work_folder.rmdir()

    def require_unused(self) -> None:
        for taken in (self.model_folder, self.recipe_file):
            if taken.exists():
                raise InputError(f"{taken}: exists already; choose another --name or --out")
