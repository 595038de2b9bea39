"""Measuring how much a new model underestimates the size of each class, so that size rules can allow for it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from station.config import InferenceConfig, edit_yaml
from station.datasets import MarkedDefect, Sample
from station.domain import Defect, Fault, Frame
from station.inspection import Pipeline
from station.quality.evaluation import boxes_overlap, hold_out
from station.recipe import LoadedRecipe
from station.vision.defects import MeasuredDefects, Rule, longest_line, mask_hull
from station.vision.geometry import RegionImage, transform_points
from station.vision.models import MANIFEST_FILE, MIN_SIZE_RATIO, Manifest

_MARGIN = 0.9
"""The next defect may be measured a little shorter than any that was held out."""
_ENOUGH_DEFECTS = 30


@dataclass(frozen=True)
class SizeComparison:
    """One labelled defect that the model found as `kind`: its measured size over its labelled size."""

    kind: str
    length: float
    area: float


def add_size_ratios(
    loaded_recipe: LoadedRecipe,
    folders: Iterable[Path],
    held_out: Sequence[Sample],
    original: Manifest | None,
    inference: InferenceConfig,
) -> list[str]:
    """Write the ratios into the manifests in `folders`, and give notes on them. The recipe has one region.

    A ratio is only ever lowered. A slim copy also keeps what its `original` had lowered.
    """
    (manifest,) = (files.manifest for files in loaded_recipe.models.values())
    if not manifest.task.measures_size:
        return []
    marked = [sample for sample in held_out if sample.marks]
    by_class = defaultdict(list)
    for comparison in _comparisons(loaded_recipe, marked, inference) if marked else ():
        by_class[comparison.kind].append(comparison)

    ratios: dict[str, dict[str, float]] = {}
    for kind in manifest.defect_classes:
        for key, area in (("size_ratio", False), ("area_ratio", True)):
            shares = [_MARGIN * (each.area if area else each.length) for each in by_class[kind]]
            least = min([*shares, (original or manifest).size_ratio_of(kind, area=area)])
            if least < manifest.model_copy(update=ratios).size_ratio_of(kind, area=area):
                ratios.setdefault(key, {})[kind] = max(MIN_SIZE_RATIO, math.floor(round(100 * least, 6)) / 100)
    for path in (folder / MANIFEST_FILE for folder in folders if ratios):
        path.write_bytes(edit_yaml(path.read_bytes(), [((), {}, ratios)]))
    return [_note(kind, by_class[kind], manifest.model_copy(update=ratios)) for kind in manifest.defect_classes]


def _comparisons(
    loaded_recipe: LoadedRecipe, samples: Sequence[Sample], inference: InferenceConfig
) -> Iterator[SizeComparison]:
    for batch in hold_out(loaded_recipe, samples).batches:
        pipeline = Pipeline(_with_size_rules(batch.loaded_recipe), inference)
        for sample in batch.samples:
            try:
                view = loaded_recipe.recipe.views[0]
                regions = list(pipeline.measure_defects({view.name: Frame(sample.read(view.layout))}))
            except Fault:
                regions = []  # The line rejects such an image, so no size rule can pass it.
            for region_image, measured in regions:
                inspected = (mark for mark in sample.marks if _is_inspected(mark, region_image))
                yield from (each for mark in inspected if (each := _compare(mark, measured)))


def _with_size_rules(loaded_recipe: LoadedRecipe) -> LoadedRecipe:
    """The pipeline joins a defect's pieces only for a class that has a rule on size."""
    (view,), (files,) = loaded_recipe.recipe.views, loaded_recipe.models.values()
    (region,) = view.regions
    added = [
        Rule.model_validate({"class": kind, "verdict": "reject", "length_px": 1})
        for kind in files.manifest.defect_classes
    ]
    view = view.model_copy(update={"regions": (region.model_copy(update={"rules": (*region.rules, *added)}),)})
    return replace(
        loaded_recipe, recipe=loaded_recipe.recipe.model_copy(update={"views": (view,)})
    ).without_appearance()


def _is_inspected(mark: MarkedDefect, region_image: RegionImage) -> bool:
    """A label that leaves the region, or reaches into an ignored shape, is larger than what the model may report."""
    x, y, width, height = mark.box
    own = np.ones((height, width), np.uint8) if mark.mask is None else mark.mask.astype(np.uint8)
    points = transform_points(
        cv2.findNonZero(own).reshape(-1, 2) + np.array([x, y]) + 0.5, np.linalg.inv(region_image.to_frame)
    )
    if (points < 0).any() or (points >= region_image.size).any():
        return False
    columns, rows = points.astype(int).T
    return not (region_image.has_excluded and region_image.excluded_mask(region_image.size)[rows, columns].any())


def _compare(mark: MarkedDefect, measured: MeasuredDefects) -> SizeComparison | None:
    """None for a defect that the model misses. That is an escape, which no allowance on size can prevent."""
    found = [
        each
        for each in (*measured.defects, *(group.whole for group in measured.groups))
        if boxes_overlap(mark.box, each.box)
    ]
    if not (found := [each for each in found if each.kind == mark.kind] or found):
        return None
    defect = max(found, key=lambda each: each.length_px)
    length, area = _size_like(mark, defect)
    true_length = (
        math.hypot(*mark.box[2:]) if mark.mask is None else longest_line(mask_hull(mark.mask.astype(np.uint8)))
    )
    return SizeComparison(defect.kind, length / true_length, area / mark.area)


def _size_like(mark: MarkedDefect, defect: Defect) -> tuple[float, float]:
    """A label that is only a box does not give the defect's own size, so it is compared with the defect's box."""
    if mark.mask is None:
        return math.hypot(*defect.box[2:]), math.prod(defect.box[2:])
    return defect.length_px, defect.area_px


def _note(kind: str, comparisons: Sequence[SizeComparison], manifest: Manifest) -> str:
    length, area = manifest.size_ratio_of(kind), manifest.size_ratio_of(kind, area=True)
    allowed = f"Size rules for {kind} apply from {length:.0%} of a length limit and {area:.0%} of an area limit."
    if not comparisons:
        return f"{allowed} This is not checked, because the model found no held-out, labelled defect of that class."
    note = (
        f"{allowed} Of the held-out defects, the model found {len(comparisons):,} as {kind}. It measured at least "
        f"{min(each.length for each in comparisons):.0%} of their labelled length and "
        f"{min(each.area for each in comparisons):.0%} of their area."
    )
    few = " That is a small number, so test a size limit with parts that are just over it."
    return note + few * (len(comparisons) < _ENOUGH_DEFECTS)
