"""Events: four columns, and the sensor that they lie on."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

if TYPE_CHECKING:
    from evloom._native import Packet

FIELDS = ("t", "x", "y", "p")
# tonic's fields, with a signed polarity, since its voxel grid writes -1 into that.
RECORD = np.dtype([("x", "<i2"), ("y", "<i2"), ("t", "<i8"), ("p", "i1")])
MAX_SIDE = 8192
EVENT_BYTES = 13


def sensor_of(size: Sequence[int] | str | None) -> tuple[int, int] | None:
    """From (width, height), tonic's (width, height, 2), or "WxH"."""
    if size is None:
        return None
    sides = [*map(int, size.split("x") if isinstance(size, str) else size)]
    if (
        len(sides) < 2
        or sides[2:] not in ([], [1], [2])
        or not all(0 < n <= MAX_SIDE for n in sides)
    ):
        raise ValueError(f"a sensor is (width, height), each from 1 to {MAX_SIDE}, not {size!r}")
    return sides[0], sides[1]


def columns_of(batch: Any) -> list[NDArray[Any]]:
    """Of an Events, a structured array or a dict. Nothing is copied."""
    try:
        columns = [np.asarray(batch[name]) for name in FIELDS]
    except (IndexError, KeyError, TypeError, ValueError) as cause:
        raise ValueError("events need the fields t, x, y and p") from cause
    for name, column in zip(FIELDS, columns, strict=True):
        if column.ndim != 1:
            raise ValueError(f"{name} must have one axis, not the shape {column.shape}")
    if len({len(column) for column in columns}) > 1:
        raise ValueError("t, x, y and p differ in length")
    return columns


def check_columns(columns: Sequence[NDArray[Any]], sensor: tuple[int, int] | None) -> None:
    """Raises ValueError for values that no event can have."""
    width, height = sensor or (MAX_SIDE, MAX_SIDE)
    limits = ((1 - 2**60, 2**60 - 1), (0, width - 1), (0, height - 1), (-1, 1))
    for name, values, (low, high) in zip(FIELDS, columns, limits, strict=True):
        if values.dtype.kind not in "biu" and not np.all(np.mod(values, 1) == 0):
            raise ValueError(f"{name} must hold whole numbers (t counts microseconds)")
        if len(values) and (int(values.min()) < low or int(values.max()) > high):
            raise ValueError(f"{name} must lie between {low} and {high}")


def _stored_columns(packet: "Packet", count: int) -> list[NDArray[Any]]:
    """Views of columns that lie end to end, with equal room."""
    memory = np.asarray(packet)
    count, room = max(count, 0), len(memory) // EVENT_BYTES
    layout = zip(("<i8", "<u2", "<u2", "u1"), (0, 8, 10, 12), strict=True)
    return [np.ndarray(count, dtype, memory, offset * room) for dtype, offset in layout]


