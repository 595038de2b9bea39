"""The keys of records. A key identifies a record outside its file: in the image store, the marks and the feed.

A key is the session's stamp and the record's number. The first part in a frame has the line's number for the trigger,
and the frame's images are stored under its key. Each further position adds `POSITION_STEP` to that number.
"""

from station.domain import MAX_POSITIONS

POSITION_STEP = 10**12
"""This is more triggers than a line can have between its start and its stop."""
HAS_KEY = "session IN (SELECT id FROM sessions WHERE stamp = ?) AND number = ?"
"""SQL that finds a record by the two values from `split_key`."""


def record_key(stamp: str, number: int) -> str:
    return f"{stamp}-{number}"


def split_key(key: str) -> tuple[str, str]:
    return key.rpartition("-")[::2]


def numbers_in_frame(number: int) -> range:
    """All numbers that the parts in one frame can have, given the number of any of them."""
    return range(number % POSITION_STEP, MAX_POSITIONS * POSITION_STEP, POSITION_STEP)


def keys_in_frame(key: str) -> list[str]:
    """All keys that the parts in one frame can have, given the key of any of them."""
    stamp, number = split_key(key)
    return [record_key(stamp, each) for each in numbers_in_frame(int(number))]


def frame_key(key: str) -> str:
    """The key under which the images of this record are stored."""
    stamp, number = split_key(key)
    return record_key(stamp, int(number) % POSITION_STEP) if number.isdecimal() else key
