"""Between users' data and the library's messages."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evloom._native import Packet, new_packet, pack_events
from evloom.events import Events, check_columns, columns_of, from_packet
from evloom.failures import warn
from evloom.messages import (
    BINNED,
    EVENTS,
    RECORDS,
    SPIKES,
    TENSOR,
    Flag,
    Kind,
    Message,
    Stream,
    array_of,
)


def data_of(packet: Packet) -> Any:
    layout = packet.layout
    if layout[0] == EVENTS:
        return from_packet(packet, layout[2:4])
    return array_of(np.asarray(packet), *layout)


def message_of(packet: Packet, node: str, classes: tuple[str, ...]) -> Message:
    *header, flags = packet.header
    dropped = flags & (Flag.BLANK | Flag.SILENT) == Flag.BLANK
    t_start, t_end, window, windows, sample = header
    reset = bool(flags & Flag.RESET)
    data = data_of(packet)
    return Message(node, data, t_start, t_end, window, windows, sample, reset, dropped, classes)


def columns_packet(columns: Sequence[NDArray[Any]], sensor: tuple[int, int] | None) -> Packet:
    t, x, y, p = columns
    packet = pack_events(t, x, y, p, *(sensor or (0, 0)))
    if packet is None:  # they are wrong, or of a rare type or order in memory
        check_columns(columns, sensor)
        t, x, y, p = (column.astype(np.int64) for column in columns)
        packet = pack_events(t, x, y, p, *(sensor or (0, 0)))
    assert packet
    return packet


def events_packet(events: Any, sensor: tuple[int, int] | None) -> Packet:
    """Of an Events, a structured array or a dict, on this sensor or else on their own."""
    if type(events) is Events:
        sensor, packet = sensor or events._sensor, events._packet
        if packet is not None and packet.layout[2:4] != sensor:
            packet = packet.fit(*(sensor or (0, 0)))
        if packet is not None and packet.layout[1] >= 0:
            return packet
    packet = columns_packet(columns_of(events), sensor)
    if isinstance(events, Events) and (window := events._window()):
        packet.span(*window)
    if sensor is None:
        warn("these events have no sensor's size, so their own extent is taken; give sensor=(W, H)")
    return packet


def floats_packet(values: ArrayLike) -> Packet:
    """Float32 values in the order of their axes."""
    array = np.asarray(values)
    packet = new_packet(TENSOR, array.size, 1, 1, 1, 0)
    np.ndarray(array.shape, np.float32, np.asarray(packet))[...] = array
    return packet


def records_packet(records: Any, kind: int) -> Packet:
    """Fields that the records lack are 0, and a box's score 1."""
    records, dtype = np.asarray(records), RECORDS[kind]
    needed = ("x", "y", "w", "h") if kind == Kind.BOXES else ("t",)
    if records.size and (records.ndim != 1 or set(needed) - set(records.dtype.names or ())):
        raise ValueError(f"expected a structured array with the fields {', '.join(needed)}")
    packet = new_packet(kind, records.size, 0, 0, 0, 0)
    room = array_of(np.asarray(packet), kind, records.size, 0, 0, 0, 0)
    for name in dtype.names or ():
        room[name] = records[name] if name in (records.dtype.names or ()) else name == "score"
    if kind == Kind.BOXES and not all(np.isfinite(room[name]).all() for name in (*needed, "score")):
        raise ValueError("a box is not finite")
    return packet


def dense_packet(values: ArrayLike, stream: Stream) -> Packet:
    """The axis N may be left out."""
    array, kind = np.asarray(values), stream.kind
    bins = (stream.bins,) if kind in BINNED else ()
    cell = (stream.channels, stream.height, stream.width)
    if array.ndim == len(bins) + 3:
        array = np.expand_dims(array, len(bins))
    if array.shape[: len(bins)] != bins or array.shape[len(bins) + 1 :] != cell:
        expected = ", ".join(map(str, (*bins, "N", *cell)))
        raise ValueError(f"expected the shape [{expected}], not {list(np.shape(values))}")
    if kind != TENSOR and array.dtype != np.uint8 and not np.array_equal(array.astype("u1"), array):
        raise ValueError("expected whole numbers from 0 to 255")
    layout = (kind, array.shape[len(bins)], *stream[1:5])
    packet = new_packet(*layout)
    if kind == SPIKES:
        bits = np.packbits(array.transpose(1, 3, 4, 0, 2) != 0, axis=-1, bitorder="little")
        words = np.asarray(packet).reshape(*bits.shape[:-1], -1)
        words[...] = 0
        words[..., : bits.shape[-1]] = bits
    else:
        array_of(np.asarray(packet), *layout)[...] = array
    return packet


def packet_of(data: Any, stream: Stream) -> Packet:
    if stream.kind == EVENTS:
        return events_packet(data, (stream.width, stream.height))
    if stream.kind in RECORDS:
        return records_packet(data, stream.kind)
    return dense_packet(data, stream)
