"""The two ways to run a graph from Python."""

import json
import os
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from evloom.feeding import Feed
from evloom.running import EvloomError, Message, find_program, run

PathLike = str | os.PathLike[str]


def _text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _arguments(
    settings: Mapping[str, object], plugins: Sequence[PathLike], threads: int | None
) -> list[str]:
    flags = [f"--plugin={plugin}" for plugin in plugins]
    flags += [f"--threads={threads}"] if threads else []
    return [*flags, *(f"{name}={_text(value)}" for name, value in settings.items())]


def _find(graph: PathLike) -> Path:
    """The file itself, or the shipped graph of that name."""
    if os.path.isfile(graph):
        return Path(graph)
    done = subprocess.run([find_program(), "graphs", "--", graph], capture_output=True, check=False)
    if done.returncode:
        raise EvloomError(done.stderr.decode(errors="replace").strip())
    return Path(os.fsdecode(done.stdout.removesuffix(b"\n")))


def _load(path: Path) -> dict[str, Any]:
    """A graph file, changed so that it runs from any folder."""
    try:
        graph: dict[str, Any] = json.loads(path.read_bytes())
    except ValueError as cause:
        raise EvloomError(f"{path}: {cause}") from cause
    folder = path.resolve().parent

    def beside(name: str) -> str:
        return name if name.startswith("${") else str(folder / name)

    graph["plugins"] = [beside(plugin) for plugin in graph.get("plugins", [])]
    for node in graph.setdefault("nodes", {}).values():
        for key in {"include", "script"} & node.keys():
            # An include that is not there may be one of evloom's own.
            if key == "script" or (folder / node[key]).exists():
                node[key] = beside(node[key])
    return graph


def _remove_source(graph: dict[str, Any], name: str) -> None:
    """Takes out a node, and the parameters that it alone uses."""
    if name not in graph["nodes"]:
        raise EvloomError(f'there is no node "{name}" to feed, only {", ".join(graph["nodes"])}')
    removed = json.dumps(graph["nodes"].pop(name))
    rest = json.dumps(graph)
    for parameter in list(graph.get("parameters", {})):
        if f"${{{parameter}}}" in removed and f"${{{parameter}}}" not in rest:
            del graph["parameters"][parameter]


def stream(
    graph: PathLike,
    *,
    read: str | Sequence[str] = (),
    feed: Mapping[str, Feed] | None = None,
    plugins: Sequence[PathLike] = (),
    threads: int | None = None,
    **settings: object,
) -> Iterator[Message]:
    """Runs a graph file or a shipped graph as it is iterated, and yields what `read` sends.

    A name in `read` is NODE, for its first output, or NODE.PORT. Each Feed takes the place of the
    source node that it names. `settings` are the NAME=VALUE arguments of `evloom run`.
    """
    loaded = _load(_find(graph))
    for name in feed or {}:
        _remove_source(loaded, name)
    reads = [read] if isinstance(read, str) else read
    return run(loaded, reads, feed or {}, _arguments(settings, plugins, threads))


def read(
    source: PathLike | Feed,
    *stages: Mapping[str, object] | str,
    plugins: Sequence[PathLike] = (),
    threads: int | None = None,
    seed: int = 0,
    **options: object,
) -> Iterator[Message]:
    """Passes a recording or a Feed through stages, and yields what the last one sends.

    A stage is a node as a graph file has it, such as {"type": "voxel_grid", "window": "20ms"},
    or only its type. `options` are those of the node event_reader.
    """
    feeds = {"source": source} if isinstance(source, Feed) else {}
    first = {"type": "event_reader", **({} if feeds else {"path": source}), **options}
    nodes: dict[str, Mapping[str, object]] = {"source": first}
    for i, stage in enumerate(stages, 1):
        nodes[f"stage{i}"] = {"type": stage} if isinstance(stage, str) else stage
    graph: dict[str, Any] = {"nodes": {}, "edges": [" -> ".join(nodes)] if stages else []}
    # As arguments, values stay as they are and paths are relative to the working folder.
    settings: dict[str, object] = {"seed": seed}
    for name, node in nodes.items():
        graph["nodes"][name] = {"type": node.get("type")}
        settings |= {f"{name}.{key}": value for key, value in node.items() if key != "type"}
    return run(graph, list(nodes)[-1:], feeds, _arguments(settings, plugins, threads))
