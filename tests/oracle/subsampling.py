"""The subsamplers, filters and representations, written plainly in NumPy and float64.

Representations are [channel, y, x]. The two loops are written so that numba can compile them.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])

Events = NDArray[Any]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


def columns(events: Events) -> tuple[Ints, Ints, Ints, Ints]:
    t, x, y, p = (events[name].astype(np.int64) for name in "txyp")
    return t, x, y, p


def spatial_mask(events: Events, rx: int, ry: int, ox: int = 0, oy: int = 0) -> Mask:
    return (events["x"] % rx == ox) & (events["y"] % ry == oy)


def temporal_mask(events: Events, ratio: float, window: int = 10_000, phase: float = 0) -> Mask:
    position = (events["t"] - events["t"][:1]) % window * ratio
    start = phase * (window * (ratio - 1))
    return (position >= start) & (position < start + window)


def density_taps(size: int) -> Floats:
    """A Gaussian of sigma size / 5, cut at 4 sigma, its tails mirrored back into the window."""
    sigma = size / 5
    reach = int(4 * sigma + 0.5)
    taps = np.zeros(size)
    for offset in range(-reach, reach + 1):
        i = (size // 2 + offset) % (2 * size)
        taps[min(i, 2 * size - 1 - i)] += np.exp(-0.5 * (offset / sigma) ** 2)
    return taps / taps.sum()


def density_loop(t: Ints, x: Ints, y: Ints, p: Ints, taps: Floats, tau: float) -> Floats:
    r, width, height = len(taps) // 2, x.max() + 1, y.max() + 1
    weight = np.zeros((2, height, width))  # the decayed count as of the pixel's latest event
    latest = np.full((2, height, width), -np.inf)
    score = np.zeros(len(t))
    for i in range(len(t)):
        w, last = weight[p[i]], latest[p[i]]
        w[y[i], x[i]] = w[y[i], x[i]] * np.exp((last[y[i], x[i]] - t[i]) / tau) + 1
        last[y[i], x[i]] = t[i]
        for row in range(max(y[i] - r, 0), min(y[i] + r + 1, height)):
            for column in range(max(x[i] - r, 0), min(x[i] + r + 1, width)):
                decayed = w[row, column] * np.exp((last[row, column] - t[i]) / tau)
                score[i] += taps[row - y[i] + r] * taps[column - x[i] + r] * decayed
    return score


def density_score(events: Events, size: int = 7, tau: float = 30_000) -> Floats:
    return density_loop(*columns(events), density_taps(size), float(tau))


def harris_loop(x: Ints, y: Ints, size: int, depth: int, k: float) -> Floats:
    r = size // 2
    surface = np.zeros((y.max() + size, x.max() + size), np.int64)
    score = np.zeros(len(x))
    for i in range(len(x)):
        s = surface[y[i] : y[i] + size, x[i] : x[i] + size]
        for row in range(size):
            for column in range(size):
                s[row, column] = s[row, column] - 1 if s[row, column] > 255 - depth else 0
        s[r, r] = 255
        xx = xy = yy = 0
        for v in (r - 1, r):
            for u in (r - 1, r):
                gx = gy = 0
                for d in (-1, 0, 1):
                    gx += (2 - abs(d)) * (s[v + d, u + 1] - s[v + d, u - 1])
                    gy += (2 - abs(d)) * (s[v + 1, u + d] - s[v - 1, u + d])
                xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
        score[i] = (xx * yy - xy * xy - k * (xx + yy) ** 2) / 2040.0**4
    return score


def harris_score(events: Events, size: int = 7, depth: int = 14, k: float = 0.04) -> Floats:
    _, x, y, _ = columns(events)
    return harris_loop(x, y, size, depth, k)


def event_count(
    events: Events, rx: int, ry: int, threshold: float = 1, scale_back: bool = False
) -> Events:
    step = (Fraction(str(threshold)) * rx * ry).numerator
    count: dict[tuple[int, int], int] = {}
    direction: dict[tuple[int, int], int] = {}
    out = []
    for t, x, y, p in events.tolist():
        cell = (x // rx, y // ry)
        count[cell] = count.get(cell, 0) + 2 * p - 1
        if count[cell] % step == 0:
            if direction.get(cell, p) == p:
                out.append((t, cell[0] * rx, cell[1] * ry, p) if scale_back else (t, *cell, p))
            direction[cell] = p
    return np.array(out, dtype=EVENT)


def background_activity_mask(events: Events, within: int) -> Mask:
    last: dict[tuple[int, int], int] = {}
    mask = []
    for t, x, y, _ in events.tolist():
        around = [(x + dx, y + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1) if dx or dy]
        mask.append(any(t - last[pixel] < within for pixel in around if pixel in last))
        last[x, y] = t
    return np.array(mask)


def count_image(events: Events, width: int, height: int) -> Floats:
    _, x, y, p = columns(events)
    image = np.zeros((2, height, width))
    np.add.at(image, (p, y, x), 1)
    return image


def time_surface(events: Events, width: int, height: int, end: int, tau: float) -> Floats:
    t, x, y, p = columns(events[events["t"] < end])
    surface = np.zeros((2, height, width))
    np.maximum.at(surface, (p, y, x), np.exp((t - end) / tau))
    return surface


def voxel_grid(events: Events, width: int, height: int, bins: int) -> Floats:
    t, x, y, p = columns(events)
    grid = np.zeros((2 * bins, height, width))
    if len(t):
        position = (t - t[0]) / max(t[-1] - t[0], 1) * (bins - 1)
        for b in range(bins):
            np.add.at(grid, (p * bins + b, y, x), np.maximum(0, 1 - np.abs(position - b)))
    return grid


def event_volume(events: Events, width: int, height: int, slices: int, bilinear: bool) -> Floats:
    t, x, y, p = columns(events)
    volume = np.zeros((slices, height, width))
    if not len(t):
        return volume
    elapsed, span, sign = t - t[0], max(t[-1] - t[0], 1), 2 * p - 1
    if not bilinear:
        np.add.at(volume, (np.minimum(elapsed * slices // span, slices - 1), y, x), sign)
        return volume
    early, late = np.divmod(elapsed * (slices - 1), span)
    np.add.at(volume, (early, y, x), sign * (span - late))
    np.add.at(volume, (np.minimum(early + 1, slices - 1), y, x), sign * late)
    return volume / span


def standardised(volume: Floats) -> Floats:
    cells = volume[volume != 0]
    if not len(cells) or cells.std() == 0:
        return volume
    return np.where(volume != 0, (volume - cells.mean()) / cells.std(), 0)
