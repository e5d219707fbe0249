"""Seeded events, and passing them through stages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from program import Evloom
from subsampling import EVENT, Events

WIDTH, HEIGHT = 41, 29
SENSOR = f"sensor={WIDTH}x{HEIGHT}"


def moving_blob(count: int, seed: int = 0, mean_gap: float = 10) -> Events:
    """A blob that crosses every border, with noise, tied times and an epoch's clock."""
    generator = np.random.default_rng(seed)
    events = np.zeros(count, EVENT)
    elapsed = np.cumsum(generator.exponential(mean_gap, count)).astype(np.int64)
    events["t"] = 1_700_000_000_000_000 + elapsed
    noise = generator.random(count) < 0.3
    for name, side, period in (("x", WIDTH, 7000), ("y", HEIGHT, 4300)):
        centre = (np.sin(np.arange(count) / period * 6.28) + 1) / 2 * side
        blob = np.clip(generator.normal(centre, 2), 0, side - 1)
        events[name] = np.where(noise, generator.integers(0, side, count), blob)
    events["p"] = generator.random(count) < 0.6
    return events


def still_scene(count: int, mean_gap: float = 10) -> Events:
    """The same places, in no order."""
    events = moving_blob(count, mean_gap=mean_gap)
    order = np.random.default_rng(1).permutation(count)
    events["x"], events["y"] = events["x"][order], events["y"][order]
    return events


def through(evloom: Evloom, events: Events, *stages: object, sensor: str = SENSOR) -> NDArray[Any]:
    """What `evloom convert` makes of the events."""
    np.save(evloom.folder / "in.npy", events)
    (evloom.folder / "out.npy").unlink(missing_ok=True)
    evloom("convert", "in.npy", "out.npy", *stages, sensor)
    return np.load(evloom.folder / "out.npy")


def mask_of(kept: Events, events: Events) -> NDArray[np.bool_]:
    """Asserts that `kept` is a subsequence of the events, and says which they are."""
    mask = np.zeros(len(events), bool)
    rows = enumerate(events.tolist())
    for wanted in kept.tolist():
        index = next((i for i, row in rows if row == wanted), None)
        assert index is not None, f"{wanted} is not among the events, or not in their order"
        mask[index] = True
    return mask
