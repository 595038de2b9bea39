import re
from pathlib import Path

from tools.update_docs import pages

ROOT = Path(__file__).parents[1]


def test_the_tables_in_the_docs_are_the_codes_own():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run: python tools/update_docs.py"


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
