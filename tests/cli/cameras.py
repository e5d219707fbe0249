"""Stand-ins for live cameras, and graphs to point at them."""

import json
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
from program import Evloom
from recording_files import EVENT, HEIGHT, WIDTH, Array

PATIENCE = 60  # seconds; only a failing test waits so long


def evenly(first: int, last: int, gap: int = 100) -> Array:
    """Events from the time `first` up to `last`."""
    events = np.zeros(len(range(first, last, gap)), EVENT)
    events["t"] = np.arange(first, last, gap)
    rng = np.random.default_rng(first)
    for name, limit in (("x", WIDTH), ("y", HEIGHT), ("p", 2)):
        events[name] = rng.integers(0, limit, len(events))
    return events


def chain(evloom: Evloom, name: str = "graph.json", **nodes: dict[str, Any]) -> str:
    edges = [f"{upper} -> {lower}" for upper, lower in pairwise(nodes)]
    return evloom.graph({"nodes": nodes, "edges": edges}, name).name


def stats_of(evloom: Evloom) -> dict[str, Any]:
    stats: dict[str, Any] = json.loads((evloom.folder / "stats.json").read_text())
    return stats


@contextmanager
def running(
    evloom: Evloom, *arguments: object, status: int = 0, says: str = "", **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """A run beside the test, which must end by itself, in this way, after the block."""
    with evloom.start(*arguments, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
            stderr = process.communicate(timeout=PATIENCE)[1].decode()
        finally:
            process.kill()
    assert process.returncode == status, stderr
    assert says in stderr, stderr
    assert "Sanitizer" not in stderr, stderr


@contextmanager
def camera_server() -> Iterator[tuple[socket.socket, str]]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server, f"tcp://127.0.0.1:{server.getsockname()[1]}"


def free_port() -> int:
    with camera_server() as (server, _):
        return int(server.getsockname()[1])
