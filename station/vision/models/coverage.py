"""Testing that a model looks at its whole input, and that the map shows each place where it is.

A crop inside the graph, or convolutions without padding, leave a border uninspected. The tests paint areas of a test
image and watch the output. A model whose output does not react to that is judged by the size of the map alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from station.domain import Array
from station.vision.model_spec import ModelSpec
from station.vision.runtimes.onnx_runner import OnnxRunner
from station.vision.tasks.task import Task

_EDGES = ("top", "bottom", "left", "right")
_SPOTS = np.array([(3, 11), (11, 3)]) / 16
"""Centres of two squares, as x and y. A mirrored or transposed map moves both, and so does a cropped one."""
_SPOT_SIDE = 1 / 8
_FAR = 0.2
_STRIPS_INSIDE = 5
_EXPORT_AGAIN = "Export the model again so that its output covers its whole input"


def includes_margin(runner: OnnxRunner, task: Task, spec: ModelSpec, shape: tuple[int, ...]) -> bool:
    """Whether the map covers `input.margin` too. Raises ValueError if the model leaves out some of the image."""
    y, x = np.indices(shape)
    test = _CoverageTest(runner, task, spec, np.asarray(130 + (x * 37 + y * y) % 23, np.uint8))
    if problem := test.unseen_border():
        raise ValueError(problem)
    if not task.gives_map or "defect" not in task.names_in_file(test.unpainted, spec):
        return False
    problem = test.misplaced_map()
    if spec.input.margin and spec.output.includes_margin is None:
        output = spec.output.model_copy(update={"includes_margin": True})
        trimmed = replace(test, spec=replace(spec, output=output))
        in_doubt = not problem and test.may_include_margin()
        if (problem or (in_doubt and trimmed.lines_up())) and not trimmed.misplaced_map():
            return True
        if in_doubt:
            problem = (
                "the map has the size of the whole input. Set output.includes_margin in the manifest to true if the "
                "map shows the margin too, or to false if the model enlarges the centre to this size"
            )
    if problem:
        raise ValueError(problem)
    return bool(spec.output.includes_margin)


@dataclass(frozen=True)
class _CoverageTest:
    """Paints on the test image `surface`, and watches what the model's outputs do."""

    runner: OnnxRunner
    task: Task
    spec: ModelSpec
    surface: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.surface.shape

    @cached_property
    def unpainted(self) -> dict[str, Array]:
        return self.runner.run(self.surface)

    def unseen_border(self) -> str | None:
        """What is wrong, if painting an edge changes nothing although painting as much further inside always does."""
        if not self._reacts(np.s_[:, :]):
            return None
        depths = []
        for axis, side in enumerate(self.shape):
            near, far = (self._unseen_depth(axis, end) for end in (False, True))
            width = max(1, min(max(near, far) // 2, side - near - far))
            starts = np.linspace(near, side - far - width, _STRIPS_INSIDE).astype(int)
            sure = (near or far) and all(self._reacts(_strip(axis, start, start + width)) for start in starts)
            depths += [near, far] if sure else [0, 0]
        if (deepest := max(depths)) <= min(self.shape) * self.task.unseen_border_share:
            return None
        unseen = f"the model does not look at {deepest} px along the {_EDGES[depths.index(deepest)]} edge of the input"
        # A margin is the same on all sides, so it would shift a map that is cropped unevenly.
        uneven = self.task.gives_map and deepest - min(depths) > max(self.shape) / 16
        return f"{unseen}. {_EXPORT_AGAIN if uneven else self._remedy(deepest)}"

    def misplaced_map(self) -> str | None:
        """What is wrong, if the map is not the image at another scale."""
        spec, (rows, columns), size = self.spec.input, self._unpainted_map.shape, np.array(self.shape[::-1])
        if blank := self._blank_border():
            return f"the map is blank for {blank} px along its edges. {self._remedy(blank)}"
        lines_up = self.lines_up()
        if (found := self._spots_on_map) is not None:
            if np.abs(found - _SPOTS).max(1).min() > _FAR:
                return f"the map is mirrored, transposed or shifted. {_EXPORT_AGAIN}, as (height, width)"
            # Each coordinate of each spot gives the border that a map of the centre alone would lack.
            borders = size * (_SPOTS - found) / (1 - 2 * found + 1e-9)
            border = float(np.median(borders))
            # The map may reach a little into a margin that is wider than needed.
            matters = border > 0 or (spec.margin and -border > min(size) / 32)
            if matters and not lines_up and spec.margin != 0 and np.ptp(borders) < abs(border) / 2:
                if border < 0:
                    return f"the map reaches {-border:.0f} px into the margin. Make input.margin smaller by as much"
                return f"the map leaves out {border:.0f} px along each edge of the input. {self._remedy(round(border))}"
        if lines_up or spec.margin is not None or _is_strided(self.shape, (rows, columns)):
            return None
        doubt = "the map of {}x{} may not cover the input of {}x{} px".format(columns, rows, *size)
        if not spec.size:
            return f"{doubt}. Set input.width and input.height in the manifest to the size used in training"
        stride = 2 ** max(0, int(math.log2(min(size / (columns, rows)))))
        guess = max(size - stride * np.array((columns, rows))) // 2
        return (
            f"{doubt}. If the model crops or has convolutions without padding, set input.margin in the manifest to "
            f"the pixels that it leaves out along each edge{f', probably {guess}' * bool(guess > 0)}. "
            "If it only resizes the image, set input.margin: 0"
        )

    def lines_up(self) -> bool:
        """Whether the map shows both squares where they are, to half a cell and a pixel."""
        size = np.array(self.shape[::-1])
        slack = 1 + max(size / self._unpainted_map.shape[::-1]) / 2
        return self._spots_on_map is not None and bool((np.abs(self._spots_on_map - _SPOTS) * size).max() <= slack)

    def may_include_margin(self) -> bool:
        whole, cells = tuple(side + 2 * (self.spec.input.margin or 0) for side in self.shape), self._unpainted_map.shape
        return _is_strided(whole, cells) and not _is_strided(self.shape, cells) and not self.lines_up()

    def _remedy(self, border: int) -> str:
        spec = self.spec.input
        if not self.task.takes_margin or border <= 0 or 4 * border > min(self.shape) + 16:
            return _EXPORT_AGAIN
        size = "" if spec.size else ", with input.width and input.height,"
        return f"Set input.margin: {(spec.margin or 0) + border}{size} in the manifest, to inspect all of the region"

    @cached_property
    def _on_rough_surface(self) -> "_CoverageTest":
        """Scores are often clipped at 0, which hides a small change on a surface that looks good."""
        y, x = np.indices(self.shape) // 3
        return replace(self, surface=np.asarray(40 + (x * x * 31 + y * y * 57 + x * y) % 181, np.uint8))

    def _painted(self, where: tuple[slice, ...]) -> Iterator[dict[str, Array]]:
        """The outputs with this area of the surface black, white and chequered."""
        y, x = np.indices(self.surface[where].shape)
        for paint in (0, 255, (x // 2 + y // 2) % 2 * 255):
            image = self.surface.copy()
            image[where] = paint
            yield self.runner.run(image)

    def _reacts(self, where: tuple[slice, ...]) -> bool:
        watched = self.task.deciding_outputs(self.unpainted, self.spec)
        return any(
            not np.array_equal(raw[name], self.unpainted[name]) for raw in self._painted(where) for name in watched
        )

    def _unseen_depth(self, axis: int, from_end: bool) -> int:
        """A model that shrinks its input may skip the last pixel or two, which does not count."""
        side = self.shape[axis]

        def edge(depth: int) -> tuple[slice, ...]:
            return _strip(axis, side - depth, side) if from_end else _strip(axis, 0, depth)

        unseen, seen = 2 + side // 256, side
        if self._reacts(edge(unseen)) or self._on_rough_surface._reacts(edge(unseen)):
            return 0
        while seen - unseen > 1:
            middle = (unseen + seen) // 2
            unseen, seen = (unseen, middle) if self._reacts(edge(middle)) else (middle, seen)
        return unseen

    def _map(self, raw: dict[str, Array]) -> Array:
        maps = self.task.read(raw, self.spec, (self.shape[1], self.shape[0]))
        return np.asarray(maps.get("own_map", maps["defect"])[0])

    @cached_property
    def _unpainted_map(self) -> Array:
        return self._map(self.unpainted)

    def _change(self, where: tuple[slice, ...]) -> Array:
        return np.asarray(np.max([np.abs(self._map(raw) - self._unpainted_map) for raw in self._painted(where)], 0))

    def _blank_border(self) -> int:
        """In pixels. Some models pad a smaller map with a constant, which never shows a defect."""
        changed = (self._change(np.s_[:, :]) > 0).view(np.uint8)
        x, y, across, down = cv2.boundingRect(changed)
        if not across or changed.sum() < 0.9 * across * down:
            return 0
        rows, columns = changed.shape
        shares = np.array([min(y, rows - y - down) / rows, min(x, columns - x - across) / columns])
        return math.ceil(max(shares * self.shape)) if shares.min() > 1 / 32 else 0

    @cached_property
    def _spots_on_map(self) -> Array | None:
        """Where the map shows each square, as fractions of its sides. None unless each makes one small patch."""
        found = []
        for spot in _SPOTS:
            corners = np.round((spot + np.array([[-0.5], [0.5]]) * _SPOT_SIDE) * self.shape[::-1]).astype(int)
            change = self._change(np.s_[corners[0, 1] : corners[1, 1], corners[0, 0] : corners[1, 0]])
            patch = (change > change.max() / 2).view(np.uint8)
            if self.spec.input.margin and patch.any():
                # The margin may hold a mirror image of the square, which lies further from the centre.
                _, patches, _, centres = cv2.connectedComponentsWithStats(patch)
                distances = np.hypot(*(centres[1:] - np.divide(patch.shape[::-1], 2)).T)
                patch = (patches == 1 + distances.argmin()).view(np.uint8)
            box = np.array(cv2.boundingRect(patch)).reshape(2, 2)
            corner, sides = box / change.shape[::-1]
            if not 0 < sides.max() <= 3 * _SPOT_SIDE:
                return None
            found.append(corner + sides / 2)
        return np.array(found)


def _strip(axis: int, start: int, end: int) -> tuple[slice, ...]:
    return np.s_[:, start:end] if axis else np.s_[start:end, :]


def _is_strided(shape: tuple[int, ...], cells: tuple[int, ...]) -> bool:
    """Whether one stride, a whole factor or a power of two with rounding, gives a map of this size."""
    strides = {shape[0] / cells[0]} if shape[0] % cells[0] == 0 or cells[0] % shape[0] == 0 else set()
    return any(
        all(abs(side / stride - count) < 1 for side, count in zip(shape, cells, strict=True))
        for stride in strides | {2**n for n in range(8)}
    )
