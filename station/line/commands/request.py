"""The base class of all requests to the running line.

`station status` imports every request and must start quickly. So a request's module imports little, and its handler
reaches the line's objects through the `LineControl` that it is given.
"""

from typing import TYPE_CHECKING, Annotated, Any, Generic, Self, TypeVar

import numpy as np
from pydantic import (
    ModelWrapValidatorHandler,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from station.config import Section, validation_problems
from station.domain import Actor, Array, OperationError

if TYPE_CHECKING:
    from station.line.commands.control import LineControl

AnswerT = TypeVar("AnswerT")


class Request(Section, Generic[AnswerT]):
    """A command for the running line. Its fields are the command's arguments."""

    @model_validator(mode="wrap")
    @classmethod
    def _refuse_bad_arguments(cls, fields: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        try:
            return validate(fields)
        except ValidationError as invalid:
            raise OperationError("bad_request", *validation_problems(invalid)) from None

    async def handle(self, line: "LineControl", actor: Actor) -> AnswerT:
        """Does the work, on the line's event loop. The channel converts the answer by this method's return type."""
        raise NotImplementedError


def _attach(pixels: Array, info: SerializationInfo) -> str:
    attachments: Any = info.context
    attachments[name := str(len(attachments))] = np.ascontiguousarray(pixels)
    return name


def _detach(name: str, info: ValidationInfo) -> Any:
    attachments: Any = info.context
    return attachments[name]


AttachedPixels = Annotated[Array, PlainValidator(_detach), PlainSerializer(_attach)]
"""An image in an answer. The channel sends its bytes after the answer's JSON, which only names it."""
