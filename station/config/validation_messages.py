"""Plain sentences for the mistakes that the YAML parser and pydantic find in what a user wrote."""

import difflib
import re
import reprlib
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Key = tuple[str | int, ...]
"""The names and list positions that lead from the top of a file to one value."""

_REQUIREMENTS = {
    "int_parsing_size": "a smaller number",
    "int_.*": "a whole number",
    "float_.*": "a number, such as 2 or 0.5",
    "finite_number": "a finite number",
    "bool_.*": "true or false",
    "string_too_short": "a text of {min_length} or more characters",
    "string_too_long": "a text of at most {max_length} characters",
    "string_pattern_mismatch": "a text in the form that the manual gives for this key",
    "string_.*": "a text",
    "(tuple|list|set|frozen_set|iterable|arguments)_type": "a list",
    "(dict|mapping|model|model_attributes|dataclass)_type": "a group of keys, each written as 'key: value'",
    "too_short": "a list or group of {min_length} or more entries",
    "too_long": "a list or group of at most {max_length} entries",
    "greater_than": "greater than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
    "multiple_of": "a multiple of {multiple_of}",
    "literal_error|enum": "{expected}",
    "ip_v4_address": "an IPv4 address, such as 192.168.0.10",
    "(date|time).*": "a date or a time, such as 2025-03-31 14:30",
}
"""What a value must be, by a pattern for the type of pydantic's error."""

_TYPE_NAME = r"str|int|float|bool|constrained-.*|.*\[.*|([A-Z][a-z]+){2,}"

_SYNTAX_CAUSES = {
    r"character '\\t'": "The line contains a tab. Indent with spaces only",
    "character '`'": "The line begins a block of Markdown, which was copied with the text. Remove such lines",
    "cannot start any token": "A value begins with a special character. Put the value in quotes",
    "mapping values are not": "A colon is misplaced. Check the indentation, and put a value with a colon in quotes",
    "expected ':'": "The line is not of the form 'key: value'. A colon and a space must follow the key",
    "expected ',' or|node content": "A comma or a bracket is missing or misplaced, here or on an earlier line",
    "end of stream|document separator": "A quote is not closed",
    "escape": "A backslash stands between double quotes. Use single quotes, or write a path with '/'",
    "block end|not allowed here|document start": "The indentation or the quotes are wrong, here or on the line above",
    "alias|alphabetic or numeric": "A '*' or '&' does not name an anchor. If it is text, put the value in quotes",
    "constructor for|tag": "A value begins with '!', and tags are not allowed. If it is text, put it in quotes",
    "another document": "A second '---' begins another document. Remove it",
    "for merging": "'<<' must name a group of keys",
    "depth": "The values are nested beyond the limit of depth",
}
"""The likely cause and its remedy, by a pattern for the parser's own text."""


def describe_syntax_error(parser_text: str, file_text: bytes = b"") -> str:
    if ":\N{NO-BREAK SPACE}".encode() in file_text:
        return "This is not valid YAML. A no-break space follows a colon, here or nearby. Type a normal space instead"
    causes = (cause for pattern, cause in _SYNTAX_CAUSES.items() if re.search(pattern, parser_text))
    return f"This is not valid YAML. {next(causes, 'Check the indentation, the colons and the quotes')}"


def validation_problems(invalid: ValidationError) -> list[str]:
    """One plain message for each wrong key. Each message begins with its key."""
    return [with_key(key, message) for key, message in problems_by_key(invalid)]


def with_key(key: Key, message: str) -> str:
    path = "".join(f"[{name}]" if isinstance(name, int) else f".{name}" for name in key).lstrip(".")
    return f"{path}: {message}" if path else message


def problems_by_key(
    invalid: ValidationError, values: object = None, model: type[BaseModel] | None = None
) -> Iterator[tuple[Key, str]]:
    """With the validated `values`, the keys are exact. With the `model`, an unknown key gets a suggestion."""
    errors: dict[Key, list[ErrorDetails]] = {}
    for error in invalid.errors():
        errors.setdefault(_written_key(error, values), []).append(error)
    parents = {key[:depth] for key in errors for depth in range(len(key))}
    for key, own in errors.items():
        if others := [_describe(error, model) for error in own if not _requirement(error)]:
            yield from ((key, message) for message in dict.fromkeys(others))
        elif key not in parents:  # a list whose only entry is wrong is also reported as too short
            subject = "name" if "[key]" in own[0]["loc"] else "value"
            wanted = " or ".join(dict.fromkeys(map(_requirement, own)))
            yield key, f"The {subject} must be {wanted}, but it is {_shown(own[0]['input'])}"


