"""Deciding each photograph's label from its marks, its flags, `parts.csv` and its folders."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from station.datasets.class_names import IGNORE_LABEL, class_name, means_defective, spellings
from station.datasets.formats.masks import UNNAMED, WHITE
from station.datasets.reading.annotated_image import AnnotatedImage
from station.datasets.reading.messages import ReadingMessages, first_of
from station.datasets.sample import MarkedDefect, Sample
from station.system.image_files import highest_of_16_bits, is_rendered
from station.vision.model_spec import GOOD

DEFECT = "defect"
_NEARLY_ALL = 0.8


def stated_label(evidence: AnnotatedImage, row: dict[str, str], folder: str | None) -> str | None:
    """What is said of the image as a whole. Raises ValueError where that is both good and bad."""
    flags = evidence.source.flags if evidence.source else {}
    raised = sorted(flag for flag, value in flags.items() if value and flag != IGNORE_LABEL)
    # Beside shapes, a flag that is no verdict is a remark such as `checked`.
    raised = [flag for flag in raised if not evidence.marks or flag == GOOD or means_defective(flag)]
    outside = row.get("label") or folder
    said = [*raised, class_name(outside)] if outside else raised
    if GOOD in said and len(set(said)) > 1:
        raise ValueError(f"is labelled both good and {next(label for label in said if label != GOOD)}; correct one")
    if GOOD in said and evidence.source and evidence.marks:
        raise ValueError(f"is labelled good, but {evidence.source.file} marks a defect; correct the label or that file")
    return min(said, key=means_defective, default=None)


def has_one_unnamed_class(everything: Sequence[AnnotatedImage]) -> bool:
    """Whether the masks only tell defect from background. Some may do that with 1 and others with white."""
    kinds = [{mark.kind for mark in evidence.marks if mark.kind.startswith(UNNAMED)} for evidence in everything]
    return all(len(some) < 2 for some in kinds) and len(set().union(*kinds) - {f"{UNNAMED}{WHITE}"}) < 2


def make_sample(evidence: AnnotatedImage, stated: str | None, row: dict[str, str], *, one_class: bool) -> Sample:
    marks = tuple(_named(mark, stated, one_class) for mark in evidence.marks)
    areas: Counter[str] = Counter()
    for mark in marks:
        areas[mark.kind] += mark.area
    label = max(sorted(areas), key=areas.__getitem__) if marks and stated not in areas else stated or GOOD
    return Sample(
        evidence.image,
        evidence.picture.size,
        evidence.picture.digest,
        label,
        marks,
        row.get("part") or None,
        row.get("fold") or None,
        row.get("source", "").lower() == "rendered" or is_rendered(evidence.image),
    )


def respelled(samples: Sequence[Sample]) -> list[Sample]:
    names = spellings(name for sample in samples for name in (sample.label, *(mark.kind for mark in sample.marks)))
    return [
        replace(sample, label=names[sample.label], marks=tuple(replace(m, kind=names[m.kind]) for m in sample.marks))
        for sample in samples
    ]


def check_copies(samples: Sequence[Sample], remarks: ReadingMessages) -> None:
    """Two copies may each mark a class of their own, but one cannot be good, or sorted into another class."""
    copies: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        copies[sample.digest].append(sample)
    for first, *others in copies.values():
        for other in others:
            if other.label != first.label and (first.good or other.good or not (first.marks or other.marks)):
                remarks.problems.append(
                    f"{other.image}: is labelled {other.label}, "
                    f"but has the same pixels as {first.image}, which is labelled {first.label}; remove the wrong one"
                )
            else:
                remarks.note("with the same pixels as another image", other.image)


def check_inversion(everything: Sequence[AnnotatedImage], remarks: ReadingMessages) -> None:
    """A defect may fill its image, but if every mask is nearly all white, they were drawn in black."""
    masked = [(one, one.source.file) for one in everything if one.source and one.source.format == "masks"]
    shares = [sum(mark.area for mark in one.marks) / math.prod(one.picture.size) for one, _ in masked]
    if shares and _NEARLY_ALL < min(shares) < 1:
        remarks.problems.append(
            f"{masked[0][1]}: this and every other mask is nearly all white; "
            "invert them, so that they are white on the defect and black elsewhere"
        )


def check_depth(everything: Sequence[AnnotatedImage], remarks: ReadingMessages) -> None:
    """The scale of 10- or 12-bit data cannot be told from the data, and the line would have to guess the same."""
    dim = [one.image for one in everything if one.picture.dim]
    if not dim:
        return
    if any(highest_of_16_bits(one.image) for one in everything if not one.picture.dim and not one.picture.problems):
        remarks.notes["read as nearly black, with 16 bits and no value above 4095"] = dim
    else:
        remarks.problems.append(
            f"{first_of(dim)}: no 16-bit image has a value above 4095, as with 10- or 12-bit data, "
            "so they read as nearly black; save them scaled to 16 bits, or as 8 bits"
        )


def _named(mark: MarkedDefect, stated: str | None, one_class: bool) -> MarkedDefect:
    if not mark.kind.startswith(UNNAMED):
        return mark
    if stated and (one_class or not means_defective(stated)):
        return replace(mark, kind=stated)
    return replace(mark, kind=DEFECT if one_class else class_name(mark.kind))
