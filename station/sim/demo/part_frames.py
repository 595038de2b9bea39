"""Provides the images that the demo shows its cameras: rendered parts, or the user's files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count, cycle
from pathlib import Path

from station.domain import ALL_PIXEL_DATA, Array, Fault, InputError
from station.sim.parts.rendered_set import RenderedSet, escape_view_name
from station.system import read_frame

RENDERED_PARTS = 30


@dataclass(frozen=True)
class PartFrames:
    """Holds a part's name and its frame for each view. None stands for an image that no camera could deliver."""

    name: str
    frames: Mapping[str, Array | None]


def rendered_parts(rendered_set: RenderedSet) -> Iterator[PartFrames]:
    """Rendering takes longer than inspecting, so the same few parts come round again."""
    renderer = rendered_set.renderer
    shown = replace(rendered_set, renderer=replace(renderer, defects=renderer.defects + renderer.demo_defects))

    @lru_cache(RENDERED_PARTS)
    def pictures(index: int) -> PartFrames:
        part = shown.part(index)
        frames = {view: shot.frame for view, shot in part.shots.items()}
        return PartFrames(f"rendered {renderer.noun} ({part.label})", frames)

    return (pictures(index % RENDERED_PARTS) for index in count())


def photographed_parts(files: Sequence[Path], views: Sequence[str]) -> Iterator[PartFrames]:
    """With several views, `PART_VIEW.png` is one shot of a part. Any other file is a part that all views see alike."""
    parts = _by_part(files, views)
    for name, shots in parts.items():
        if missing := [view for view in views if view not in shots]:
            raise InputError(f"{name}: the part has no picture for view {', '.join(missing)}")
    return (_read(name, shots) for name, shots in cycle(parts.items()))


def _by_part(files: Sequence[Path], views: Sequence[str]) -> dict[str, dict[str, Path]]:
    endings = {escape_view_name(view): view for view in views}
    of_a_view = re.compile(f"(.*?)_({'|'.join(map(re.escape, endings))})")
    parts: dict[str, dict[str, Path]] = {}
    for file in files:
        if len(views) > 1 and (match := of_a_view.fullmatch(file.stem)):
            parts.setdefault(str(file.with_stem(f"{match[1]}_*")), {})[endings[match[2]]] = file
        else:
            parts[str(file)] = dict.fromkeys(views, file)
    return parts


def _read(name: str, shots: Mapping[str, Path]) -> PartFrames:
    frames = {file: frame_or_none(file) for file in set(shots.values())}
    return PartFrames(name, {view: frames[file] for view, file in shots.items()})


def frame_or_none(file: Path) -> Array | None:
    try:
        return read_frame(file, ALL_PIXEL_DATA)
    except Fault:
        return None
