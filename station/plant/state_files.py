"""Small files in the data folder that may be lost without harm, and so never flush the disk that the line waits for."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

N = TypeVar("N", bound=BaseModel)


def read_state_file(path: Path, model: type[N]) -> N | None:
    try:
        return model.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def write_state_file(path: Path, note: BaseModel) -> None:
    draft = path.with_name(f".{path.name}.{threading.get_ident()}")
    with suppress(OSError):
        try:
            draft.write_bytes(note.model_dump_json().encode())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
