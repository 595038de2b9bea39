"""The images worth a person's look: the worst mistakes, and labels that look wrong."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.metrics import FAULT, EvaluatedImage, boxes_overlap
from station.quality.evaluation.sample_inspector import FAINT
from station.vision.appearance.file import APPEARANCE
from station.vision.models.manifest import ANOMALY, GOOD

Box = tuple[int, int, int, int]

CONFIDENT = 0.9
_MOST_MISTAKES, _MOST_SUSPECTS = 8, 4
_SPECK_PX = 15


@dataclass(frozen=True)
class GalleryImage:
    """`focus` is where to look, if that is known."""

    case: EvaluatedImage
    focus: Box | None = None
    remark: str = ""


@dataclass(frozen=True)
class ImageGallery:
    """The worst image of each of the worst parts, out of `parts`."""

    title: str
    advice: str
    images: Sequence[GalleryImage]
    parts: int

    @classmethod
    def of(
        cls, title: str, advice: str, worst_first: Iterable[GalleryImage], most: int = _MOST_SUSPECTS
    ) -> "ImageGallery":
        by_part: dict[str, GalleryImage] = {}
        for item in worst_first:
            by_part.setdefault(item.case.scored.part, item)
        return cls(title, advice, list(by_part.values())[:most], len(by_part))


def mistakes(evaluation: Evaluation) -> list[ImageGallery]:
    good, bad = _worst_first(evaluation)
    faults = [case for case in evaluation.cases if case.scored.fault]
    galleries = [
        ImageGallery.of(
            "Escapes",
            "Defective images that were accepted, lowest score first. Teach with more parts that have such defects.",
            (_at_label(case) for case in bad if case.scored.accepted),
            _MOST_MISTAKES,
        ),
        ImageGallery.of(
            "False rejects",
            "Good images that were not accepted, highest score first. Teach with more good parts that look like these.",
            (_at_finding(case) for case in good if not case.scored.accepted),
            _MOST_MISTAKES,
        ),
        ImageGallery.of(
            "Faults",
            "Images that could not be judged. Check the picture, or the recipe's steps and gates.",
            (GalleryImage(case, remark=case.scored.result.detail) for case in faults),
        ),
    ]
    return [gallery for gallery in galleries if gallery.images]


def suspect_labels(evaluation: Evaluation) -> list[ImageGallery]:
    good, bad = _worst_first(evaluation)
    confident = [case for case in good if case.scored.score >= CONFIDENT and not case.scored.accepted]
    defective = {case.scored.part for case in bad}
    marked = any(case.scored.sample.marks for case in bad)
    galleries = [
        ImageGallery.of(
            "Labelled good, but with a confident finding",
            "If the finding is a defect, label it.",
            (_at_finding(case) for case in confident if case.scored.part not in defective),
        ),
        ImageGallery.of(
            "One part labelled both ways",
            "The part is labelled defective in another image, and the model is confident of a defect in this one too.",
            (_at_finding(case) for case in confident if case.scored.part in defective),
        ),
        ImageGallery.of(
            "Labelled defective, but with no response",
            "The model sees nothing there. Check that the defect shows in this image, and that the mark is on it.",
            _unanswered(bad),
        ),
        ImageGallery.of(
            "Found, but under another class",
            "Check the class. If people cannot tell two classes apart either, make them one.",
            _renamed(bad[::-1]) if evaluation.known_classes != {ANOMALY} else (),
        ),
        ImageGallery.of(
            "Labelled defective, but nothing is marked",
            "The mask or label file is empty. Mark the defect, or label the image good.",
            (_at_finding(case) for case in bad if marked and not case.scored.sample.marks),
        ),
    ]
    return [gallery for gallery in galleries if gallery.images]


def _worst_first(evaluation: Evaluation) -> tuple[list[EvaluatedImage], list[EvaluatedImage]]:
    rising = sorted((case for case in evaluation.cases if not case.scored.fault), key=lambda case: case.scored.score)
    return [case for case in reversed(rising) if case.scored.good], [case for case in rising if not case.scored.good]


def _at_label(case: EvaluatedImage) -> GalleryImage:
    marks = case.scored.sample.marks
    return GalleryImage(case, max(marks, key=lambda mark: mark.area).box) if marks else _at_finding(case)


def _at_finding(case: EvaluatedImage) -> GalleryImage:
    return GalleryImage(case, case.found[0].box if case.found else None)


def _unanswered(cases: Sequence[EvaluatedImage]) -> Iterator[GalleryImage]:
    for case in cases:
        largest = max(case.unanswered, key=lambda mark: mark.area, default=None)
        # Painted masks have stray specks beside the defect, which are not worth a picture.
        if largest and (largest.area > _SPECK_PX or len(case.unanswered) == len(case.scored.sample.marks)):
            yield GalleryImage(case, largest.box)
        elif case.named == GOOD and case.scored.score < FAINT:
            yield GalleryImage(case)


def _renamed(cases: Sequence[EvaluatedImage]) -> Iterator[GalleryImage]:
    for case in cases:
        sample = case.scored.sample
        if case.named and case.named not in (*sample.kinds, GOOD, FAULT) and case.scored.score >= CONFIDENT:
            yield GalleryImage(case, remark=f"The model calls it {case.named}.")
        for mark in () if case.named else sample.marks:
            there = [
                found
                for found in case.found
                if found.kind not in (ANOMALY, APPEARANCE) and boxes_overlap(found.box, mark.box)
            ]
            if there and there[0].score >= CONFIDENT and all(found.kind != mark.kind for found in there):
                yield GalleryImage(case, mark.box, f"Here the label says {mark.kind}, and the model {there[0].kind}.")
