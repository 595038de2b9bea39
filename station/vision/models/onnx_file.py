"""Reading an ONNX file together with the weights that lie in other files beside it.

The weights are put back into the model in memory, so one hash and one archived file cover all of it. That hash is
stored, so the bytes must never depend on a library's version. The few protobuf fields needed are therefore read here.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from station.domain.errors import InputError

MAX_BYTES = 2**31 - 1
"""The largest message that protobuf can read."""

# For each kind of message in onnx.proto, the numbers of the fields that can lead to a tensor.
_HOLDS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION = 9, 13, 14
_VARINT, _BYTES, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}
_LOCATION_KEY = b"\n\x08location"
_DAMAGED = "is damaged, or is not an ONNX file; copy or export it again"

Bytes = bytes | memoryview


@dataclass(frozen=True)
class _Field:
    number: int
    value: memoryview
    whole: memoryview


def read_onnx(path: Path) -> bytes:
    """The model as one file that needs no other. A file that holds its own weights is returned as it is."""
    data = _read(path)
    room = MAX_BYTES - len(data)

    def load(location: str, offset: int, length: int | None) -> bytes:
        nonlocal room
        weights = _read(_beside(path, location), offset, length, room)
        room -= len(weights)
        return weights

    return _with_weights(path, data, load)


def weights_files(path: Path) -> list[Path]:
    """The other files that the model at `path` names."""
    found: dict[Path, None] = {}

    def note(location: str, _offset: int, _length: int | None) -> bytes:
        found[_beside(path, location)] = None
        return b""

    _with_weights(path, _read(path), note)
    return list(found)


def score_limit(model: bytes) -> float | None:
    """The highest constant between 0 and 1 that a `Greater` node compares with. Exports drop weaker boxes."""
    (graph,) = _values(memoryview(model), 7)
    tensors = {_text(tensor, 8): tensor for tensor in _values(graph, 5)}
    compared = []
    for node in _values(graph, 1):
        if _text(node, 4) == "Constant":
            tensors |= {_text(node, 2): tensor for each in _values(node, 5) for tensor in _values(each, 5)}
        elif _text(node, 4) == "Greater":
            compared.append(_text(node, 1))
    limits = (_number(tensors[name]) for name in compared if name in tensors)
    return max((limit for limit in limits if 0 < limit < 1), default=None)


def operations_before(model: bytes, output: str) -> Iterator[str]:
    """The types of the nodes that lead to an output, from the last one backwards along each node's first input."""
    (graph,) = _values(memoryview(model), 7)
    makers = {bytes(name): node for node in _values(graph, 1) for name in _values(node, 2)}
    name = output.encode()
    while node := makers.pop(name, None):
        yield _text(node, 4)
        name = b"".join(_values(node, 1)[:1])


def _number(tensor: memoryview) -> float:
    """The value of a tensor of one float32 or float16, and otherwise 0."""
    code = {b"\x01": "<f", b"\x0a": "<e"}.get(b"".join(_values(tensor, 2)))
    data = b"".join([*_values(tensor, _RAW_DATA), *_values(tensor, 4)])
    return float(struct.unpack(code, data)[0]) if code and len(data) == struct.calcsize(code) else 0


def _beside(model: Path, location: str) -> Path:
    """A model from elsewhere must not make Station read, archive or back up files outside the model's folder."""
    place = PureWindowsPath(location)
    if place.anchor or ".." in place.parts or not place.parts or "\0" in location:
        raise InputError(f"{model}: its weights file {location!r} is outside its folder; export the model again")
    file = model.parent.joinpath(*place.parts)
    if not file.is_file():
        raise InputError(f"{file}: is missing. It holds the weights of {model.name}; copy it there, under this name")
    return file


def _read(path: Path, offset: int = 0, length: int | None = None, room: int = MAX_BYTES) -> bytes:
    try:
        left = path.stat().st_size - offset
        length = left if length is None else length
        if not 0 <= length <= left:
            raise InputError(f"{path}: is shorter than the model needs; copy both files from the same export")
        if length > room:
            raise InputError(f"{path}: a model and its weights may take 2 GB at most; use a smaller model")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _with_weights(path: Path, data: bytes, load: Callable[[str, int, int | None], bytes]) -> bytes:
    if _LOCATION_KEY not in data:
        return data
    try:
        pieces = _filled(memoryview(data), "model", load)
    except (ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{path}: {_DAMAGED}") from error
    return b"".join(pieces) if pieces else data


def _filled(message: memoryview, kind: str, load: Callable[[str, int, int | None], bytes]) -> list[Bytes] | None:
    """The message in pieces, with each tensor's weights in it. None if it lacks no weights."""
    fields = list(_fields(message))
    if kind == "tensor":
        if not any(field.number == _DATA_LOCATION and bytes(field.value) == b"\x01" for field in fields):
            return None
        where = {_text(entry, 1): _text(entry, 2) for entry in _values(message, _EXTERNAL_DATA)}
        if (offset := int(where.get("offset", 0))) < 0:
            raise ValueError(offset)
        weights = load(where["location"], offset, int(where["length"]) if "length" in where else None)
        kept = [field.whole for field in fields if field.number not in (_RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION)]
        return [*kept, *_as_field(_RAW_DATA, [weights])]
    pieces: list[Bytes] = []
    changed = False
    for field in fields:
        inner = _filled(field.value, held, load) if (held := _HOLDS[kind].get(field.number)) else None
        pieces += _as_field(field.number, inner) if inner else [field.whole]
        changed |= bool(inner)
    return pieces if changed else None


def _fields(message: memoryview) -> Iterator[_Field]:
    end = 0
    while (start := end) < len(message):
        tag, first = _varint(message, start)
        if tag & 7 == _VARINT:
            end = _varint(message, first)[1]
        elif tag & 7 == _BYTES:
            length, first = _varint(message, first)
            end = first + length
        else:
            end = first + _FIXED_SIZES[tag & 7]
        if end > len(message):
            raise ValueError("a field is cut short")
        yield _Field(tag >> 3, message[first:end], message[start:end])


def _values(message: memoryview, number: int) -> list[memoryview]:
    return [field.value for field in _fields(message) if field.number == number]


def _text(message: memoryview, number: int) -> str:
    """The last string under this number."""
    return b"".join(_values(message, number)[-1:]).decode()


def _varint(data: memoryview, place: int) -> tuple[int, int]:
    """A number, and the place after it."""
    number = 0
    for n in range(10):
        number |= (data[place + n] & 127) << 7 * n
        if data[place + n] < 128:
            return number, place + n + 1
    raise ValueError("a number is too long")


def _as_field(number: int, pieces: list[Bytes]) -> list[Bytes]:
    head = bytearray()
    for value in (number << 3 | _BYTES, sum(map(len, pieces))):
        while value > 127:
            head.append(value & 127 | 128)
            value >>= 7
        head.append(value)
    return [bytes(head), *pieces]
