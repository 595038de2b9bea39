"""Reads a folder of labelled images, whichever tool labelled them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from station.datasets.class_names import (
    IGNORE_LABEL,
    has_defect_word,
    is_verdict,
    means_defective,
    means_good,
    words_of,
)
from station.datasets.file_names import may_name_class_or_part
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
    stated_label,
    with_common_spelling,
)
from station.datasets.reading.listing import FolderListing, list_folder
from station.datasets.reading.messages import ReadingMessages, about_files, list_files
from station.datasets.reading.unsupported_files import Labels, check_columns, check_unread_files
from station.datasets.sample import Sample
from station.domain import InputError
from station.system import PARTS_FILE, SUFFIXES
from station.vision import GOOD

Unlabelled = Literal["good", "skip"]

_ENOUGH_OUTLINED, _LEAST_OUTLINED_SHARE = 20, 0.25
_FROM_NAMES = "These names of folders or masks are read as classes of defects"
_NO_GOOD_CLASS = (
    "No class is good, so a model taught on these images calls every part defective. If a folder holds good parts,"
    f" call it good, ok, pass, accept or 良品, or give its images the label good in {PARTS_FILE}."
)


@dataclass(frozen=True)
class LabelledFolder:
    """Holds a folder's samples, problems and notes. `images` also counts the photographs that have a problem.

    `decision` is what the user has said to do with the unlabelled images.
    """

    folder: Path
    images: int
    samples: list[Sample]
    unlabelled: list[Path]
    problems: list[str]
    notes: list[str]
    task: str
    formats: list[str]
    decision: Unlabelled | None = None

    @property
    def classes(self) -> dict[str, int]:
        """Counts the defects of each class. A defective image without marks counts as one."""
        kinds = ([mark.kind for mark in sample.marks] or [sample.label] for sample in self.samples if not sample.good)
        return dict(sorted(Counter(kind for some in kinds for kind in some).items()))

    @property
    def question(self) -> str | None:
        """Returns what the user must still decide about unlabelled images."""
        if not self.unlabelled or self.decision:
            return None
        return (
            f"{about_files('Some images have no label', self.unlabelled)}. "
            "Give --unlabelled good if they show good parts, or --unlabelled skip to leave them out"
        )

    def require_clean(self) -> None:
        problems = [*self.problems, *filter(None, [self.question])]
        if problems or not self.samples:
            raise InputError(*problems or [f"{self.folder}: the folder holds no labelled images"])


def read_labelled_folder(
    folder: Path, *, unlabelled: Unlabelled | None = None, on_progress: OnProgress = lambda done, total: None
) -> LabelledFolder:
    """Lists every problem in the result. It raises InputError only if there is nothing to read."""
    listing = list_folder(folder)
    messages = ReadingMessages(list(listing.problems))
    try:
        images, unread = collect_images(listing, messages, on_progress)
    except MemoryError as error:
        raise InputError(f"{folder}: reading it needs more memory than is free. Use fewer images at a time") from error
    if not images and not messages.problems:
        which = f"that {PARTS_FILE} lists" if listing.listed else f"({', '.join(SUFFIXES)})"
        which = "that are sorted into good or bad" if listing.captures else which
        raise InputError(f"{folder}: the folder holds no images {which}")
    # A label file that is broken or has lost its image may be meant for any image that has none.
    all_placed = not messages.problems
    samples, without, stated_labels = _label(images, listing, messages)
    problems_before = len(messages.problems)
    labels: dict[Path, str | None] = dict.fromkeys(without) | {sample.image: sample.label for sample in samples}
    check_columns(labels, listing, messages)
    check_unread_files(unread, labels, listing, messages)
    if unlabelled == "good" and without and all_placed and len(messages.problems) == problems_before:
        messages.notes["Images without a label are taken as good"] = without
        without, rest = [], [one for one in images if labels.get(one.image, GOOD) is None]
        samples += [make_sample(one, GOOD, listing.rows.get(one.image, {}), one_class=True) for one in rest]
        samples.sort(key=lambda sample: str(sample.image))
    if unlabelled == "skip" and without:
        messages.notes["Images without a label are left out"] = without
    samples = with_common_spelling(samples)
    check_copies(samples, messages)
    check_inversion(images, stated_labels, messages)
    check_depth(images, messages)
    task = _task(samples, images)
    if samples and not any(sample.good or sample.marks for sample in samples):
        messages.sentences.append(_NO_GOOD_CLASS)
    formats = {annotated.source.format for annotated in images if annotated.source}
    return LabelledFolder(
        folder,
        len(images),
        samples,
        without,
        list(dict.fromkeys(messages.problems)),
        messages.all_notes(),
        task,
        sorted(formats),
        unlabelled,
    )


def _label(
    images: Sequence[AnnotatedImage], listing: FolderListing, messages: ReadingMessages
) -> tuple[list[Sample], list[Path], Labels]:
    """Returns the samples, the images without a label, and the labels that folders, flags or `parts.csv` state."""
    marked = {annotated.image: bool(annotated.marks) for annotated in images if annotated.source}
    named = {mark.kind for annotated in images for mark in annotated.marks if not mark.kind.startswith(UNNAMED)}
    one_class, outlined = has_one_unnamed_class(images), any(marked.values())
    folders = folder_labels([annotated.image for annotated in images], listing, marked, named, one_class=one_class)
    has_good_folder = any(means_good(folder or "") for folder in folders.values())
    with_marks = {image.parent for image, has_marks in marked.items() if has_marks}
    no_mask_marks = not any(annotated.masked for annotated in images)
    samples, without, blank, stated_labels = [], [], [], {}
    for annotated in images:
        image, row = annotated.image, listing.rows.get(annotated.image, {})
        folder = folders.get(image, "")
        try:
            if annotated.problems:
                raise InputError(*annotated.problems)
            with errors_located_at(image):
                stated = stated_labels[image] = stated_label(annotated, row.get("label") or folder)
                if stated == folder and not row.get("label") and image.parent in with_marks:
                    _require_known_class(annotated, stated, named)
        except InputError as error:
            messages.problems += error.problems
            continue
        _note_ignored_defects(annotated, stated, folder, has_good_folder, messages)
        _note_what_is_not_read(annotated, stated, messages)
        if folder is not None and not row.get("label"):
            _note_folders(listing.folders(image), folder, row.get("part", ""), messages)
        if annotated.ignored:
            messages.note(f"Images that are marked {IGNORE_LABEL} are left out", image)
        elif no_mask_marks and stated != GOOD and annotated.mask_file:
            blank.append(annotated.mask_file)
        elif stated is None and not _states_a_label(annotated):
            without.append(image)
        else:
            samples.append(make_sample(annotated, stated, row, one_class=one_class))
            _note_missing_marks(annotated, stated, outlined, messages)
    # A mask that could not be read may well mark a defect.
    if blank and not any(annotated.problems for annotated in images):
        messages.problems.append(
            f"{list_files(blank)}: every mask is empty. Save the masks as PNG, white on the defect. "
            f"If all parts are good, say so with a folder called good or in {PARTS_FILE}"
        )
    return samples, without, stated_labels


def _note_ignored_defects(
    annotated: AnnotatedImage, stated: str | None, folder: str | None, has_good_folder: bool, messages: ReadingMessages
) -> None:
    """Notes each thing that might have made the image defective, but did not."""
    image = annotated.image
    for name in sorted(annotated.dropped):
        messages.note(f"A mark called {name} does not count as a defect", image)
    if folder is None and stated is None and not annotated.marks:
        messages.note("Folders such as OK/crack give no label, because it is not clear whether they mean good", image)
    if folder and not means_good(folder) and stated == GOOD and (has_good_folder or _names_a_defect(folder)):
        messages.note(f"Images in a folder of defects are taken as good, as {PARTS_FILE} lists them as good", image)


def _require_known_class(annotated: AnnotatedImage, label: str | None, named: Collection[str]) -> None:
    """Beside outlined images, a folder with a name such as `monday` does not show that an image is defective."""
    if label and label != GOOD and not annotated.source and label not in named and not _names_a_defect(label):
        raise ValueError(
            f"it is labelled {label}, but has no mask or label file, as other images in its folder have. "
            f"Add one, or move the image to a folder called good or bad, or give its label in {PARTS_FILE}"
        )


def _names_a_defect(folder: str) -> bool:
    return means_defective(folder) or has_defect_word(folder)


def _note_what_is_not_read(annotated: AnnotatedImage, stated: str | None, messages: ReadingMessages) -> None:
    ticked = {flag for flag, value in annotated.flags.items() if value and not means_defective(flag)}
    kinds = {mark.kind for mark in annotated.marks}
    unused = ticked - kinds - {stated, IGNORE_LABEL}
    messages.name("These attributes in the label files are not read", [*annotated.unread, *unused])
    messages.name(_FROM_NAMES, [kind for kind in annotated.inferred_classes if not has_defect_word(kind)])
    if stated and not means_defective(stated) and sum(kind.startswith(UNNAMED) for kind in kinds) > 1:
        messages.note("No list names the mask's values, so all get the image's class", annotated.image)
    for text, file in annotated.notes:
        messages.note(text, file)


def _note_folders(names: Sequence[str], label: str, part: str, messages: ReadingMessages) -> None:
    """Notes how each folder was used whose name does not plainly say what it holds."""
    if label and not (means_good(label) or _names_a_defect(label)):
        messages.name(_FROM_NAMES, [label])
    used = set(words_of(label))
    if label == GOOD:
        # The word `free` in MT_Free gives the label good.
        used.update(word for name in names for word in words_of(name) if means_good(word))
    others = [name for name in names if may_name_class_or_part(name) and name != part and not is_verdict(name)]
    messages.name("These folder names give no label", [name for name in others if used.isdisjoint(words_of(name))])


def _note_missing_marks(image: AnnotatedImage, stated: str | None, outlined: bool, messages: ReadingMessages) -> None:
    if not image.marks and stated is None:
        messages.note("Images in which no defect is marked are taken as good", image.image)
    elif not image.marks and stated != GOOD and outlined:
        messages.note("Images that are labelled defective stay defective with nothing marked", image.image)


def _states_a_label(annotated: AnnotatedImage) -> bool:
    """A file with no shapes says that the image is good, unless it offers flags and none was ticked."""
    return annotated.source is not None and bool(annotated.source.shapes or not annotated.source.flags)


def _task(samples: Sequence[Sample], images: Sequence[AnnotatedImage]) -> str:
    marks = [mark for sample in samples for mark in sample.marks]
    if not marks:
        return "anomaly" if all(sample.good for sample in samples) else "classification"
    outlined, defective = sum(bool(sample.marks) for sample in samples), sum(not sample.good for sample in samples)
    if outlined < min(_ENOUGH_OUTLINED, defective * _LEAST_OUTLINED_SHARE):
        return "classification"
    if 2 * sum(mark.mask is None for mark in marks) > len(marks):
        return "boxes"
    separate = any(annotated.source and annotated.source.separate and annotated.marks for annotated in images)
    return "instances" if separate else "segmentation"
