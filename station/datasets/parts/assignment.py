"""Decides which physical part each image shows."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from station.datasets.class_names import words_of
from station.datasets.file_names import is_numbered, may_name_class_or_part, name_key
from station.datasets.parts.disjoint_sets import DisjointSets
from station.datasets.parts.folds import FOLDS, given_folds
from station.datasets.parts.image_matching import match_images
from station.datasets.sample import Sample
from station.domain import InputError

Source = Literal["parts.csv", "pattern", "images"]
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-z]{16,}")
_MATCHED = (
    "Parts were matched from the surface in the images. Different views of one part cannot be matched, so figures and"
    " bounds may be too optimistic. Name the parts in the part column of parts.csv, or with --part-pattern."
)
_PATTERNED = (
    "Nearly all images share a fine pattern, such as print or a fixture, so only those that agree clearly beyond it"
    " count as one part. If they nearly all show a single part, say so in parts.csv or with --part-pattern."
)


@dataclass(frozen=True)
class PartAssignment:
    """Holds the samples, each with its part. `source` is the least reliable source that was needed."""

    samples: list[Sample]
    source: Source
    notes: list[str]


def assign_parts(
    samples: Sequence[Sample], *, pattern: str | None = None, on_image: Callable[[], None] = lambda: None
) -> PartAssignment:
    """Takes each part from `parts.csv`, or else from the pattern in the file name, or else from the images.

    Only comparing the images takes time. It calls `on_image` once for each sample.
    """
    blank = sum(not sample.part for sample in samples)
    source: Source = "parts.csv" if not blank else "images" if pattern is None else "pattern"
    notes = []
    if pattern is not None and not blank:
        notes.append("The part pattern is not used: parts.csv names every image's part.")
    if 0 < blank < len(samples):
        notes.append(
            f"parts.csv names no part for {blank} of {len(samples)} images. Their parts come from the {source}."
        )
    named = samples
    keys: Sequence[Hashable] = []
    if pattern is not None and blank:
        names = _names_by_pattern(samples, pattern)
        keys = [name and name_key(name) for name in names]
        named = _with_pattern_names(samples, names)
    named, respelled = _with_one_spelling(named)
    notes += respelled
    sources = _roboflow_sources(samples)
    if copies := len(list(filter(None, sources))) - len(set(filter(None, sources))):
        notes.append(f"Roboflow's copies of one image count as one part. The file names show {copies:,} such copies.")
    # Folds that split the user's own parts are an error. Parts that are joined below are moved to one fold instead.
    given_folds(named)
    if source == "images":
        groups, found = _from_images(named, sources, on_image)
        notes += found
    else:
        groups = _join(samples, named, keys, sources)
    joined = _with_group_names(named, groups)
    return PartAssignment(joined, source, [*notes, *_changes(named, joined), *_imbalance(joined, source)])


def _with_one_spelling(samples: Sequence[Sample]) -> tuple[list[Sample], list[str]]:
    """Names of parts, or of folds, that differ only in letter case all take the spelling that comes first."""
    parts: dict[str, str] = {}
    folds: dict[str, str] = {}
    same = [
        replace(
            sample,
            part=sample.part and parts.setdefault(name_key(sample.part), sample.part),
            fold=sample.fold and folds.setdefault(name_key(sample.fold), sample.fold),
        )
        for sample in samples
    ]
    changed = [(old.part, new.part) for old, new in zip(samples, same, strict=True) if old.part != new.part]
    note = "Part names that differ only in letter case count as one part, such as {} and {}."
    return same, [note.format(*names) for names in changed[:1]]


def _roboflow_sources(samples: Sequence[Sample]) -> list[Hashable]:
    """Roboflow calls each turned or cropped copy SOURCE_jpg.rf.HASH.jpg, and the surface cannot match those."""
    matches = (_ROBOFLOW_COPY.fullmatch(name_key(sample.image.stem)) for sample in samples)
    return _needed_keys(samples, [match and match[1].partition(".rf.")[0] for match in matches])


def _from_images(
    samples: Sequence[Sample], sources: Sequence[Hashable], on_image: Callable[[], None]
) -> tuple[list[list[int]], list[str]]:
    """Joining too much only makes the figures stricter, so numbered folders are kept whole where they can be."""
    matches = match_images(samples, on_image)
    groups, note = _join(samples, samples, matches.groups, sources), _MATCHED
    # Folds in parts.csv already decide the split.
    for folders in () if any(sample.fold for sample in samples) else _numbered_folders(samples):
        names = sorted({name for name, sample in zip(folders, samples, strict=True) if name and not sample.part})
        if len(names) < FOLDS:
            continue
        wider = _join(samples, samples, matches.groups, sources, folders)
        which = f"{len(names):,} numbered folders, such as {names[0]},"
        if _can_be_split(samples, wider) == _can_be_split(samples, groups):
            groups, note = wider, f"{_MATCHED} Each of the {which} is kept in one fold, as a part or a day."
            break
        note = f"{_MATCHED} The {which} are not each kept in one fold, as that would leave nothing to split."
    return groups, [note, _PATTERNED] if matches.patterned else [note]


def _numbered_folders(samples: Sequence[Sample]) -> Iterator[list[str | None]]:
    """Yields each image's outermost numbered folder that is not its class, then the next one inside, and so on."""
    paths = [
        [name for name in path.split("/")[:-1] if _may_name_part(name, sample)]
        for sample, path in zip(samples, _short_paths(samples), strict=True)
    ]
    for depth in range(max(map(len, paths), default=0)):
        yield [path[: depth + 1][-1] if path else None for path in paths]


