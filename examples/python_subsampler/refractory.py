"""Keeps an event only if its pixel has been quiet for a while."""

import numpy as np
from numpy.typing import NDArray

Column = NDArray[np.integer]

last: Column  # when each pixel last fired


def start(width: int, height: int) -> None:
    """Optional. Called before the first events, and again for each new sample."""
    global last
    last = np.full((height, width), -(2**62))


def subsample(t: Column, x: Column, y: Column, p: Column, quiet: int = 1000) -> NDArray[np.bool_]:
    """Called for each batch of events. Return a bool for each one, or a score."""
    pixel = np.ravel_multi_index((y, x), last.shape)
    order = np.argsort(pixel, kind="stable")
    repeats = pixel[order[1:]] == pixel[order[:-1]]
    before = last[y, x]
    before[order[1:][repeats]] = t[order[:-1][repeats]]
    last[y, x] = t
    return t - before >= quiet
