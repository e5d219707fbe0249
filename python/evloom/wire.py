"""One end of a connection to a node, as docs/wire.md describes it."""

import struct
from contextlib import suppress
from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

import numpy as np
import zmq
from numpy.typing import DTypeLike, NDArray

VERSION = 2
ENVELOPE = struct.Struct("<HHIQ7q4fII")
STREAM = struct.Struct("<9i4xq4096s")
KERNEL_BYTES = 4 << 20

BOX = np.dtype(
    [(name, "<f4") for name in ("x", "y", "w", "h", "score")]
    + [(name, "<i4") for name in ("class", "sample", "track")]
)


class Type(IntEnum):
    STREAM = 1
    MESSAGE = 2
    CREDIT = 4
    END = 6
    READY = 16
    MARKS = 48
    SCORES = 49


class Kind(IntEnum):
    EVENTS = 1
    COUNTS = 2
    SPIKES = 4
    TENSOR = 8
    BOXES = 16
    FRAME = 32


class Flag(IntFlag):
    RESET = 1
    SILENT = 2
    BLANK = 4


class Events(NamedTuple):
    """Four columns: microseconds, x, y from the top, and 1 for ON or 0 for OFF.

    They are wider than on the wire, where `y * width + x` and `2 * p - 1` would silently wrap.
    """

    t: NDArray[np.int64]
    x: NDArray[np.int32]
    y: NDArray[np.int32]
    p: NDArray[np.int32]


COLUMN_TYPES = (np.int64, np.uint16, np.uint16, np.uint8)  # on the wire


class Stream(NamedTuple):
    kind: int
    sensor_width: int
    sensor_height: int
    width: int
    height: int
    channels: int = 0
    bins: int = 0
    stride: int = 0
    sequence: int = 0
    window_us: int = 0
    classes: bytes = b""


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
    return Stream(*STREAM.unpack(packet.frames[0]))


def _array(frame: memoryview, dtype: DTypeLike) -> NDArray[Any]:
    array = np.frombuffer(frame, dtype)
    return array if array.flags.aligned and array.flags.writeable else array.copy()


def events_of(packet: Packet) -> Events:
    frames = packet.frames or [memoryview(b"")] * len(COLUMN_TYPES)
    x, y, p = (
        column.astype(np.int32) for column in map(np.frombuffer, frames[1:], COLUMN_TYPES[1:])
    )
    return Events(_array(frames[0], np.int64), x, y, p)


def data_of(packet: Packet, stream: Stream) -> Events | NDArray[Any]:
    """A message's data, with its axes in PyTorch's order. A blank gives no items, or zeros."""
    if stream.kind == Kind.EVENTS:
        return events_of(packet)
    if stream.kind == Kind.BOXES:
        return _array(packet.frames[0], BOX) if packet.frames else np.zeros(0, BOX)
    dtype = np.float32 if stream.kind == Kind.TENSOR else np.uint8
    depth = (stream.channels + 15) // 16 * 2 if stream.kind == Kind.SPIKES else stream.channels
    binned = stream.kind in (Kind.COUNTS, Kind.SPIKES)
    shape = (stream.height, stream.width, stream.bins if binned else 1, depth)
    if packet.frames:
        array = _array(packet.frames[0], dtype).reshape(packet.header.items, *shape)
    else:
        array = np.zeros((1, *shape), dtype)
    if stream.kind == Kind.SPIKES:
        array = np.unpackbits(array, axis=-1, count=stream.channels, bitorder="little")
    array = array.transpose(3, 0, 4, 1, 2)
    return array if binned else array[0]
