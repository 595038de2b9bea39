"""Reading a folder of labelled images, whichever tool labelled them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from station.datasets.class_names import IGNORE_LABEL, has_defect_word, means_defective, means_good, words_of
from station.datasets.file_names import is_named
from station.datasets.formats.annotation import errors_located_at
from station.datasets.formats.masks import UNNAMED
from station.datasets.reading.annotated_image import AnnotatedImage
from station.datasets.reading.class_folders import folder_labels
from station.datasets.reading.collection import OnProgress, collect_images
from station.datasets.reading.image_labels import (
    check_copies,
    check_depth,
    check_inversion,
    has_one_unnamed_class,
    make_sample,
    respelled,
    stated_label,
)
from station.datasets.reading.listing import FolderListing, list_folder
from station.datasets.reading.messages import ReadingMessages, about_files, first_of
from station.datasets.reading.unsupported_files import check_columns, check_unread_files
from station.datasets.sample import Sample
from station.domain.errors import InputError
from station.system.image_folders import PARTS_FILE, SUFFIXES
from station.vision.model_spec import GOOD

Unlabelled = Literal["good", "skip"]

_FROM_NAMES = "These names of folders or masks are read as classes of defects"
_NO_GOOD_CLASS = (
    "No class is good, so a model taught on these images calls every part defective. If a folder holds good parts,"
    f" call it good, ok, pass, accept or 良品, or give its images the label good in {PARTS_FILE}."
)


@dataclass(frozen=True)
class LabelledFolder:
    """`images` counts every photograph, also those that have a problem and so are in neither list."""

    folder: Path
    images: int
    samples: list[Sample]
    unlabelled: list[Path]
    problems: list[str]
    notes: list[str]
    task: str
    formats: list[str]
    decided: bool = False

    @property
    def classes(self) -> dict[str, int]:
        """The number of defects in each. A defective image without marks counts as one."""
        kinds = ([mark.kind for mark in sample.marks] or [sample.label] for sample in self.samples if not sample.good)
        return dict(sorted(Counter(kind for some in kinds for kind in some).items()))

    @property
    def question(self) -> str | None:
        """What the user has yet to say about unlabelled images."""
        if not self.unlabelled or self.decided:
            return None
        return (
            f"{about_files('with no label', self.unlabelled)}; "
            "give --unlabelled good if they show good parts, or --unlabelled skip to leave them out"
        )

    def require_clean(self) -> None:
        problems = [*self.problems, *filter(None, [self.question])]
        if problems or not self.samples:
            raise InputError(*problems or [f"{self.folder}: holds no labelled images"])


def read_labelled_folder(
    folder: Path, *, unlabelled: Unlabelled | None = None, on_progress: OnProgress = lambda done, total: None
) -> LabelledFolder:
    """Lists every problem and raises for none, unless there is nothing to read."""
    listing = list_folder(folder)
    remarks = ReadingMessages(list(listing.problems))
    try:
        everything, unread = collect_images(listing, remarks, on_progress)
    except MemoryError as error:
        raise InputError(f"{folder}: reading it needs more memory than is free; use fewer images at a time") from error
    if not everything and not remarks.problems:
        which = f"that {PARTS_FILE} lists" if listing.listed else f"({', '.join(SUFFIXES)})"
        which = "that are sorted into good or bad" if listing.captures else which
        raise InputError(f"{folder}: holds no images {which}")
    # A label file that is broken or has lost its image may be meant for any image that has none.
    all_placed = not remarks.problems
    samples, without = _label(everything, listing, remarks)
    known = len(remarks.problems)
    labels: dict[Path, str | None] = dict.fromkeys(without) | {sample.image: sample.label for sample in samples}
    check_columns(labels, listing, remarks)
    check_unread_files(unread, labels, listing, remarks)
    if unlabelled == "good" and without and all_placed and len(remarks.problems) == known:
        remarks.notes["taken as good, as there is no label"], without = without, []
        rest = [one for one in everything if labels.get(one.image, GOOD) is None]
        samples += [make_sample(one, GOOD, listing.rows.get(one.image, {}), one_class=True) for one in rest]
        samples.sort(key=lambda sample: str(sample.image))
    if unlabelled == "skip" and without:
        remarks.notes["left out for want of a label"] = without
    samples = respelled(samples)
    check_copies(samples, remarks)
    check_inversion(everything, remarks)
    check_depth(everything, remarks)
    task = _task(samples, everything)
    if samples and not any(sample.good or sample.marks for sample in samples):
        remarks.sentences.append(_NO_GOOD_CLASS)
    formats = {evidence.source.format for evidence in everything if evidence.source}
    return LabelledFolder(
        folder,
        len(everything),
        samples,
        without,
        list(dict.fromkeys(remarks.problems)),
        remarks.all_notes(),
        task,
        sorted(formats),
        unlabelled is not None,
    )


def _label(
    everything: Sequence[AnnotatedImage], listing: FolderListing, remarks: ReadingMessages
) -> tuple[list[Sample], list[Path]]:
    marked = {evidence.image: bool(evidence.marks) for evidence in everything if evidence.source}
    named = {mark.kind for evidence in everything for mark in evidence.marks if not mark.kind.startswith(UNNAMED)}
    one_class, outlined = has_one_unnamed_class(everything), any(marked.values())
    folders = folder_labels([evidence.image for evidence in everything], listing, marked, named, one_class=one_class)
    has_good_folder = any(means_good(folder or "") for folder in folders.values())
    no_mask_marks = not any(evidence.masked for evidence in everything)
    samples, without, blank = [], [], []
    for evidence in everything:
        image, row = evidence.image, listing.rows.get(evidence.image, {})
        try:
            stated = _stated(evidence, row, folders.get(image), outlined)
        except InputError as error:
            remarks.problems += error.problems
            continue
        for remark in _passed_over(evidence, stated, folders.get(image, ""), has_good_folder):
            remarks.note(remark, image)
        _note_what_is_not_read(evidence, stated, remarks)
        if not row.get("label"):
            _note_folders(listing.folders(image), folders.get(image, ""), row.get("part", ""), remarks)
        if evidence.ignored:
            remarks.note(f"left out, as marked {IGNORE_LABEL}", image)
        elif no_mask_marks and stated != GOOD and evidence.source and evidence.source.format == "masks":
            blank.append(evidence.source.file)
        elif stated is None and not _speaks(evidence):
            without.append(image)
        else:
            samples.append(make_sample(evidence, stated, row, one_class=one_class))
            if doubt := _doubt(evidence, stated, outlined):
                remarks.note(doubt, image)
    # A mask that could not be read may well mark a defect.
    if blank and not any(evidence.problems for evidence in everything):
        remarks.problems.append(
            f"{first_of(blank)}: every mask is empty; save masks as PNG, white on the defect, "
            f"or if all parts are good, say so with a folder called good or in {PARTS_FILE}"
        )
    return samples, without


def _passed_over(
    evidence: AnnotatedImage, stated: str | None, folder: str | None, has_good_folder: bool
) -> Iterator[str]:
    """What might have made the image defective, and did not."""
    yield from (f"with a mark called {name}, which counts as no defect" for name in sorted(evidence.dropped))
    if folder is None:
        if stated is None and not evidence.marks:
            yield "in folders that leave open whether they mean good (as OK/crack does), which give no label"
    elif (
        stated == GOOD
        and folder
        and not means_good(folder)
        and (has_good_folder or means_defective(folder) or has_defect_word(folder))
    ):
        yield f"listed as good in {PARTS_FILE}, and taken as good, though in a folder of defects"


def _note_what_is_not_read(evidence: AnnotatedImage, stated: str | None, remarks: ReadingMessages) -> None:
    flags = evidence.source.flags if evidence.source else {}
    unused = [
        flag
        for flag, ticked in flags.items()
        if ticked and flag not in (stated, IGNORE_LABEL) and not means_defective(flag)
    ]
    kinds = {mark.kind for mark in evidence.marks}
    remarks.name("These attributes in the label files are not read", [*evidence.unread, *set(unused) - kinds])
    remarks.name(_FROM_NAMES, [kind for kind in evidence.guessed if not has_defect_word(kind)])
    if stated and not means_defective(stated) and sum(kind.startswith(UNNAMED) for kind in kinds) > 1:
        remarks.note(
            "with several mask values that no list of classes names, all read as the image's class", evidence.image
        )
    for text, file in evidence.notes:
        remarks.note(text, file)


def _note_folders(names: Sequence[str], label: str | None, part: str, remarks: ReadingMessages) -> None:
    """Tells what became of each folder whose name does not plainly say what it holds."""
    if label is None:
        return
    if label and not (means_good(label) or means_defective(label) or has_defect_word(label)):
        remarks.name(_FROM_NAMES, [label])
    # MT_Free gives the label good.
    used = {
        *words_of(label),
        *(word for name in names for word in words_of(name) if label == GOOD and means_good(word)),
    }
    others = [
        name for name in names if is_named(name) and name != part and not (means_good(name) or means_defective(name))
    ]
    remarks.name("These folder names give no label", [name for name in others if used.isdisjoint(words_of(name))])


def _doubt(evidence: AnnotatedImage, stated: str | None, outlined: bool) -> str | None:
    if evidence.marks or stated == GOOD:
        return None
    if stated is None:
        return "taken as good, as no defect is marked"
    return "labelled defective with nothing marked, and kept as defective" if outlined else None


def _stated(evidence: AnnotatedImage, row: dict[str, str], folder: str | None, outlined: bool) -> str | None:
    if evidence.problems:
        raise InputError(*evidence.problems)
    with errors_located_at(evidence.image):
        stated = stated_label(evidence, row, folder)
        if outlined and stated not in (None, GOOD) and evidence.source is None:
            raise ValueError(
                f"is labelled {stated}, but has no mask or label file, as other defective images have; "
                "add one, or move the image out of the folder"
            )
    return stated


def _speaks(evidence: AnnotatedImage) -> bool:
    """A file with no shapes says that the image is good, unless it offers flags and none was ticked."""
    return evidence.source is not None and bool(evidence.source.shapes or not evidence.source.flags)


def _task(samples: Sequence[Sample], everything: Sequence[AnnotatedImage]) -> str:
    marks = [mark for sample in samples for mark in sample.marks]
    if not marks:
        return "anomaly" if all(sample.good for sample in samples) else "classification"
    if 2 * sum(mark.mask is None for mark in marks) > len(marks):
        return "boxes"
    separate = any(evidence.source and evidence.source.separate and evidence.marks for evidence in everything)
    return "instances" if separate else "segmentation"
