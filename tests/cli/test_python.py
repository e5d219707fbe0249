"""A Python script as a subsampler. tests/python has the tests of the package itself."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
import subsampling as oracle
from event_samples import mask_of, moving_blob, through
from program import ROOT, Evloom

EVENTS = moving_blob(100_000)


@pytest.fixture(autouse=True)
def surroundings(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> Iterator[None]:
    """Also makes sure that no socket is left behind."""
    sockets = Path(tempfile.mkdtemp(dir="/tmp"))
    monkeypatch.setenv("TMPDIR", str(sockets))
    monkeypatch.setattr(tempfile, "tempdir", str(sockets))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", EVENTS)
    yield
    sockets.rmdir()


def script(body: str, options: str = "") -> str:
    Path("mine.py").write_text(f"def subsample(t, x, y, p, gain=1):\n    {body}\n")
    return f"subsample_python:script=mine.py,{options}"


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_a_mask_is_obeyed_and_printing_spoils_no_output(evloom: Evloom, place: str) -> None:
    stage = script("print('hello'); return x % gain == 0", "settings=gain=3")
    result = evloom("convert", "in.npy", "-", stage, "--place", place)
    found = np.loadtxt(result.stdout.splitlines(), oracle.EVENT, delimiter=",", skiprows=1)
    assert np.array_equal(found, EVENTS[EVENTS["x"] % 3 == 0])
    assert "hello" in result.stderr


def test_scores_get_keep_and_rules(evloom: Evloom) -> None:
    fixed = through(evloom, EVENTS, script("return x", "rule=fixed,theta=0.05"))
    assert np.array_equal(fixed, EVENTS[EVENTS["x"] >= 20])
    top = through(evloom, EVENTS, script("return (p == 1) * 2.5 + 1", "rule=fixed,keep=0.2"))
    assert len(top) / len(EVENTS) == pytest.approx(0.2, rel=0.15)
    assert top["p"].mean() > 0.999
    mask_of(top, EVENTS)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 // (len(t) - 32768 + 0 * gain)", 'mine.py", line 2, in subsample'),
        ("return (", "SyntaxError"),
        ("return p[1:] > 0", "for each of 32768 events"),
        ("pass", "events: None"),
        ("import os; os._exit(0)", "exited before the stream's end"),
        ("import os; os.kill(os.getpid(), 9)", "signal 9"),
        ("return x if len(t) == 32768 else x > 0", "masks or scores"),
    ],
)
def test_a_failing_script_stops_the_graph(evloom: Evloom, body: str, words: str) -> None:
    said = evloom("convert", "in.npy", "out.npy", script(body), "batch=32768", status=1).stderr
    assert words in said
    assert "subsample_python" in said
    assert not Path("out.npy").exists()


def test_plain_arithmetic_on_the_columns_does_not_wrap(evloom: Evloom) -> None:
    stage = script("return (y * 8000 + x) * (2 * p - 1) < -100_000")
    expected = EVENTS[(EVENTS["y"] >= 13) & (EVENTS["p"] == 0)]
    assert np.array_equal(through(evloom, EVENTS, stage), expected)


def test_a_script_may_pickle_what_it_defines(evloom: Evloom) -> None:
    stage = script(
        "import pickle; return p == (pickle.loads(pickle.dumps(subsample)) is subsample)"
    )
    assert np.array_equal(through(evloom, EVENTS, stage), EVENTS[EVENTS["p"] == 1])


def test_a_python_without_the_package_is_explained(evloom: Evloom) -> None:
    Path("bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    Path("bare").chmod(0o700)
    stage = script("return x", "interpreter=./bare")
    assert "pip install" in evloom("convert", "in.npy", "o.npy", stage, status=1).stderr
