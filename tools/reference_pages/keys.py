"""The reference of a YAML file's keys, made from the models that read the file and from their docstrings."""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from tools.reference_pages.markdown import table

_TYPE_WORDS = {"integer": "whole number", "number": "number", "string": "text", "boolean": "`true` or `false`"}
_BOUND_WORDS = {"minimum": "from", "exclusiveMinimum": "over", "maximum": "to", "exclusiveMaximum": "to under"}


def key_tables(root: type[BaseModel]) -> Iterator[str]:
    """A heading and a table for the file and for each of its sections. A section that repeats is listed once."""
    return _section(root, "", {root})


def _section(model: type[BaseModel], title: str, listed: set[type]) -> Iterator[str]:
    schema, meanings = model.model_json_schema(), _meanings(model)
    fields = {field.alias or name: (name, field) for name, field in model.model_fields.items()}
    if title:
        yield f"## {title}"
    yield inspect.cleandoc(model.__doc__ or "")
    rows = (
        (f"`{key}`", _values(schema["properties"][key], schema.get("$defs", {})), _default(field), meanings[name])
        for key, (name, field) in fields.items()
    )
    yield table(("Key", "Values", "Default", "Meaning"), rows)
    for key, (_, field) in fields.items():
        kinds = [kind for kind in dict.fromkeys(_models_in(field.annotation)) if kind not in listed]
        listed.update(kinds)
        path = f"{title.partition(' with ')[0]}.{key}".lstrip(".")
        if tagged := [kind for kind in kinds if _tag(kind)]:
            yield f"## {path}"
            yield "There are these kinds: " + ", ".join(f"`{_tag(kind)}`" for kind in tagged) + "."
        for kind in kinds:
            yield from _section(kind, f"{path} with `{_tag(kind)}`" if _tag(kind) else path, listed)


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if inspect.isclass(annotation) and not get_args(annotation) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _tag(model: type[BaseModel]) -> str:
    """The key and the value that choose this kind of section, such as `step: resize`."""
    schema = model.model_json_schema()
    tags = (key for key in schema.get("required", ()) if "const" in schema["properties"][key])
    return next((f"{key}: {schema['properties'][key]['const']}" for key in tags), "")


def _meanings(model: type[BaseModel]) -> dict[str, str]:
    """The docstring under each field. A key without one raises a KeyError later, so none stays undocumented."""
    meanings = {}
    for base in reversed([base for base in model.__mro__ if base.__module__.startswith("station.")]):
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(base))).body
        for first, second in pairwise(definition.body):
            if isinstance(first, ast.AnnAssign) and isinstance(second, ast.Expr):
                meanings[first.target.id] = ast.literal_eval(second.value)
    return meanings


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "Required"
    value = field.get_default(call_default_factory=True)
    if value in (None, "", (), {}) or any(_models_in(field.annotation)):
        return ""
    return f"`{json.dumps(value, default=str).strip(chr(34))}`"


def _values(schema: dict[str, Any], definitions: dict[str, Any]) -> str:
    """A JSON schema in words."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(_values(each, definitions) for each in choices if each.get("type") != "null"))
    if literals := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{literal}`" for literal in literals)
    if "prefixItems" in schema:
        kinds = dict.fromkeys(_values(each, definitions) for each in schema["prefixItems"])
        return f"list of {len(schema['prefixItems'])} ({'; '.join(kinds)})"
    most = schema.get("maxItems") or schema.get("maxProperties")
    count = f" of up to {most}" if most else ""
    if schema["type"] == "array":
        return f"list{count} ({_values(schema['items'], definitions)})".replace(
            " (section)", " sections" if most else " of sections"
        )
    if schema["type"] == "object":
        return "section" if "properties" in schema else f"named entries{count}".replace(" of ", ", ")
    bounds = (f"{words} {schema[key]:.10g}" for key, words in _BOUND_WORDS.items() if key in schema)
    return " ".join((_TYPE_WORDS[schema["type"]], *bounds))
