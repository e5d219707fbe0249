"""One end of a timed hop in dora-rs, for each trial in trials.json in turn.

dora has no credits and drops what it cannot pass on, so the receiver answers now and then, and the
sender stays at most two answers ahead. Messages are made in place, in dora's own memory.
"""

import json
import struct
import sys
import time
from array import array
from pathlib import Path
from typing import Any

import dora

Node = Any  # the stubs of dora.Node lack some of its methods
MESSAGE = struct.Struct("dii")  # when it was sent, its trial, and whether it asks for an answer


def send(node: Node, trial: int, size: int, count: int, pause_us: int) -> None:
    burst = max(2, min(32, (8 << 20) // size))
    for index in range(1, count + 1):
        if pause_us:
            time.sleep(pause_us / 1e6)
        asks = not pause_us and index % burst == 0
        with node.send_output_raw("data", size) as buffer:
            MESSAGE.pack_into(buffer, 0, time.monotonic(), trial, asks)
        if asks and index > burst:
            node.next(timeout=0.1)
    time.sleep(0.1)
    node.drain()


def receive(node: Node, trials: int) -> None:
    stamps = [array("d") for _ in range(trials)]
    while (event := node.next()) and event["type"] == "INPUT":
        received = time.monotonic()
        sent, trial, asks = MESSAGE.unpack_from(event.pop("value").buffers()[1])
        stamps[trial].extend((sent, received))
        if asks:
            node.send_output("answer", b"!")
    for trial, values in enumerate(stamps):
        Path(f"stamps{trial}").write_bytes(values.tobytes())


def main() -> None:
    node = dora.Node()
    trials = json.loads(Path("trials.json").read_text())
    if sys.argv[1] == "receive":
        receive(node, len(trials))
        return
    for trial, shape in enumerate(trials):
        send(node, trial, *shape)


if __name__ == "__main__":
    main()
