"""Draws a report's charts with matplotlib, as SVG that can stand inside an HTML page.

Only `Chart.svg` imports matplotlib, so a report as text, CSV or JSON does not wait for it.
"""

import io
import logging
import math
import re
import threading
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from station.quality.reports.document import Cell, Translate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INK, MUTED, GRID, BLUE, RED, AMBER, GREEN = "#111b26", "#4a5868", "#c9d1da", "#0b4fa8", "#b3141c", "#e0a000", "#1a7f37"
CHART_WIDTH = 840
_MOST_TIME_LABELS = 8
_STYLE: dict[Any, Any] = {
    # Text stays text: the browser has the fonts for Chinese, and a name with dollar signs is not a formula.
    **{"svg.fonttype": "none", "text.parse_math": False, "text.usetex": False, "font.size": 14},
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{"axes.axisbelow": True, "grid.color": GRID, "text.color": INK, "xtick.color": MUTED, "ytick.color": MUTED},
    **{"xtick.major.size": 0, "ytick.major.size": 0, "xtick.major.pad": 6, "ytick.major.pad": 6},
    "svg.hashsalt": "station",
}
# matplotlib's settings and fonts are shared by the whole process, and the page serves requests on several threads.
_DRAWING = threading.Lock()


@dataclass(frozen=True)
class Chart:
    """A chart of a report, which is drawn only when the report is written as HTML.

    `draw` fills the axes, whose `size` and `margins` (left, top, bottom) are in pixels. The URL of anything
    that it draws becomes a tooltip. `background` gives the data URL of a picture that lies under the axes.
    """

    caption: Cell
    draw: Callable[["Axes", Translate], None]
    size: tuple[float, float]
    margins: tuple[float, float, float]
    background: Callable[[], str | None] = lambda: None

    def svg(self, translate: Translate) -> str:
        (width, height), (left, top, bottom) = self.size, self.margins
        root = _for_html(self._drawn(translate))
        root.attrib = {"viewBox": f"0 0 {CHART_WIDTH} {top + height + bottom:g}", "role": "img"}
        if url := self.background():
            # matplotlib would store the JPEG as a PNG of several times its size.
            place = {"x": f"{left:g}", "y": f"{top:g}", "width": f"{width:g}", "height": f"{height:g}"}
            root.insert(0, ElementTree.Element("image", place, href=url, preserveAspectRatio="none", opacity="0.6"))
        return ElementTree.tostring(root, encoding="unicode")

    def _drawn(self, translate: Translate) -> str:
        (width, height), (left, top, bottom) = self.size, self.margins
        total, svg = top + height + bottom, io.StringIO()
        with _DRAWING:
            # Without a writable home folder, matplotlib keeps its font list in a temporary one, and warns of that.
            logging.getLogger("matplotlib").setLevel(logging.ERROR)
            warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")
            from matplotlib import rc_context
            from matplotlib.figure import Figure

            with rc_context(_STYLE):
                figure = Figure((CHART_WIDTH / 72, total / 72), dpi=72, frameon=False)
                place = (left / CHART_WIDTH, bottom / total, width / CHART_WIDTH, height / total)
                self.draw(figure.add_axes(place, facecolor="none"), translate)
                figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return svg.getvalue()


def chart_text(text: str, most_letters: int = 200) -> str:
    """Users' text, shortened to fit and without the characters that SVG cannot hold. A Chinese one counts twice."""
    kept = ""
    for letter in text:
        most_letters -= 2 if unicodedata.east_asian_width(letter) in "WF" else 1
        if most_letters < 0:
            return kept[:-1] + "…"
        kept += letter if letter.isprintable() else " "
    return kept


def label_times(axes: "Axes", times: Sequence[str]) -> None:
    """Label an axis on which these times stand at 0, 1, 2 and so on. The day is shown only where it changes."""
    step = math.ceil(len(times) / _MOST_TIME_LABELS)
    days, hours = zip(*(time.split() for time in times[::step]), strict=True)
    labels = [hour if n and days[n - 1] == days[n] else f"{hour}\n{days[n]}" for n, hour in enumerate(hours)]
    axes.set_xticks(range(0, len(times), step), labels)
    axes.set_xlim(-0.5, len(times) - 0.5)


def _for_html(svg: str) -> ElementTree.Element:
    """The page's content security policy forbids inline styles, so each style becomes an attribute."""
    root = ElementTree.fromstring(svg)
    for element in list(root.iter()):
        element.tag = element.tag.rpartition("}")[2]
        attributes = {name.rpartition("}")[2]: value for name, value in element.items()}
        for style in filter(None, attributes.pop("style", "").split("; ")):
            name, _, value = style.partition(": ")
            attributes[name] = value
        attributes.pop("font-family", None)  # the page's own font applies
        if "d" in attributes:  # six decimals of a pixel would only make the file larger
            attributes["d"] = re.sub(r"(\.\d\d)\d+", r"\1", attributes["d"])
        if element.tag == "a":
            element.tag, attributes, tooltip = "g", {}, attributes["href"]
            ElementTree.SubElement(element, "title").text = tooltip
        element.attrib = {} if element.tag == "g" and "id" in attributes else attributes
    root.remove(root[0])  # the style sheet
    return root
