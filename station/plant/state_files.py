"""Small state files in the data folder. Losing one does no harm, so they are never flushed to the disk."""

from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from station.system import open_atomically

N = TypeVar("N", bound=BaseModel)


def read_state_file(path: Path, model: type[N]) -> N | None:
    try:
        return model.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def write_state_file(path: Path, state: BaseModel) -> None:
    with suppress(OSError), open_atomically(path, durable=False) as file:
        file.write(state.model_dump_json().encode())
