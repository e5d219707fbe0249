"""merge and align, against a stable sort."""

import json
import os
import signal
import subprocess
from typing import Any

import numpy as np
import pytest
from cluster import eventually
from event_samples import HEIGHT, WIDTH, moving_blob
from program import Evloom
from recording_files import evt2_words
from subsampling import Events

SIZE = f"{WIDTH}x{HEIGHT}"
SECOND = 1_000_000


def stream(count: int, seed: int, gap: float, start: int = 0) -> Events:
    events = moving_blob(count, seed, gap)
    events["t"] += start - events["t"][0]
    return events


def readers(evloom: Evloom, streams: list[Events], batches: list[int]) -> dict[str, Any]:
    nodes = {}
    for name, events, batch in zip("abcd", streams, batches, strict=False):
        np.save(evloom.folder / f"{name}.npy", events)
        nodes[name] = {"type": "event_reader", "path": f"{name}.npy", "sensor": SIZE}
        nodes[name] |= {"batch": str(batch), "time_unit": "us"}
    return nodes


def merged(
    evloom: Evloom, streams: list[Events], *more: str, batches: list[int] | None = None
) -> tuple[Events, str]:
    nodes = readers(evloom, streams, batches or [500] * 4)
    edges = [f"{name} -> join.{name}" for name in nodes]
    graph = evloom.graph({"nodes": nodes | {"join": {"type": "merge"}}, "edges": edges})
    said = evloom("run", graph, "--tap", "join=out.npy", *more).stderr
    return np.load(evloom.folder / "out.npy"), said


def in_order(streams: list[Events]) -> list[Any]:
    events = np.concatenate(streams)
    return list(events[np.argsort(events["t"], kind="stable")].tolist())


@pytest.mark.parametrize("seed", range(8))
def test_merging_is_a_stable_sort_whatever_the_batches(evloom: Evloom, seed: int) -> None:
    random = np.random.default_rng(seed)
    streams = [
        stream(random.integers(1, 3000), seed * 4 + i, random.choice([0.3, 20, 30_000]), i % 2 * 99)
        for i in range(2 + seed % 3)
    ]
    batches = random.choice([1, 7, 300, 5000], 4).tolist()
    place = "processes" if seed == 5 else "threads"
    out, said = merged(evloom, streams, "--place", place, batches=batches)
    assert (out.tolist(), said) == (in_order(streams), "")


def test_side_by_side_and_an_empty_input(evloom: Evloom) -> None:
    streams = [stream(900, 0, 9), stream(900, 1, 9)[:0], stream(900, 2, 9)]
    out, _ = merged(evloom, streams, "join.layout=side_by_side")
    streams[2]["x"] += 2 * WIDTH
    assert out.tolist() == in_order(streams)
    said = evloom("check", "graph.json", "c.sensor=640x480", status=1).stderr
    assert "layout=side_by_side" in said


def test_clocks_that_differ(evloom: Evloom) -> None:
    a, b = stream(900, 0, 9), stream(900, 1, 9, start=3600 * SECOND)
    out, said = merged(evloom, [a, b])
    assert out.tolist() == in_order([a, b]) and "b begins 3600 s after a" in said
    assert merged(evloom, [a, b], "join.clock=shared")[1] == ""
    out, said = merged(evloom, [a, b], "join.clock=own")
    b["t"] -= 3600 * SECOND
    assert (out.tolist(), said) == (in_order([a, b]), "")


@pytest.mark.parametrize("at", [250, 499])
def test_a_stray_time_or_a_reset_holds_nothing_back(evloom: Evloom, at: int) -> None:
    a, b = stream(2000, 0, 50, SECOND), stream(2000, 1, 50, SECOND)
    faulty = a.copy()
    faulty["t"][at] += 500 * SECOND
    out, said = merged(evloom, [faulty, b])
    a["t"][at] = a["t"][at - 1]
    assert out.tolist() == in_order([a, b]) and "stray time" in said
    faulty = a.copy()
    faulty["t"][at:] -= SECOND
    out, said = merged(evloom, [faulty, b])
    assert out.tolist() == in_order([a, b]) and "the clock of a steps back" in said


def test_two_branches_of_one_source_of_which_one_is_nearly_silent(evloom: Evloom) -> None:
    events = stream(60_000, 0, 20)
    nodes = readers(evloom, [events], [20])
    nodes |= {"few": {"type": "subsample_random", "keep": 0.0005}, "join": {"type": "merge"}}
    graph = evloom.graph({"nodes": nodes, "edges": ["a -> few -> join.a", "a -> join.b"]})
    evloom("run", graph, "--tap", "join=out.npy", "--tap", "few=few.npy")
    few = np.load(evloom.folder / "few.npy")
    assert len(few) and np.load(evloom.folder / "out.npy").tolist() == in_order([few, events])


