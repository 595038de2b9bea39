"""Defects' places, drawn over their region and listed."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from station.quality.reports import charts
from station.quality.reports.document import Cell, Percentage, Phrase, ReportTable, Translate, format_cell
from station.quality.reports.production.defect_positions import DefectPositions, DefectSurvey, RegionLayout

MOST_MAPS = 12
_NAMES = ("recipe", "view", "region", "version")
# Okabe and Ito's, which people with any common colour blindness can tell apart.
_COLOURS = ("#d55e00", "#0072b2", "#f0e442", "#009e73", "#cc79a7", "#56b4e9")
_OTHER = "#999999"
_TALLEST, _LEGEND_ROW = 380, 22


@dataclass(frozen=True)
class _Map:
    """A dot for each cell: its area follows the count, and its colour is that of the commonest class."""

    caption: Phrase
    places: DefectPositions
    backdrop: str | None

    def svg(self, translate: Translate) -> str:
        width, height = self.places.size
        scale = min((charts.WIDTH - 16) / width, _TALLEST / height)
        box = {"x": 8, "y": 8, "width": max(80, width * scale), "height": max(40, height * scale)}
        elements = [charts.shape("rect", "", **box, fill="#f4f6f8", stroke=charts.MUTED)]
        if self.backdrop:
            address = {"href": self.backdrop, "preserveAspectRatio": "none", "opacity": "0.6"}
            elements.append(charts.shape("image", "", **box, **address))
        kinds: Counter[str] = Counter()
        for (_, _, kind), count in self.places.cells.items():
            kinds[kind] += count
        colours = {kind: colour for (kind, _), colour in zip(kinds.most_common(), _COLOURS, strict=False)}
        legend = [
            (f"{charts.shortened(kind, 180)}: {format_cell(kinds[kind], translate)}", colours[kind]) for kind in colours
        ]
        if rest := kinds.total() - sum(kinds[kind] for kind in colours):
            legend.append((f"{translate('reports.others')}: {format_cell(rest, translate)}", _OTHER))
        elements += [*self._dots(box["width"], box["height"], colours), *_legend(legend, box["height"] + 28)]
        return charts.picture(box["height"] + 18 + _LEGEND_ROW * math.ceil(len(legend) / 3), elements)

    def _dots(self, width: float, height: float, colours: dict[str, str]) -> Iterator[Element]:
        cells: defaultdict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        for (column, row, kind), count in self.places.cells.items():
            cells[column, row][kind] = count
        across, down = width / self.places.grid[0], height / self.places.grid[1]
        most = max(kinds.total() for kinds in cells.values())
        for (column, row), kinds in sorted(cells.items(), key=lambda cell: (cell[1].total(), cell[0])):
            yield charts.shape(
                "circle",
                ", ".join(f"{kind}: {count}" for kind, count in kinds.most_common(len(_COLOURS))),
                cx=8 + (column + 0.5) * across,
                cy=8 + (row + 0.5) * down,
                r=max(1.5, max(5, 0.6 * min(across, down)) * math.sqrt(kinds.total() / most)),
                fill=colours.get(kinds.most_common(1)[0][0], _OTHER),
                stroke=charts.INK,
                stroke_width=0.5,
            )


def _legend(entries: Sequence[tuple[str, str]], top: float) -> Iterator[Element]:
    for index, (text, colour) in enumerate(entries):
        x, y = 14 + index % 3 * charts.WIDTH / 3, top + index // 3 * _LEGEND_ROW
        yield charts.shape("circle", cx=x, cy=y, r=6, fill=colour, stroke=charts.INK, stroke_width=0.5)
        yield charts.label(text, x + 12, y)


def map_tables(
    survey: DefectSurvey, backdrop: Callable[[RegionLayout, DefectPositions], str | None]
) -> list[ReportTable]:
    """Regions with the most defects first."""
    summary: list[Sequence[Cell]] = []
    cells: list[Sequence[Cell]] = []
    maps: list[_Map] = []
    for layout, places in sorted(survey.layouts.items(), key=lambda item: -item[1].cells.total()):
        names = (layout.recipe, layout.view, layout.region, places.version)
        parts = survey.read[layout.recipe], survey.refused[layout.recipe]
        summary.append((*names, places.cells.total(), places.unplaced, *parts))
        for (column, row, kind), count in sorted(places.cells.items()):
            cells.append(
                (
                    *names,
                    kind,
                    Percentage((column + 0.5) / places.grid[0]),
                    Percentage((row + 0.5) / places.grid[1]),
                    count,
                )
            )
        if places.cells and len(maps) < MOST_MAPS:
            caption = Phrase("reports.map_caption", dict(zip(_NAMES, names, strict=True)))
            maps.append(_Map(caption, places, backdrop(layout, places)))
    return [
        ReportTable(
            "maps", (*_NAMES, "placed", "unplaced", "parts_read", "not_accepted"), summary, list(_notes(survey)), maps
        ),
        ReportTable("map_cells", (*_NAMES, "class", "x", "y", "defects"), cells, detailed=True),
    ]


def _notes(survey: DefectSurvey) -> Iterator[Phrase]:
    yield Phrase("reports.about_maps")
    if survey.read != survey.refused:
        yield Phrase("reports.about_sample")
    if any(places.unplaced for places in survey.layouts.values()):
        yield Phrase("reports.about_unplaced")
    if sum(bool(places.cells) for places in survey.layouts.values()) > MOST_MAPS:
        yield Phrase("reports.more_maps", {"count": MOST_MAPS})
