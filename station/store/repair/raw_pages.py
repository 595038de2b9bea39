"""Reading rows directly from the pages of a damaged database, where SQLite can no longer find them.

One damaged page near the top of a table hides every row below it. The format is that of sqlite.org/fileformat2.html.
"""

import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

PAGE_BYTES = 4096
"""SQLite's default, which all of Station's databases have. It is not read from the header, which may be damaged."""
_TABLE_LEAF = 13
_LOG_HEADER_BYTES, _FRAME_HEADER_BYTES = 32, 24
_INTEGER_BYTES = (0, 1, 2, 3, 4, 6, 8)
_LONGEST_ROW_BYTES = 2**26


class _PageReader:
    """Reads the file's pages as they were at the last commit in its write-ahead log."""

    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        self._file, self._log = file, log
        self._in_log = _committed_frames(log) if log else {}
        self.numbers = sorted({*range(2, file.seek(0, 2) // PAGE_BYTES + 1), *self._in_log} - {1})

    def read(self, number: int) -> bytes:
        source = self._log if number in self._in_log and self._log else self._file
        source.seek(self._in_log.get(number, (number - 1) * PAGE_BYTES))
        if len(page := source.read(PAGE_BYTES)) < PAGE_BYTES:
            raise ValueError("the page is missing")
        return page


def raw_rows(database: Path) -> Iterator[tuple[int, list[object]]]:
    """The row ID and the values of each row of every table. Rows that were deleted may be among them."""
    with ExitStack() as stack:
        log = Path(f"{database}-wal")
        files = [stack.enter_context(path.open("rb")) if path.is_file() else None for path in (database, log)]
        if files[0] is None:
            return
        pages = _PageReader(files[0], files[1])
        for number in pages.numbers:
            with suppress(ValueError, OSError, struct.error):
                if (page := pages.read(number))[0] == _TABLE_LEAF:
                    for start in struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, 8):
                        with suppress(ValueError, OSError, IndexError, struct.error):
                            yield _row(pages, page, start)


def _committed_frames(log: BinaryIO) -> dict[int, int]:
    """Where each page lies in the log. Frames with another salt are left over from before the log began anew."""
    salt = log.read(_LOG_HEADER_BYTES)[16:24]
    committed: dict[int, int] = {}
    pending: dict[int, int] = {}
    while len(header := log.read(_FRAME_HEADER_BYTES)) == _FRAME_HEADER_BYTES and header[8:16] == salt and any(salt):
        number, ends_commit = struct.unpack_from(">II", header)
        pending[number] = log.tell()
        log.seek(PAGE_BYTES, 1)
        if ends_commit:
            committed |= pending
            pending = {}
    return committed


def _row(pages: _PageReader, page: bytes, at: int) -> tuple[int, list[object]]:
    size, at = _varint(page, at)
    row_id, at = _varint(page, at)
    if size > _LONGEST_ROW_BYTES:
        raise ValueError("this is no row")
    most, least = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23
    here = size if size <= most else least + (size - least) % (PAGE_BYTES - 4)
    here = here if here <= most else least
    data, following = bytearray(page[at : at + here]), page[at + here : at + here + 4]
    while len(data) < size:
        overflow = pages.read(int.from_bytes(following))
        following = overflow[:4]
        data += overflow[4:]
    return row_id, _values(bytes(data[:size]))


def _values(data: bytes) -> list[object]:
    header_end, at = _varint(data, 0)
    values: list[object] = []
    start = header_end
    while at < header_end:
        kind, at = _varint(data, at)
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_BYTES[kind] if kind < 7 else 0
        values.append(_value(kind, data[start : start + size]))
        start += size
    if start != len(data):
        raise ValueError("the row's header does not fit its length")
    return values


def _value(kind: int, data: bytes) -> object:
    if kind >= 12:
        return data.decode() if kind % 2 else data
    if kind == 7:
        return struct.unpack(">d", data)[0]
    return None if kind == 0 else kind - 8 if kind >= 8 else int.from_bytes(data, signed=True)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return value, end + 1
    raise ValueError("no size or row ID is this large")
