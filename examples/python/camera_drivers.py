"""USB cameras as live sources, through dv-processing and through neuromorphic-drivers.

    evloom run cameras.json camera=dv_camera

Both are tested on stand-ins for those libraries' cameras, and neither on a real one.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import evloom


class DvCamera(evloom.Node):
    """The first iniVation camera that dv-processing finds."""

    outputs = {"events": "events"}
    live = True

    def start(self) -> evloom.Stream:
        import dv_processing

        self.camera = dv_processing.io.camera.open()
        width, height = self.camera.getEventResolution()
        return evloom.Stream(width=width, height=height)

    def produce(self) -> Iterator[dict[str, Any] | None]:
        while self.camera.isRunning():
            batch = self.camera.getNextEventBatch()
            yield None if batch is None else named(batch.numpy(), "timestamp", "polarity")


class NeuromorphicCamera(evloom.Node):
    """The first Prophesee or iniVation camera that neuromorphic-drivers finds."""

    outputs = {"events": "events"}
    live = True

    def __init__(self) -> None:
        self.opened = ExitStack()

    def start(self) -> evloom.Stream:
        import neuromorphic_drivers

        self.camera = self.opened.enter_context(neuromorphic_drivers.open(iterator_timeout=0.005))
        properties = self.camera.properties()
        return evloom.Stream(width=properties.width, height=properties.height)

    def produce(self) -> Iterator[dict[str, Any] | None]:
        for _, packet in self.camera:
            events = packet and packet.polarity_events
            yield None if events is None else named(events, "t", "on")

    def stop(self) -> None:
        self.opened.close()


def named(events: Any, time: str, polarity: str) -> dict[str, Any]:
    return {"t": events[time], "x": events["x"], "y": events["y"], "p": events[polarity]}
