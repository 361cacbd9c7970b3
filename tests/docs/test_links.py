"""The manual hangs together."""

import re

import pytest
from pages import PAGES, ROOT, headings


def links(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_links_to_every_page():
    readme = ROOT / "README.md"
    linked = {readme} | {target for target, _ in links(readme)}
    assert [page.name for page in PAGES if page not in linked] == []
