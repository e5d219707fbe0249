"""Small labelled data sets for the tests: blocks of events, with their boxes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Label = tuple[int, float, float, float, float, int]  # t, x, y, w, h, class

WIDTH, HEIGHT = 96, 64
EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])
SIDES = [(name, "<f4") for name in "xywh"]
OLD = np.dtype([("ts", "<u8"), *SIDES, ("class_id", "u1")])
NEW = np.dtype([("t", "<i8"), *SIDES, ("class_id", "<u4"), ("track_id", "<u4")], align=True)


def random_labels(seed: int, times: Sequence[int]) -> list[Label]:
    """One box at each time: class 0 is wide, and class 1 is tall."""
    rng = np.random.default_rng(seed)
    labels: list[Label] = []
    for t in times:
        kind = int(rng.integers(2))
        w, h = (16, 30) if kind else (34, 18)
        x, y = int(rng.integers(WIDTH - w)), int(rng.integers(HEIGHT - h))
        labels.append((t, x, y, w, h, kind))
    return labels


def events_in(labels: Sequence[Label], span: int = 40_000) -> Array:
    """Every pixel of each box fires once in the `span` that ends at its time."""
    rng = np.random.default_rng(0)
    rows = [
        (t - rng.integers(span), column, row, rng.integers(2))
        for t, x, y, w, h, _ in labels
        for column in range(int(x), int(x + w))
        for row in range(int(y), int(y + h))
    ]
    return np.sort(np.array(rows, EVENT), order="t")


def write_dat(path: Path, events: Array, width: int = WIDTH, height: int = HEIGHT) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    t, x, y, p = (events[name].astype("<u4") for name in "txyp")
    header = f"% Version 2\n% Height {height}\n% Width {width}\n\x00\x08".encode()
    path.write_bytes(header + np.stack([t, x | y << 14 | p << 28], 1).tobytes())


def write_gen1(
    stem: Path, labels: Sequence[Label], events: Array | None = None, newer: bool = False
) -> None:
    write_dat(Path(f"{stem}_td.dat"), events_in(labels) if events is None else events)
    rows = np.array([(*label, 0) for label in labels], NEW) if newer else np.array(labels, OLD)
    np.save(f"{stem}_bbox.npy", rows)


def write_jsonl(path: Path, labels: Sequence[Label], names: Sequence[str] = ()) -> None:
    lines = [
        {"t": t, "boxes": [{"x": x, "y": y, "w": w, "h": h, "class": names[c] if names else c}]}
        for t, x, y, w, h, c in labels
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def write_blocks(folder: Path, scenes: int = 40) -> Path:
    """Gen1's layout with train and test, and a label every 100 ms."""
    times = range(100_000, 100_000 * (scenes + 1), 100_000)
    for seed, name in enumerate(["train/a", "train/b", "test/c"]):
        write_gen1(folder / name, random_labels(seed, times))
    return folder
