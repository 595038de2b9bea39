"""Decides each photograph's label from its marks, its flags, `parts.csv` and its folders, and checks the set."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from station.datasets.class_names import IGNORE_LABEL, class_name, means_defective, spellings
from station.datasets.formats.masks import UNNAMED, WHITE, border_share
from station.datasets.reading.annotated_image import AnnotatedImage
from station.datasets.reading.messages import ReadingMessages, list_files
from station.datasets.sample import MarkedDefect, Sample
from station.system import holds_12_bits, is_rendered
from station.vision import GOOD

DEFECT = "defect"
_CLEAR_BORDER = 0.1


def stated_label(annotated: AnnotatedImage, given: str | None) -> str | None:
    """Returns the label of the image as a whole, from its flags and what `parts.csv` or its folder has `given` it.

    It raises ValueError for labels that contradict each other.
    """
    ticked = sorted(flag for flag, value in annotated.flags.items() if value and flag != IGNORE_LABEL)
    # Beside shapes, a flag that is no verdict is a remark such as `checked`.
    labels = [flag for flag in ticked if not annotated.marks or flag == GOOD or means_defective(flag)]
    labels += [class_name(given)] if given else []
    defects = [label for label in labels if label != GOOD]
    if GOOD in labels and defects:
        raise ValueError(f"it is labelled both good and {defects[0]}. Correct one")
    if GOOD in labels and annotated.source and annotated.marks:
        raise ValueError(f"it is labelled good, but {annotated.source.file} marks a defect. Correct one of them")
    return min(labels, key=means_defective, default=None)


def has_one_unnamed_class(images: Sequence[AnnotatedImage]) -> bool:
    """Whether the masks only tell defect from background. Some may do that with 1 and others with white."""
    kinds = [{mark.kind for mark in annotated.marks if mark.kind.startswith(UNNAMED)} for annotated in images]
    return all(len(some) < 2 for some in kinds) and len(set().union(*kinds) - {f"{UNNAMED}{WHITE}"}) < 2


def make_sample(annotated: AnnotatedImage, stated: str | None, row: dict[str, str], *, one_class: bool) -> Sample:
    marks = tuple(_named(mark, stated, one_class) for mark in annotated.marks)
    areas: Counter[str] = Counter()
    for mark in marks:
        areas[mark.kind] += mark.area
    label = max(sorted(areas), key=areas.__getitem__) if marks and stated not in areas else stated or GOOD
    return Sample(
        annotated.image,
        annotated.traits.size,
        annotated.traits.digest,
        label,
        marks,
        row.get("part") or None,
        row.get("fold") or None,
        row.get("source", "").lower() == "rendered" or is_rendered(annotated.image),
        annotated.traits.layout,
        annotated.traits.layout_digest,
        annotated.traits.shows_colour,
    )


def with_common_spelling(samples: Sequence[Sample]) -> list[Sample]:
    names = spellings(name for sample in samples for name in (sample.label, *(mark.kind for mark in sample.marks)))
    return [
        replace(sample, label=names[sample.label], marks=tuple(replace(m, kind=names[m.kind]) for m in sample.marks))
        for sample in samples
    ]


def check_copies(samples: Sequence[Sample], messages: ReadingMessages) -> None:
    """Refuses copies of one image whose labels contradict each other. Two copies may mark different classes."""
    copies: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        copies[sample.full_digest if sample.shows_colour else sample.digest].append(sample)
    for first, *others in copies.values():
        for other in others:
            if other.label != first.label and (first.good or other.good or not (first.marks or other.marks)):
                messages.problems.append(
                    f"{other.image}: it is labelled {other.label}, "
                    f"but has the same pixels as {first.image}, which is labelled {first.label}. Remove the wrong one"
                )
            else:
                messages.note("An image has the same pixels as another image", other.image)


def check_inversion(
    images: Sequence[AnnotatedImage], stated: Mapping[Path, str | None], messages: ReadingMessages
) -> None:
    """Refuses masks in which the background is marked. The size of a defect cannot show this, but the border can."""
    border: dict[Path, float] = {}
    area: dict[Path, float] = {}
    for image in images:
        if mask := image.mask_file:
            layer = np.zeros(image.traits.size[::-1], bool)
            for mark in image.marks:
                mark.paint(layer, True)
            border[mask], area[mask] = border_share(layer), np.count_nonzero(layer) / layer.size
    # A defect may fill its image, so full masks alone are no sign of inversion where other images have no mask.
    if len(area) < len(images) and all(share == 1 for share in area.values()):
        return
    # The empty mask of an image that the user calls good shows that black is the background.
    black_is_good = any(image.mask_file and stated.get(image.image) == GOOD for image in images)
    suspects = [mask for mask, share in border.items() if share > 0.5]
    remedy = "If the masks are correct, add a good image with a black mask, in a folder called good"
    if black_is_good or len(suspects) <= sum(share < _CLEAR_BORDER for share in border.values()):
        least_area = 0.5 if black_is_good else 0
        suspects = [mask for mask in suspects if border[mask] == 1 and least_area < area[mask] < 1]
        remedy = "If a mask is correct, make one pixel on its border black"
    if suspects:
        messages.problems.append(
            f"{list_files(suspects)}: the mask seems to be inverted, because it marks the border of the image as a "
            f"defect. Save the masks with black, or the value 0, where there is no defect. {remedy}"
        )


def check_depth(images: Sequence[AnnotatedImage], messages: ReadingMessages) -> None:
    """Notes a mix of 16-bit files whose white is 4095 and 65535, since a very dark one could be of either kind."""
    deep = [one.image for one in images if one.traits.layout.deep]
    if 0 < len(narrow := list(filter(holds_12_bits, deep))) < len(deep):
        messages.notes["A 16-bit image has no value above 4095, so 4095 is taken as its white"] = narrow


def _named(mark: MarkedDefect, stated: str | None, one_class: bool) -> MarkedDefect:
    if not mark.kind.startswith(UNNAMED):
        return mark
    if stated and (one_class or not means_defective(stated)):
        return replace(mark, kind=stated)
    return replace(mark, kind=DEFECT if one_class else class_name(mark.kind))
