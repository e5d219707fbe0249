"""A sink in Python. It may have any ports, of any kind: see `help(evloom.Node)`."""

import evloom


class OnFraction(evloom.Node):
    """Finds the fraction of events that are ON."""

    inputs = {"events": "events"}
    on = total = 0

    def process(self, events: evloom.Events) -> None:
        self.on += int(events.p.sum())
        self.total += len(events)

    def finish(self) -> None:
        self.metric("on_fraction", self.on / max(self.total, 1))
