"""Joins several folders of labelled images into one set, in which no image is twice."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from station.datasets.class_names import means_defective
from station.datasets.reading.image_labels import with_common_spelling
from station.datasets.reading.labelled_folder import Unlabelled
from station.datasets.sample import Sample
from station.domain import InputError


@dataclass(frozen=True)
class ImageFolder:
    """A folder of labelled images, with the options `--unlabelled` and `--part-pattern` with which it is read."""

    path: Path
    unlabelled: Unlabelled | None = None
    part_pattern: str | None = None


@dataclass(frozen=True)
class JoinedSet:
    """`corrected` pairs each image whose label was replaced with the correction that replaced it."""

    samples: list[Sample]
    corrected: list[tuple[Sample, Sample]]


def join_folders(folders: Sequence[Sequence[Sample]], corrections: Sequence[Sample]) -> JoinedSet:
    """Of an image's copies, those with the most exact label stay. A correction replaces a label that it contradicts.

    Every sample must have its part. Two parts that share an image become one.
    """
    copies: dict[str, list[Sample]] = {}
    same_part: dict[str | None, str | None] = {}
    corrected, deciding = [], {_pixels(sample) for sample in corrections}
    for samples in (*folders, corrections):
        found = defaultdict(list)
        for sample in samples:
            found[_pixels(sample)].append(sample)
        for key, later in found.items():
            earlier = copies.setdefault(key, later)
            if later[0].part != earlier[0].part:
                same_part.setdefault(later[0].part, same_part.get(earlier[0].part, earlier[0].part))
            if samples is corrections and _contradicts(later[0], earlier):
                copies[key] = later
                corrected += [(sample, later[0]) for sample in earlier]
            elif later[0].good != earlier[0].good and key not in deciding:
                raise InputError(
                    f"{later[0].image}: it is labelled {later[0].label}, but has the same pixels as "
                    f"{earlier[0].image}, which is labelled {earlier[0].label}. Remove the wrong one"
                )
            elif _exactness(later[0]) > _exactness(earlier[0]):
                copies[key] = later
    kept = [replace(each, part=same_part.get(each.part, each.part)) for some in copies.values() for each in some]
    return JoinedSet(with_common_spelling(kept), corrected)


def _pixels(sample: Sample) -> str:
    return sample.full_digest if sample.shows_colour else sample.digest


def _contradicts(correction: Sample, earlier: Sequence[Sample]) -> bool:
    """A correction that only says `bad` agrees with any class of defect."""
    if correction.good or earlier[0].good:
        return correction.good != earlier[0].good
    kinds = {kind for sample in earlier for kind in sample.kinds if not means_defective(kind)}
    return bool(kinds) and not means_defective(correction.label) and correction.label not in kinds


def _exactness(sample: Sample) -> tuple[bool, bool]:
    return bool(sample.marks), not means_defective(sample.label)
