import re
from pathlib import Path

import pytest

from tools.update_docs import pages

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("models/*/card.md")])


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links_in(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose_of(page)):
        yield (page.parent / target).resolve() if target else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_generated_pages_match_the_code():
    stale = [path.name for path, text in pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run: python tools/update_docs.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_each_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in links_in(page):
        assert target.exists()
        assert not anchor or anchor in anchors_in(target), f"{target.name} has no heading {anchor}"


def test_the_contents_page_lists_every_page():
    contents = ROOT / "docs" / "README.md"
    listed = {contents, *(target for target, _ in links_in(contents))}
    assert not set(ROOT.glob("docs/**/*.md")) - listed


def test_pages_that_the_code_and_the_deployed_files_name_exist():
    files = [
        *ROOT.glob("station/**/*.py"),
        *ROOT.glob("tools/**/*.py"),
        *ROOT.glob("deploy/**/*"),
        *ROOT.glob("recipes/*"),
    ]
    texts = (file.read_text("utf-8") for file in files if file.is_file() and file.suffix != ".pyc")
    named = {name for text in texts for name in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named
    assert not [name for name in named if not (ROOT / name).is_file()]
