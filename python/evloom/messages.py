"""What flows along a graph's edges, and how its bytes look as arrays."""

from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

BOX = np.dtype(
    [(name, "<f4") for name in ("x", "y", "w", "h", "score")]
    + [(name, "<i4") for name in ("class", "sample", "track")]
)
IMU = np.dtype(
    [
        ("t", "<i8"),
        *((name, "<f8", 3) for name in ("acceleration", "rotation", "magnetic")),
        ("temperature", "<f8"),
    ]
)
TRIGGER = np.dtype([("t", "<i8"), ("channel", "<i4"), ("kind", "<i4")])


class Kind(IntEnum):
    EVENTS = 1
    COUNTS = 2
    SPIKES = 4
    TENSOR = 8
    BOXES = 16
    FRAME = 32
    IMU = 64
    TRIGGERS = 128


class Flag(IntFlag):
    RESET = 1
    SILENT = 2
    BLANK = 4


# Plain numbers, since an enum's members are slow to look up.
EVENTS, SPIKES, TENSOR = int(Kind.EVENTS), int(Kind.SPIKES), int(Kind.TENSOR)
RECORDS: dict[int, np.dtype[Any]] = {Kind.BOXES: BOX, Kind.IMU: IMU, Kind.TRIGGERS: TRIGGER}
BINNED = frozenset((Kind.COUNTS, Kind.SPIKES))
FLOAT, BYTE = np.dtype(np.float32), np.dtype(np.uint8)


class Stream(NamedTuple):
    """What a port carries. A node describes an output with `input._replace(channels=3)`.

    `stride` is how many of the network's input pixels one cell spans. `window_us` is 0 for a stream
    that is not cut into windows, and -1 for windows of unequal length.
    """

    kind: int = 0
    width: int = 0
    height: int = 0
    channels: int = 0
    bins: int = 0
    stride: int = 0
    window_us: int = 0
    classes: tuple[str, ...] = ()
    sensor: tuple[int, int] = (0, 0)


def stream_from(fields: tuple[Any, ...]) -> Stream:
    """From the library's fields, in which the classes are one text."""
    stream = Stream(*fields)
    return stream._replace(classes=tuple(fields[7].split(",")) if fields[7] else ())


@dataclass(frozen=True)
class Message:
    """What one node sent for the microseconds from t_start up to t_end.

    `data` is an Events; records of boxes, IMU samples or triggers; a float32 tensor or a uint8
    frame [N, C, H, W]; or uint8 counts or spikes [bins, N, C, H, W]. A long silence is one empty
    message with `windows` > 1.
    """

    node: str = ""
    data: Any = None
    t_start: int = 0
    t_end: int = 0
    window: int = 0
    windows: int = 1
    sample: int = 0
    reset: bool = False
    dropped: bool = False
    classes: tuple[str, ...] = ()


def dense_view(
    memory: Any, dtype: np.dtype[Any], count: int, width: int, height: int, depth: int, bins: int
) -> NDArray[Any]:
    """Memory [N][H][W][bins][depth] as [bins, N, depth, H, W], or with 0 bins without that axis."""
    item = dtype.itemsize
    pixel = item * depth * (bins or 1)
    shape, strides = (
        (count, depth, height, width),
        (pixel * width * height, item, pixel * width, pixel),
    )
    if bins:
        return np.ndarray((bins, *shape), dtype, memory, 0, (item * depth, *strides))
    return np.ndarray(shape, dtype, memory, 0, strides)


def array_of(
    memory: Any, kind: int, count: int, width: int, height: int, channels: int, bins: int
) -> NDArray[Any]:
    """The data of any kind but events. A count of -1 is an empty window: no records, or zeros."""
    if kind in RECORDS:
        return np.ndarray(count, RECORDS[kind], memory) if count > 0 else np.zeros(0, RECORDS[kind])
    dtype, bins = FLOAT if kind == TENSOR else BYTE, bins if kind in BINNED else 0
    if count < 0:
        memory, count = np.zeros(width * height * channels * (bins or 1), dtype), 1
    elif kind == SPIKES:
        words = np.ndarray((count * height * width * bins, (channels + 15) // 16 * 2), BYTE, memory)
        memory = np.unpackbits(words, axis=-1, count=channels, bitorder="little")
    return dense_view(memory, dtype, count, width, height, channels, bins)
