#!/usr/bin/env python3
"""Writes the walker, a real person seen by a hand-held IMX636, as walker.dat and walker.jsonl.

The source has each window's counts of events, but no times. So each event gets a random time in its
window of 50 ms.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from dat_files import dat_events, dat_header
from numpy.typing import NDArray

WINDOW_US = 50_000


def write_walker(counts: NDArray[np.int64], boxes: NDArray[np.float64], folder: Path) -> None:
    """`counts` is ON minus OFF by window, y and x. Each window has one box: x, y, w and h."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    _, height, width = counts.shape
    with (folder / "walker.dat").open("wb") as events, (folder / "walker.jsonl").open("w") as lines:
        events.write(dat_header(width, height))
        for index, (signed, box) in enumerate(zip(counts, boxes.tolist(), strict=True)):
            pixels = rng.permutation(np.repeat(np.arange(signed.size), np.abs(signed).ravel()))
            times = np.sort(rng.integers(0, WINDOW_US, len(pixels)))
            times[0] = 0  # windows count from the first event
            rows = [times + index * WINDOW_US, pixels % width, pixels // width]
            events.write(dat_events(np.stack([*rows, signed.ravel()[pixels] > 0], 1)))
            person = dict(zip("xywh", box, strict=True)) | {"class": "person"}
            print(json.dumps({"t": (index + 1) * WINDOW_US, "boxes": [person]}), file=lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", type=Path, help="an .npz with the arrays counts and boxes")
    parser.add_argument("folder", type=Path, help="where the two files go")
    arguments = parser.parse_args()
    stored = np.load(arguments.counts)
    write_walker(stored["counts"], stored["boxes"], arguments.folder)


if __name__ == "__main__":
    main()
