"""Looking into an ONNX file's graph without the package `onnx`, which the line does not have.

An ONNX file is a protobuf message. The field numbers here are those of onnx.proto.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass

RAW_DATA = 9
_VARINT, LENGTH_DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


@dataclass(frozen=True)
class ProtoField:
    """One field of a protobuf message. `whole` also holds its tag and its length."""

    number: int
    value: memoryview
    whole: memoryview


def score_limit(model: bytes) -> float | None:
    """The highest constant between 0 and 1 that a `Greater` node compares with. Exports drop weaker boxes."""
    (graph,) = field_values(memoryview(model), 7)
    tensors = {field_text(tensor, 8): tensor for tensor in field_values(graph, 5)}
    compared = []
    for node in field_values(graph, 1):
        if field_text(node, 4) == "Constant":
            tensors |= {
                field_text(node, 2): tensor for each in field_values(node, 5) for tensor in field_values(each, 5)
            }
        elif field_text(node, 4) == "Greater":
            compared.append(field_text(node, 1))
    limits = (_number(tensors[name]) for name in compared if name in tensors)
    return max((limit for limit in limits if 0 < limit < 1), default=None)


def operations_before(model: bytes, output: str) -> Iterator[str]:
    """The types of the nodes that lead to an output, from the last one backwards along each node's first input."""
    (graph,) = field_values(memoryview(model), 7)
    makers = {bytes(name): node for node in field_values(graph, 1) for name in field_values(node, 2)}
    name = output.encode()
    while node := makers.pop(name, None):
        yield field_text(node, 4)
        name = b"".join(field_values(node, 1)[:1])


def _number(tensor: memoryview) -> float:
    """The value of a tensor of one float32 or float16, and otherwise 0."""
    code = {b"\x01": "<f", b"\x0a": "<e"}.get(b"".join(field_values(tensor, 2)))
    data = b"".join([*field_values(tensor, RAW_DATA), *field_values(tensor, 4)])
    return float(struct.unpack(code, data)[0]) if code and len(data) == struct.calcsize(code) else 0


def proto_fields(message: memoryview) -> Iterator[ProtoField]:
    end = 0
    while (start := end) < len(message):
        tag, first = _varint(message, start)
        if tag & 7 == _VARINT:
            end = _varint(message, first)[1]
        elif tag & 7 == LENGTH_DELIMITED:
            length, first = _varint(message, first)
            end = first + length
        else:
            end = first + _FIXED_SIZES[tag & 7]
        if end > len(message):
            raise ValueError("a field is cut short")
        yield ProtoField(tag >> 3, message[first:end], message[start:end])


def field_values(message: memoryview, number: int) -> list[memoryview]:
    return [field.value for field in proto_fields(message) if field.number == number]


def field_text(message: memoryview, number: int) -> str:
    """The last string under this number."""
    return b"".join(field_values(message, number)[-1:]).decode()


def _varint(data: memoryview, place: int) -> tuple[int, int]:
    """A number, and the place after it."""
    number = 0
    for n in range(10):
        number |= (data[place + n] & 127) << 7 * n
        if data[place + n] < 128:
            return number, place + n + 1
    raise ValueError("a number is too long")
