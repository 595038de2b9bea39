"""The defect maps: where defects lie in their region, as charts and as a table."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from station.quality.reports.charts import CHART_WIDTH, INK, MUTED, Chart, chart_text
from station.quality.reports.document import Cell, Percentage, Phrase, ReportTable, Translate
from station.quality.reports.production.defect_positions import DefectPositions, DefectSurvey, RegionLayout

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MAPS = 12
_NAMES = ("recipe", "view", "region", "version")
# Okabe and Ito's colours, which people with any common colour blindness can tell apart.
_COLOURS = ("#d55e00", "#0072b2", "#f0e442", "#009e73", "#cc79a7", "#56b4e9")
_OTHER_COLOUR = "#999999"
_TALLEST_PX = 380


def map_tables(
    survey: DefectSurvey, picture_of: Callable[[RegionLayout, DefectPositions], str | None]
) -> list[ReportTable]:
    """The regions with the most defects come first."""
    summary: list[Sequence[Cell]] = []
    cells: list[Sequence[Cell]] = []
    maps: list[Chart] = []
    for layout, positions in sorted(survey.layouts.items(), key=lambda item: -item[1].cells.total()):
        names = (layout.recipe, layout.view, layout.region, positions.version)
        parts = survey.read[layout.recipe], survey.not_accepted[layout.recipe]
        summary.append((*names, positions.cells.total(), positions.unplaced, *parts))
        for (column, row, kind), count in sorted(positions.cells.items()):
            cells.append(
                (
                    *names,
                    kind,
                    Percentage((column + 0.5) / positions.grid[0]),
                    Percentage((row + 0.5) / positions.grid[1]),
                    count,
                )
            )
        if positions.cells and len(maps) < MOST_MAPS:
            caption = Phrase("reports.map_caption", dict(zip(_NAMES, names, strict=True)))
            scale = min((CHART_WIDTH - 16) / positions.size[0], _TALLEST_PX / positions.size[1])
            size = max(80, positions.size[0] * scale), max(40, positions.size[1] * scale)
            legend_rows = min(3, math.ceil(len({kind for _, _, kind in positions.cells}) / 3))
            picture = partial(picture_of, layout, positions)
            maps.append(Chart(caption, partial(_draw, positions), size, (8, 8, 14 + 22 * legend_rows), picture))
    return [
        ReportTable(
            "maps", (*_NAMES, "placed", "unplaced", "parts_read", "not_accepted"), summary, list(_notes(survey)), maps
        ),
        ReportTable("map_cells", (*_NAMES, "class", "x", "y", "defects"), cells, detailed=True),
    ]


def _draw(positions: DefectPositions, axes: "Axes", translate: Translate) -> None:
    """Each cell has a dot. Its area follows the number of defects, and its colour the most common class."""
    kinds, cells = Counter[str](), defaultdict[tuple[int, int], Counter[str]](Counter)
    for (column, row, kind), count in positions.cells.items():
        kinds[kind] += count
        cells[column, row][kind] = count
    colours = {kind: colour for (kind, _), colour in zip(kinds.most_common(), _COLOURS, strict=False)}
    ordered = sorted(cells.items(), key=lambda cell: (cell[1].total(), cell[0]))
    largest = max(10, 1.2 * min(axes.bbox.width / positions.grid[0], axes.bbox.height / positions.grid[1]))
    axes.scatter(
        [column + 0.5 for (column, _), _ in ordered],
        [row + 0.5 for (_, row), _ in ordered],
        [max(9, largest**2 * own.total() / ordered[-1][1].total()) for _, own in ordered],
        [colours.get(own.most_common(1)[0][0], _OTHER_COLOUR) for _, own in ordered],
        urls=[chart_text(", ".join(f"{kind}: {n}" for kind, n in own.most_common(6))) for _, own in ordered],
        clip_on=False,
        edgecolors=INK,
        linewidths=0.5,
    )
    legend = [(f"{chart_text(kind, 22)}: {kinds[kind]:,}", colour) for kind, colour in colours.items()]
    if others := kinds.total() - sum(kinds[kind] for kind in colours):
        legend.append((f"{translate('reports.others')}: {others:,}", _OTHER_COLOUR))
    dots, labels = [axes.scatter([], [], 120, colour) for _, colour in legend], [label for label, _ in legend]
    axes.legend(
        dots, labels, loc="upper left", bbox_to_anchor=(0, 0), ncols=3, frameon=False, borderpad=0, handlelength=1
    )
    axes.set(xlim=(0, positions.grid[0]), ylim=(positions.grid[1], 0), xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=MUTED)


def _notes(survey: DefectSurvey) -> Iterator[Phrase]:
    yield Phrase("reports.about_maps")
    if survey.read != survey.not_accepted:
        yield Phrase("reports.about_sample")
    if any(positions.unplaced for positions in survey.layouts.values()):
        yield Phrase("reports.about_unplaced")
    if sum(bool(positions.cells) for positions in survey.layouts.values()) > MOST_MAPS:
        yield Phrase("reports.more_maps", {"count": MOST_MAPS})
