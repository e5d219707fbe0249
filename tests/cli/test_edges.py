"""Edges that drop, replicas, and messages in shared memory."""

import json
import resource
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from cluster import cluster
from evloom.wire import Type
from program import ROOT, Evloom, build_plugin
from test_runtime import (
    Node,
    Rig,
    await_flow,
    chain,
    children,
    dense_window,
    only_processes,
    only_threads,
    relay,
    rig,
    sink,
    source,
    thread_names,
)

__all__ = ["rig"]


def stateless(**options: object) -> Node:
    return {"type": "probe_stateless", **options}


def run_with_stats(rig: Rig, call: list[object]) -> tuple[list[list[str]], Any]:
    """The words of each line that the sink printed, and the stats."""
    result = rig.evloom(*call, "--threads", 8, "--stats", "stats.json")
    stats = json.loads((rig.evloom.folder / "stats.json").read_text())
    return [line.split() for line in result.stdout.splitlines()], stats


# ---- The transport ----


@pytest.mark.parametrize(("kind", "credits"), [("tensor", 40), ("frame", 10), ("events", 1)])
def test_every_message_and_credit_crosses_zeromq(rig: Rig, kind: str, credits: int) -> None:
    spy = build_plugin(rig.evloom.folder / "spy.so", ROOT / "tests/runtime/zmq_spy.c")
    env = {"LD_PRELOAD": str(spy), "ZMQ_SPY": "sent", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    call = chain(rig, source(kind=kind, windows=40, size="64x64"), relay(), sink())
    rig.evloom(*call, env=env)
    packets = np.loadtxt(rig.evloom.folder / "sent", int)
    on_each_edge = {Type.STREAM: 1, Type.MESSAGE: 40, Type.CREDIT: credits, Type.END: 2}
    assert Counter(packets[:, 0]) == {type: 2 * count for type, count in on_each_edge.items()}
    if rig.place == "processes":  # an envelope, and the buffer's place and size
        assert set(packets[packets[:, 0] == Type.MESSAGE, 1]) == {96 + 16}


# ---- Dropping ----


def overloaded(rig: Rig, live: bool, **middle: object) -> tuple[list[list[str]], Any]:
    nodes = {
        "first": source(windows=60, live=live, pause="500us"),
        "slow": stateless(pause="20ms" if live else "2ms", **middle),
        "last": sink(),
    }
    return run_with_stats(rig, rig.call(nodes, ["first ~> slow.a", "slow -> last.a"]))


@pytest.mark.parametrize("replicas", [1, 2])
def test_each_dropped_window_leaves_a_marker_and_is_counted(rig: Rig, replicas: int) -> None:
    lines, stats = overloaded(rig, live=True, replicas=replicas)
    assert [(int(line[1]), int(line[3])) for line in lines] == [(w, 1000 * w) for w in range(60)]
    markers = sum(line[-1] == "blank" for line in lines)
    assert 0 < markers == stats["nodes"]["first"]["dropped"] <= 60 - 2 * replicas


def test_what_is_not_live_never_drops(rig: Rig) -> None:
    lines, stats = overloaded(rig, live=False)
    assert [line[-1] for line in lines] == ["own"] * 60
    assert stats["nodes"]["first"]["dropped"] == 0


def test_a_live_stream_loses_nothing_on_plain_edges(rig: Rig) -> None:
    call = chain(rig, source(windows=30, live=True), relay(), sink(pause="1ms"))
    assert [line[-1] for line in run_with_stats(rig, call)[0]] == ["own"] * 30


def test_a_join_stays_in_step_when_both_branches_drop(rig: Rig) -> None:
    nodes = {
        "first": source(windows=200, live=True, pause="200us"),
        "on": relay(),
        "slow": relay(pause="3ms"),
        "last": sink(),
    }
    call = rig.call(nodes, ["first -> on ~> slow -> last.a", "on ~> last.b"])
    lines, stats = run_with_stats(rig, call)
    assert [(int(line[1]), int(line[5])) for line in lines] == [(w, w) for w in range(200)]
    assert stats["nodes"]["on"]["dropped"] == sum(line[-1] != "shared" for line in lines) > 0


def test_a_reset_that_was_dropped_passes_to_the_next_window(rig: Rig) -> None:
    nodes = {
        "first": source(windows=600, live=True, pause="1ms", reset_at=3),
        "slow": stateless(pause="100ms"),
        "last": sink(),
    }
    lines, stats = run_with_stats(rig, rig.call(nodes, ["first ~> slow.a", "slow -> last.a"]))
    passed = [int(line[1]) for line in lines[3:] if line[-1] != "blank"]
    assert stats["metrics"]["reset_at"] == passed[0]


def test_thousands_of_markers_keep_their_order(rig: Rig) -> None:
    nodes = {"first": source(windows=3000, live=True), "slow": stateless(pause="30ms")}
    call = rig.call(nodes | {"last": sink()}, ["first ~> slow.a", "slow -> last.a"])
    assert [int(line[1]) for line in run_with_stats(rig, call)[0]] == list(range(3000))


def test_windows_are_dropped_on_the_way_to_another_host(tmp_path: Path, probes: Path) -> None:
    nodes = {
        "first": source(windows=60, live=True, pause="500us"),
        "slow": stateless(pause="20ms"),
        "last": sink(),
    }
    with cluster(tmp_path, "loopback") as hosts:
        hosts.write("graph.json", {"nodes": nodes, "edges": ["first ~> slow.a", "slow -> last.a"]})
        hosts.place("first", "slow")
        hosts.start_all("graph.json", "--plugin", probes, "--stats", "stats.json")
        hosts.finish()
        lines = [line.split() for line in hosts.printed("one").splitlines()]
    stats = json.loads((tmp_path / "one" / "stats.json").read_text())
    assert [int(line[1]) for line in lines] == list(range(60))
    assert 0 < sum(line[-1] == "blank" for line in lines) == stats["nodes"]["first"]["dropped"]


def test_only_windows_can_be_dropped(evloom: Evloom) -> None:
    nodes = {
        "camera": {"type": "event_reader", "path": "in.raw"},
        "save": {"type": "event_writer", "path": "out.raw"},
    }
    result = evloom("check", evloom.graph({"nodes": nodes, "edges": ["camera ~> save"]}), status=2)
    assert "~> drops only whole windows, and what camera sends" in result.stderr


# ---- Replicas ----


@pytest.mark.parametrize("counts", [(3, 3), (2, 3), (4, 2), (1, 5)])
def test_replicas_put_their_results_back_in_order(rig: Rig, counts: tuple[int, int]) -> None:
    nodes = {
        "first": source(windows=26, quiet_from=7),
        "one": stateless(replicas=counts[0], pause="3ms"),
        "two": stateless(replicas=counts[1], pause="1ms"),
        "last": relay(),
    }
    edges = ["first -> one.a", "one -> two.a", "first -> two.b", "two -> last"]
    _, stats = run_with_stats(rig, [*rig.call(nodes, edges), "--tap", "last=tap.npy"])
    expected = np.stack([dense_window("tensor", w) * (not 7 <= w < 10) for w in range(26)])
    np.testing.assert_array_equal(np.load(rig.evloom.folder / "tap.npy"), expected)
    shares = [stats["nodes"][f"two-{i + 1}"]["messages"] for i in range(counts[1])]
    assert shares == [len(range(i, 24, counts[1])) for i in range(counts[1])]


@only_threads
def test_each_copy_of_a_part_has_a_process(rig: Rig) -> None:
    part = {
        "inputs": {"in": "one.a"},
        "outputs": {"out": "two"},
        "nodes": {"one": stateless(), "two": stateless()},
        "edges": ["one -> two.a"],
    }
    (rig.evloom.folder / "part.json").write_text(json.dumps(part))
    call = chain(rig, source(), {"include": "part.json", "replicas": 2}, sink(pause="1ms"))
    assert 'label="middle-2"' in rig.evloom("draw", *call[1:-2]).stdout
    process = rig.start(*call[:-2])
    await_flow(process)
    nodes = [{name for name in thread_names(pid) if "-" in name} for pid in children(process)]
    assert sorted(map(sorted, nodes)) == [["one-1", "two-1"], ["one-2", "two-2"]]


@only_threads
@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["cut.replicas=2"], 2, "cut cannot have replicas: a probe_relay keeps state"),
        (["pass.replicas=0"], 2, "from 1 to 64"),
        (["pass.replicas=32", "join.replicas=33"], 2, "more than 1024 edges"),
        (["pass.replicas=40"], 2, '"pass-40" names both a node and a replica'),
        (["pass.replicas=2", "--tap", "pass=a.npy"], 2, "pass has replicas"),
        (["pass.replicas=2", "pass.fault=lose"], 1, "pass-2: a replica must send one message"),
        (["join.replicas=2", "first.quiet_from=2"], 1, "blanks of the same length"),
    ],
)
def test_what_replicas_cannot_do_is_refused(
    rig: Rig, arguments: list[str], status: int, words: str
) -> None:
    nodes = {
        "first": source(windows=9),
        "cut": relay(),
        "pass": stateless(),
        "join": stateless(),
        "pass-40": sink(),
    }
    edges = ["first -> pass.a", "pass -> join.a", "first -> cut -> join.b", "join -> pass-40.a"]
    assert words in rig.evloom(*rig.call(nodes, edges), *arguments, status=status).stderr


