"""The dollar protocol's eight bytes: marker, command, channel, three hex digits and an XOR checksum."""

import re
from enum import IntEnum
from functools import reduce
from operator import xor

REFUSED = b"&"


class DollarCommand(IntEnum):
    ON = 1
    OFF = 2
    SET = 3
    READ = 4


def frame(marker: bytes, command: DollarCommand, channel: int, level: int) -> bytes:
    body = b"%b%d%d%03X" % (marker, command, channel, level)
    return b"%b%02X" % (body, reduce(xor, body))


def is_whole_frame(reply: bytes) -> bool:
    return len(reply) >= 8 or reply == REFUSED


def parse_acceptance(reply: bytes, marker: bytes) -> bool:
    if reply.rstrip() not in (marker, REFUSED):
        raise ValueError(f"the reply {reply[:40]!r} is garbled")
    return reply.startswith(marker)


def parse_level(reply: bytes, marker: bytes, channel: int) -> int | None:
    """None where the controller refused the read."""
    if reply.rstrip() == REFUSED:
        return None
    start = re.escape(b"%b%d%d" % (marker, DollarCommand.READ, channel))
    if not re.fullmatch(start + rb"0[0-9A-Fa-f]{4}\s*", reply):
        raise ValueError(f"expected the level of channel {channel}, not {reply[:40]!r}")
    if int(reply[6:8], 16) != reduce(xor, reply[:6]):
        raise ValueError(f"the reply {reply!r} has a wrong checksum")
    return int(reply[3:6], 16)
