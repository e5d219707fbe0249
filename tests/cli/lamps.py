"""A simulated sensor that sees a lamp on the mains, and a striped object that moves."""

import numpy as np
from subsampling import EVENT, Events

WIDTH, HEIGHT = 48, 16
STEP_US = 125


def film(frequency: float, depth: float, speed: float, seconds: float = 2, seed: int = 0) -> Events:
    """`depth` is the lamp's modulation, and `speed` the object's pixels a second; either may be 0.

    Each pixel has its own two thresholds, which are noisy, and the mains is 0.1% off its frequency.
    """
    generator = np.random.default_rng(seed)
    shape = (HEIGHT, WIDTH)
    thresholds = generator.normal(0.2, 0.03, (2, *shape)).clip(0.1)
    times = np.arange(0, seconds * 1e6, STEP_US).astype(np.int64)
    lamp = np.log1p(depth * np.sin(2 * np.pi * frequency * 1.001e-6 * times))
    # A track of 200 pixels, on 80 of which lie stripes of random widths and shades.
    track = np.zeros((HEIGHT, 200))
    for row in track:
        row[60:140] = np.repeat(generator.uniform(-1, 1, 80), generator.integers(2, 8, 80))[:80]
    noise = generator.normal(0, 0.01, (64, *shape))
    level = generator.uniform(-0.1, 0.1, shape)
    parts = []
    for t, light, draw in zip(times, lamp, generator.integers(0, 64, len(times)), strict=True):
        whole, part = divmod(speed * t * 1e-6, 1)
        columns = (np.arange(WIDTH) + int(whole)) % 200
        change = track[:, columns] * (1 - part) + track[:, (columns + 1) % 200] * part
        change += light + noise[draw] - level
        on, off = change > thresholds[1], change < -thresholds[0]
        level += on * thresholds[1] - off * thresholds[0]
        y, x = np.nonzero(on | off)
        parts.append(np.c_[np.full(len(x), t), x, y, on[y, x]])
    events = np.zeros(sum(map(len, parts)), EVENT)
    events["t"], events["x"], events["y"], events["p"] = np.concatenate(parts).T
    return events
