"""Small files in the data folder that may be lost without harm, and so never flush the disk that the line waits for."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from station.system.atomic_write import open_atomically

N = TypeVar("N", bound=BaseModel)


def read_state_file(path: Path, model: type[N]) -> N | None:
    try:
        return model.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def write_state_file(path: Path, note: BaseModel) -> None:
    with suppress(OSError), open_atomically(path, durable=False) as file:
        file.write(note.model_dump_json().encode())
