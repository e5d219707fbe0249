"""The library itself; its source is python/native. Only the package's own modules call this."""

import os
from collections.abc import Callable
from typing import Any

_Path = str | bytes | os.PathLike[str]
_Request = tuple[list[str], list[str], list[NodeType]]  # settings, plugins' paths, further types
_Listener = Callable[[str, str, float], None]  # "warning", "news", "metric" or "failure"

VERSION: str

class EvloomError(RuntimeError): ...

class Packet:
    """A message. np.asarray() gives its bytes, which are the caller's to change."""

    layout: tuple[int, int, int, int, int, int]  # kind, count or -1, width, height, channels, bins
    header: tuple[int, int, int, int, int, int]  # t_start, t_end, window, windows, sample, flags
    def span(self, t_start: int, t_end: int, /) -> None:
        """Gives events this span, if it holds their own."""
    def peek(self) -> Packet:
        """The same bytes, never copied, and only to be read."""
    def fit(self, width: int, height: int, /) -> Packet | None:
        """The same events on this grid if they fit it, or with 0 on the least that they do."""

def pack_events(t: Any, x: Any, y: Any, p: Any, width: int, height: int, /) -> Packet | None:
    """None unless all are valid. A width of 0 takes the least grid that holds them."""

def new_packet(
    kind: int, count: int, width: int, height: int, channels: int, bins: int, /
) -> Packet: ...

class NodeType:
    def __new__(
        cls,
        name: str,
        about: str,
        inputs: list[tuple[str, int, bool]],
        outputs: list[tuple[str, int, bool]],
        options: list[tuple[str, int, str | None, str, float, float, str | None, bool]],
        traits: int,
        has_backward: bool,
        factory: Callable[[Handle, list[Any]], object],
        /,
    ) -> NodeType: ...

class Handle:
    """The services of node.h."""

    def warn(self, text: str, /) -> None: ...
    def metric(self, name: str | None, value: float, /) -> None:
        """Without a name, adds to the loss."""
    def facts(self) -> tuple[int, int, int, int, int, int]:
        """Seed, step, whether backward follows and it learns, version, whether it validates."""
    def go_live(self) -> None: ...
    def saved(self) -> bytes | None: ...
    def declare(
        self, name: str, shape: tuple[int, ...], start: Packet, statistic: bool, /
    ) -> int: ...
    def read(self, parameter: int, /) -> Packet: ...
    def update(self, parameter: int, values: Packet, statistic: bool, /) -> None: ...

class Chain:
    """Stages on the caller's thread. Its methods give the results, and then any boxes."""

    whole: bool
    def __new__(cls, stages: list[str], request: _Request, listener: _Listener, /) -> Chain: ...
    def call(self, events: Packet, boxes: Packet | None, sample: int, /) -> list[Packet]: ...
    def load(self, path: _Path, /) -> list[Packet]: ...
    def open(self) -> tuple[int, tuple[Any, ...]]: ...
    def item(self, index: int, /) -> list[Packet]: ...

class Graph:
    """From a graph file's path and its text, or without a text from a chain's stages."""

    def __new__(
        cls,
        words: list[str],
        text: str | None,
        request: _Request,
        threads: int,
        listener: _Listener,
        /,
    ) -> Graph: ...
    def execute(self) -> None: ...
    def stop(self, signal: int, /) -> None:
        """As that signal stops the command, or with 0 at once."""

def find_graph(name: bytes, /) -> str: ...
def graphs_folder() -> str: ...
def run_command(words: list[str], /) -> int: ...
