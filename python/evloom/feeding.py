"""Events that a script gives to a graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evloom.wire import COLUMN_TYPES, Events, Flag, Header

BATCH = 1 << 16  # events in a message, at most


@dataclass(frozen=True)
class Feed:
    """A stream of events on a sensor of (width, height).

    `events` is one batch or an iterable of batches. A batch is an Events, or a structured array or
    a dict with the fields t (whole microseconds), x, y and p (1 for ON; 0 or -1 for OFF).
    """

    events: Any
    sensor: tuple[int, int]


def _whole(name: str, column: Any) -> NDArray[Any]:
    values = np.asarray(column)
    if values.ndim != 1:
        raise ValueError(f"{name} must have one axis, not the shape {values.shape}")
    if values.dtype.kind not in "biu" and not np.all(np.mod(values, 1) == 0):
        raise ValueError(f"{name} must hold whole numbers (t counts microseconds)")
    return values


def _checked(batch: Any, sensor: tuple[int, int]) -> list[NDArray[Any]]:
    named = batch._asdict() if isinstance(batch, Events) else batch
    try:
        t, x, y, p = (_whole(name, named[name]) for name in Events._fields)
    except (IndexError, KeyError, TypeError) as cause:
        raise ValueError("a batch of events needs the fields t, x, y and p") from cause
    if not len(t) == len(x) == len(y) == len(p):
        raise ValueError("t, x, y and p differ in length")
    limits = ((-(2**60), 2**60), (0, sensor[0] - 1), (0, sensor[1] - 1), (-1, 1))
    for name, values, (low, high) in zip(Events._fields, (t, x, y, p), limits, strict=True):
        if len(values) and (int(values.min()) < low or int(values.max()) > high):
            raise ValueError(f"{name} must lie between {low} and {high}")
    return list(map(np.ascontiguousarray, (t, x, y, p > 0), COLUMN_TYPES))


def messages_of(feed: Feed) -> Iterator[tuple[Header, list[NDArray[Any]]]]:
    single = isinstance(feed.events, Events | np.ndarray | dict)
    batches: Iterable[Any] = [feed.events] if single else feed.events
    index = 0
    for batch in batches:
        events = _checked(batch, feed.sensor)
        for first in range(0, len(events[0]), BATCH):
            columns = [column[first : first + BATCH] for column in events]
            t = columns[0]
            flags = 0 if index else Flag.RESET
            yield Header(int(t[0]), int(t.max()) + 1, index, items=len(t), flags=flags), columns
            index += 1
