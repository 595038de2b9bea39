"""Reading and writing the station's YAML files, with every mistake reported at once."""

import difflib
import hashlib
import io
import reprlib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from station.domain.errors import InputError

MAX_YAML_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 50_000
_FILES_REMEMBERED = 1024

Key = tuple[str | int, ...]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=1000)]


class Section(BaseModel):
    """A part of a file: unchangeable once read, and with no keys but its own."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, serialize_by_alias=True
    )

    @property
    def version(self) -> str:
        """A hash of the values, which comments, layout and line endings do not change."""
        return fingerprint(self.model_dump_json(exclude_defaults=True))


S = TypeVar("S", bound=Section)


def fingerprint(*texts: str) -> str:
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]


class _Constructor(SafeConstructor):
    """Leaves what looks like a date as text."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


class YamlFile:
    """A parsed file that can say on which line a key stands."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > MAX_YAML_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_YAML_BYTES // 1024} KiB")
            self._text = path.read_bytes()
            self._data, self._repeats = _parsed(path, self._text)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from error
        except MarkedYAMLError as error:
            where = f"{path}:{error.problem_mark.line + 1}" if error.problem_mark else path
            raise InputError(f"{where}: not valid YAML: {error.problem}") from error
        except (YAMLError, ValueError, TypeError) as error:
            raise InputError(f"{path}: not valid YAML in UTF-8: {str(error).splitlines()[0]}") from error

    def read(self, model: type[S]) -> S:
        try:
            section = model.model_validate(self._data)
        except ValidationError as invalid:
            errors = _without_echoes(invalid.errors())
            raise InputError(*self._repeats, *(self._explain(error, model) for error in errors)) from None
        truths = _truths_taken_as_numbers(self._data, section.model_dump())
        if problems := [*self._repeats, *(self.problem(key, "must be a number, not true or false") for key in truths)]:
            raise InputError(*problems)
        return section

    def problem(self, key: Key, message: str) -> str:
        """A message that starts with the file, the line and the key."""
        node, line, names = self._root, self._root.start_mark.line, ""
        for depth, name in enumerate(key, 1):
            child = _child(node, name)
            if child is not None:
                line, node = child
            elif depth < len(key):
                continue  # pydantic names the kind of step here, which is no key in the file
            names += f"[{name}]" if isinstance(name, int) else f".{name}"
        return f"{self.path}:{line + 1}: " + (f"{names.lstrip('.')}: {message}" if names else message)

    @cached_property
    def _root(self) -> Node:
        """With merged keys in their places, as the values have them."""
        root: Node = (yaml := _reader()).compose(self._text)
        yaml.constructor.construct_document(root)
        return root

    def _explain(self, error: ErrorDetails, model: type[Section]) -> str:
        key, value = error["loc"], reprlib.repr(error["input"])
        if error["type"] == "missing":
            return self.problem(key, "is missing")
        if error["type"] == "extra_forbidden":
            meant = difflib.get_close_matches(str(key[-1]), _keys_at(model, key[:-1]), 1)
            return self.problem(key, f"unknown key (value {value})" + (f"; did you mean {meant[0]}?" if meant else ""))
        message = error["msg"].removeprefix("Value error, ").replace("Tuple", "List").replace("tuple", "list")
        return self.problem(key, message if isinstance(error["input"], dict) else f"{message} (found {value})")


@lru_cache(_FILES_REMEMBERED)
def _parsed(path: Path, text: bytes) -> tuple[object, tuple[str, ...]]:
    """The values, which nobody may change, and the repeated keys. Parsing takes 4 to 20 ms, and recipes share files."""
    yaml = _reader()
    root = yaml.compose(text)
    if not isinstance(root, MappingNode):
        raise InputError(f"{path}: holds no settings; expected lines of the form 'key: value'")
    repeats = tuple(_repeated_keys(path, root))
    return yaml.constructor.construct_document(root), repeats


def _reader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    yaml.allow_duplicate_keys = True  # reported beside the other mistakes
    yaml.max_depth = MAX_DEPTH
    return yaml


def _repeated_keys(path: Path, root: Node) -> Iterator[str]:
    """Walks aliases as the reader would, so a small file cannot unfold without limit."""
    pending: list[Node] = [root]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        node = pending.pop()
        if isinstance(node, SequenceNode):
            pending += node.value
        elif isinstance(node, MappingNode):
            seen = set()
            for key, value in node.value:
                if not isinstance(key, ScalarNode):
                    raise InputError(f"{path}:{key.start_mark.line + 1}: a key must be a plain word")
                if key.value in seen:
                    shown = f" (value {reprlib.repr(value.value)})" if isinstance(value, ScalarNode) else ""
                    yield f"{path}:{key.start_mark.line + 1}: {key.value}: repeated key{shown}"
                seen.add(key.value)
                pending.append(value)
    raise InputError(f"{path}: holds more than the limit of {MAX_VALUES:,} values")


def _child(node: Node, name: str | int) -> tuple[int, Node] | None:
    if isinstance(node, SequenceNode) and isinstance(name, int) and name < len(node.value):
        return node.value[name].start_mark.line, node.value[name]
    if isinstance(node, MappingNode):
        return next(((key.start_mark.line, value) for key, value in node.value if key.value == str(name)), None)
    return None


def _keys_at(model: type[Section], key: Key) -> list[str]:
    """The keys that may stand under `key`."""
    sections = [model]
    for name in key:
        fields = [(section, own, field) for section in sections for own, field in section.model_fields.items()]
        inner = [s for _, own, field in fields if (field.alias or own) == name for s in _sections_in(field.annotation)]
        of_that_kind = [section for section, _, field in fields if get_args(field.annotation) == (name,)]
        sections = inner or of_that_kind or sections
    return [field.alias or own for section in sections for own, field in section.model_fields.items()]


def _sections_in(annotation: Any) -> list[type[Section]]:
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for argument in get_args(annotation) for section in _sections_in(argument)]


def _truths_taken_as_numbers(written: object, read: object, key: Key = ()) -> Iterator[Key]:
    """pydantic takes `true` for 1."""
    if isinstance(written, bool) and type(read) in (int, float):
        yield key
    elif isinstance(written, dict) and isinstance(read, dict):
        for name, value in written.items():
            yield from _truths_taken_as_numbers(value, read.get(str(name)), (*key, name))
    elif isinstance(written, list) and isinstance(read, list | tuple):
        for index, (value, taken) in enumerate(zip(written, read, strict=False)):
            yield from _truths_taken_as_numbers(value, taken, (*key, index))


def _without_echoes(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """A list whose only entry is wrong is also called too short, which would mislead."""
    parents = {error["loc"][:depth] for error in errors for depth in range(len(error["loc"]))}
    return [error for error in errors if not (error["type"] == "too_short" and error["loc"] in parents)]


def write_yaml(path: Path, data: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_yaml(data))


def as_yaml(data: dict[str, Any]) -> bytes:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = None
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = 4096
    yaml.indent(sequence=4, offset=2)
    yaml.dump(data, written := io.BytesIO())
    return written.getvalue()
