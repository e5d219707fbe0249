"""Data sets for PyTorch's DataLoader. They need no PyTorch themselves."""

import operator
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evloom._native import Chain, Packet
from evloom.failures import listen
from evloom.messages import stream_from
from evloom.packets import data_of
from evloom.settings import PathLike, stages_of


class _Listener:
    """What opening a data set has to say is said once, and not again in every worker."""

    quiet = False

    def __call__(self, what: str, text: str, value: float) -> None:
        if not self.quiet:
            listen(what, text, value)


class _Sample(tuple[Any, int]):
    """A pair with a type of its own, by which PyTorch's default_collate knows it."""

    __slots__ = ()


class _Dataset:
    """The items of a source node, by number."""

    classes: tuple[str, ...]
    sensor: tuple[int, int]

    def __init__(self, source: dict[str, object], path: PathLike) -> None:
        self._source = source | {"path": os.path.abspath(path) if os.path.exists(path) else path}
        self._process = os.getpid()
        chain, self._count, fields = self._open(quiet=False)
        self._idle = [chain]
        stream = stream_from(fields)
        self.classes, self.sensor = stream.classes, (stream.width, stream.height)
        self._source["sensor"] = self.sensor  # which a worker then need not look for

    def _open(self, quiet: bool) -> tuple[Chain, int, tuple[Any, ...]]:
        words, _, request = stages_of([self._source, "python_output", "python_boxes"], {})
        listener = _Listener()
        listener.quiet = quiet
        chain = Chain(words, request, listener)
        count, fields = chain.open()
        listener.quiet = False
        return chain, count, fields

    def _item(self, index: int) -> list[Packet]:
        index = operator.index(index)
        if not -self._count <= index < self._count:
            raise IndexError(f"the data set has {self._count} items, and so no item {index}")
        if self._process != os.getpid():
            self._process, self._idle = os.getpid(), []
            if "torch" in sys.modules:
                from evloom.batches import register

                register(_Sample)
        try:
            chain = self._idle.pop()
        except IndexError:
            chain, count, _ = self._open(quiet=True)
            if count != self._count:
                raise RuntimeError(
                    f"{self._source['path']} has changed since it was opened"
                ) from None
        try:
            return chain.item(index % self._count)
        finally:
            self._idle.append(chain)

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        source, size = self._source, "{}x{}".format(*self.sensor)
        return (
            f"<{type(self).__name__} of {self._count:,} items on a {size} sensor, with "
            f"{len(self.classes)} classes: {source['split']} of {source['path']}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}


class ClassDataset(_Dataset):
    """Recordings with their classes, as (transform(events), class number).

    `path` is a folder of class folders, as N-MNIST, N-Cars and N-Caltech101 have; DVS-Gesture's
    folder; or "simulated". `split` is train, val, test or all, as `classify_train` divides them:
    without a val folder, `holdout=0.1` of train is val. Further options are class_samples'.
    `classes` has the names, and `sensor` is (width, height).
    """

    def __init__(
        self,
        path: PathLike,
        split: str = "train",
        transform: Callable[[Any], Any] | None = None,
        **options: object,
    ) -> None:
        super().__init__({"type": "class_samples", "split": split, **options}, path)
        self.transform = transform

    def __getitem__(self, index: int) -> tuple[Any, int]:
        events, label = map(data_of, self._item(index))
        data = self.transform(events) if self.transform else events
        return _Sample((data, int(label["class"][0])))


class BoxDataset(_Dataset):
    """Labelled windows of events, as transform(events, boxes), which gives (data, boxes).

    Boxes are float32 rows of x, y, w, h and class, where x and y are the top left corner. `path` is
    any layout that the node data_set reads, and further options are its own, such as `window`.
    `classes` has the names, and `sensor` is (width, height).
    """

    def __init__(
        self,
        path: PathLike,
        split: str = "train",
        transform: Callable[[Any, NDArray[np.float32]], tuple[Any, Any]] | None = None,
        **options: object,
    ) -> None:
        super().__init__({"type": "data_set", "split": split, **options}, path)
        self.transform = transform

    def __getitem__(self, index: int) -> tuple[Any, NDArray[np.float32]]:
        events, labels = map(data_of, self._item(index))
        columns = [labels[name] for name in ("x", "y", "w", "h", "class")]
        boxes = np.stack(columns, 1).astype(np.float32)
        return self.transform(events, boxes) if self.transform else (events, boxes)

    @staticmethod
    def collate(items: Sequence[tuple[Any, Any]]) -> tuple[Any, list[Any]]:
        """A DataLoader's collate_fn: one tensor of the data, and a list of each item's boxes."""
        import torch

        from evloom.batches import stack

        return stack([data for data, _ in items]), [torch.as_tensor(boxes) for _, boxes in items]
