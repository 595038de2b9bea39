import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

from station.quality.reports.charts import Chart, chart_text
from station.quality.reports.document import untranslated


def chart_of(name):
    def draw(axes, translate):
        axes.barh([0], [1], url=chart_text(name))
        axes.set_yticks([0], [chart_text(name)])

    return Chart("A chart", draw, (400, 40), (200, 10, 30)).svg(untranslated)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["划痕", r"$\frac{$ 5 $", "<b>&amp;", "_pit"])
def test_a_name_stays_text_in_its_label_and_its_tooltip(name):
    svg = ElementTree.fromstring(chart_of(name))
    assert name in [text.text for text in svg.iter("text")] and svg.findtext(".//title") == name


def test_characters_that_svg_cannot_hold_are_left_out():
    assert ElementTree.fromstring(chart_of("a\x01b\udcffc")).findtext(".//title") == "a b c"


def test_a_chart_needs_no_inline_style_and_links_to_nothing():
    svg = chart_of("pit")
    assert not any(forbidden in svg for forbidden in ("style", "http", "<a ")) and 'fill="#' in svg


def test_threads_that_draw_at_once_each_get_their_own_chart():
    names = [f"class {n}" for n in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(chart_of, names)) == list(map(chart_of, names))


@pytest.mark.slow
def test_matplotlib_is_imported_only_to_draw_and_needs_no_home_folder(tmp_path):
    script = """
import sys
import station.operations.reports.production_report, station.quality.evaluation.report.building
from station.quality.reports.charts import Chart
chart = Chart("", lambda axes, translate: axes.set_title("划痕"), (400, 40), (10, 30, 30))
assert "matplotlib" not in sys.modules
assert "划痕" in chart.svg(None) and "matplotlib.pyplot" not in sys.modules
"""
    (tmp_path / "file").touch()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    environment = kept | {"HOME": str(tmp_path / "file" / "home"), "MPL_IGNORE_SYSTEM_FONTS": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