# ---- Shared memory ----


@only_threads
@pytest.mark.parametrize("kind", ["tensor", "events"])
def test_what_a_process_only_passes_on_is_copied_whole(rig: Rig, kind: str) -> None:
    taps = []
    for process in ("", "far"):
        call = chain(rig, source(kind=kind, windows=9), relay(), stateless(process=process))
        rig.evloom(*call[:-2], "--tap", "last=tap.npy")
        taps.append((rig.evloom.folder / "tap.npy").read_bytes())
    assert taps[0] == taps[1]


@only_processes
@pytest.mark.parametrize("limit", [1 << 16, 1 << 21])
def test_a_limit_on_files_leaves_messages_to_the_sockets(rig: Rig, limit: int) -> None:
    call = chain(rig, source(windows=20, size="64x64", fills=False), relay(), sink())
    process = rig.start(
        *call, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    printed, complaints = process.communicate(timeout=30)
    assert process.returncode == 0, complaints
    assert [int(line.split()[1]) for line in printed.splitlines()] == list(range(20))


def shared_mappings(process: "subprocess.Popen[bytes]") -> set[str]:
    maps = [Path(f"/proc/{pid}/maps").read_text() for pid in children(process)]
    rows = [line.split(maxsplit=5) for text in maps for line in text.splitlines()]
    return {row[5] for row in rows if row[1] == "rw-s"}


@only_processes
def test_shared_memory_has_no_name_that_could_outlast_a_kill(rig: Rig) -> None:
    process = rig.start(*chain(rig, source(size="400x250", fills=False), relay(), sink()))
    await_flow(process)
    assert {name.partition(":")[0] for name in shared_mappings(process)} == {"/memfd"}
