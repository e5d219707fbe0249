"""A source in Python. It may have any ports, of any kind: see `help(evloom.Node)`."""

from collections.abc import Iterator

import evloom
import numpy as np


class MovingBar(evloom.Node):
    """A bar that crosses the sensor once."""

    outputs = {"events": "events"}
    size: tuple[int, int] = evloom.option((64, 48), "the sensor's", kind="size")
    period: int = evloom.option("1ms", "the time from one column to the next", kind="duration")

    def start(self) -> evloom.Stream:
        return evloom.Stream(width=self.size[0], height=self.size[1])

    def produce(self) -> Iterator[evloom.Events]:
        """A camera would set `live`, and yield None while it has nothing."""
        y, ones = np.arange(self.size[1]), np.ones(self.size[1], int)
        for x in range(self.size[0]):
            yield evloom.Events(ones * x * self.period, ones * x, y, ones)
