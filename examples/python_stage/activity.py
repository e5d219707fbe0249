"""A node in Python. It may have any ports, of any kind: see `help(evloom.Node)`."""

from typing import Any

import evloom
import numpy as np
from numpy.typing import NDArray


class BusyArea(evloom.Node):
    """Draws a box around the pixels with many events."""

    inputs = {"counts": "tensor"}
    outputs = {"boxes": "boxes"}
    least: int = evloom.option(2, "the events that make a pixel busy", limits=(1, 1000))

    def process(self, counts: NDArray[np.float32]) -> NDArray[Any]:
        """Called for each window, with the array [1, C, H, W]."""
        y, x = np.nonzero(counts[0].sum(0) >= self.least)
        if not len(x):
            return np.zeros(0, evloom.BOX)
        box = (x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1)
        return np.array([box], [(name, np.float32) for name in "xywh"])
