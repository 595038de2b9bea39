"""A file that a step names in a recipe, such as the picture from which a locator learns the part."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import GetCoreSchemaHandler
from pydantic_core import core_schema

from station.config import Section, Text
from station.domain import InputError

MAX_STEP_FILE_BYTES = 128 * 2**20


@dataclass(frozen=True)
class StepFile:
    """The type of a step's key that names a file. A recipe holds only the `name`, and loading adds the content.

    `source` is the content, or a file in the archive, which is read only when the content is needed.
    """

    name: str
    sha256: str = ""
    source: bytes | Path | None = field(default=None, repr=False, compare=False)

    @classmethod
    def holding(cls, name: str, content: bytes) -> Self:
        return cls(name, hashlib.sha256(content).hexdigest(), content)

    @classmethod
    def found_at(cls, name: str, path: Path) -> Self:
        return cls.holding(name, _read(path))

    @property
    def is_loaded(self) -> bool:
        """False while the recipe's keys are checked, and for commands that read only those keys."""
        return self.source is not None

    def read(self) -> bytes:
        assert self.source is not None, f"the recipe was read without its file {self.name}"
        if isinstance(self.source, bytes):
            return self.source
        if hashlib.sha256(content := _read(self.source)).hexdigest() != self.sha256:
            raise InputError(f"{self.source}: the copy of {self.name} is damaged. Run 'station repair'")
        return content

    @classmethod
    def __get_pydantic_core_schema__(cls, _: object, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        def validate(value: object, as_text: Any) -> "StepFile":
            return value if isinstance(value, cls) else cls(as_text(value))

        text = handler.generate_schema(Text)
        as_name = core_schema.plain_serializer_function_ser_schema(lambda file: file.name)
        return core_schema.no_info_wrap_validator_function(validate, text, serialization=as_name)


class SectionWithFiles(Section):
    """A step, or another section of a recipe, that may have keys of type `StepFile`."""

    def prepare(self) -> None:
        """Do the work that needs the files, when the recipe loads. Raise an `InputError` if a file does not suit.

        An archived or copied recipe gets no such call, so keep the result in a `cached_property`, and use it here.
        """


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_STEP_FILE_BYTES:
            raise InputError(f"{path}: the file is larger than the limit of {MAX_STEP_FILE_BYTES // 2**20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: the file cannot be read ({error.strerror})") from error
