"""Class folders, told apart from folders that are splits, parts or days."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path

from station.core.manifest import GOOD
from station.dataset.listing import Listing
from station.dataset.names import is_bad, is_good, words_of
from station.dataset.places import is_named

_NUMBERED_CLASS = re.compile(r"(class|type|defect|grade|cat|category)[-_ ]?\d+", re.IGNORECASE)
_NEGATIONS = {"no", "non", "not", "n", "nicht", "un", "almost", "nearly"}
_MOST_EMPTY = 0.2


def folder_labels(
    images: Collection[Path], listing: Listing, marked: Mapping[Path, bool], named: Collection[str]
) -> dict[Path, str]:
    """The label that its folders give each image, where they give one.

    `marked` tells, for each image with a label file, whether that marks anything. `named` are the classes in them.
    """
    paths = {image: _names(image, listing) for image in images}
    plain = _without_shared_words(set(paths.values()))
    verdicts = [depth for path in plain.values() for depth, name in enumerate(path) if is_good(name) or is_bad(name)]
    if verdicts:
        labels = {image: _beside_verdicts(plain[path], min(verdicts)) for image, path in paths.items()}
    elif is_good(listing.root.resolve().name):
        labels = dict.fromkeys(images, GOOD)
    elif named:
        labels = {
            image: next((name for name in path if "_".join(name.split()) in named), "") for image, path in paths.items()
        }
    else:
        labels = _without_verdicts(paths, marked)
    return {image: label for image, label in labels.items() if label}


def _names(image: Path, listing: Listing) -> tuple[str, ...]:
    part = listing.rows.get(image, {}).get("part")
    return tuple(name.lower() for name in listing.folders(image) if is_named(name) and name != part)


def _without_shared_words(paths: set[tuple[str, ...]]) -> dict[tuple[str, ...], tuple[str, ...]]:
    """MT_Free and MT_Crack are free and crack; ok_front and def_front are ok and defective."""
    levels = defaultdict(set)
    for path in paths:
        for depth, name in enumerate(path):
            levels[depth].add(name)
    short = {depth: _shortened(names) for depth, names in levels.items()}
    return {path: tuple(short[depth].get(name, name) for depth, name in enumerate(path)) for path in paths}


def _shortened(names: set[str]) -> dict[str, str]:
    words = {name: words_of(name) for name in names}
    start, end = _shared(words.values()), _shared(each[::-1] for each in words.values())
    short = {name: "_".join(each[len(start) : len(each) - len(end)]) for name, each in words.items()}
    if not _NEGATIONS.isdisjoint(start) or not all(short.values()) or not any(map(is_good, short.values())):
        return {}
    return {name: "defective" if rest == "def" else rest for name, rest in short.items()} if start or end else {}


def _shared(lists: Iterable[list[str]]) -> list[str]:
    return [same[0] for same in takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))]


def _beside_verdicts(path: tuple[str, ...], depth: int) -> str:
    """Where some folder is called good or bad, the folders at its depth are classes."""
    said = [at for at, name in enumerate(path) if is_good(name) or is_bad(name)]
    if not said:
        return path[depth] if depth < len(path) else ""
    at = next((at for at in said if is_bad(path[at])), said[0])
    detail = path[at + 1 :][:1]
    return detail[0] if is_bad(path[at]) and detail and not _numbered(detail[0]) else path[at]


def _without_verdicts(paths: Mapping[Path, tuple[str, ...]], marked: Mapping[Path, bool]) -> dict[Path, str]:
    """The first folders that differ are classes, unless they are numbered or many of their masks are empty."""
    if sum(not found for found in marked.values()) > _MOST_EMPTY * len(marked):
        return {}
    for depth in range(max(map(len, paths.values()), default=0)):
        labels = {image: path[depth] for image, path in paths.items() if depth < len(path)}
        names = set(labels.values())
        if len(names) > 1 and not all(map(_numbered, names)):
            return labels
    return {image: path[0] for image, path in paths.items() if marked and path and not _numbered(path[0])}


def _numbered(name: str) -> bool:
    return bool(re.search(r"\d", name)) and not _NUMBERED_CLASS.fullmatch(name)
