"""The code of docs/python.md and the README's Python, as written."""

import re
import shlex

import pytest
from paired_files import write_digits
from peers import need
from program import ROOT

CODE = re.compile(r"```(\w+)\n(.*?)```", re.DOTALL)
BLOCKS = CODE.findall((ROOT / "docs/python.md").read_text())
BLOCKS += [b for b in CODE.findall((ROOT / "README.md").read_text()) if b[0] == "python"]


@pytest.mark.parametrize(("language", "code"), BLOCKS, ids=range(len(BLOCKS)))
def test_a_block(evloom, capsys, language, code):
    evloom("run", "simulate", "output=street.raw", "camera.duration=100ms")
    if language == "sh":
        for line in code.splitlines():
            evloom(*shlex.split(line, comments=True)[1:])
        return
    if "n-mnist" in code:
        need("torch")
        write_digits(evloom.folder, "digits")
        (evloom.folder / "digits/frames").rename("frames")
        (evloom.folder / "digits").rename("n-mnist")
    exec(code, {})
    assert capsys.readouterr().out
