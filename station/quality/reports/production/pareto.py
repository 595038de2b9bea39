"""What parts were not accepted for. Each counts once, under what decided, so the bars add up to the loss."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from station.quality.reports import charts
from station.quality.reports.document import (
    Cell,
    Percentage,
    Phrase,
    ReportTable,
    Translate,
    format_cell,
    format_percent,
)
from station.store.records.production_counts import CauseCounts
from station.vision.appearance.file import APPEARANCE
from station.vision.models.manifest import ANOMALY

_COLUMNS = ("cause", "parts", "share", "cumulative", "reject", "rework", "doubtful", "also_found", "tolerated")
_MOST_BARS = 12
_LEFT, _RIGHT, _TOP, _ROW = 230, charts.WIDTH - 70, 26, 30


@dataclass(frozen=True)
class _Bars:
    """Longest first, on the scale of the line that adds them up."""

    bars: Sequence[tuple[Cell, int]]
    caption = Phrase("reports.pareto_caption")

    def svg(self, translate: Translate) -> str:
        bottom = _TOP + _ROW * len(self.bars)
        return charts.picture(bottom + 4, [*self._scale(bottom), *self._bars(translate)])

    def _scale(self, bottom: float) -> Iterator[Element]:
        for share in (0, 0.2, 0.4, 0.6, 0.8, 1):
            x = _LEFT + share * (_RIGHT - _LEFT)
            yield charts.line([(x, _TOP - 4), (x, bottom)], charts.RULE)
            yield charts.label(format_percent(share, 0), x, 10, "middle", charts.MUTED)

    def _bars(self, translate: Translate) -> Iterator[Element]:
        scale, end, sums = (_RIGHT - _LEFT) / sum(count for _, count in self.bars), float(_LEFT), []
        for row, (cause, count) in enumerate(self.bars):
            name, y = format_cell(cause, translate), _TOP + _ROW * (row + 0.5)
            sums.append((end := end + count * scale, y))
            yield charts.label(charts.shortened(name, _LEFT - 12), _LEFT - 8, y, "end")
            yield charts.shape("rect", name, x=_LEFT, y=y - 11, width=count * scale, height=22, fill=charts.BLUE)
            number, tip = format_cell(count, translate), _LEFT + count * scale
            fits = charts.width_of(number) + 14 < count * scale
            yield charts.label(number, tip - 9, y, "end", "#fff") if fits else charts.label(number, tip + 9, y)
        yield charts.line(sums, charts.AMBER, 2)
        yield from (charts.shape("circle", cx=x, cy=y, r=4, fill=charts.AMBER) for x, y in sums)


def pareto_table(grounds: CauseCounts) -> ReportTable:
    causes: defaultdict[tuple[bool, str], Counter[str]] = defaultdict(Counter)
    for cause, count in grounds.causes.items():
        kind = cause.reason if cause.reason in (ANOMALY, APPEARANCE) else cause.kind
        own = causes[(True, kind) if kind else (False, cause.reason)]
        own.update({"parts": count, cause.outcome: count, "doubtful": count * (cause.reason == "doubt")})
    for (kind, outcome), count in grounds.found.items():
        causes[True, kind]["tolerated" if outcome == "accept" else "found"] += count
    total, so_far, rows, bars = grounds.causes.total(), 0, [], []
    for (is_class, name), own in sorted(causes.items(), key=lambda item: (-item[1]["parts"], item[0][1])):
        shown, parts = name if is_class else Phrase(f"reason.{name}"), own["parts"]
        shares = Percentage.of(parts, total), Percentage.of(so_far := so_far + parts, total)
        beside = (own["found"] - parts, own["tolerated"]) if is_class else (None, None)
        rows.append((shown, parts, *shares, own["reject"], own["rework"], own["doubtful"], *beside))
        bars += [(shown, parts)] if parts else []
    if len(bars) > _MOST_BARS:
        bars[_MOST_BARS - 1 :] = [(Phrase("reports.others"), sum(count for _, count in bars[_MOST_BARS - 1 :]))]
    return ReportTable("pareto", _COLUMNS, rows, [Phrase("reports.about_pareto")], [_Bars(bars)] if bars else [])
