"""The manual: its links lead somewhere, its index is whole, and its example graphs are right."""

import re
from pathlib import Path

import pytest
from program import ROOT, Evloom


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page",
    sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")]),
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_links_lead_to_files_and_headings(page: Path) -> None:
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_index_leads_to_every_page() -> None:
    linked = set(re.findall(r"\]\(([\w-]+\.md)", (ROOT / "docs/README.md").read_text()))
    assert linked == {page.name for page in ROOT.glob("docs/*.md")} - {"README.md"}


def test_the_page_on_graphs(evloom: Evloom) -> None:
    page = (ROOT / "docs/graphs.md").read_text()
    whole, part = re.findall(r"```json\n(\{.*?)```", page, re.DOTALL)
    (evloom.folder / "part.json").write_text(part)
    evloom("check", "part.json")
    (evloom.folder / "dense.json").write_text(whole.replace('"keep"', '"kep"'))
    assert evloom("check", "dense.json", status=2).stderr in page
