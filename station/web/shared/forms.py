"""Reads a form or a query into a pydantic model."""

from typing import TypeVar, get_origin

from flask import request
from pydantic import BaseModel, ValidationError

from station.config import validation_problems
from station.domain import OperationError

M = TypeVar("M", bound=BaseModel)


def read_form(model: type[M]) -> M:
    """Validate the form of a POST, or the query of a GET. A blank field counts as absent."""
    sent = request.form if request.method == "POST" else request.args
    values: dict[str, object] = {}
    for name, field in model.model_fields.items():
        key = field.alias or name
        if given := [value for value in sent.getlist(key) if value != ""]:
            values[key] = given if get_origin(field.annotation) in (list, tuple, set, frozenset) else given[-1]
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise OperationError("bad_form", *validation_problems(error)) from error
