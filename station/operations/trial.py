"""Trying a version of a recipe on a stored image."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from station.core.arrays import Array
from station.core.config import Inference, Site
from station.core.errors import Fault, Refusal
from station.core.judgement import Judgement
from station.core.product import Product
from station.core.recipe import Region
from station.core.steps import Ignore, Rectangle, Shape
from station.core.stopwatch import Stopwatch
from station.operations import capture
from station.operations.capture import Frame
from station.store.captures import view_tag
from station.store.evidence import evidence_of
from station.store.kept import kept_parts
from station.store.parts import StoredPart, part_by_id
from station.vision.cutout import Cutout, outline_of, transformed
from station.vision.pipeline import Pipeline
from station.vision.steps import cut_region

_OFFERED = 30
# Neither the line's cores nor its GPU.
_ASIDE = Inference(device="cpu", threads=1)


@dataclass(frozen=True)
class Source:
    """A stored image of a view: a `part`'s, or a `frame` of a capture. `key` finds it again."""

    key: str
    view: str
    part: StoredPart | None = None
    capture: str = ""
    frame: Frame | None = None


@dataclass(frozen=True)
class Figure:
    """A shape of the recipe, at `key` in its region. `to_frame` takes the shape's own pixels to the frame's."""

    key: str
    kind: str
    shape: Shape
    to_frame: Array

    @property
    def outline(self) -> Array:
        return transformed(outline_of(self.shape), self.to_frame)


@dataclass(frozen=True)
class Trial:
    """`sizes` are those of the frame, and of what each step left, as far as the steps got."""

    judgement: Judgement
    figures: tuple[Figure, ...]
    sizes: tuple[tuple[int, int], ...]


def sources(site: Site, recipe: str, views: list[str]) -> list[Source]:
    """The recipe's marked and newest parts, and the newest of each capture's piles."""
    found = [
        Source(f"part/{kept.part.id}/{view}", view, kept.part)
        for kept in islice(kept_parts(site, recipe), _OFFERED)
        for view in views
        if view in kept.files
    ]
    tags = {view_tag(view): view for view in views}
    for name in capture.names(site):
        captured = capture.captured(site, name)
        found += [
            Source(f"capture/{name}/{frame.file}", tags.get(frame.view, views[0]), capture=name, frame=frame)
            for pile in ("bad", "good", "unsorted")
            for frame in captured.pile(pile, _OFFERED)
        ]
    return found


def source_file(site: Site, key: str) -> Path:
    match key.split("/", 2):
        case ["capture", name, file]:
            return capture.frame_file(site, name, file)
        case ["part", record, view] if record.isdecimal() and len(record) < 19:
            if (part := part_by_id(site, int(record))) and (path := evidence_of(site, part.key).images.get(view)):
                return path
    raise Refusal("no_image", f"the image {key[:200]!r} is not stored")


def try_on(product: Product, view: str, region: Region, frame: Array) -> Trial:
    """The verdict is the whole view's, through the line's own pipeline."""
    judgement = Pipeline(product.only(view), _ASIDE).inspect({view: frame}, Stopwatch())
    cutouts = _cutouts(frame, region)
    figures = []
    for at, (step, cutout) in enumerate(zip(region.steps, cutouts, strict=False)):
        if isinstance(step, Rectangle):
            crop = Shape(rectangle=(step.x, step.y, step.width, step.height))
            figures.append(Figure(f"steps.{at}", "crop", crop, cutout.to_frame))
        elif isinstance(step, Ignore):
            figures.append(Figure(f"steps.{at}", "ignored", step, cutout.to_frame))
    if len(cutouts) > len(region.steps):
        last = cutouts[-1]
        figures.insert(0, Figure("", "region", Shape(rectangle=(0, 0, *last.size)), last.to_frame))
        figures += [Figure(f"zones.{at}", "zone", zone, last.to_frame) for at, zone in enumerate(region.zones.values())]
    return Trial(judgement, tuple(figures), tuple(cutout.size for cutout in cutouts))


def _cutouts(frame: Array, region: Region) -> list[Cutout]:
    """The frame, and what each step leaves, up to one that fails. The judgement tells why."""
    cutouts = [Cutout(frame)]
    for step in region.steps:
        try:
            inner, _ = cut_region(cutouts[-1].image, (step,))
        except Fault:
            break
        cutouts.append(cutouts[-1].moved(inner.image, inner.to_frame))
    return cutouts
