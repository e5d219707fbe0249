"""Events that a script gives to a graph."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evloom._native import Packet
from evloom.events import Events, columns_of, sensor_of
from evloom.packets import columns_packet

BATCH = 1 << 16  # events in a message, at most


@dataclass(frozen=True)
class Feed:
    """A stream of events on a sensor of (width, height), which one Events knows itself.

    `events` is one batch or an iterable of batches. A batch is an Events, or a structured array or
    a dict with the fields t (whole microseconds), x, y and p (1 for ON; 0 or -1 for OFF).
    """

    events: Any
    sensor: Sequence[int] | None = None


def size_of(feed: Feed) -> tuple[int, int]:
    sensor = sensor_of(feed.sensor or getattr(feed.events, "sensor", None))
    if not sensor:
        raise ValueError("a Feed needs sensor=(width, height)")
    return sensor


def packets_of(feed: Feed) -> Iterator[Packet]:
    single = isinstance(feed.events, Events | np.ndarray | dict)
    batches: Iterable[Any] = [feed.events] if single else feed.events
    sensor = size_of(feed)
    for batch in batches:
        columns = batch._views() if isinstance(batch, Events) else columns_of(batch)
        for first in range(0, len(columns[0]), BATCH):
            yield columns_packet([column[first : first + BATCH] for column in columns], sensor)
