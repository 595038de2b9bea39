"""Writing a frame as an uncompressed TIFF file, with the least delay for the parts that are inspected meanwhile.

A library would copy the frame twice, and once while it holds Python's interpreter lock.
"""

import errno
import mmap
import os
import struct
import sys
from pathlib import Path

import cv2
import numpy as np

from station.domain import Array, image_size
from station.system import KEPT_TIFF_HEADER_BYTES, pixel_checksum, write_flushed

_SHORT, _LONG = 3, 4
_BLOCK_BYTES, _PIECE_BYTES = 4096, 2**19


def write_tiff(path: Path, frame: Array) -> None:
    """Writes and flushes a frame. Unflushed frames would be written together, and delay a record."""
    in_file_order = np.ascontiguousarray(frame) if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    pixels = in_file_order.reshape(-1).view(np.uint8).data
    header = _header(frame) + pixel_checksum(pixels)
    if not _write_direct(path, header, pixels):
        write_flushed(path, header, pixels)


def _header(frame: Array) -> bytes:
    (width, height), is_grey = image_size(frame), frame.ndim == 2
    tags = (
        (256, _LONG, width),
        (257, _LONG, height),
        (258, _SHORT, 8 * frame.itemsize),  # bits for each sample
        (259, _SHORT, 1),  # no compression
        (262, _SHORT, 1 if is_grey else 2),  # grey with black as 0, or RGB
        (273, _LONG, KEPT_TIFF_HEADER_BYTES),
        (277, _SHORT, 1 if is_grey else 3),  # samples for a pixel
        (278, _LONG, height),  # rows in the one strip
        (279, _LONG, frame.nbytes),
    )
    entries = b"".join(struct.pack("<HHII", tag, kind, 1, value) for tag, kind, value in tags)
    return struct.pack("<2sHIH", b"II", 42, 8, len(tags)) + entries + bytes(4)


def _write_direct(path: Path, header: bytes, pixels: memoryview) -> bool:
    """Direct I/O halves the CPU time, and delays a commit by one piece at most. False if it is unsupported."""
    if sys.platform != "linux":
        return False
    size = len(header) + len(pixels)
    try:
        with open(path, "wb", 0, opener=_open_direct) as file, mmap.mmap(-1, _PIECE_BYTES) as aligned:
            aligned.write(header)
            while pixels:
                pixels = pixels[aligned.write(pixels[: _PIECE_BYTES - aligned.tell()]) :]
                blocks = aligned.tell() + -aligned.tell() % _BLOCK_BYTES
                with memoryview(aligned)[:blocks] as piece:
                    if file.write(piece) != blocks:
                        return False  # an ordinary write will raise the error
                aligned.seek(0)
            file.truncate(size)
            os.fsync(file.fileno())
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        return False
    return True


def _open_direct(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_DIRECT", 0), 0o666)
