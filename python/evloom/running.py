"""One run of the evloom program, with sockets to some of its nodes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zmq

from evloom.feeding import Feed, messages_of
from evloom.slots import Slots
from evloom.wire import STREAM, Flag, Kind, Stream, Type, Wire, data_of, stream_of

GRACE_SECONDS = 5


class EvloomError(RuntimeError):
    """The graph was refused, or failed. The text is what the program said."""


@dataclass(frozen=True)
class Message:
    """What one node sent for the microseconds from t_start up to t_end.

    `data` is an Events; an array of BOX; a float32 tensor or a uint8 frame [N, C, H, W]; or uint8
    counts or spikes [bins, N, C, H, W]. A long silence is one empty message with `windows` > 1.
    """

    node: str
    data: Any
    t_start: int
    t_end: int
    window: int
    windows: int
    sample: int
    reset: bool
    dropped: bool
    classes: tuple[str, ...]


class Reader:
    def __init__(self, wire: Wire, node: str) -> None:
        self.wire, self.node = wire, node
        self.stream: Stream

    def serve(self) -> Message | None:
        packet = self.wire.receive()
        if packet.type == Type.STREAM:
            self.stream = stream_of(packet)
            return None
        if packet.type == Type.END:
            self.wire.send(Type.END)
            return None
        data = data_of(packet, self.stream)
        self.wire.send(Type.CREDIT)
        header = packet.header
        classes = self.stream.classes.split(b"\0")[0].decode(errors="replace")
        return Message(
            self.node,
            data,
            header.t_start,
            header.t_end,
            header.window,
            header.windows,
            header.sample,
            bool(header.flags & Flag.RESET),
            header.flags & (Flag.BLANK | Flag.SILENT) == Flag.BLANK,
            tuple(classes.split(",")) if classes else (),
        )


class Feeder:
    def __init__(self, wire: Wire, feed: Feed) -> None:
        self.wire = wire
        self.stream = Stream(Kind.EVENTS, *feed.sensor, *feed.sensor)
        self.messages = messages_of(feed)
        self.credits = Slots.COUNT
        self.announced = self.ended = False

    def serve(self) -> None:
        self.wire.receive()
        self.credits += 1

    def send_next(self) -> None:
        if not self.announced:
            self.wire.send(Type.STREAM, STREAM.pack(*self.stream))
            self.announced = True
        elif message := next(self.messages, None):
            self.wire.send_events(message[1], message[0])
            self.credits -= 1
        else:
            self.wire.send(Type.END)
            self.ended = True


def find_program() -> str:
    program = shutil.which(os.environ.get("EVLOOM", "evloom"))
    if not program:
        raise EvloomError("the evloom program is not on PATH, and EVLOOM does not name it")
    return program


def start(arguments: Sequence[str], descriptors: Sequence[int]) -> "subprocess.Popen[bytes]":
    # A subsample_python node then finds this Python, which has this package.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    return subprocess.Popen(
        [find_program(), *arguments],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=descriptors,
        env={**os.environ, "PATH": path},
    )


def stop(process: "subprocess.Popen[bytes]") -> None:
    """The end of its input fails a run that still talks to us, so that it leaves no files."""
    try:
        process.communicate(timeout=GRACE_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def exchange(
    process: "subprocess.Popen[bytes]", readers: list[Reader], feeders: list[Feeder]
) -> Iterator[Message]:
    """Serves the sockets until the program ends, which closes its standard error."""
    assert process.stderr
    said, complaints = b"", process.stderr.fileno()
    poller = zmq.Poller()
    poller.register(complaints, zmq.POLLIN)
    ends: list[Reader | Feeder] = [*readers, *feeders]
    while True:
        for end in ends:
            wants = isinstance(end, Feeder) and end.credits > 0 and not end.ended
            poller.register(end.wire.socket, zmq.POLLIN | (zmq.POLLOUT if wants else 0))
        ready = dict(poller.poll())
        for end in ends:
            state = ready.get(end.wire.socket, 0)
            if state & zmq.POLLIN and (message := end.serve()):
                yield message
            if state & zmq.POLLOUT and isinstance(end, Feeder):
                end.send_next()
        if complaints in ready:
            if not (more := os.read(complaints, 1 << 16)):
                break
            said += more
    text = said.decode(errors="replace").strip()
    if status := process.wait():
        raise EvloomError(text or f"evloom ended with status {status}")
    for line in text.splitlines():
        if line.startswith("evloom: warning: "):
            warnings.warn(line, stacklevel=2)


def run(
    graph: dict[str, Any], reads: Sequence[str], feeds: Mapping[str, Feed], arguments: Sequence[str]
) -> Iterator[Message]:
    """Adds a sink behind each of `reads`, and a source for each of `feeds`, and runs the graph."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="evloom-")))
        context = zmq.Context()
        stack.callback(context.destroy)
        readers: list[Reader] = []
        feeders: list[Feeder] = []
        descriptors: list[int] = []

        def attach(name: str, type: str) -> Wire:
            address = f"ipc://{folder}/{len(readers) + len(feeders)}"
            slots = Slots()
            stack.callback(os.close, slots.descriptor)
            descriptors.append(slots.descriptor)
            link = {"address": address, "parent": True, "memory": slots.descriptor}
            graph["nodes"][name] = {"type": type, **link}
            return Wire(context, address, slots)

        for name, feed in feeds.items():
            feeders.append(Feeder(attach(name, "zmq_source"), feed))
        for name in reads:
            sink = f"zmq_sink_{len(readers)}"
            readers.append(Reader(attach(sink, "zmq_sink"), name))
            graph.setdefault("edges", []).append(f"{name} -> {sink}")
        (folder / "graph.json").write_text(json.dumps(graph, indent=1, default=os.fspath))
        process = start(["run", str(folder / "graph.json"), *arguments], descriptors)
        stack.callback(stop, process)
        yield from exchange(process, readers, feeders)