class Events:
    """Events as the arrays `t` (int64 microseconds), `x`, `y` (from the top) and `p` (1 ON, 0 OFF).

    The last three are int32, so that `y * width + x` and `2 * p - 1` cannot wrap. `sensor` is
    (width, height), or None if it is unknown. `t, x, y, p = events` unpacks them, `len(events)`
    counts them, and a slice, mask or index array selects some, as in NumPy. A column can be written
    to or replaced: `events.t -= events.t[0]`.
    """

    # What the library gives stays in its compact form until a column is first asked for. From then
    # on the columns count, since they may be written to.
    __slots__ = ("_columns", "_packet", "_sensor", "_span")
    _columns: Sequence[NDArray[Any]]
    _packet: "Packet | None"
    _sensor: tuple[int, int] | None
    _span: tuple[tuple[int, int], list[int]] | None  # their window, and their first and last time

    def __init__(
        self,
        t: ArrayLike,
        x: ArrayLike,
        y: ArrayLike,
        p: ArrayLike,
        sensor: Sequence[int] | str | None = None,
    ) -> None:
        """`p` may also be bool, or -1 for OFF. Arrays of the right types are not copied."""
        columns = columns_of({"t": t, "x": x, "y": y, "p": p})
        self.sensor = sensor
        check_columns(columns, self.sensor)
        if len(columns[3]) and columns[3].min() < 0:
            columns[3] = columns[3] > 0
        self._columns, self._packet, self._span = _widened(columns), None, None

    @classmethod
    def from_array(cls, array: Any, sensor: Sequence[int] | str | None = None) -> "Events":
        """From a structured array or a dict with t, x, y and p, such as tonic's and its size."""
        t, x, y, p = columns_of(array)
        return cls(t, x, y, p, sensor)

    def to_array(self, dtype: DTypeLike = RECORD) -> NDArray[Any]:
        """A structured array, as tonic's transforms take it."""
        array = np.empty(len(self), dtype)
        for name, column in zip(FIELDS, self._views(), strict=True):
            array[name] = column
            if dtype is not RECORD and not np.array_equal(array[name], column):
                raise ValueError(f"{name} does not fit the type {array.dtype[name]}")
        return array

    def copy(self) -> "Events":
        """One with columns of its own. A slice shares its parent's."""
        columns = [np.array(column) for column in self._views()]
        return from_columns(columns, self.sensor, self._window())

    @property
    def dtype(self) -> NoReturn:
        """Only here to explain itself to those who pass an Events to a transform of tonic's."""
        raise AttributeError("an Events is not a structured array; its to_array() makes one")

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return self.to_array(dtype or RECORD)

    def _views(self) -> Sequence[NDArray[Any]]:
        """The columns as they are stored, only to be read."""
        packet = self._packet
        return self._columns if packet is None else _stored_columns(packet.peek(), packet.layout[1])

    def __iter__(self) -> Iterator[NDArray[Any]]:
        packet = self._packet
        if packet is not None:
            self._columns = _widened(_stored_columns(packet, packet.layout[1]))
            self._span, self._packet = (packet.header[:2], _ends(self._columns[0])), None
        return iter(self._columns)

    def _window(self) -> tuple[int, int] | None:
        """The span of time that they came for, unless their times have been changed since."""
        if self._packet is not None:
            return self._packet.header[:2]
        return self._span[0] if self._span and self._span[1] == _ends(self._columns[0]) else None

    @property
    def sensor(self) -> tuple[int, int] | None:
        return self._sensor

    @sensor.setter
    def sensor(self, size: Sequence[int] | str | None) -> None:
        self._sensor = sensor_of(size)

    @property
    def t(self) -> NDArray[np.int64]:
        return self["t"]

    @t.setter
    def t(self, values: ArrayLike) -> None:
        self["t"] = values

    @property
    def x(self) -> NDArray[np.int32]:
        return self["x"]

    @x.setter
    def x(self, values: ArrayLike) -> None:
        self["x"] = values

    @property
    def y(self) -> NDArray[np.int32]:
        return self["y"]

    @y.setter
    def y(self, values: ArrayLike) -> None:
        self["y"] = values

    @property
    def p(self) -> NDArray[np.int32]:
        return self["p"]

    @p.setter
    def p(self, values: ArrayLike) -> None:
        self["p"] = values

    @property
    def sensor_size(self) -> tuple[int, int, int] | None:
        """The sensor as tonic gives it: (width, height, 2)."""
        return self.sensor and (*self.sensor, 2)

    def __len__(self) -> int:
        packet = self._packet
        return len(self._columns[0]) if packet is None else max(packet.layout[1], 0)

    @overload
    def __getitem__(self, key: str) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, key: slice | NDArray[Any]) -> "Events": ...
    def __getitem__(self, key: str | slice | NDArray[Any]) -> "NDArray[Any] | Events":
        if isinstance(key, str):
            return dict(zip(FIELDS, self, strict=True))[key]
        if isinstance(key, int | np.integer):
            raise TypeError("select events by a slice, a mask or an index array, not by one number")
        return from_columns([column[key] for column in self], self.sensor)

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        if not isinstance(name, str) or name not in FIELDS:
            raise KeyError("only the columns t, x, y and p can be replaced")
        columns = columns_of(dict(zip(FIELDS, self, strict=True)) | {name: values})
        check_columns(columns, self.sensor)
        self._columns = _widened(columns)

    def between(self, start: int | None = None, end: int | None = None) -> "Events":
        """A copy of the events with start <= t < end, in microseconds of their own clock."""
        views = self._views()
        t = views[0]
        chosen = np.ones(len(t), bool) if start is None else t >= start
        if end is not None:
            chosen &= t < end
        indexes = np.flatnonzero(chosen)
        return from_columns([column[indexes] for column in views], self.sensor)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Events):
            return NotImplemented
        return all(map(np.array_equal, self._views(), other._views()))

    def __reduce__(self) -> tuple[Any, ...]:
        columns = [np.array(column) for column in self._views()]
        return from_columns, (columns, self.sensor, self._window())

    def __repr__(self) -> str:
        t = self._views()[0]
        span = f" from {t.min():,} to {t.max():,} us" if len(t) else ""
        sensor = " on a {}x{} sensor".format(*self.sensor) if self.sensor else ""
        return f"<{len(t):,} events{span}{sensor}>"

    def _repr_html_(self) -> str:
        from evloom.notebook import html_of

        return html_of(self)


def _ends(t: NDArray[Any]) -> list[int]:
    return [*t[:1].tolist(), *t[-1:].tolist()]


def _widened(columns: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    t, *rest = columns
    return [t.astype(np.int64, copy=False), *(c.astype(np.int32, copy=False) for c in rest)]


def from_columns(
    columns: Sequence[NDArray[Any]],
    sensor: tuple[int, int] | None,
    span: tuple[int, int] | None = None,
) -> Events:
    """Of columns that are known to be valid."""
    events = Events.__new__(Events)
    events._columns, events._packet, events._sensor = _widened(columns), None, sensor
    events._span = span and (span, _ends(columns[0]))
    return events


def from_packet(packet: "Packet", sensor: tuple[int, int]) -> Events:
    events = Events.__new__(Events)
    events._packet, events._sensor = packet, sensor
    return events
