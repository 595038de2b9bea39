"""The Pareto table and chart of why parts were not accepted. Each part counts once, under the cause that decided."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING

from station.quality.reports.charts import AMBER, BLUE, INK, Chart, chart_text
from station.quality.reports.document import Cell, Percentage, Phrase, ReportTable, Translate, format_cell
from station.store.records import CauseCounts
from station.vision import ANOMALY
from station.vision.appearance import APPEARANCE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLUMNS = ("cause", "parts", "share", "cumulative", "reject", "rework", "doubtful", "also_found", "tolerated")
_MOST_BARS = 12


def pareto_table(grounds: CauseCounts) -> ReportTable:
    causes: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for cause, count in grounds.causes.items():
        kind = cause.reason if cause.reason in (ANOMALY, APPEARANCE) else cause.kind
        named = "measurement" if cause.reason == "out_of_tolerance" else "class"
        own = causes[(named, kind) if kind else ("reason", cause.reason)]
        own.update({"parts": count, cause.outcome: count, "doubtful": count * (cause.reason == "doubt")})
    for (kind, outcome), count in grounds.found.items():
        causes["class", kind]["tolerated" if outcome == "accept" else "found"] += count
    total, so_far, rows, bars = grounds.causes.total(), 0, [], []
    for (named, name), own in sorted(causes.items(), key=lambda item: (-item[1]["parts"], item[0][1])):
        shown, parts = Phrase(f"reason.{name}") if named == "reason" else name, own["parts"]
        shares = Percentage.of(parts, total), Percentage.of(so_far := so_far + parts, total)
        beside = (own["found"] - parts, own["tolerated"]) if named == "class" else (None, None)
        rows.append((shown, parts, *shares, own["reject"], own["rework"], own["doubtful"], *beside))
        bars += [(shown, parts)] if parts else []
    if len(bars) > _MOST_BARS:
        bars[_MOST_BARS - 1 :] = [(Phrase("reports.others"), sum(count for _, count in bars[_MOST_BARS - 1 :]))]
    chart = Chart(Phrase("reports.pareto_caption"), partial(_draw, bars), (540, 30 * len(bars)), (230, 26, 4))
    return ReportTable("pareto", _COLUMNS, rows, [Phrase("reports.about_pareto")], [chart] if bars else [])


def _draw(bars: Sequence[tuple[Cell, int]], axes: "Axes", translate: Translate) -> None:
    """The bars have the same scale as the line that adds them up."""
    names, counts = [format_cell(cause, translate) for cause, _ in bars], [count for _, count in bars]
    rows, total = range(len(bars)), sum(counts)
    for row, name, count in zip(rows, names, counts, strict=True):
        axes.barh(row, count, 0.73, color=BLUE, url=chart_text(name))
        inside = count > 0.15 * total
        place = count + (-0.02 if inside else 0.02) * total
        axes.text(
            place, row, f"{count:,}", color="white" if inside else INK, ha="right" if inside else "left", va="center"
        )
    axes.plot(list(accumulate(counts)), rows, "o-", color=AMBER, linewidth=2, markersize=7, clip_on=False)
    axes.set_yticks(rows, [chart_text(name, 28) for name in names], color=INK)
    axes.set_xticks([total * n / 5 for n in range(6)], [f"{20 * n}%" for n in range(6)])
    axes.set(xlim=(0, total), ylim=(len(bars) - 0.5, -0.5))
    axes.xaxis.tick_top()
    axes.grid(axis="x")
