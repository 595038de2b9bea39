"""Gathers the parts that a release replays: from labelled images, from earlier releases and from the image store."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TypeVar

from station.config import StationContext
from station.datasets import Sample
from station.datasets.reading import enclosing_capture
from station.datasets.scores import part_key
from station.domain import InspectionResult, OperationError, Verdict
from station.inspection import PartImages
from station.recipe import LoadedRecipe, View
from station.store import load_archived_recipe
from station.store.audit import KnownBadPart, all_marks, known_bad_image_file, known_bad_parts
from station.store.images import (
    StoredImages,
    cameras_by_part,
    captures_folder,
    part_and_view,
    parts_with_images,
    view_tag,
    with_stored_images,
)
from station.store.records import StoredPart, parts_by_key

MAX_IMAGES = 10_000
MOST_MARKED, MOST_UNMARKED = 1000, 500
_MOST_SEARCHED = 20_000
_Image = TypeVar("_Image")


@dataclass(frozen=True, eq=False)
class ReleasePart(PartImages):
    """A part to replay. `good` is None if no person has checked it. `part` names the physical part, if that is known.

    A `labelled` part is among the images that the engineer chose, perhaps in the folder of a `capture`. `known_bad`
    is set for a defective part of an earlier release. `other_settings` means another exposure or light than today's.
    A `compressed` part has no lossless frames, so its files are not exactly what the line inspected.

    If the frames show several parts, `position` has the name and the box of this one. Without it, the part stands for
    all of them: a label says that a tray is bad, but not which of its parts is.
    """

    name: str
    good: bool | None
    part: str | None = None
    record: int | None = None
    recorded: Verdict | None = None
    labelled: bool = False
    capture: Path | None = None
    known_bad: KnownBadPart | None = None
    other_settings: bool = False
    compressed: bool = False
    position: tuple[str, tuple[int, int, int, int]] | None = None

    def own_result(self, of_frames: InspectionResult) -> InspectionResult:
        return of_frames.result_at(*self.position) if self.position else of_frames.without_empty_nests

    @property
    def is_marked_bad(self) -> bool:
        return self.record is not None and self.good is False

    @property
    def sets_limits(self) -> bool:
        """An earlier release's images may be older than the lamp or the exposure. Compression changes the noise."""
        return self.labelled or not (self.known_bad or self.other_settings or self.compressed)


@dataclass
class GatheredParts:
    """The parts to replay. `left_out` counts the others by cause, and `foreign` the images of unknown cameras.

    `missing` names the known bad parts that cannot be replayed, although they came from these cameras.
    """

    parts: list[ReleasePart] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    foreign: int = 0
    missing: list[str] = field(default_factory=list)


def has_real_camera(context: StationContext, loaded_recipe: LoadedRecipe) -> bool:
    return any(not context.config.cameras[name].simulated for name in loaded_recipe.recipe.cameras)


def gather_parts(context: StationContext, loaded_recipe: LoadedRecipe, samples: Sequence[Sample]) -> GatheredParts:
    if len(samples) > MAX_IMAGES:
        problem = f"There are {len(samples):,} labelled images, but a release takes at most {MAX_IMAGES:,}."
        raise OperationError("too_many_images", problem)
    gathered = GatheredParts()
    if has_real_camera(context, loaded_recipe):
        gathered.left_out["rendered"] = sum(sample.rendered for sample in samples)
        samples = [sample for sample in samples if not sample.rendered]
        own = captures_folder(context).resolve()
        gathered.foreign = sum(not sample.image.resolve().is_relative_to(own) for sample in samples)
    _add_labelled(gathered, context, loaded_recipe.recipe.views, samples)
    _add_known_bad(gathered, context, loaded_recipe, {sample.image: sample for sample in samples})
    _add_stored(gathered, context, loaded_recipe)
    return gathered


