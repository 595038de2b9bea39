"""Messages on a TCP stream."""

import asyncio
import struct

_HEADER = struct.Struct(">HHH")
_MESSAGE_SIZES = range(2, 255)


def wrap(transaction: int, message: bytes) -> bytes:
    return _HEADER.pack(transaction, 0, len(message)) + message


async def receive(reader: asyncio.StreamReader) -> tuple[int, bytes]:
    """The next transaction ID and message. After an OSError the stream is of no more use."""
    try:
        transaction, protocol, size = _HEADER.unpack(await reader.readexactly(_HEADER.size))
        if protocol or size not in _MESSAGE_SIZES:
            raise OSError("the other side does not speak Modbus TCP")
        return transaction, await reader.readexactly(size)
    except asyncio.IncompleteReadError:
        raise OSError("the other side closed the connection") from None
