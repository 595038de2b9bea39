"""Finding each label file's image, without ever taking a namesake from another folder."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PureWindowsPath

from station.core.images import SUFFIXES
from station.dataset.formats.annotation import Annotation
from station.dataset.listing import Listing, name_key
from station.dataset.names import words_of
from station.dataset.places import SPLITS, holds_labels, meaning, split_of

Words = frozenset[str]


@dataclass
class Pairs:
    labels: dict[Path, list[Annotation]] = field(default_factory=lambda: defaultdict(list))
    unsure: dict[Annotation, list[Path]] = field(default_factory=dict)
    lost: list[Annotation] = field(default_factory=list)


def pair(annotations: Sequence[Annotation], images: Sequence[Path], listing: Listing) -> Pairs:
    """The closest kind of match is made first, for all files, so that a looser one cannot take its place."""
    index, pairs, waiting = _Index(images, listing), Pairs(), list(annotations)
    close: list[Callable[[Annotation, str], list[Path]]] = [index.beside, index.alongside]
    loose: list[Callable[[Annotation, str], list[Path]]] = [index.below, index.elsewhere]
    for search, stems in [(search, stems) for some in (close, loose) for stems in (_own, _given) for search in some]:
        found = {one: next(filter(None, (search(one, stem) for stem in stems(one))), []) for one in waiting}
        waiting = [annotation for annotation, matches in found.items() if not matches]
        for annotation, matches in found.items():
            if len(matches := _by_full_name(annotation, matches)) == 1:
                pairs.labels[matches[0]].append(annotation)
                index.served.add((matches[0].parent, annotation.format))
            elif matches:
                pairs.unsure[annotation] = matches
    pairs.lost = waiting
    return pairs


class _Index:
    """Folders are compared by their words: what is left of a path without `images`, `labels` and the like."""

    def __init__(self, images: Sequence[Path], listing: Listing) -> None:
        self._listing = listing
        self._words = {image: _words(listing.folders(image)) for image in images}
        self._known = frozenset(word for words in self._words.values() for word in words)
        self._in_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._with_words: dict[tuple[Words, str], list[Path]] = defaultdict(list)
        self._with_word: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self.served: set[tuple[Path, str]] = set()
        for image, words in self._words.items():
            stem = name_key(image.stem)
            self._in_folder[_folder_key(image.parent), stem].append(image)
            self._with_words[words, stem].append(image)
            for word in ("", *words):
                self._with_word[word, stem].append(image)

    def beside(self, annotation: Annotation, stem: str) -> list[Path]:
        """In the label file's own folder, or in the one that it names."""
        named = annotation.file.parent / Path(annotation.image.replace("\\", "/")).parent
        folders = [annotation.file.parent, named] if annotation.stems else [named]
        return next(filter(None, (self._in_folder.get((_folder_key(folder), stem)) for folder in folders)), [])

    def alongside(self, annotation: Annotation, stem: str) -> list[Path]:
        """train/labels/a.txt and train/images/a.jpg."""
        return self._with_words.get((self._label_words(annotation), stem), [])

    def below(self, annotation: Annotation, stem: str) -> list[Path]:
        """ground_truth/crack/a_mask.png and test/crack/a.png."""
        return self._holding(self._label_words(annotation), annotation, stem)

    def elsewhere(self, annotation: Annotation, stem: str) -> list[Path]:
        """by_anna/a.json and monday/a.jpg, but not tuesday/labels/a.json, whose images belong in tuesday."""
        words = self._label_words(annotation)
        shared = words & (self._known | SPLITS)
        matches = self._holding(shared, annotation, stem)
        if any(map(holds_labels, self._listing.folders(annotation.file))):
            return [image for image in matches if self._words[image] - SPLITS <= words]
        return matches

    def _holding(self, words: Words, annotation: Annotation, stem: str) -> list[Path]:
        """Not from a folder whose images have closer label files of this kind."""
        fewest = min((self._with_word.get((word, stem), []) for word in ("", *words)), key=len)
        free = (image for image in fewest if (image.parent, annotation.format) not in self.served)
        return list(islice((image for image in free if words <= self._words[image]), 4))

    def _label_words(self, annotation: Annotation) -> Words:
        words = _words(self._listing.folders(annotation.file))
        if not annotation.stems:
            given = PureWindowsPath(annotation.image)
            folders = _words(given.parent.parts)
            words |= folders & self._known if given.anchor else folders
            if words.isdisjoint(SPLITS):
                words |= {split for word in words_of(annotation.file.stem) if (split := split_of(word))} & self._known
        return words - SPLITS if self._known.isdisjoint(SPLITS) else words


def _words(folders: Iterable[str]) -> Words:
    return frozenset(filter(None, (meaning(name_key(folder)) for folder in folders)))


def _folder_key(folder: Path) -> str:
    return os.path.normpath(folder)


def _own(annotation: Annotation) -> list[str]:
    """A file's own name comes first: the one inside it goes stale when both files are renamed."""
    return [key for stem in annotation.stems for key in _keys(stem)] or _given(annotation)


def _given(annotation: Annotation) -> list[str]:
    return _keys(PureWindowsPath(annotation.image).name) if annotation.image else []


def _keys(name: str) -> list[str]:
    stem, dot, suffix = (key := name_key(name)).rpartition(".")
    return [stem, key] if dot + suffix in SUFFIXES else [key]


def _by_full_name(annotation: Annotation, matches: list[Path]) -> list[Path]:
    """Chooses between a.jpg and a.png, or A.jpg and a.jpg, in one folder."""
    if len(matches) < 2 or len({image.parent for image in matches}) > 1:
        return matches
    names = {PureWindowsPath(annotation.image).name, *annotation.stems}
    exact = [image for image in matches if image.name in names]
    return exact or [image for image in matches if image.stem in names] or matches