def _add_labelled(
    gathered: GatheredParts, context: StationContext, views: Sequence[View], samples: Sequence[Sample]
) -> None:
    own = captures_folder(context).resolve()
    capture_of = cache(lambda folder: enclosing_capture(folder / "image"))
    cameras_of = cache(lambda capture: cameras_by_part(context, capture) if capture and capture.parent == own else {})
    for members in _by_passing(views, samples):
        first = members[0]
        capture = capture_of(first.image.parent)
        shots = {views[0].name if len(views) == 1 else _view_of(each.image, views): each for each in members}
        if len(members) != len(views) or None in shots or len(shots) != len(views):
            gathered.left_out["incomplete"] += len(members)
        elif _is_replaced(context, views, cameras_of(capture).get(part_and_view(first.image.name)[0] or 0, {})):
            gathered.left_out["other_camera"] += 1
        elif not all(_could_take(context, view, shots[view.name]) for view in views):
            gathered.left_out["other_size"] += len(members)
        else:
            files = {view.name: shots[view.name].image for view in views}
            good = all(each.good for each in members)
            part = ReleasePart(files, first.image.name, good, part_key(first), labelled=True, capture=capture)
            gathered.parts.append(part)


def _add_known_bad(
    gathered: GatheredParts, context: StationContext, loaded_recipe: LoadedRecipe, samples: Mapping[Path, Sample]
) -> None:
    """A known bad part stays defective, even where its image has been sorted as good since."""
    views, labelled = loaded_recipe.recipe.views, defaultdict(list)
    for n, source in enumerate(gathered.parts):
        own = [samples[file] for file in source.files.values()]
        # A known bad part was stored in grey, or with all the colour and depth of its files.
        for key in {frozenset(each.digest for each in own), frozenset(each.full_digest for each in own)}:
            labelled[key].append(n)
    for known in known_bad_parts(context, loaded_recipe.name):
        name = f"known bad part {known.id}, {known.name}"
        files = by_view(views, {view: known_bad_image_file(context, digest) for view, digest in known.images.items()})
        if same := labelled.get(frozenset(known.images.values())):
            for n in same:
                gathered.parts[n] = replace(gathered.parts[n], name=name, good=False, known_bad=known)
        elif cause := camera_mismatch(context, loaded_recipe, known):
            gathered.left_out[cause] += 1
        elif files:
            gathered.parts.append(ReleasePart(files, name, False, known.part, known_bad=known))
        else:
            gathered.missing.append(name)


def by_view(views: Sequence[View], files: Mapping[str, _Image]) -> dict[str, _Image] | None:
    """The image of each view, or None if one has no image. A recipe's only view may have been renamed."""
    if len(views) == len(files) == 1:
        return {views[0].name: next(iter(files.values()))}
    return {view.name: files[view.name] for view in views} if all(view.name in files for view in views) else None


def _is_replaced(context: StationContext, views: Sequence[View], serials: Mapping[str, str]) -> bool:
    """Whether another camera than today's took one of the images. `serials` is by view, and empty if unknown."""
    now = {view.name: context.config.cameras[view.camera].serial for view in views}
    return any(now.get(view, serial) != serial for view, serial in serials.items())


