"""Reading an ONNX file together with the weights that lie in other files beside it.

The weights are put back into the model in memory, so one hash and one archived file cover all of it. That hash is
stored, so the bytes must never depend on a library's version. They are therefore put together by hand.
"""

from collections.abc import Callable
from pathlib import Path, PureWindowsPath

from station.domain import InputError
from station.vision.runtimes.onnx_graph import LENGTH_DELIMITED, RAW_DATA, field_text, field_values, proto_fields

MAX_BYTES = 2**31 - 1
"""The largest message that protobuf can read."""

# For each kind of message in onnx.proto, the numbers of the fields that can lead to a tensor.
_NESTED_FIELDS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_EXTERNAL_DATA, _DATA_LOCATION = 13, 14
_LOCATION_KEY = b"\n\x08location"
_DAMAGED = "this file is damaged, or is not an ONNX file. Copy or export it again"

Bytes = bytes | memoryview


def read_onnx(path: Path) -> bytes:
    """The model as one file that needs no other. A file that holds its own weights is returned as it is."""
    data = _read(path)
    room = MAX_BYTES - len(data)

    def load(location: str, offset: int, length: int | None) -> bytes:
        nonlocal room
        weights = _read(_weights_path(path, location), offset, length, room)
        room -= len(weights)
        return weights

    return _with_weights(path, data, load)


def weights_files(path: Path) -> list[Path]:
    """The other files that the model at `path` names."""
    found: dict[Path, None] = {}

    def note(location: str, _offset: int, _length: int | None) -> bytes:
        found[_weights_path(path, location)] = None
        return b""

    _with_weights(path, _read(path), note)
    return list(found)


def _weights_path(model: Path, location: str) -> Path:
    """A model from elsewhere must not make Station read, archive or back up files outside the model's folder."""
    place = PureWindowsPath(location)
    if place.anchor or ".." in place.parts or not place.parts or "\0" in location:
        raise InputError(f"{model}: its weights file {location!r} is outside its folder. Export the model again")
    file = model.parent.joinpath(*place.parts)
    if not file.is_file():
        raise InputError(f"{file}: is missing. It holds the weights of {model.name}. Copy it there, under this name")
    return file


def _read(path: Path, offset: int = 0, length: int | None = None, room: int = MAX_BYTES) -> bytes:
    try:
        left = path.stat().st_size - offset
        length = left if length is None else length
        if not 0 <= length <= left:
            raise InputError(f"{path}: is shorter than the model needs. Copy both files from the same export")
        if length > room:
            raise InputError(f"{path}: a model and its weights may take 2 GB at most. Use a smaller model")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def _with_weights(path: Path, data: bytes, load: Callable[[str, int, int | None], bytes]) -> bytes:
    if _LOCATION_KEY not in data:
        return data
    try:
        pieces = _insert_weights(memoryview(data), "model", load)
    except (ValueError, LookupError, RecursionError) as error:
        raise InputError(f"{path}: {_DAMAGED}") from error
    return b"".join(pieces) if pieces else data


def _insert_weights(
    message: memoryview, kind: str, load: Callable[[str, int, int | None], bytes]
) -> list[Bytes] | None:
    """The message in pieces, with each tensor's weights in it. None if it lacks no weights."""
    fields = list(proto_fields(message))
    if kind == "tensor":
        if not any(field.number == _DATA_LOCATION and bytes(field.value) == b"\x01" for field in fields):
            return None
        where = {field_text(entry, 1): field_text(entry, 2) for entry in field_values(message, _EXTERNAL_DATA)}
        if (offset := int(where.get("offset", 0))) < 0:
            raise ValueError(offset)
        weights = load(where["location"], offset, int(where["length"]) if "length" in where else None)
        kept = [field.whole for field in fields if field.number not in (RAW_DATA, _EXTERNAL_DATA, _DATA_LOCATION)]
        return [*kept, *_as_field(RAW_DATA, [weights])]
    pieces: list[Bytes] = []
    changed = False
    for field in fields:
        inner = _insert_weights(field.value, held, load) if (held := _NESTED_FIELDS[kind].get(field.number)) else None
        pieces += _as_field(field.number, inner) if inner else [field.whole]
        changed |= bool(inner)
    return pieces if changed else None


def _as_field(number: int, pieces: list[Bytes]) -> list[Bytes]:
    head = bytearray()
    for value in (number << 3 | LENGTH_DELIMITED, sum(map(len, pieces))):
        while value > 127:
            head.append(value & 127 | 128)
            value >>= 7
        head.append(value)
    return [bytes(head), *pieces]
