"""The tools that make the benchmarks' data sets, on stand-ins for their sources."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from labelled import EVENT, Array, write_dat
from program import ROOT, Evloom


def make(evloom: Evloom, tool: str, *arguments: str) -> None:
    subprocess.run(
        [sys.executable, ROOT / "tools" / tool, *arguments], cwd=evloom.folder, check=True
    )


def events_of(evloom: Evloom, path: Path) -> Array:
    evloom("convert", path, "events.npy")
    events: Array = np.load(evloom.folder / "events.npy")
    return events


def test_the_walker_has_its_counts(evloom: Evloom) -> None:
    counts = np.random.default_rng(0).integers(-2, 3, (3, 10, 12))
    np.savez(evloom.folder / "counts.npz", counts=counts, boxes=[[1, 2, 3, 4]] * 3)
    make(evloom, "make_walker.py", "counts.npz", ".")
    events = events_of(evloom, evloom.folder / "walker.dat")
    found = np.zeros_like(counts)
    np.add.at(found, (events["t"] // 50_000, events["y"], events["x"]), events["p"] * 2.0 - 1)
    np.testing.assert_array_equal(found, counts)
    last = json.loads((evloom.folder / "walker.jsonl").read_text().splitlines()[-1])
    assert last == {"t": 150_000, "boxes": [{"x": 1, "y": 2, "w": 3, "h": 4, "class": "person"}]}


@pytest.mark.parametrize(
    ("flags", "scored", "widths"),
    [((), "test", {15, 16, 17, 18, 19}), (("--validation",), "val", {10})],
)
def test_street_scenes_share_no_crop(
    evloom: Evloom, flags: tuple[str, ...], scored: str, widths: set[int]
) -> None:
    """A crop is known by its width."""
    for width in range(10, 20):
        corners = np.array([(0, 0, 0, 1), (500, width - 1, 8, 0)], EVENT)
        split = "train" if width < 15 else "test"
        write_dat(evloom.folder / f"n-cars_{split}/cars/{width}.dat", corners)
    make(evloom, "make_street_scenes.py", ".", "street", *flags)
    street = evloom.folder / "street"
    assert {split.name for split in street.iterdir()} == {"train", scored}
    boxes = np.load(street / scored / "street_00_bbox.npy")
    assert set(boxes["w"]) == widths
    assert not widths & set(np.load(street / "train/street_00_bbox.npy")["w"])
    events = events_of(evloom, street / scored / "street_00_td.dat")
    assert events[events["p"] == 1][["x", "y"]].tolist() == boxes[["x", "y"]].tolist()
