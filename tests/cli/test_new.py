"""A new node from a fresh folder, by the very commands of docs/writing-nodes.md."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from event_samples import moving_blob
from program import PROGRAM, ROOT, Evloom
from subsampling import EVENT, Events

PAGE = (ROOT / "docs/writing-nodes.md").read_text()


def block(heading: str, language: str) -> str:
    """The first block of code under a heading."""
    match = re.search(rf"^## {heading}\n.*?^```{language}\n(.*?)^```", PAGE, re.M | re.S)
    assert match
    return match[1]


def rested(events: Events, quiet: int = 1000) -> Events:
    last: dict[tuple[int, int], int] = {}
    mask = []
    for t, x, y, _ in events.tolist():
        mask.append((x, y) not in last or t - last[x, y] >= quiet)
        last[x, y] = t
    return events[mask]


@pytest.fixture
def recording(evloom: Evloom) -> Events:
    """Puts street.raw in the test's folder: a real recording, where there is one."""
    real = Path(
        os.environ.get("EVLOOM_DATA", ROOT.parent / "shared/data"), "recordings/evt3/gen41.raw"
    )
    if real.exists():
        shutil.copy(real, evloom.folder / "street.raw")
    else:
        np.save(evloom.folder / "in.npy", moving_blob(50_000))
        evloom("convert", "in.npy", "street.raw", "shift=true")
    evloom("convert", "street.raw", "in.npy")
    return np.load(evloom.folder / "in.npy")


def follow(commands: str, folder: Path, **variables: str) -> Events:
    path = os.pathsep.join([str(PROGRAM.parent), os.environ["PATH"]])
    for line in commands.splitlines():
        words = shlex.split(line, comments=True)
        subprocess.run(words, cwd=folder, env=os.environ | variables | {"PATH": path}, check=True)
    return np.loadtxt(folder / "kept.csv", EVENT, delimiter=",", skiprows=1)


def test_in_c(tmp_path: Path, recording: Events) -> None:
    kept = follow(block("A subsampler in C", "sh"), tmp_path)
    assert np.array_equal(kept, rested(recording))
    assert block("A subsampler in C", "c") == (tmp_path / "mine/mine.c").read_text()


def test_in_python(tmp_path: Path, recording: Events) -> None:
    python = {"EVLOOM_PYTHON": sys.executable, "PYTHONPATH": str(ROOT / "python")}
    kept = follow(block("A subsampler in Python", "sh"), tmp_path, **python)
    assert np.array_equal(kept, rested(recording))


def test_a_plugin_is_like_a_built_in_subsampler(evloom: Evloom) -> None:
    assert "make -C calm" in evloom("new", "calm").stdout
    make = ["make", "-s", "-C", evloom.folder / "calm", "CFLAGS=-O1 -Wall -Wextra -Werror"]
    subprocess.run(make, check=True)
    events = moving_blob(50_000)
    np.save(evloom.folder / "in.npy", events)
    plugin = ["--plugin", "calm/calm.so"]
    evloom("convert", "in.npy", "out.npy", "calm:quiet=200us,keep=0.1", *plugin)
    kept = np.load(evloom.folder / "out.npy")
    assert len(kept) / len(events) == pytest.approx(0.1, rel=0.15)
    assert set(kept.tolist()) <= set(rested(events, 200).tolist())
    described = json.dumps(json.loads(evloom("nodes", "calm", "--json", *plugin).stdout))
    assert all(f'"{option}"' in described for option in ("quiet", "keep", "max_rate"))
    assert '"quiet"' in evloom("check", "calm/graph.json", "thin.quite=1ms", status=2).stderr

    header = evloom.folder / "calm/evloom/node.h"
    header.write_text(re.sub(r"(#define LOOM_INTERFACE) \d+", r"\1 999", header.read_text()))
    subprocess.run([*make, "-B"], check=True)
    assert "calm.so: it was built for interface 999" in evloom("nodes", *plugin, status=2).stderr
    evloom("new", "calm", "--header")
    assert header.read_text() == (ROOT / "core/include/evloom/node.h").read_text()


def test_new_replaces_nothing_and_checks_the_name(evloom: Evloom) -> None:
    evloom("new", "mine")
    (evloom.folder / "mine/mine.c").write_text("my work")
    assert "exists" in evloom("new", "mine", status=1).stderr
    assert (evloom.folder / "mine/mine.c").read_text() == "my work"
    for name in ("../up", "two words", "7up", "crop"):
        evloom("new", name, status=2)
    assert os.listdir(evloom.folder) == ["mine"]


def made(evloom: Evloom, kind: str) -> str:
    """The graph of a new plugin of that kind, once it is built."""
    assert f"evloom new mine {kind}" in PAGE
    evloom("new", "mine", kind)
    make = ["make", "-s", "-C", evloom.folder / "mine", "CFLAGS=-Wall -Wextra -Werror"]
    subprocess.run(make, check=True)
    np.save(evloom.folder / "in.npy", moving_blob(20_000))
    return "mine/graph.json"


def test_a_new_representation(evloom: Evloom) -> None:
    evloom("run", made(evloom, "representation"), "input=in.npy", "--tap", "draw=drawn.npy")
    drawn, events = np.load(evloom.folder / "drawn.npy"), np.load(evloom.folder / "in.npy")
    expected = np.zeros_like(drawn)
    for t, x, y, p in events.tolist():
        expected[(t - events["t"][0]) // 50_000, 0, 0, y, x] = 1 if p else -1
    assert np.array_equal(drawn, expected)


def test_a_new_source(evloom: Evloom) -> None:
    evloom("run", made(evloom, "source"), "camera.duration=20ms")
    events = np.loadtxt(evloom.folder / "events.csv", EVENT, delimiter=",", skiprows=1)
    assert events["t"].tolist() == list(range(0, 20_000, 100))


def test_a_new_sink(evloom: Evloom) -> None:
    evloom("run", made(evloom, "sink"), "input=in.npy")
    t = np.load(evloom.folder / "in.npy")["t"]
    rows = np.loadtxt(evloom.folder / "counts.csv", np.int64, delimiter=",")
    assert rows[:, 1].tolist() == np.bincount((t - t[0]) // 50_000).tolist()
    assert "the kinds are" in evloom("new", "other", "filter", status=2).stderr
