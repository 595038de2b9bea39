"""A ZIP file that is sent on while it is made, with one of its files in memory at a time."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any


class _ChunkBuffer(io.RawIOBase):
    """What a ZIP file has written so far, to be sent on."""

    def __init__(self) -> None:
        self.chunks: list[bytes] = []

    def write(self, data: Any) -> int:
        self.chunks.append(bytes(data))
        return len(data)


def stream_zip(files: Iterable[tuple[str, bytes]]) -> Iterator[bytes]:
    spout = _ChunkBuffer()
    with zipfile.ZipFile(spout, "w") as archive:
        for name, data in files:
            archive.writestr(name, data)
            yield b"".join(spout.chunks)
            spout.chunks.clear()
    yield b"".join(spout.chunks)
