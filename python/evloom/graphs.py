"""Running graphs from Python."""

import difflib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evloom._native import EvloomError, find_graph, graphs_folder
from evloom.events import Events
from evloom.feeding import Feed
from evloom.messages import BOX, Message
from evloom.running import Run
from evloom.settings import PathLike, Plugin, Stage, request_of, stages_of

Source = PathLike | Feed | Events | NDArray[Any]
TIMED_BOX = np.dtype([("t", "<i8"), *BOX.descr])


class _GraphFile:
    """A graph file, with nodes added by which a run is fed and read."""

    def __init__(self, name: PathLike) -> None:
        self.path, self.run = find_graph(os.fsencode(name)), Run()
        try:
            self.text = Path(self.path).read_text("utf-8-sig")
            self.graph: dict[str, Any] = json.loads(self.text)
            self.nodes: dict[str, Any] = self.graph["nodes"]
        except FileNotFoundError:
            shipped = [path.stem for path in Path(graphs_folder()).glob("*.json")]
            near = difflib.get_close_matches(os.fspath(name), shipped, 1)
            hint = f'; did you mean "{near[0]}"?' if near else ""
            raise EvloomError(f'there is no file or shipped graph "{name}"{hint}') from None
        except (OSError, ValueError) as cause:
            raise EvloomError(f"{self.path}: {cause}") from cause
        except (KeyError, TypeError):
            raise EvloomError(f'{self.path}: a graph needs "nodes"') from None

    def feed(self, name: str, feed: Feed | Events) -> None:
        """Replaces a node, and takes out the parameters that it alone uses."""
        if name not in self.nodes:
            raise EvloomError(f'there is no node "{name}" to feed, only {", ".join(self.nodes)}')
        removed = json.dumps(self.nodes[name])
        self.nodes[name] = {"type": self.run.add_feed(_as_feed(feed))}
        rest = json.dumps(self.graph)
        for parameter in list(self.graph.get("parameters", {})):
            if f"${{{parameter}}}" in removed and f"${{{parameter}}}" not in rest:
                del self.graph["parameters"][parameter]

    def read(self, name: str, way: str) -> None:
        """`way` is the start of an edge that leads to the reader."""
        reader = self.run.add_reader(name)
        self.nodes[reader] = {"type": reader}
        self.graph.setdefault("edges", []).append(f"{way} -> {reader}")

    def messages(
        self, settings: Mapping[str, object], plugins: Sequence[Plugin], threads: int | None
    ) -> Iterator[Message]:
        text = json.dumps(self.graph) if self.run.ends else self.text
        return self.run.messages([self.path], text, request_of(settings, plugins), threads)


def _as_feed(source: Any, sensor: Any = None) -> Feed:
    feed = source if isinstance(source, Feed) else Feed(source)
    return feed if sensor is None else Feed(feed.events, sensor)


def _is_path(source: Source) -> bool:
    return isinstance(source, str | bytes | os.PathLike)


def stream(
    graph: PathLike,
    *,
    read: str | Sequence[str] = (),
    feed: Mapping[str, Feed | Events] | None = None,
    plugins: Sequence[Plugin] = (),
    threads: int | None = None,
    **settings: object,
) -> Iterator[Message]:
    """Runs a graph file or a shipped graph as it is iterated, and yields what `read` sends.

    A name in `read` is NODE, for its first output, or NODE.PORT. Each feed takes the place of the
    source node that it names. `settings` are the NAME=VALUE arguments of `evloom run`. A plugin is
    a path or a subclass of Node. Leaving the loop early stops the run, which then leaves no file.
    """
    file = _GraphFile(graph)
    for name, source in (feed or {}).items():
        file.feed(name, source)
    for name in [read] if isinstance(read, str) else read:
        file.read(name, name)
    return file.messages(settings, plugins, threads)


def run(
    graph: PathLike,
    *,
    plugins: Sequence[Plugin] = (),
    threads: int | None = None,
    **settings: object,
) -> dict[str, float]:
    """Runs a graph to its end, as `evloom run` does, and returns its metrics."""
    file = _GraphFile(graph)
    list(file.messages(settings, plugins, threads))
    return file.run.metrics


def read(
    source: Source,
    *stages: Stage,
    plugins: Sequence[Plugin] = (),
    threads: int | None = None,
    seed: int = 0,
    **options: object,
) -> Iterator[Message]:
    """Passes a recording, a camera or a feed through stages, and yields what the last one sends.

    The stages are those of a Pipeline, and `options` those of the node event_reader. They run on
    threads of their own, a few messages ahead of the loop, in constant memory.
    """
    run = Run()
    if _is_path(source):
        first: dict[str, object] = {"type": "event_reader", "path": source}
    else:
        first = {"type": run.add_feed(_as_feed(source, options.pop("sensor", None)))}
    words, names, request = stages_of([first | options, *stages], {"seed": seed}, plugins)
    return run.messages([*words, run.add_reader(names[-1])], None, request, threads)


def detect(
    source: Source,
    output: PathLike | None = None,
    *,
    threads: int | None = None,
    **settings: object,
) -> NDArray[Any]:
    """Finds and tracks people (class 0) and vehicles (class 1), as `evloom detect` does.

    Returns records of t (the window's end), x, y, w, h, score, class, sample and track. `output`
    may name a file for the boxes, or a picture or video to draw them in. The settings are the
    command's, such as `confidence=0.6`, `classes="person"` and `track=False`.
    """
    file = _GraphFile(Path(graphs_folder(), "detect.json"))
    if _is_path(source):
        settings["input"] = source
    else:
        file.feed("camera", _as_feed(source, settings.pop("sensor", None)))
    edges = file.graph["edges"]
    (saving,) = (edge for edge in edges if edge.endswith(" -> save"))
    file.read("boxes", saving.removesuffix(" -> save"))
    if output is None:
        edges.remove(saving)
        del file.nodes["save"]
    parts = [np.zeros(0, TIMED_BOX)]
    for message in file.messages(settings | {"output": output}, (), threads):
        parts.append(np.zeros(len(message.data), TIMED_BOX))
        parts[-1]["t"] = message.t_end
        parts[-1][list(BOX.names or ())] = message.data
    return np.concatenate(parts)
