"""Finds each label file's image. It never takes an image of the same name from an unrelated folder."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PureWindowsPath

from station.datasets.class_names import words_of
from station.datasets.file_names import SPLITS, folder_key, name_key, split_of
from station.datasets.formats.annotation import Annotation
from station.datasets.reading.listing import FolderListing
from station.system import SUFFIXES

Words = frozenset[str]


@dataclass
class LabelPairing:
    """Sorts label files into those with one image, those that fit several images, and those that fit none."""

    labels: dict[Path, list[Annotation]] = field(default_factory=lambda: defaultdict(list))
    ambiguous: dict[Annotation, list[Path]] = field(default_factory=dict)
    unpaired: list[Annotation] = field(default_factory=list)

    def add(self, other: "LabelPairing") -> None:
        for image, annotations in other.labels.items():
            self.labels[image] += annotations
        self.ambiguous |= other.ambiguous
        self.unpaired += other.unpaired


def pair(annotations: Sequence[Annotation], images: Sequence[Path], listing: FolderListing) -> LabelPairing:
    """Makes the close matches first. A folder that has a close match is left out of the looser matches."""
    if not annotations:
        return LabelPairing()
    index, pairs = _ImageIndex(images, listing), LabelPairing(unpaired=list(annotations))
    _match(pairs, (index.in_same_folder, index.in_parallel_folder))
    index.exclude_paired_folders(pairs)
    _match(pairs, (index.in_deeper_folder, index.in_other_folder))
    return pairs


def _match(pairs: LabelPairing, searches: Sequence[Callable[[Annotation, str], list[Path]]]) -> None:
    waiting, pairs.unpaired = pairs.unpaired, []
    for annotation in waiting:
        # The file's own name comes first. The image name inside it is out of date if both files were renamed.
        names = (*annotation.stems, PureWindowsPath(annotation.image).name)
        found = (search(annotation, stem) for name in names if name for stem in _keys(name) for search in searches)
        matches = _by_full_name(annotation, next(filter(None, found), []))
        if len(matches) == 1:
            pairs.labels[matches[0]].append(annotation)
        elif matches:
            pairs.ambiguous[annotation] = matches
        else:
            pairs.unpaired.append(annotation)


class _ImageIndex:
    """Finds images by name and folder. Folders are compared without words such as `images` and `labels`."""

    def __init__(self, images: Sequence[Path], listing: FolderListing) -> None:
        self._listing = listing
        self._words = {image: _words(listing.folders(image)) for image in images}
        self._known = frozenset(word for words in self._words.values() for word in words)
        self._in_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._with_words: dict[tuple[Words, str], list[Path]] = defaultdict(list)
        self._with_word: dict[tuple[str, str], list[Path]] = defaultdict(list)
        self._paired_image_folders: set[tuple[Path, str]] = set()
        self._waiting: Counter[tuple[Path, str]] = Counter()
        self._paired_origins: set[tuple[Path, str]] = set()
        for image, words in self._words.items():
            stem = name_key(image.stem)
            self._in_folder[os.path.normpath(image.parent), stem].append(image)
            self._with_words[words, stem].append(image)
            for word in ("", *words):
                self._with_word[word, stem].append(image)

    def in_same_folder(self, annotation: Annotation, stem: str) -> list[Path]:
        """Searches the label file's own folder, and the folder that it names."""
        named = annotation.file.parent / Path(annotation.image.replace("\\", "/")).parent
        folders = [annotation.file.parent, named] if annotation.stems else [named]
        return next(filter(None, (self._in_folder.get((os.path.normpath(folder), stem)) for folder in folders)), [])

    def in_parallel_folder(self, annotation: Annotation, stem: str) -> list[Path]:
        """Pairs train/labels/a.txt with train/images/a.jpg."""
        return self._with_words.get((self._label_words(annotation), stem), [])

    def exclude_paired_folders(self, pairs: LabelPairing) -> None:
        self._waiting.update(map(_origin, pairs.unpaired))
        for image, annotations in pairs.labels.items():
            self._paired_image_folders.update((image.parent, annotation.format) for annotation in annotations)
            self._paired_origins.update(map(_origin, annotations))

    def in_deeper_folder(self, annotation: Annotation, stem: str) -> list[Path]:
        """Pairs ground_truth/crack/a_mask.png with test/crack/a.png."""
        return self._in_folders_with(self._label_words(annotation), annotation, stem)

    def in_other_folder(self, annotation: Annotation, stem: str) -> list[Path]:
        """Pairs by_anna/a.json with images/a.jpg.

        It pairs tuesday/a.json with monday/a.jpg only if a whole folder of label files has no other folder of images.
        """
        words = self._label_words(annotation)
        matches = self._in_folders_with(words & (self._known | SPLITS), annotation, stem)
        if len(self._known - SPLITS) == 1 and self._waiting[_origin(annotation)] > 1:
            return matches
        return [image for image in matches if self._words[image] - SPLITS <= words]

    def _in_folders_with(self, words: Words, annotation: Annotation, stem: str) -> list[Path]:
        if _origin(annotation) in self._paired_origins:
            return []
        fewest = min((self._with_word.get((word, stem), []) for word in ("", *words)), key=len)
        available = (one for one in fewest if (one.parent, annotation.format) not in self._paired_image_folders)
        return list(islice((image for image in available if words <= self._words[image]), 4))

    def _label_words(self, annotation: Annotation) -> Words:
        """Returns the words of its folders and of the image path inside it. A path from another PC counts little."""
        words, given = _words(self._listing.folders(annotation.file)), PureWindowsPath(annotation.image)
        nearest = _words(list(filter(folder_key, given.parent.parts))[-1:]) & self._known
        if annotation.stems:
            words = words or nearest
        else:
            words |= nearest if given.anchor else _words(given.parent.parts)
            if words.isdisjoint(SPLITS):
                words |= {split for word in words_of(annotation.file.stem) if (split := split_of(word))} & self._known
        return words - SPLITS if self._known.isdisjoint(SPLITS) else words


def _origin(annotation: Annotation) -> tuple[Path, str]:
    """Returns the folder of a label file, or the file itself if it labels many images."""
    return annotation.file.parent if annotation.stems else annotation.file, annotation.format


def _words(folders: Iterable[str]) -> Words:
    return frozenset(filter(None, (folder_key(name_key(folder)) for folder in folders)))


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
