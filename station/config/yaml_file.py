"""Reading and writing the station's YAML files. All the mistakes in a file are reported together."""

import hashlib
import io
import reprlib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from station.config.validation_messages import Key, describe_syntax_error, problems_by_key, with_key
from station.domain import InputError

MAX_YAML_BYTES = 256 * 1024
MAX_DEPTH = 20
MAX_VALUES = 50_000
_CACHED_FILES = 1024

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Text = Annotated[str, StringConstraints(min_length=1, max_length=1000)]


class Section(BaseModel):
    """A section of a file. It cannot be changed after it is read, and it accepts only its own keys."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, serialize_by_alias=True
    )

    @property
    def version(self) -> str:
        """A hash of the values. Comments, layout and line endings do not change it."""
        return fingerprint(self.model_dump_json(exclude_defaults=True))


S = TypeVar("S", bound=Section)


def fingerprint(*texts: str) -> str:
    """A short hash of these texts. Stored versions depend on it, so it must never change."""
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()[:16]


class _DatesAsTextConstructor(SafeConstructor):
    """Reads a value that looks like a date as text."""


_DatesAsTextConstructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


class YamlFile:
    """A parsed YAML file, which can be read as a `Section` and knows the line of each key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > MAX_YAML_BYTES:
                raise InputError(f"{path}: The file is larger than the limit of {MAX_YAML_BYTES // 1024} KiB")
            self._text = path.read_bytes()
            self._data, self._repeats = _parsed(path, self._text)
        except OSError as error:
            raise InputError(f"{path}: The file cannot be read ({error.strerror})") from error
        except MarkedYAMLError as error:
            # The parser notices an open quote or a missing colon only on a later line.
            is_late = any(text in str(error.context) for text in ("quoted scalar", "simple key"))
            mark = error.context_mark if is_late else error.problem_mark
            where = f"{path}:{mark.line + 1}" if mark else path
            raise InputError(f"{where}: {describe_syntax_error(str(error.problem), self._text)}") from error
        except ReaderError as error:
            raise InputError(f"{path}: The file is not plain text in UTF-8. Save it with that encoding") from error
        except (YAMLError, ValueError, TypeError, LookupError) as error:
            raise InputError(f"{path}: {describe_syntax_error('')}") from error

    def read(self, model: type[S]) -> S:
        """Raises InputError with all of the file's mistakes."""
        try:
            section = model.model_validate(self._data)
        except ValidationError as invalid:
            mistakes = problems_by_key(invalid, self._data, model)
            raise InputError(*self._repeats, *(self.problem(*mistake) for mistake in mistakes)) from None
        keys = _booleans_read_as_numbers(self._data, section.model_dump())
        booleans = [self.problem(key, "The value must be a number, not true or false") for key in keys]
        if self._repeats or booleans:
            raise InputError(*self._repeats, *booleans)
        return section

    def problem(self, key: Key, message: str) -> str:
        """Puts the file, the line and the key before a message. A missing key gets the line of its section."""
        node, line = self._root, self._root.start_mark.line
        for name in key:
            line, node = _child(node, name) or (line, node)
        return f"{self.path}:{line + 1}: {with_key(key, message)}"

    @cached_property
    def _root(self) -> Node:
        """The file's nodes, with the keys that `<<` merges moved to the places where they apply."""
        root: Node = (yaml := _reader()).compose(self._text)
        yaml.constructor.construct_document(root)
        return root


@lru_cache(_CACHED_FILES)
def _parsed(path: Path, text: bytes) -> tuple[object, tuple[str, ...]]:
    """The values, which must not be changed, and messages about repeated keys. It is cached, as it takes 4 to 20 ms."""
    yaml = _reader()
    root = yaml.compose(text)
    if not isinstance(root, MappingNode):
        raise InputError(f"{path}: The file holds no settings. Write lines of the form 'key: value'")
    repeats = tuple(_repeated_keys(path, root))
    return yaml.constructor.construct_document(root), repeats


def _reader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesAsTextConstructor
    yaml.allow_duplicate_keys = True  # reported beside the other mistakes
    yaml.max_depth = MAX_DEPTH
    return yaml


def _repeated_keys(path: Path, root: Node) -> Iterator[str]:
    """Follows aliases as the parser does, and so also refuses a small file that expands without limit."""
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
                    raise InputError(f"{path}:{key.start_mark.line + 1}: A key must be a plain word")
                if key.value in seen:
                    shown = f" (value {reprlib.repr(value.value)})" if isinstance(value, ScalarNode) else ""
                    line = key.start_mark.line + 1
                    yield f"{path}:{line}: {key.value}: This key is repeated{shown}. Remove one of them"
                seen.add(key.value)
                pending.append(value)
    raise InputError(f"{path}: The file holds more than the limit of {MAX_VALUES:,} values")


def _child(node: Node, name: str | int) -> tuple[int, Node] | None:
    if isinstance(node, SequenceNode) and isinstance(name, int) and name < len(node.value):
        return node.value[name].start_mark.line, node.value[name]
    if isinstance(node, MappingNode):
        return next(((key.start_mark.line, value) for key, value in node.value if key.value == str(name)), None)
    return None


def _booleans_read_as_numbers(written: object, read: object, key: Key = ()) -> Iterator[Key]:
    """Finds the keys where pydantic has read `true` as 1."""
    if isinstance(written, bool) and type(read) in (int, float):
        yield key
    elif isinstance(written, dict) and isinstance(read, dict):
        for name, value in written.items():
            yield from _booleans_read_as_numbers(value, read.get(str(name)), (*key, name))
    elif isinstance(written, list) and isinstance(read, list | tuple):
        for index, (value, taken) in enumerate(zip(written, read, strict=False)):
            yield from _booleans_read_as_numbers(value, taken, (*key, index))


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
