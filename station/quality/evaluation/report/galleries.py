"""Chooses the images that a person should look at: the worst mistakes, and the labels that look wrong."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from station.quality.evaluation.evaluating import Evaluation
from station.quality.evaluation.metrics import FAULT, EvaluatedImage, boxes_overlap
from station.quality.evaluation.report.pictures import Box, evaluation_pictures
from station.quality.evaluation.sample_inspector import FAINT
from station.quality.reports.document import GalleryImage, ImageGallery
from station.vision import ANOMALY, GOOD
from station.vision.appearance import APPEARANCE

CONFIDENT = 0.9
_MOST_MISTAKES, _MOST_SUSPECTS = 50, 4
_SPECK_PX = 15
_COLOURS = "Blue is what was labelled, orange is what the model found, and a white frame marks the close-up."
_HEAT = (
    "A heat map is red where the model responds most in that image, even if the score is under the threshold. "
    "So the colours of two images cannot be compared."
)
_EITHER_WRONG = (
    "The label or the model may be wrong, so look at the part before you change a label. "
    "Labels that are changed to agree with the model make the figures better than the line will be."
)

_Chosen = tuple[EvaluatedImage, Box | None, str]
"""An image, the place to look at if that is known, and a remark."""


def evaluation_galleries(evaluation: Evaluation) -> list[ImageGallery]:
    galleries = (*_mistakes(evaluation), *(_suspect_labels(evaluation) if evaluation.loaded_recipe.models else ()))
    return [gallery for gallery in galleries if gallery.images]


def _mistakes(evaluation: Evaluation) -> Iterator[ImageGallery]:
    good, bad = _worst_first(evaluation)
    advice = "These defective images were accepted. Teach with more parts that have such defects."
    yield _gallery("Escapes", advice, (_at_label(case) for case in bad if case.scored.accepted), _MOST_MISTAKES)
    advice = "These good images were not accepted. Teach with more good parts that look like them."
    rejected = (_at_finding(case) for case in good if not case.scored.accepted)
    yield _gallery("False rejects", advice, rejected, _MOST_MISTAKES)
    advice = "These images could not be inspected. Check the picture, or the recipe's steps and image checks."
    faults = ((case, None, case.scored.result.detail) for case in evaluation.cases if case.scored.fault)
    yield _gallery("Faults", advice, faults)


def _suspect_labels(evaluation: Evaluation) -> Iterator[ImageGallery]:
    good, bad = _worst_first(evaluation)
    confident = [case for case in good if case.scored.score >= CONFIDENT and not case.scored.accepted]
    defective = {case.scored.part for case in bad}
    marked = any(case.scored.sample.marks for case in bad)
    for title, advice, chosen in (
        (
            "Labelled good, but with a confident finding",
            "If the finding is a defect, label it.",
            (_at_finding(case) for case in confident if case.scored.part not in defective),
        ),
        (
            "One part labelled both ways",
            "The part is labelled defective in another image, and the model is confident of a defect in this one too.",
            (_at_finding(case) for case in confident if case.scored.part in defective),
        ),
        (
            "Labelled defective, but with no response",
            "The model sees nothing there. Check that the defect shows in this image, and that the mark is on it.",
            _not_found(bad),
        ),
        (
            "Found, but under another class",
            "Check the class. If people cannot tell two classes apart either, make them one class.",
            _of_another_class(bad[::-1]) if evaluation.known_classes != {ANOMALY} else (),
        ),
        (
            "Labelled defective, but nothing is marked",
            "The mask or label file is empty. Mark the defect, or label the image good.",
            (_at_finding(case) for case in bad if marked and not case.scored.sample.marks),
        ),
    ):
        yield _gallery(title, f"{advice} {_EITHER_WRONG}", chosen)


def _gallery(title: str, advice: str, worst_first: Iterable[_Chosen], most: int = _MOST_SUSPECTS) -> ImageGallery:
    by_part: dict[str, _Chosen] = {}
    for chosen in worst_first:
        by_part.setdefault(chosen[0].scored.part, chosen)
    shown = list(by_part.values())[:most]
    images = [_gallery_image(*chosen) for chosen in shown]
    heat = [_HEAT] if any(case.heat_maps for case, _, _ in shown) else []
    count = f"Shown: {len(images)} of {len(by_part):,} parts, the worst first, with one image of each."
    return ImageGallery(title, [advice, count, _COLOURS, *heat], images)


def _gallery_image(case: EvaluatedImage, focus: Box | None, remark: str) -> GalleryImage:
    scored, sample, result = case.scored, case.scored.sample, case.scored.result
    facts = [
        f"In {'/'.join(sample.image.parent.parts[-2:])}",
        f"Part {scored.part}",
        f"Labelled {', '.join(sorted(sample.kinds)) or GOOD}",
        *(f"{'Found' if result.defects else 'Faint response:'} {found.kind}" for found in case.found[:1]),
        f"{result.verdict.slug.capitalize()}, {result.reason.slug if scored.fault else f'score {scored.score:.3f}'}",
        remark,
    ]
    return GalleryImage(sample.image.name, facts, partial(evaluation_pictures, case, focus))


def _worst_first(evaluation: Evaluation) -> tuple[list[EvaluatedImage], list[EvaluatedImage]]:
    rising = sorted((case for case in evaluation.cases if not case.scored.fault), key=lambda case: case.scored.score)
    return [case for case in reversed(rising) if case.scored.good], [case for case in rising if not case.scored.good]


def _at_label(case: EvaluatedImage) -> _Chosen:
    marks = case.scored.sample.marks
    return (case, max(marks, key=lambda mark: mark.area).box, "") if marks else _at_finding(case)


def _at_finding(case: EvaluatedImage) -> _Chosen:
    return case, case.found[0].box if case.found else None, ""


def _not_found(cases: Sequence[EvaluatedImage]) -> Iterator[_Chosen]:
    for case in cases:
        largest = max(case.unanswered, key=lambda mark: mark.area, default=None)
        # Painted masks have stray specks beside the defect, which are not worth a picture.
        if largest and (largest.area > _SPECK_PX or len(case.unanswered) == len(case.scored.sample.marks)):
            yield case, largest.box, ""
        elif case.named == GOOD and case.scored.score < FAINT:
            yield case, None, ""


def _of_another_class(cases: Sequence[EvaluatedImage]) -> Iterator[_Chosen]:
    for case in cases:
        sample = case.scored.sample
        if case.named and case.named not in (*sample.kinds, GOOD, FAULT) and case.scored.score >= CONFIDENT:
            yield case, None, f"The model calls it {case.named}."
        classified = [found for found in case.found if found.kind not in (ANOMALY, APPEARANCE)]
        for mark in () if case.named else sample.marks:
            there = [found for found in classified if boxes_overlap(found.box, mark.box)]
            if there and there[0].score >= CONFIDENT and all(found.kind != mark.kind for found in there):
                yield case, mark.box, f"Here the label says {mark.kind}, and the model says {there[0].kind}."
