"""Changing values in a YAML file that a person wrote, while keeping its comments, anchors and layout."""

import codecs
import io
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from station.config.validation_messages import Key

_LAYOUTS = ((2, 4, 2), (2, 2, 0), (4, 6, 4), (4, 4, 2), (4, 4, 0))
_ENCODINGS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def edit_yaml(data: bytes, changes: Iterable[tuple[Key, dict[str, Any], dict[str, Any]]]) -> bytes:
    """Applies changes to a file's text. Each has a section's key, its old values with defaults, and its new values.

    A key that is absent from the new values is removed. A value that an anchor shares changes wherever it is used.
    """
    encoding = next((name for mark, name in _ENCODINGS.items() if data.startswith(mark)), "utf-8")
    text = data.decode(encoding).replace("\r\n", "\n")
    document = _yaml(text, _LAYOUTS[0]).load(text)
    lines = set(text.splitlines())
    layout = max(_LAYOUTS, key=lambda each: len(lines.intersection(_dumped(document, text, each).splitlines())))
    changed: dict[int, object] = {}
    for key, old, new in changes:
        node = document
        for name in key:
            node = node[name]
        _changed_node(node, old, new, changed)
    ending = "\r\n" if "\r\n" in data.decode(encoding) else "\n"
    return _dumped(document, text, layout).replace("\n", ending).encode(encoding)


def _yaml(text: str, layout: tuple[int, int, int]) -> YAML:
    yaml = YAML()
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.explicit_start = text.startswith("---") or None
    yaml.indent(*layout)
    return yaml


def _dumped(document: object, text: str, layout: tuple[int, int, int]) -> str:
    _yaml(text, layout).dump(document, out := io.StringIO())
    return out.getvalue()


def _changed_node(node: Any, old: Any, new: Any, changed: dict[int, object]) -> Any:
    """Returns the node with the new value. `changed` has the finished nodes, as an alias leads to a node twice."""
    if old == new or id(node) in changed:
        return node
    if isinstance(old, dict) and isinstance(new, dict):
        node = node if isinstance(node, CommentedMap) else _new_node({})
        _change_mapping(node, old, new, changed)
    elif isinstance(node, CommentedSeq) and isinstance(old, list) and isinstance(new, list):
        _change_list(node, old, new, changed)
    else:
        return _new_node(new)
    changed[id(node)] = node
    return node


def _change_mapping(node: Any, old: dict[str, Any], new: dict[str, Any], changed: dict[int, object]) -> None:
    written = {str(key): key for key in node}
    for name in old.keys() - new.keys():
        if any(name in parent for parent in node.merge):
            node[name] = None  # or the merged value would come back
        elif name in written:
            del node[written[name]]
    for name, value in new.items():
        if name not in old or old[name] != value:
            key = written.get(name, name)
            if (after := _changed_node(node.get(key), old.get(name), value, changed)) is not node.get(key, ...):
                node[key] = after
            if value in ([], {}):
                # The library would write a comment between the key and its brackets, which is no YAML.
                node.ca.items.pop(key, None)
                after.ca.comment = None


def _change_list(node: Any, old: list[Any], new: list[Any], changed: dict[int, object]) -> None:
    """An item that stays in the list keeps its node, and so keeps its comment."""
    origins: dict[int, int] = {}
    for _, start, end, new_start, new_end in _matcher(old, new).get_opcodes():
        kinds = _matcher(list(map(_kind, old[start:end])), list(map(_kind, new[new_start:new_end])))
        for at, new_at, size in kinds.get_matching_blocks():
            origins |= {new_start + new_at + n: start + at + n for n in range(size)}
    if not old:
        node.fa.set_block_style()
    for at in sorted(set(range(len(old))) - set(origins.values()), reverse=True):
        del node[at]
    for at, item in enumerate(new):
        if at not in origins:
            node.insert(at, _new_node(item))
        elif (after := _changed_node(node[at], old[origins[at]], item, changed)) is not node[at]:
            node[at] = after


def _matcher(old: list[Any], new: list[Any]) -> "SequenceMatcher[int]":
    number = [*old, *new].index
    return SequenceMatcher(None, list(map(number, old)), list(map(number, new)), autojunk=False)


def _kind(item: Any) -> object:
    """Items of different kinds are not matched, because they have other defaults and would get the wrong comment."""
    return [item.get("step"), item.get("class")] if isinstance(item, dict) else None


def _new_node(value: Any) -> Any:
    """Makes the node for a new value. Mappings and lists of numbers go on one line, as in the manual."""
    node: CommentedMap | CommentedSeq
    if isinstance(value, dict):
        node = CommentedMap({name: _new_node(inner) for name, inner in value.items()})
    elif isinstance(value, list):
        node = CommentedSeq(map(_new_node, value))
    else:
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if isinstance(value, dict) or not any(isinstance(item, dict) for item in value):
        node.fa.set_flow_style()
    return node
