"""Stages that turn one sample's events into a result, on the caller's thread."""

from collections.abc import Sequence
from functools import partial
from random import getrandbits
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evloom._native import Chain, EvloomError, Packet
from evloom.events import from_packet, sensor_of
from evloom.failures import listen, raise_with_cause
from evloom.messages import BINNED, BOX, EVENTS, FLOAT, RECORDS, TENSOR, Kind
from evloom.packets import data_of, events_packet, records_packet
from evloom.settings import PathLike, Plugin, Stage, stages_of

PLACE = ("x", "y", "w", "h")


class Pipeline:
    """A callable from one sample's events to the last stage's result, for any thread or process.

    A stage is a node as a graph file has it, such as {"type": "voxel_grid", "bins": 5}; or as
    `evloom convert` takes it, "voxel_grid:bins=5"; or a subclass of Node.

    Unless a stage has a `window` or `events`, the sample is one window, and the result is an Events
    or one array, such as [C, H, W]. Otherwise it is a list of Events, or an array [T, C, H, W].

    Random stages draw anew on each call, from Python's `random`, which a DataLoader seeds for each
    worker and epoch. With a `seed`, every call draws what the command draws with that seed.
    `sensor` is for events that do not know theirs, or replaces it.
    """

    def __init__(
        self,
        *stages: Stage,
        sensor: Sequence[int] | str | None = None,
        seed: int | None = None,
        weights: PathLike | None = None,
        plugins: Sequence[Plugin] = (),
    ) -> None:
        self.stages, self.sensor, self.seed = stages, sensor_of(sensor), seed
        self.weights, self.plugins = weights, plugins
        self._notes: set[str] = set()
        # Chains that no thread is using: those without boxes, and those with.
        self._idle: tuple[list[Chain], list[Chain]] = ([self._new_chain(False)], [])

    def _new_chain(self, with_boxes: bool) -> Chain:
        ends = ["python_output", "python_boxes"] if with_boxes else ["python_output"]
        stages = ["python_labelled" if with_boxes else "python_input", *self.stages, *ends]
        settings = {"seed": self.seed, "weights": self.weights}
        words, _, request = stages_of(stages, settings, self.plugins)
        try:
            chain = Chain(words, request, partial(_listen, self._notes))
        except EvloomError as error:
            raise_with_cause(error)
        if with_boxes and not chain.whole:
            raise ValueError("boxes belong to a whole sample, so no stage may have a window")
        return chain

    @overload
    def __call__(self, events: Any) -> Any: ...
    @overload
    def __call__(self, events: Any, boxes: ArrayLike) -> tuple[Any, NDArray[Any]]: ...
    def __call__(self, events: Any, boxes: ArrayLike | None = None) -> Any:
        """`events` is an Events, or a structured array or dict with t, x, y and p.

        With `boxes` it returns (result, boxes): those that are still in view, in the result's
        pixels. They are rows that begin with x, y, w, h, or records with those fields.
        """
        packet = events_packet(events, self.sensor)
        labels = None if boxes is None else _boxes_packet(np.asarray(boxes))
        idle = self._idle[labels is not None]
        try:
            chain = idle.pop()
        except IndexError:
            chain = self._new_chain(labels is not None)
        try:
            results = chain.call(packet, labels, getrandbits(62) if self.seed is None else 0)
        except EvloomError as error:
            raise_with_cause(error)
        finally:
            idle.append(chain)
        if boxes is not None:
            return _one_window(results[0]), _moved(np.asarray(boxes), data_of(results[-1]))
        if not chain.whole:
            return _windows(results)
        return _one_window(results[0]) if len(results) == 1 else [*map(_one_window, results)]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": ([], [])}

    def __repr__(self) -> str:
        return f"Pipeline({', '.join(map(repr, self.stages))})"


def _listen(notes: set[str], what: str, text: str, value: float) -> None:
    """Nodes may start anew for each sample, but their notes are worth hearing only once."""
    if text not in notes:
        listen(what, text, value)
    if what == "news" and len(notes) < 100:
        notes.add(text)


def _one_window(packet: Packet) -> Any:
    """Without the axis of the batch. The two usual results take a short way."""
    kind, count, width, height, channels, _ = packet.layout
    if kind == EVENTS:
        return from_packet(packet, (width, height))
    if kind == TENSOR and count == 1:
        strides = (4, 4 * channels * width, 4 * channels)
        return np.ndarray((channels, height, width), FLOAT, np.asarray(packet), 0, strides)
    data = data_of(packet)
    return data if kind in RECORDS else data.squeeze(int(kind in BINNED))


def _windows(packets: list[Packet]) -> Any:
    """An entry for each window, even of a long silence."""
    kind, count, *_ = packets[0].layout
    if kind == EVENTS or kind in RECORDS:
        return [data_of(packet) for packet in packets for _ in range(packet.header[3])]
    stack = data_of(packets[0]).swapaxes(0, int(kind in BINNED))
    return stack[: max(count, 0)]


def _boxes_packet(boxes: NDArray[Any]) -> Packet:
    """Each carries its row's number as its track, by which it is known afterwards."""
    if not boxes.dtype.names and boxes.size and (boxes.ndim != 2 or boxes.shape[1] < 4):
        raise ValueError(f"boxes are rows that begin with x, y, w, h, not the shape {boxes.shape}")
    records = np.zeros(len(boxes), BOX)
    for column, name in enumerate(PLACE if boxes.size else ()):
        records[name] = boxes[name] if boxes.dtype.names else boxes[:, column]
    records["track"] = np.arange(len(boxes))
    return records_packet(records, Kind.BOXES)


def _moved(boxes: NDArray[Any], records: NDArray[Any]) -> NDArray[Any]:
    moved = boxes[records["track"]]
    if names := moved.dtype.names:
        whole = [name for name in PLACE if moved.dtype[name].kind in "iu"]
        if whole:
            moved = moved.astype([(n, FLOAT if n in whole else moved.dtype[n]) for n in names])
    elif moved.dtype.kind in "iu":
        moved = moved.astype(np.float32)
    for column, name in enumerate(PLACE if moved.size else ()):
        moved[name if boxes.dtype.names else np.s_[:, column]] = records[name]
    return moved
