"""Making a ZIP file while it is being sent, with only one of its files in memory at a time."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any


class _ChunkBuffer(io.RawIOBase):
    """Collects what the ZIP file has written since the last chunk was sent."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self.chunks.append(bytes(data))
        return len(data)


def stream_zip(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    buffer = _ChunkBuffer()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files:
            archive.writestr(name, data)
            yield b"".join(buffer.chunks)
            buffer.chunks.clear()
    yield b"".join(buffer.chunks)
