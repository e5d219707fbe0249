"""Whole recordings, to and from files."""

import os
import stat
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evloom._native import Chain, Packet
from evloom.events import MAX_SIDE, Events, from_columns, from_packet, sensor_of
from evloom.failures import listen
from evloom.packets import data_of, events_packet
from evloom.settings import PathLike, Stage, stages_of

BATCH = 8192  # so few events stay in the cache on their way to the whole


@lru_cache(maxsize=64, typed=True)
def _idle_readers(port: str, **options: object) -> list[Chain]:
    """Reading a small file takes far less time than checking options does."""
    return []


def _read(path: PathLike, port: str, options: dict[str, Any]) -> list[Packet]:
    try:
        idle = _idle_readers(port, **options)
    except TypeError:  # a list among the options cannot be a key
        idle = []
    try:
        chain = idle.pop()
    except IndexError:
        reader = {"type": "event_reader", "path": "-", "live": False, "batch": BATCH, **options}
        words, _, request = stages_of([reader, *filter(None, [port]), "python_output"], {})
        chain = Chain(words, request, listen)
    try:
        return chain.load(path)
    finally:
        idle.append(chain)


def _may_wait(path: PathLike, options: dict[str, Any]) -> bool:
    """A pipe, a socket or a replay can keep its reader waiting, where Ctrl-C would not reach."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return os.fspath(path) == "-" or "://" in os.fsdecode(path)
    return not (stat.S_ISREG(mode) or stat.S_ISDIR(mode)) or "pace" in options


def _load_slowly(path: PathLike, options: dict[str, Any]) -> Events:
    from evloom.graphs import read

    parts = [message.data for message in read(path, **options)]
    if not parts:
        return Events([], [], [], [], options.get("sensor"))
    columns = zip(*(part._views() for part in parts), strict=True)
    return from_columns([np.concatenate(column) for column in columns], parts[0].sensor)


def load(path: PathLike, **options: Any) -> Events:
    """A whole recording, of any format that evloom reads.

    The options are those of the node event_reader, such as `sensor=(346, 260)`, `start="1s"`,
    `end="2s"`, `stream=1` and `time_unit="ms"`.
    """
    if _may_wait(path, options):
        return _load_slowly(path, options)
    # With all the events in hand, a file that states no size need not be read twice to find it.
    measures = options.keys().isdisjoint(("sensor", "start", "end", "measure", "outside"))
    (packet,) = _read(path, "", {**options, "measure": False} if measures else options)
    if measures and packet.layout[2:4] == (MAX_SIDE, MAX_SIDE):
        packet = packet.fit(0, 0) or packet
    return from_packet(packet, packet.layout[2:4])


def load_imu(path: PathLike, **options: Any) -> NDArray[Any]:
    """A recording's IMU samples: t, acceleration, rotation, magnetic and temperature, in SI units.

    The options are those of `load`. What the recording lacks is NaN.
    """
    return np.concatenate([*map(data_of, _read(path, "imu", options))])


def load_triggers(path: PathLike, **options: Any) -> NDArray[Any]:
    """A recording's triggers: t, channel and kind (1 rising, 2 falling, 3 a pulse)."""
    return np.concatenate([*map(data_of, _read(path, "triggers", options))])


def write(events: Any, writer: Stage, sensor: tuple[int, int] | None) -> None:
    packet = events_packet(events, sensor)
    words, _, request = stages_of(["python_input", writer], {})
    Chain(words, request, listen).call(packet, None, 0)


def save(
    path: PathLike, events: Any, sensor: Sequence[int] | str | None = None, **options: Any
) -> None:
    """Writes events in the format of the path's extension. The file is whole, or it is not made.

    `events` is an Events, or a structured array or dict with t, x, y and p on this `sensor`. The
    options are those of the node event_writer, such as `shift=True`.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError("save takes the path first, and then the events")
    write(events, {"type": "event_writer", "path": path, **options}, sensor_of(sensor))
