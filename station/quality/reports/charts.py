"""SVG elements. They carry their own colours, so that a chart looks the same on the page, in a file and on paper."""

import math
import unicodedata
from collections.abc import Iterable
from xml.etree.ElementTree import Element, tostring

WIDTH = 840
INK, MUTED, RULE, BLUE, RED, AMBER = "#111b26", "#4a5868", "#c9d1da", "#0b4fa8", "#b3141c", "#e0a000"
LETTER = 7.6


def shape(name: str, tip: str = "", **attributes: float | str) -> Element:
    written = {key.replace("_", "-"): v if isinstance(v, str) else f"{v:.1f}" for key, v in attributes.items()}
    element = Element(name, written)
    if tip:
        element.append(title := Element("title"))
        title.text = tip
    return element


def label(text: str, x: float, y: float, anchor: str = "start", fill: str = INK) -> Element:
    element = shape("text", x=x, y=y, dy="0.35em", text_anchor=anchor, fill=fill)
    element.text = text
    return element


def line(points: Iterable[tuple[float, float]], stroke: str, width: float = 1, dashes: str = "none") -> Element:
    corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return shape("polyline", points=corners, fill="none", stroke=stroke, stroke_width=width, stroke_dasharray=dashes)


def picture(height: float, elements: Iterable[Element]) -> str:
    root = shape("svg", viewBox=f"0 0 {WIDTH} {height:.0f}", role="img", font_size="14")
    root.extend(elements)
    return tostring(root, encoding="unicode", short_empty_elements=False)


def width_of(text: str) -> float:
    """A guess: only the browser knows the font."""
    return LETTER * sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in text)


def shortened(text: str, width: float) -> str:
    return text if width_of(text) <= width else shortened(text.removesuffix("…")[:60][:-1] + "…", width)


def round_step(span: float, most: int) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that cuts the span into at most so many pieces."""
    power = 10.0 ** math.floor(math.log10(span / most))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power * most >= span)
