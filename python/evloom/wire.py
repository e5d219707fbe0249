"""One end of a connection to a node, as docs/wire.md describes it."""

import math
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

import numpy as np
import zmq
from numpy.typing import DTypeLike, NDArray

from evloom.slots import Slots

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
    slot: memoryview | None  # where a message without frames has its data, until the credit


NO_HEADER = Header()


class Wire:
    """Binds an address, to which one node connects."""

    def __init__(
        self, context: "zmq.Context[Any]", address: str, slots: Slots | None = None
    ) -> None:
        self.slots = slots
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

    def send_events(self, columns: Sequence[NDArray[Any]], header: Header) -> None:
        """Through a slot, which they must fit."""
        assert self.slots
        packet = Packet(Type.MESSAGE, header, [], self.slots[self._sent])
        for room, column in zip(_arrays(packet, header.items, *COLUMN_TYPES), columns, strict=True):
            room[:] = column
        self.send(Type.MESSAGE, header=header)

    def receive(self) -> Packet:
        envelope, *frames = self.socket.recv_multipart(copy=False)
        if int.from_bytes(envelope.bytes[:2], "little") != VERSION:
            raise RuntimeError("this package and the evloom program differ in version")
        _, type, _, sequence, *header = ENVELOPE.unpack(envelope.buffer)
        if sequence != self._received:
            raise RuntimeError(f"packet {sequence} came in place of {self._received}")
        self._received += 1
        slot = self.slots[sequence].toreadonly() if self.slots and not frames else None
        return Packet(type, Header(*header), [frame.buffer for frame in frames], slot)


def stream_of(packet: Packet) -> Stream:
    return Stream(*STREAM.unpack(packet.frames[0]))


def _arrays(packet: Packet, count: int, *dtypes: DTypeLike) -> Iterator[NDArray[Any]]:
    """Views of a message's frames, each of `count` values."""
    offset = 0
    for index, dtype in enumerate(dtypes):
        if packet.slot is None:
            yield np.frombuffer(packet.frames[index], dtype)
        else:
            yield np.frombuffer(packet.slot, dtype, count, offset)
            offset += count * np.dtype(dtype).itemsize


def _own_array(packet: Packet, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    if packet.header.flags & Flag.BLANK:
        return np.zeros(shape, dtype)
    (array,) = _arrays(packet, math.prod(shape), dtype)
    return np.require(array, requirements=["A", "W"]).reshape(shape)


def events_of(packet: Packet) -> Events:
    if packet.header.flags & Flag.BLANK:
        return Events(np.zeros(0, np.int64), *np.zeros((3, 0), np.int32))
    t, x, y, p = _arrays(packet, packet.header.items, *COLUMN_TYPES)
    return Events(np.require(t, requirements=["A", "W"]), *(c.astype(np.int32) for c in (x, y, p)))


def data_of(packet: Packet, stream: Stream) -> Events | NDArray[Any]:
    """A message's data, with its axes in PyTorch's order. A blank gives no items, or zeros."""
    if stream.kind == Kind.EVENTS:
        return events_of(packet)
    blank = packet.header.flags & Flag.BLANK
    if stream.kind == Kind.BOXES:
        return _own_array(packet, (0 if blank else packet.header.items,), BOX)
    dtype = np.float32 if stream.kind == Kind.TENSOR else np.uint8
    depth = (stream.channels + 15) // 16 * 2 if stream.kind == Kind.SPIKES else stream.channels
    binned = stream.kind in (Kind.COUNTS, Kind.SPIKES)
    shape = (stream.height, stream.width, stream.bins if binned else 1, depth)
    array = _own_array(packet, (1 if blank else packet.header.items, *shape), dtype)
    if stream.kind == Kind.SPIKES:
        array = np.unpackbits(array, axis=-1, count=stream.channels, bitorder="little")
    array = array.transpose(3, 0, 4, 1, 2)
    return array if binned else array[0]