def _may_name_part(folder: str, sample: Sample) -> bool:
    return is_numbered(folder) and may_name_class_or_part(folder) and words_of(folder) != words_of(sample.label)


def _can_be_split(samples: Sequence[Sample], groups: Sequence[Sequence[int]]) -> list[bool]:
    """Whether there are two parts: in all, among the good images, and among the defective ones."""
    kinds = [{samples[place].good for place in places} for places in groups]
    return [len(groups) > 1, *(sum(good in some for some in kinds) > 1 for good in (True, False))]


def _short_paths(samples: Sequence[Sample]) -> list[str]:
    """Returns the paths below the images' common folder, so that it does not matter where that folder lies."""
    paths = [sample.image.absolute() for sample in samples]
    root = Path(os.path.commonpath([path.parent for path in paths])) if paths else Path()
    return [path.relative_to(root).as_posix() for path in paths]


def _names_by_pattern(samples: Sequence[Sample], pattern: str) -> list[str | None]:
    try:
        expression = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"the part pattern {pattern} is not a regular expression. Check its brackets") from error
    names, unmatched = [], []
    for sample, path in zip(samples, _short_paths(samples), strict=True):
        found = expression.search(path)
        names.append((found[min(1, expression.groups)] or None) if found else None)
        if not names[-1] and not sample.part:
            unmatched.append(f"{sample.image}: the part pattern {pattern} finds no part in {path}")
    if unmatched:
        raise InputError(unmatched[0] + (f", nor in {len(unmatched) - 1} more" if unmatched[1:] else ""))
    return names


def _with_pattern_names(samples: Sequence[Sample], names: Sequence[str | None]) -> list[Sample]:
    """Names each part by the pattern, unless parts.csv has its own name for what the pattern finds."""
    pairs = list(zip(samples, names, strict=True))
    given = {name: sample.part for sample, name in pairs if sample.part}
    return [replace(sample, part=sample.part or given.get(name, name)) for sample, name in pairs]


def _join(samples: Sequence[Sample], named: Sequence[Sample], *keys: Sequence[Hashable]) -> list[list[int]]:
    """Returns the indices of each part's samples. A key counts only if a sample without a named part has it."""
    groups = DisjointSets(len(samples))
    shared: list[Sequence[Hashable]] = [
        [sample.part or None for sample in named],
        [sample.digest for sample in named],
        *(_needed_keys(samples, some) for some in keys),
    ]
    for column in shared:
        first: dict[Hashable, int] = {}
        for place, key in enumerate(column):
            if key is not None:
                groups.join(place, first.setdefault(key, place))
    places = defaultdict(list)
    for place in range(len(samples)):
        places[groups.of(place)].append(place)
    return list(places.values())


def _needed_keys(samples: Sequence[Sample], keys: Sequence[Hashable]) -> list[Hashable]:
    wanted = {key for sample, key in zip(samples, keys, strict=False) if not sample.part}
    return [key if key in wanted else None for key in keys]


def _with_group_names(samples: Sequence[Sample], groups: Sequence[Sequence[int]]) -> list[Sample]:
    """A group takes the name and fold that most of it has. One without a name is called after its first image."""
    joined, paths = list(samples), _short_paths(samples)
    for places in groups:
        part = _commonest([samples[place].part for place in places]) or paths[places[0]]
        fold = _commonest([samples[place].fold for place in places])
        for place in places:
            joined[place] = replace(samples[place], part=part, fold=fold)
    return joined


def _commonest(names: Sequence[str | None]) -> str | None:
    counts = Counter(filter(None, names))
    return max(counts, key=counts.__getitem__, default=None)


def _changes(before: Sequence[Sample], after: Sequence[Sample]) -> Iterator[str]:
    pairs = list(zip(before, after, strict=True))
    if renamed := [(old, new) for old, new in pairs if old.part and old.part != new.part]:
        old, new = renamed[0]
        yield (
            f"Parts that share an image, or cannot be told apart, count as one. That changed the part of {len(renamed)}"
            f" of {len(pairs)} images, such as {old.image} (from {old.part} to {new.part})."
        )
    if moved := [(old, new) for old, new in pairs if old.fold and old.fold != new.fold]:
        old, new = moved[0]
        yield (
            f"The folds in parts.csv separate images of one part. That changed the fold of {len(moved)}"
            f" of {len(pairs)} images, such as {old.image} (from {old.fold} to {new.fold})."
        )


def _imbalance(samples: Sequence[Sample], source: Source) -> Iterator[str]:
    for part, count in Counter(sample.part for sample in samples).most_common(1):
        if count > max(1, len(samples) / 2):
            note = f"One part, {part}, has {count} of the {len(samples)} images, so no even split by part is possible."
            advice = "If they are different parts, name them in parts.csv or with --part-pattern."
            yield f"{note} {advice}" if source == "images" else note
