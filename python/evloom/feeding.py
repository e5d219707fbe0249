"""Events that a script gives to a graph."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evloom.wire import Events, Flag, Header

BATCH = 1 << 16  # events in a message, at most


@dataclass(frozen=True)
class Feed:
    """A stream of events on a sensor of (width, height).

    `events` is one batch or an iterable of batches. A batch is an Events, or a structured array or
    a dict with the fields t (whole microseconds), x, y and p (1 for ON; 0 or -1 for OFF).
    """

    events: Any
    sensor: tuple[int, int]


def _columns(batch: Any) -> list[NDArray[Any]]:
    named = batch._asdict() if isinstance(batch, Events) else batch
    try:
        columns = [np.asarray(named[name]) for name in Events._fields]
    except (IndexError, KeyError, TypeError) as cause:
        raise ValueError("a batch of events needs the fields t, x, y and p") from cause
    for name, column in zip(Events._fields, columns, strict=True):
        if column.ndim != 1:
            raise ValueError(f"{name} must have one axis, not the shape {column.shape}")
    if len({len(column) for column in columns}) > 1:
        raise ValueError("t, x, y and p differ in length")
    return columns


def _parts(column: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Each message's worth, copied into one array: a field of records is far slower to search."""
    room = np.empty_like(column[:BATCH])
    for first in range(0, len(column), BATCH):
        part = room[: len(column) - first]
        part[:] = column[first : first + BATCH]
        yield part


def _check(name: str, values: NDArray[Any], low: int, high: int) -> None:
    if values.dtype.kind not in "biu" and not np.all(np.mod(values, 1) == 0):
        raise ValueError(f"{name} must hold whole numbers (t counts microseconds)")
    if int(values.min()) < low or int(values.max()) > high:
        raise ValueError(f"{name} must lie between {low} and {high}")


def messages_of(feed: Feed) -> Iterator[tuple[Header, list[NDArray[Any]]]]:
    """Each message's columns last until the next is asked for."""
    single = isinstance(feed.events, Events | np.ndarray | dict)
    batches: Iterable[Any] = [feed.events] if single else feed.events
    lows, highs = (-(2**60), 0, 0, -1), (2**60 - 1, feed.sensor[0] - 1, feed.sensor[1] - 1, 1)
    index = 0
    for columns in map(_columns, batches):
        for t, x, y, p in zip(*map(_parts, columns), strict=True):
            for limits in zip(Events._fields, (t, x, y, p), lows, highs, strict=True):
                _check(*limits)
            flags = 0 if index else Flag.RESET
            header = Header(int(t[0]), int(t.max()) + 1, index, items=len(t), flags=flags)
            yield header, [t, x, y, p > 0]
            index += 1
