"""One end of a connection to a node, as docs/wire.md describes it."""

import struct
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import zmq
from numpy.typing import NDArray

from evloom.events import Events, from_columns
from evloom.messages import Flag, Kind, Stream, array_of, stream_from

VERSION = 2
ENVELOPE = struct.Struct("<HHIQ7q4fII")
STREAM = struct.Struct("<9i4xq4096s")
COLUMN_TYPES = (np.int64, np.uint16, np.uint16, np.uint8)
KERNEL_BYTES = 4 << 20


class Type(IntEnum):
    STREAM = 1
    MESSAGE = 2
    CREDIT = 4
    END = 6
    READY = 16
    MARKS = 48
    SCORES = 49


class Header(NamedTuple):
    t_start: int = 0
    t_end: int = 0
    window: int = 0
    windows: int = 1
    sample: int = 0
    step: int = 0
    items: int = 0
    scale_x: float = 1
    scale_y: float = 1
    shift_x: float = 0
    shift_y: float = 0
    flags: int = 0
    stamp_us: int = 0


class Packet(NamedTuple):
    type: int
    header: Header
    frames: list[memoryview]


NO_HEADER = Header()


class Wire:
    """Binds an address, to which one node connects."""

    def __init__(self, context: "zmq.Context[Any]", address: str) -> None:
        self.socket: zmq.Socket[bytes] = context.socket(zmq.PAIR)
        self.socket.linger = 0
        self.socket.sndbuf = KERNEL_BYTES
        self.socket.bind(address)
        self._sent = self._received = 0

    def send(self, type: Type, *frames: Any, header: Header = NO_HEADER) -> None:
        """Copies the frames, so that the caller may reuse them. Waits for no node that has gone."""
        envelope = ENVELOPE.pack(VERSION, type, len(frames), self._sent, *header)
        self._sent += 1
        with suppress(zmq.Again):
            self.socket.send_multipart([envelope, *frames], zmq.DONTWAIT)

    def receive(self) -> Packet:
        envelope, *frames = self.socket.recv_multipart(copy=False)
        if int.from_bytes(envelope.bytes[:2], "little") != VERSION:
            raise RuntimeError("this package and the evloom program differ in version")
        _, type, _, sequence, *header = ENVELOPE.unpack(envelope.buffer)
        if sequence != self._received:
            raise RuntimeError(f"packet {sequence} came in place of {self._received}")
        self._received += 1
        return Packet(type, Header(*header), [frame.buffer for frame in frames])


def stream_of(packet: Packet) -> Stream:
    kind, *sizes, _, window_us, names = STREAM.unpack(packet.frames[0])
    classes = names.split(b"\0")[0].decode(errors="replace")
    return stream_from((kind, *sizes[2:], window_us, classes, tuple(sizes[:2])))


def events_of(packet: Packet, sensor: tuple[int, int] | None = None) -> Events:
    frames = [b""] * 4 if packet.header.flags & Flag.BLANK else packet.frames
    t, x, y, p = map(np.frombuffer, frames, COLUMN_TYPES)
    return from_columns([np.require(t, requirements=["A", "W"]), x, y, p], sensor)


def data_of(packet: Packet, stream: Stream) -> Events | NDArray[Any]:
    """A message's data, as a Message has it. An empty window gives no items, or zeros."""
    if stream.kind == Kind.EVENTS:
        return events_of(packet, (stream.width, stream.height))
    if packet.header.flags & Flag.BLANK:
        return array_of(None, stream.kind, -1, *stream[1:5])
    return array_of(bytearray(packet.frames[0]), stream.kind, packet.header.items, *stream[1:5])
