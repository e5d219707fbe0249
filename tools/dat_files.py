"""Prophesee's DAT files, with events as rows of t, x, y and polarity."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]
HEADER_END = b"\n\x00\x08"


def dat_header(width: int, height: int) -> bytes:
    return f"% Version 2\n% Height {height}\n% Width {width}".encode() + HEADER_END


def dat_events(rows: Rows) -> bytes:
    t, x, y, p = rows.T
    return np.stack([t, x | y << 14 | p << 28], 1).astype("<u4").tobytes()


def read_dat(path: Path) -> Rows:
    words = np.frombuffer(path.read_bytes().partition(HEADER_END)[2], "<u4")
    t, word = words.astype(np.int64).reshape(-1, 2).T
    return np.stack([t, word & 0x3FFF, word >> 14 & 0x3FFF, word >> 28 & 1], 1)