def _requirement(error: ErrorDetails) -> str:
    limits = {
        name: _shown(value) if isinstance(value, float) else value for name, value in error.get("ctx", {}).items()
    }
    texts = (text for pattern, text in _REQUIREMENTS.items() if re.fullmatch(pattern, error["type"]))
    return next(texts, "").format_map(limits)


def _describe(error: ErrorDetails, model: type[BaseModel] | None) -> str:
    details, value, location = error.get("ctx", {}), error["input"], error["loc"]
    # The discriminator is the key that names the kind, such as `step`, `tool` or `link`.
    kind = next(iter(re.findall(r"\w+", details.get("discriminator", "")) or ["kind"]))
    match error["type"]:
        case "missing":
            return "This entry of the list is missing" if isinstance(location[-1], int) else "This key is missing"
        case "extra_forbidden" | "unexpected_keyword_argument" | "invalid_key":
            similar = difflib.get_close_matches(str(location[-1]), _keys_at(model, location[:-1]) if model else (), 1)
            remedy = f"Did you mean {similar[0]}?" if similar else "Remove it, or check its indentation"
            return f"This is an unknown key (value {_shown(value)}). {remedy}"
        case "union_tag_invalid":
            known = details["expected_tags"].replace("'", "")
            return f"There is no {kind} called {_shown(details['tag'])}. The {kind}s are: {known}"
        case "union_tag_not_found":
            return f"The key '{kind}' is missing. It says which {kind} this is"
        case "value_error" | "assertion_error":  # one of Station's own checks, which has its own words
            return str(details["error"]) + ("" if isinstance(value, dict | BaseModel) else f" (found {_shown(value)})")
    return f"The value cannot be {_shown(value)}"


def _shown(value: object) -> str:
    """The value as the user wrote it, and not as Python prints it."""
    if value is None or value == "":
        return "empty"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping | BaseModel):
        return "a group of keys" if value else "empty"
    if isinstance(value, list | tuple | set):
        return f"a list of {len(value)}"
    return reprlib.repr(value).removesuffix(".0")


def _written_key(error: ErrorDetails, values: Any) -> Key:
    """pydantic's location also names the kinds and types that it tried. Only the user's own keys are kept."""
    if values is None:
        return tuple(name for name in error["loc"] if not re.fullmatch(_TYPE_NAME, str(name)))
    key: Key = ()
    for depth, name in enumerate(error["loc"], 1):
        is_last = depth == len(error["loc"])
        if isinstance(values, list | tuple) and isinstance(name, int) and name < len(values):
            key, values = (*key, name), values[name]
        elif isinstance(values, Mapping) and values.get("tool") == name:  # `tool: circle` also has a key `circle`
            values = {own: value for own, value in values.items() if own != "tool"}
        elif isinstance(values, Mapping) and name in values:
            is_kind = not is_last and name in values.values() and not isinstance(values[name], dict | list)
            key, values = (key, values) if is_kind else ((*key, name), values[name])
        elif is_last and error["type"] in ("missing", "extra_forbidden", "invalid_key"):
            key = (*key, name)
    return key


def _keys_at(model: type[BaseModel], location: Key) -> list[str]:
    """The keys that are allowed at this place."""
    sections = [model]
    for name in location:
        fields = [(section, own, field) for section in sections for own, field in section.model_fields.items()]
        inner = [s for _, own, field in fields if (field.alias or own) == name for s in _sections_in(field.annotation)]
        of_that_kind = [section for section, _, field in fields if get_args(field.annotation) == (name,)]
        sections = inner or of_that_kind or sections
    return [field.alias or own for section in sections for own, field in section.model_fields.items()]


def _sections_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for argument in get_args(annotation) for section in _sections_in(argument)]
