"""The jobs of bench_subsampling.py, as other tools do them."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from itertools import pairwise
from typing import Any

import dv_processing as dv
import eventcv
import faery
import numpy as np
import tonic.transforms as tonic
from numpy.typing import NDArray

Array = NDArray[Any]
Call = Callable[[], object]
Peers = dict[str, tuple[Call, int]]  # each with the events that it handles
BATCH = 1 << 16  # NumPy is fastest on pieces that stay in the cache
FEW = 20_000  # for tonic's loops in Python
WINDOW_US, TAU_US, BINS, SLICES = 50_000, 30_000, 9, 3


class Jobs:
    """Each tool gets the events beforehand, in the form that suits it."""

    def __init__(self, events: Array, width: int, height: int) -> None:
        self.width, self.height, self.count = width, height, len(events)
        self.columns = [np.ascontiguousarray(events[name]) for name in "txyp"]
        self.tonic = events.astype([("t", "<i8"), ("x", "<i2"), ("y", "<i2"), ("p", "<i2")])
        self.faery = faery.events_stream_from_array(
            events.view(faery.EVENTS_DTYPE), (width, height)
        )
        self.dv = dv.EventStore()
        for t, x, y, p in events[: 1 << 19].tolist():
            self.dv.push_back(t, x, y, bool(p))
        self.surface = self.planes(2)
        t = self.columns[0]
        self.edges = np.searchsorted(t, np.arange(t[0], t[-1] + WINDOW_US + 1, WINDOW_US))
        table = np.stack([events[name].astype(np.int64) for name in "xytp"], 1)
        wrap = partial(eventcv.from_numpy, time_unit="us", sensor_size=(width, height))
        self.eventcv = wrap(table)
        self.eventcv_windows = [wrap(table[a:b]) for a, b in pairwise(self.edges) if b > a]

    def select(self, test: Callable[..., Array]) -> tuple[Call, int]:
        def run() -> None:
            for first in range(0, self.count, BATCH):
                batch = [column[first : first + BATCH] for column in self.columns]
                chosen = np.flatnonzero(test(*batch))
                for column in batch:
                    column.take(chosen, mode="clip")

        return run, self.count

    def by_dv(self, make: Callable[[], Any]) -> tuple[Call, int]:
        def run() -> None:
            tool = make()
            tool.accept(self.dv)
            tool.generateEvents()

        return run, len(self.dv)

    def by_eventcv(self, method: str, *arguments: object, **options: object) -> tuple[Call, int]:
        return partial(getattr(self.eventcv, method), *arguments, **options), self.count

    def each_by_eventcv(self, method: str, **options: object) -> tuple[Call, int]:
        def run() -> None:
            for window in self.eventcv_windows:
                getattr(window, method)(**options)

        return run, self.count

    def by_faery(self, stream: Any) -> tuple[Call, int]:
        return lambda: list(stream), self.count

    def by_tonic(self, transform: Any, count: int | None = None) -> tuple[Call, int]:
        return partial(transform, self.tonic[:count]), len(self.tonic[:count])

    def windows(self) -> Iterator[list[Array]]:
        for start, end in pairwise(self.edges):
            if end > start:
                yield [column[start:end] for column in self.columns]

    def each_window(self, draw: Callable[..., object]) -> tuple[Call, int]:
        def run() -> None:
            for window in self.windows():
                draw(*window)

        return run, self.count

    def each_by_tonic(self, transform: Any) -> tuple[Call, int]:
        def run() -> None:
            for start, end in pairwise(self.edges):
                if end > start:
                    transform(self.tonic[start:end])

        return run, self.count

    def copying(self) -> tuple[Call, int]:
        copies = [np.ones_like(column) for column in self.columns]
        return lambda: list(map(np.copyto, copies, self.columns)), self.count

    def event_count(self) -> None:
        """Cells of 3x4 with a step of 9."""
        _, x, y, p = self.columns
        cell = y.astype(np.int32) // 4 * self.width + x // 3
        order = np.argsort(cell, kind="stable")
        cell, sign = cell[order], p[order].astype(np.int32) * 2 - 1
        sums = np.cumsum(sign)
        first = np.flatnonzero(np.diff(cell, prepend=-1))
        sums -= np.repeat(sums[first] - sign[first], np.diff(first, append=len(cell)))
        hits = np.flatnonzero(sums % 9 == 0)
        emits = (np.diff(cell[hits], prepend=-1) != 0) | (np.diff(sign[hits], prepend=0) == 0)
        chosen = np.sort(order[hits[emits]])
        for column in self.columns:
            column.take(chosen)

    def hot_pixels(self) -> None:
        def pixel(x: Array, y: Array) -> Array:
            return y.astype(np.intp) * self.width + x

        t, x, y, _ = self.columns
        counts = np.bincount(pixel(x, y), minlength=self.width * self.height)
        calm = counts < 100 + 200e-6 * (t[-1] - t[0])
        self.select(lambda t, x, y, p: calm.take(pixel(x, y)))[0]()

    def cells(self, plane: Array, x: Array, y: Array) -> Array:
        return (plane.astype(np.intp) * self.height + y) * self.width + x

    def planes(self, count: int) -> Array:
        return np.zeros(count * self.height * self.width, np.float32)

    def count_image(self, t: Array, x: Array, y: Array, p: Array) -> None:
        np.add.at(self.planes(2), self.cells(p, x, y), np.float32(1))

    def time_surface(self, t: Array, x: Array, y: Array, p: Array) -> None:
        self.surface = self.surface * np.float32(np.exp(-WINDOW_US / TAU_US))
        self.surface[self.cells(p, x, y)] = np.exp((t - t[-1]).astype(np.float32) / TAU_US)

    def shares(self, t: Array, bins: int) -> tuple[Array, Array]:
        position = (t - t[0]).astype(np.float32) * np.float32((bins - 1) / max(t[-1] - t[0], 1))
        early = np.minimum(position.astype(np.int32), bins - 2)
        return early, position - early.astype(np.float32)

    def voxel_grid(self, t: Array, x: Array, y: Array, p: Array) -> None:
        early, late = self.shares(t, BINS)
        grid, cells = self.planes(2 * BINS), self.cells(p * BINS + early, x, y)
        np.add.at(grid, cells, 1 - late)
        np.add.at(grid, cells + self.height * self.width, late)

    def event_volume(self, t: Array, x: Array, y: Array, p: Array) -> None:
        early, late = self.shares(t, SLICES)
        volume, cells = self.planes(SLICES), self.cells(early, x, y)
        sign = p.astype(np.float32) * 2 - 1
        np.add.at(volume, cells, sign * (1 - late))
        np.add.at(volume, cells + self.height * self.width, sign * late)
        active = np.flatnonzero(volume != 0)
        values = volume[active]
        volume[active] = (values - values.mean()) / values.std()

    def thinning(self) -> dict[str, Peers]:
        """The peers of each stage."""
        width, height, t = self.width, self.height, self.columns[0]
        size, generator = (width, height, 2), np.random.default_rng(0)
        lattice = np.zeros((height, width), np.uint8)
        lattice[::4, ::3] = 1
        left, top, across, down = width // 4, height // 4, width // 2, height // 2
        third = (t[-1] - t[0]) // 3
        within = timedelta(milliseconds=2)
        counter = tonic.EventDownsampling(size, (width // 3, height // 4), "integrator", 1, 1)
        return {
            "subsample_spatial:rx=3,ry=4": {
                "NumPy": self.select(lambda t, x, y, p: (x // 3 * 3 == x) & (y & 3 == 0)),
                "dv": self.by_dv(partial(dv.EventMaskFilter, lattice)),
                "faery": self.by_faery(self.faery.mask(lattice.astype(bool))),
                "EventCV": self.by_eventcv("mask", lattice.astype(bool)),
            },
            "subsample_temporal:ratio=10": {
                "NumPy": self.select(
                    lambda u, x, y, p: (q := u - t[0]) - q // 10_000 * 10_000 < 1000
                )
            },
            "subsample_random:keep=0.1": {
                "NumPy": self.select(lambda t, x, y, p: generator.random(len(t), np.float32) < 0.1),
                "tonic": self.by_tonic(tonic.DropEvent(0.9)),
                "EventCV": self.by_eventcv("event_drop", 0.9),
            },
            "subsample_count:rx=3,ry=4,threshold=0.75": {
                "NumPy": (self.event_count, self.count),
                "tonic": self.by_tonic(counter, 10 * FEW),
            },
            f"crop:x={left},y={top},width={across},height={down}": {
                "NumPy": self.select(lambda t, x, y, p: (x - left < across) & (y - top < down)),
                "dv": self.by_dv(partial(dv.EventRegionFilter, (left, top, across, down))),
                "faery": self.by_faery(self.faery.crop(left, left + across, top, top + down)),
                "tonic": self.by_tonic(tonic.CenterCrop(size, (across, down))),
                "EventCV": self.by_eventcv("crop", left, top, across, down),
            },
            f"time_range:start={third}us,end={2 * third}us": {
                "NumPy": self.select(
                    lambda u, x, y, p: (u >= t[0] + third) & (u < t[0] + 2 * third)
                ),
                "tonic": self.by_tonic(tonic.CropTime(t[0] + third, t[0] + 2 * third)),
                "EventCV": self.by_eventcv(
                    "time_window", t0_us=t[0] + third, t1_us=t[0] + 2 * third
                ),
            },
            "polarity": {
                "NumPy": self.select(lambda t, x, y, p: p.view(bool)),
                "dv": self.by_dv(partial(dv.EventPolarityFilter, True)),
                "faery": self.by_faery(self.faery.remove_off_events()),
                "EventCV": self.by_eventcv("filter_polarity", True),
            },
            "hot_pixels": {
                "NumPy": (self.hot_pixels, self.count),
                "EventCV": self.by_eventcv("hot_pixel_filter"),
            },
            "background_activity": {
                "dv": self.by_dv(
                    partial(dv.noise.BackgroundActivityNoiseFilter, (width, height), within)
                ),
                "tonic": self.by_tonic(tonic.Denoise(2000), FEW),
                "EventCV": self.by_eventcv("background_activity_filter", 2000),
            },
        }

    def representing(self) -> dict[str, Peers]:
        size = (self.width, self.height, 2)
        return {
            "count_image": {
                "NumPy": self.each_window(self.count_image),
                "tonic": self.each_by_tonic(tonic.ToImage(size)),
                "EventCV": self.each_by_eventcv("flatten"),
            },
            "time_surface": {
                "NumPy": self.each_window(self.time_surface),
                "EventCV": self.each_by_eventcv("tsurf", tau_us=TAU_US),
            },
            "voxel_grid": {
                "NumPy": self.each_window(self.voxel_grid),
                "tonic": self.each_by_tonic(tonic.ToVoxelGrid(size, BINS)),
                "EventCV": self.each_by_eventcv("voxel", bins=BINS, window_us=WINDOW_US),
            },
            "event_volume": {"NumPy": self.each_window(self.event_volume)},
        }
