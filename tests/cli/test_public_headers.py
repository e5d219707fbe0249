"""Built-in nodes use only what any plugin may."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from event_samples import moving_blob
from program import ROOT, Evloom

FOLDERS = ("subsample", "represent", "network")
# These build networks from model files.
PRIVATE = ("network.", "model_parameters.", "predictor.")


def test_they_include_nothing_private() -> None:
    files = [path for name in FOLDERS for path in (ROOT / "nodes" / name).rglob("*.[ch]")]
    assert len(files) > 30
    for path in files:
        for header in re.findall(r'#include "(.*)"', path.read_text()):
            found = (path.parent / header).resolve()
            own = found in files and not found.name.startswith(PRIVATE)
            assert own or path.name.startswith(PRIVATE), f"{path.name} includes {header}"


@pytest.mark.parametrize(
    ("name", "sources", "options"),
    [
        ("background_activity", ["subsample/background_activity.c"], {}),
        ("stacked_histogram", ["represent/stacked_histogram.c", "represent/histogram.c"], {}),
        ("window", ["represent/window.c"], {"events": 700}),
    ],
)
def test_as_a_plugin_it_gives_the_same(
    evloom: Evloom, tmp_path: Path, name: str, sources: list[str], options: dict[str, int]
) -> None:
    evloom("new", "include")  # for its copy of the headers
    paths = [ROOT / "nodes" / source for source in sources]
    text = paths[0].read_text()
    (tmp_path / "copy.c").write_text(text.replace(f"({name},", "(copy,"))
    flags = ["-shared", "-fPIC", "-Iinclude", f"-I{paths[0].parent}", "-o", "copy.so"]
    subprocess.run(["gcc", *flags, "copy.c", *paths[1:]], cwd=tmp_path, check=True)
    np.save(tmp_path / "in.npy", moving_blob(20_000))
    nodes = {
        "read": {"type": "event_reader", "path": "in.npy"},
        "built": {"type": name, **options},
        "loaded": {"type": "copy", **options},
    }
    graph = evloom.graph(
        {"plugins": ["copy.so"], "nodes": nodes, "edges": ["read -> built", "read -> loaded"]}
    )
    evloom("run", graph, "--tap", "built=built.npy", "--tap", "loaded=loaded.npy")
    assert np.load(tmp_path / "built.npy").size
    assert (tmp_path / "built.npy").read_bytes() == (tmp_path / "loaded.npy").read_bytes()
