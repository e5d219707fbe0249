"""Inputs for the detector, and its results as arrays."""

import json
from pathlib import Path

import numpy as np
from program import ROOT

DETECT = ROOT / "graphs" / "hybrid_detect.json"
ORACLE = ROOT / "tests" / "oracle"
WINDOW_US = 50_000


def write_dat(path: Path, events: np.ndarray, width: int, height: int) -> Path:
    """Rows of t, x, y, p as a Prophesee DAT file."""
    t, x, y, p = events.astype(np.int64).T
    header = f"% Version 2\n% Height {height}\n% Width {width}\n\x00\x08".encode()
    path.write_bytes(header + np.stack([t, x | y << 14 | p << 28], 1).astype("<u4").tobytes())
    return path


def in_a_row(windows: list[np.ndarray]) -> np.ndarray:
    """Moves each window's events to a 50 ms of their own."""
    return np.concatenate(
        [rows + np.array([i * WINDOW_US - rows[0, 0], 0, 0, 0]) for i, rows in enumerate(windows)]
    )


def read_boxes(path: Path) -> list[tuple[int, np.ndarray]]:
    """Each line's time, and its rows of x, y, w, h, class, score."""
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    keys = ("x", "y", "w", "h", "class", "score")
    return [
        (line["t"], np.array([[box[key] for key in keys] for box in line["boxes"]]).reshape(-1, 6))
        for line in lines
    ]


def assert_close(actual: np.ndarray, expected: np.ndarray, share: float, what: str) -> None:
    """Within a share of the largest expected magnitude."""
    assert actual.shape == expected.shape, what
    error = np.abs(actual.astype(float) - expected).max()
    assert error <= share * np.abs(expected).max(), f"{what} is off by {error}"
