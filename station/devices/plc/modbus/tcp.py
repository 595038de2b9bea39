"""Sends and receives Modbus messages on a TCP stream."""

import asyncio
import struct

_HEADER = struct.Struct(">HHH")
_MESSAGE_SIZES = range(2, 255)


def wrap(transaction: int, message: bytes) -> bytes:
    return _HEADER.pack(transaction, 0, len(message)) + message


async def receive(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    """Returns the next transaction ID and message. After an OSError the stream must be closed."""
    try:
        transaction, protocol, size = _HEADER.unpack(await reader.readexactly(_HEADER.size))
        if protocol or size not in _MESSAGE_SIZES:
            raise OSError("the other side does not speak Modbus TCP")
        return transaction, await reader.readexactly(size)
    except asyncio.IncompleteReadError:
        raise OSError("the other side closed the connection") from None