def test_aligned_windows_can_be_joined(evloom: Evloom) -> None:
    """b begins late, pauses while a goes on, and outlasts it across a long silence."""
    a = stream(3000, 0, 100, 7000)
    b = np.concatenate([stream(500, i, 40, t) for i, t in enumerate([60_000, 200_000, 3 * SECOND])])
    nodes = readers(evloom, [a, b], [400, 90])
    nodes["join"] = {"type": "align", "window": "25ms", "forget": "100ms"}
    nodes |= {name: {"type": "count_image"} for name in ("left", "right")}
    nodes["both"] = {"type": "feature_loss"}
    edges = ["a -> join.a", "b -> join.b", "join.a -> left", "join.b -> right"]
    graph = {"nodes": nodes, "edges": [*edges, "left -> both.features", "right -> both.target"]}
    evloom("run", evloom.graph(graph), "--tap", "left=left.npy", "--tap", "right=right.npy")
    for name, events in (("left", a), ("right", b)):
        expected = np.zeros(((b["t"][-1] - 7000) // 25_000 + 1, 1, 2, HEIGHT, WIDTH))
        where = ((events["t"] - 7000) // 25_000, 0, events["p"], events["y"], events["x"])
        np.add.at(expected, where, 1)
        assert np.array_equal(np.load(evloom.folder / f"{name}.npy"), expected)
    graph["edges"] = [edge.replace("join.b -> right", "b -> right") for edge in graph["edges"]]
    assert "an align node" in evloom("check", evloom.graph(graph), status=2).stderr


@pytest.mark.parametrize(
    "silence", ["no program", "no header", "no event", "after an event", "behind windows by count"]
)
def test_a_silent_live_camera_holds_no_other_up(evloom: Evloom, silence: str) -> None:
    events = stream(4000, 0, 50)
    heard = silence in ("after an event", "behind windows by count")
    nodes = readers(evloom, [events], [100])
    nodes["a"]["pace"] = 1
    nodes["b"] = {"type": "event_reader", "path": "-", "live": True, "sensor": SIZE}
    if silence == "no program":
        nodes["b"] = {"type": "zmq_source", "address": "ipc://b", "live": True, "sensor": SIZE}
    wait = "1000s" if silence == "after an event" else "300ms"
    nodes["join"] = {"type": "merge", "wait": wait, "clock": "shared"}
    nodes["save"] = {"type": "event_writer", "path": "-", "format": "csv"}
    graph = {"nodes": nodes, "edges": ["a -> join.a", "b -> join.b", "join -> save"]}
    if silence == "behind windows by count":
        nodes["cut"] = {"type": "window", "events": 1}
        graph["edges"] = ["a -> join.a", "b -> cut -> join.b", "join -> save"]
    out = evloom.folder / "out.csv"
    call = ["run", evloom.graph(graph), "--stats", "stats.json"]
    read, write = os.pipe()
    with (
        open(write, "wb", buffering=0) as camera,
        open(read, "rb") as source,
        evloom.start(*call, stdin=source, stdout=subprocess.PIPE) as run,
        out.open("wb", buffering=0) as kept,
    ):
        assert run.stdout
        if silence != "no header":
            camera.write(b"% evt 2.0\n% end\n")
        if heard:
            camera.write(evt2_words(events[:1], events["x"][:1])[0].tobytes())
        os.set_blocking(run.stdout.fileno(), False)

        def has_all() -> bool:
            kept.write(run.stdout.read() or b"")
            return out.read_text().count("\n") > len(events) + heard

        try:
            eventually(has_all)
        finally:
            run.send_signal(signal.SIGINT)
            run.wait()
    assert run.returncode == 0
    assert json.loads((evloom.folder / "stats.json").read_text())["nodes"]["join"]["dropped"] == 0


def test_a_camera_that_comes_late_joins_in(evloom: Evloom) -> None:
    early, late = stream(2000, 0, 50), stream(2000, 1, 50, start=SECOND // 2)
    nodes = readers(evloom, [early], [100])
    nodes["a"]["pace"] = 1
    nodes["b"] = {"type": "event_reader", "path": "-", "live": True, "sensor": SIZE}
    nodes["join"] = {"type": "merge", "wait": "200ms", "clock": "shared"}
    nodes["save"] = {"type": "event_writer", "path": "-", "format": "csv"}
    graph = evloom.graph({"nodes": nodes, "edges": ["a -> join.a", "b -> join.b", "join -> save"]})
    read, write = os.pipe()
    with (
        open(read, "rb") as source,
        evloom.start("run", graph, stdin=source, stdout=subprocess.PIPE) as run,
    ):
        assert run.stdout
        with open(write, "wb") as camera:
            first = [run.stdout.readline() for _ in range(1 + len(early))]
            camera.write(b"% evt 2.0\n% end\n" + evt2_words(late, late["x"])[0].tobytes())
        rows = np.loadtxt([*first[1:], *run.stdout], np.int64, delimiter=",")
    assert run.returncode == 0
    assert [tuple(row) for row in rows.tolist()] == in_order([early, late])
