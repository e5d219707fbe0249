"""The manual: its links lead somewhere, and the page on graphs works as written."""

import os
import re
import shlex
from pathlib import Path

import pytest
from program import ROOT, Evloom


def anchors_of(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=os.path.basename
)
def test_links_lead_to_files_and_headings(page: Path) -> None:
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


def test_the_page_on_graphs(evloom: Evloom) -> None:
    page = (ROOT / "docs/graphs.md").read_text()
    whole, part = re.findall(r"```json\n(\{.*?)```", page, re.DOTALL)
    (evloom.folder / "dense.json").write_text(whole)
    (evloom.folder / "part.json").write_text(part)
    evloom("check", "part.json")
    rows = "".join(f"{i * 40},{i * 7 % 64},{i * 3 % 48},{i % 2}\n" for i in range(1000))
    (evloom.folder / "made.csv").write_text("t,x,y,p\n" + rows)
    evloom("convert", "made.csv", "street.raw")
    commands = re.findall(r"^evloom (.*)", page, re.MULTILINE)
    assert commands
    for command in commands:
        evloom(*shlex.split(command))
    (evloom.folder / "dense.json").write_text(whole.replace('"keep"', '"kep"'))
    assert evloom("check", "dense.json", status=2).stderr in page