def _by_passing(views: Sequence[View], samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """The images of each pass of a part before the cameras. A part that passed twice is told apart by file names."""
    parts: dict[object, list[Sample]] = defaultdict(list)
    for sample in samples:
        parts[sample if len(views) == 1 else part_key(sample)].append(sample)
    for members in parts.values():
        passings: dict[str, list[Sample]] = defaultdict(list)
        for sample in members:
            view = _view_of(sample.image, views) if len(members) > len(views) else None
            passings[_ending(view).sub("", sample.image.stem) if view else ""].append(sample)
        yield from passings.values()


def _ending(view: str) -> re.Pattern[str]:
    return re.compile(rf"(^|[-_. ])({re.escape(view)}|{re.escape(view_tag(view))})$", re.IGNORECASE)


def _view_of(image: Path, views: Sequence[View]) -> str | None:
    """The view whose name ends the file's, or else names one of its folders."""
    names = sorted((view.name for view in views), key=lambda name: (not image.stem.endswith(name), -len(name)))
    by_ending = (name for name in names if _ending(name).search(image.stem))
    return next(by_ending, None) or next((folder for folder in reversed(image.parent.parts) if folder in names), None)


def _could_take(context: StationContext, view: View, sample: Sample) -> bool:
    camera, (width, height) = context.config.cameras[view.camera], sample.size
    fits = camera.width in (None, width) and (bool(view.line_scan) or camera.height in (None, height))
    return camera.simulated or fits


def bad_part_keys(context: StationContext, recipe: str) -> frozenset[str]:
    """Identifies the recipe's marked and known bad parts, so that a new one can be noticed."""
    marked = (key for key, mark in all_marks(context, recipe).items() if mark.verdict != Verdict.ACCEPT)
    return frozenset((*marked, *(str(part.id) for part in known_bad_parts(context, recipe))))


def marked_bad_parts(context: StationContext, recipe: str) -> Iterator[tuple[StoredPart, StoredImages]]:
    """The parts of this recipe that a person has marked as bad, with whatever images they have."""
    keys = [key for key, mark in all_marks(context, recipe).items() if mark.verdict != Verdict.ACCEPT]
    return with_stored_images(context, parts_by_key(context, keys))


def _add_stored(gathered: GatheredParts, context: StationContext, loaded_recipe: LoadedRecipe) -> None:
    """Every part that is marked as bad is taken, so that neither an edit of the exposure nor newer marks hide it."""
    views = loaded_recipe.recipe.views
    shot_alike = cache(partial(was_shot_alike, context, loaded_recipe))
    for part, stored in marked_bad_parts(context, loaded_recipe.name):
        if cause := camera_mismatch(context, loaded_recipe, part):
            gathered.left_out[cause] += 1
        # Few accepted parts have lossless frames, so most escapes have only a compressed image.
        elif files := by_view(views, stored.images):
            source, is_alike = _release_part(part, files, good=False), shot_alike(part.recipe_version)
            gathered.parts.append(replace(source, other_settings=not is_alike, compressed=not stored.files))
        elif stored.images or part.result.verdict != Verdict.ACCEPT:
            gathered.missing.append(name_of(part))
        else:
            gathered.left_out["no_image"] += 1
    room = {True: MOST_MARKED, False: MOST_UNMARKED}
    for kept in islice(parts_with_images(context, loaded_recipe.name), _MOST_SEARCHED):
        part, marked = kept.part, kept.mark is not None
        if not room[False]:
            break
        is_bad = kept.mark is not None and kept.mark.verdict != Verdict.ACCEPT
        if is_bad or part.outcome not in ("accept", "reject", "rework") or not room[marked]:
            continue
        if cause := camera_mismatch(context, loaded_recipe, part):
            gathered.left_out[cause] += 1
        elif (files := by_view(views, kept.files)) and shot_alike(part.recipe_version):
            room[marked] -= 1
            gathered.parts.append(_release_part(part, files, good=marked or None))
        else:
            gathered.left_out["other_settings"] += 1


def name_of(part: StoredPart) -> str:
    return f"part {part.part_id} (record {part.id})"


def _release_part(part: StoredPart, files: Mapping[str, Path], *, good: bool | None) -> ReleasePart:
    position = (part.position.name, part.position.box) if part.position else None
    recorded = part.id, part.result.verdict
    return ReleasePart(files, name_of(part), good, None, *recorded, position=position, plc_serial=part.plc_serial)


def camera_mismatch(
    context: StationContext, loaded_recipe: LoadedRecipe, part: StoredPart | KnownBadPart
) -> str | None:
    """The cause for which the part is left out, if today's cameras did not take it."""
    if part.simulated and has_real_camera(context, loaded_recipe):
        return "simulated"
    return "other_camera" if _is_replaced(context, loaded_recipe.recipe.views, part.cameras) else None


def was_shot_alike(context: StationContext, loaded_recipe: LoadedRecipe, version: str) -> bool:
    """Whether that version took its images with this recipe's views, exposures and lights."""

    def settings(loaded_recipe: LoadedRecipe) -> set[str]:
        return {
            view.model_dump_json(exclude={"regions", "calibration", "nests", "loose_parts"})
            for view in loaded_recipe.with_calibrated_exposures.views
        }

    try:
        other = loaded_recipe if version == loaded_recipe.version else load_archived_recipe(context, version)
    except OperationError:
        return False
    return settings(loaded_recipe) <= settings(other)
