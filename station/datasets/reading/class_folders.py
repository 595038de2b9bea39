"""Takes labels from the names of class folders, and tells those apart from folders for splits, parts or days."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path

from station.datasets.class_names import has_defect_word, is_verdict, means_defective, means_good, words_of
from station.datasets.file_names import is_batch, is_numbered, may_name_class_or_part, name_key
from station.datasets.reading.listing import FolderListing
from station.vision import GOOD

Folders = tuple[str, ...]

_NEGATIONS = {"no", "non", "not", "n", "nicht", "un", "almost", "nearly"}
_MOST_EMPTY = 0.2


def folder_labels(
    images: Collection[Path],
    listing: FolderListing,
    marked: Mapping[Path, bool],
    named: Collection[str],
    *,
    one_class: bool,
) -> dict[Path, str | None]:
    """Returns the label of each image whose folders give one. It is None if they may or may not mean good.

    `marked` tells, for each image with a label file, whether that marks anything. `named` are the classes in those
    files. `one_class` means that the masks do not tell classes apart.
    """
    paths = {image: _names(image, listing) for image in images}
    plain = _without_shared_words(set(paths.values()))
    verdicts = {path[: at + 1] for path in plain.values() for at, name in enumerate(path) if is_verdict(name)}
    labels: Mapping[Path, str | None]
    if verdicts:
        by_folder = _by_verdicts(set(plain.values()), verdicts)
        labels = {image: by_folder[plain[path]] for image, path in paths.items()}
    elif means_good(listing.root.resolve().name):
        labels = {image: _inside_good(path) for image, path in paths.items()}
    elif named:
        labels = {
            image: next((name for name in path if "_".join(name.split()) in named), "") for image, path in paths.items()
        }
    else:
        labels = _without_verdicts(paths, marked, one_class)
    return {image: label for image, label in labels.items() if label != ""}


def _names(image: Path, listing: FolderListing) -> Folders:
    part = name_key(listing.rows.get(image, {}).get("part", ""))
    names = filter(may_name_class_or_part, listing.folders(image))
    return tuple(name.lower() for name in names if name_key(name) != part)


def _without_shared_words(paths: set[Folders]) -> dict[Folders, Folders]:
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
    if not _NEGATIONS.isdisjoint(start) or not all(short.values()) or not any(map(means_good, short.values())):
        return {}
    if "normal" in short.values() and any(map(has_defect_word, start + end)):
        # Beside scratch_deep, scratch_normal is a scratch.
        return {}
    return {name: "defective" if rest == "def" else rest for name, rest in short.items()} if start or end else {}


def _shared(lists: Iterable[list[str]]) -> list[str]:
    return [same[0] for same in takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False))]


def _by_verdicts(paths: set[Folders], verdicts: set[Folders]) -> dict[Folders, str | None]:
    """`verdicts` are the folders that are called good or bad."""
    levels = sorted({len(folder) - 1 for folder in verdicts})
    sorted_further = {folder[:-1] for folder in verdicts}
    # A folder that holds everything, such as `defects`, is the set's name.
    around_all = len(_shared(map(list, paths)))

    def label_of(path: Folders) -> str | None:
        verdict_depth = max((at for at, name in enumerate(path) if is_verdict(name)), default=-1)
        label = _by_deepest_verdict(path, verdict_depth, levels)
        # An image in OK is not clearly good if OK has a subfolder NG, or lies in a folder NG.
        is_unsorted = any(path[: at + 1] in sorted_further for at in range(verdict_depth, len(path)))
        is_unclear = is_unsorted or any(map(means_defective, path[around_all:]))
        return None if means_good(label or "") and is_unclear else label

    return {path: label_of(path) for path in paths}


def _by_deepest_verdict(path: Folders, verdict_depth: int, levels: list[int]) -> str | None:
    """Where some folder is called good or bad, the folders at its depth are classes."""
    beside = [path[at] for at in levels if verdict_depth < at < len(path)]
    classes = [name for name in beside if not is_batch(name) and not is_numbered(name)]
    inside = path[verdict_depth + 1 :]
    if verdict_depth < 0:
        return classes[-1] if classes else next(iter(beside), "")
    if means_defective(path[verdict_depth]):
        return inside[0] if inside and not is_numbered(inside[0]) else path[verdict_depth]
    if classes:
        return classes[-1]
    return _inside_good(inside) if all(map(is_batch, beside)) else None


def _inside_good(inside: Folders) -> str | None:
    """OK/lot7 is good, but OK/crack may be a crack that was passed, or a defect filed in the wrong place."""
    return GOOD if all(is_batch(name) or (is_numbered(name) and not has_defect_word(name)) for name in inside) else None


def _without_verdicts(paths: Mapping[Path, Folders], marked: Mapping[Path, bool], one_class: bool) -> dict[Path, str]:
    """The first folders that differ are classes, unless they are numbered or many of their masks are empty."""
    if sum(not found for found in marked.values()) > _MOST_EMPTY * len(marked):
        return {}
    # A folder that is named after its image only keeps that image's files together.
    paths = {
        image: tuple(name for name in path if name_key(name) != name_key(image.stem)) for image, path in paths.items()
    }
    for depth in range(max(map(len, paths.values()), default=0)):
        labels = {image: path[depth] for image, path in paths.items() if depth < len(path)}
        names = set(labels.values())
        if len(names) > 1 and not all(map(is_numbered, names)):
            return labels
    shared = {image: path[0] for image, path in paths.items() if marked and path and not is_numbered(path[0])}
    return {image: name for image, name in shared.items() if one_class or has_defect_word(name)}
