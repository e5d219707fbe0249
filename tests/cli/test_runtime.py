"""Edges, joins, failures and signals, on threads and on processes."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import pytest
from program import Evloom, build_plugin

Node = dict[str, Any]


@dataclass(frozen=True)
class Rig:
    """Runs graphs of probe nodes under one placement."""

    evloom: Evloom
    probes: Path
    place: str
    sockets: Path  # TMPDIR
    started: list["subprocess.Popen[bytes]"]

    def call(self, nodes: dict[str, Node], edges: list[str]) -> list[object]:
        graph = self.evloom.graph({"nodes": nodes, "edges": edges})
        return ["run", graph, "--plugin", self.probes, "--place", self.place]

    def start(self, *arguments: object, **options: Any) -> "subprocess.Popen[bytes]":
        """In a process group of its own, as a shell would."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        process = self.evloom.start(*arguments, start_new_session=True, **pipes)
        self.started.append(process)
        return process

    def files(self) -> list[str]:
        return sorted(path.name for path in self.evloom.folder.iterdir())


@pytest.fixture(params=["threads", "processes"])
def rig(
    request: pytest.FixtureRequest, evloom: Evloom, probes: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Rig]:
    """Also makes sure that no test leaves a socket behind."""
    made = Rig(evloom, probes, request.param, Path(tempfile.mkdtemp(dir="/tmp")), [])
    monkeypatch.setenv("TMPDIR", str(made.sockets))
    yield made
    for process in made.started:
        process.kill()
        process.communicate()
    made.sockets.rmdir()


only_processes = pytest.mark.parametrize("rig", ["processes"], indirect=True)
only_threads = pytest.mark.parametrize("rig", ["threads"], indirect=True)


def source(**options: object) -> Node:
    return {"type": "probe_source", **options}


def relay(**options: object) -> Node:
    return {"type": "probe_relay", **options}


def sink(**options: object) -> Node:
    return {"type": "probe_sink", **options}


def chain(rig: Rig, first: Node, middle: Node, last: Node) -> list[object]:
    return rig.call({"first": first, "middle": middle, "last": last}, ["first -> middle -> last.a"])


def random_bits(key: int, count: int) -> npt.NDArray[np.uint64]:
    """loom_random(key, i) for each i."""
    bits = np.uint64(key) + np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def random_bytes(key: int, *shape: int) -> npt.NDArray[np.uint8]:
    return random_bits(key, int(np.prod(shape))).astype(np.uint8).reshape(shape)


def children(process: "subprocess.Popen[bytes]") -> list[int]:
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    return [pid for pid, parent in parents.items() if parent == process.pid]


def thread_names(pid: int) -> set[str]:
    return {comm.read_text().strip() for comm in Path(f"/proc/{pid}/task").glob("*/comm")}


def eventually(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def await_flow(process: "subprocess.Popen[bytes]") -> bytes:
    assert process.stdout
    first = os.read(process.stdout.fileno(), 1 << 16)
    assert first.startswith(b"got 0 ")
    return first


# ---- What arrives ----


def dense_window(kind: str, window: int) -> npt.NDArray[Any]:
    if kind == "counts":
        return random_bytes(window, 2, 4, 5, 3, 20).transpose(3, 0, 4, 1, 2)
    if kind == "spikes":
        bits = np.unpackbits(random_bytes(window, 2, 4, 5, 3, 4), axis=-1, bitorder="little")
        return bits[..., :20].transpose(3, 0, 4, 1, 2)
    values = random_bytes(window, 2, 4, 5, 20).transpose(0, 3, 1, 2)
    return values.astype(np.float32) if kind == "tensor" else values


def tapped(rig: Rig, kind: str, quiet_from: int) -> Any:
    first = source(kind=kind, windows=8, quiet_from=quiet_from)
    rig.evloom(*chain(rig, first, relay(), sink()), "--tap", "middle=tap.npy")
    return np.load(rig.evloom.folder / "tap.npy")


@pytest.mark.parametrize("kind", ["counts", "spikes", "tensor", "frame"])
def test_dense_data_arrives_and_is_tapped_in_pytorchs_order(rig: Rig, kind: str) -> None:
    expected = np.stack([dense_window(kind, window) * (window >= 3) for window in range(8)])
    np.testing.assert_array_equal(tapped(rig, kind, quiet_from=0), expected, strict=True)


def test_events_arrive_though_their_count_was_lowered(rig: Rig) -> None:
    expected = [
        (1000 * window + i, bits % 5, bits % 4, bits % 2)
        for window in (0, 1, 5, 6, 7)
        for i, bits in enumerate(random_bits(window, window * 37 % 100).tolist())
    ]
    events = tapped(rig, "events", quiet_from=2)
    assert events.dtype.names == ("t", "x", "y", "p")
    assert events.tolist() == expected


def test_boxes_are_tapped_as_rows(rig: Rig) -> None:
    boxes = tapped(rig, "boxes", quiet_from=2)
    expected = [
        (1000 * (window + 1), *row[:5])
        for window in (0, 1, 5, 6, 7)
        for row in random_bytes(window, 2, 8).tolist()
    ]
    assert boxes[["t", "x", "y", "w", "h", "score"]].tolist() == expected


def test_a_join_cuts_a_long_blank_to_match_and_no_buffer_is_copied(rig: Rig) -> None:
    nodes = {"first": source(windows=7, quiet_from=2), "cut": relay(), "last": sink()}
    result = rig.evloom(*rig.call(nodes, ["first -> last.a", "first -> cut -> last.b"]))
    assert result.stdout.splitlines() == [
        f"got {w} 1 {1000 * w} {1000 * w + 1000} {w} {'blank' if 2 <= w < 5 else 'shared'}"
        for w in range(7)
    ]


@only_threads
def test_a_long_silence_is_one_message(rig: Rig) -> None:
    nodes = {"first": source(windows=10**9 + 1, quiet_from=1, quiet_for=10**9), "last": sink()}
    lines = rig.evloom(*rig.call(nodes, ["first -> last.a", "first -> last.b"])).stdout.splitlines()
    assert lines[1:] == [f"got 1 {10**9} 1000 {10**12 + 1000} 1 blank"]


@pytest.mark.parametrize("threads", [1, 3])
def test_nothing_is_lost_from_first_to_last(rig: Rig, threads: int) -> None:
    call = chain(rig, source(windows=1000), relay(), sink())
    lines = rig.evloom(*call, "--threads", threads).stdout.splitlines()
    assert [int(line.split()[1]) for line in lines] == list(range(1000))


@only_processes
def test_short_runs_lose_no_last_message(rig: Rig) -> None:
    call = chain(rig, source(windows=3, size="64x64"), relay(), sink())
    for _ in range(5):
        assert len(rig.evloom(*call).stdout.splitlines()) == 3


def greatest_lead(lines: list[str]) -> int:
    steps = [1 if line.startswith("sent") else -1 for line in lines]
    return int(np.cumsum(steps).max())


HEAVY = "128x128"  # a sample over 256 KiB, whose credits go back one by one


@pytest.mark.parametrize(("size", "most"), [(HEAVY, 2), ("5x4", 5)])
def test_credits_hold_a_source_back_behind_a_slow_sink(rig: Rig, size: str, most: int) -> None:
    nodes = {"first": source(windows=30, loud=True, size=size), "last": sink(pause="3ms")}
    result = rig.evloom(*rig.call(nodes, ["first -> last.a"]), "--threads", 2)
    assert greatest_lead(result.stdout.splitlines()) <= most


@pytest.mark.parametrize(("kind", "most"), [("events", 64), ("frame", 2)])
def test_a_quick_sink_has_a_bounded_queue(rig: Rig, kind: str, most: int) -> None:
    first = source(kind=kind, windows=600, loud=True, fills=False, size=HEAVY)
    call = rig.call({"first": first, "last": sink()}, ["first -> last.a"])
    assert greatest_lead(rig.evloom(*call, "--threads", 1).stdout.splitlines()) <= most


@only_threads
def test_an_edge_that_skips_stages_does_not_keep_them_idle(rig: Rig) -> None:
    relays = {f"r{i}": relay() for i in range(6)}
    nodes = {
        "first": source(windows=14, loud=True, size=HEAVY),
        **relays,
        "last": sink(pause="40ms"),  # slower than the relays even on a busy machine
    }
    edges = ["first -> last.a", f"first -> {' -> '.join(relays)} -> last.b"]
    result = rig.evloom(*rig.call(nodes, edges), "--threads", 2)
    assert 6 <= greatest_lead(result.stdout.splitlines()) <= 8


# ---- What is reported ----


def test_stats_trace_and_warnings(rig: Rig) -> None:
    call = chain(rig, source(windows=300), relay(fault="warn", pause="100us"), sink())
    result = rig.evloom(*call, "--stats", "stats.json", "--trace", "trace.json")
    assert "middle: asked to warn" in result.stderr
    stats = json.loads((rig.evloom.folder / "stats.json").read_text())
    assert stats["metrics"] == {"answer": 42} and "incomplete" not in stats
    assert stats["peak_rss_bytes"] > 10**6
    assert [node["messages"] for node in stats["nodes"].values()] == [300, 300, 300]
    assert [node["dropped"] for node in stats["nodes"].values()] == [0, 7, 0]
    assert 0.03 <= stats["nodes"]["middle"]["busy_seconds"] <= stats["seconds"]

    events = json.loads((rig.evloom.folder / "trace.json").read_text())["traceEvents"]
    tracks = {e["args"]["name"]: e for e in events if e["name"] == "thread_name"}
    assert len({track["pid"] for track in tracks.values()}) == (1 if rig.place == "threads" else 3)
    calls = [e for e in events if e["name"] == "process" and e["tid"] == tracks["middle"]["tid"]]
    assert [call["args"]["window"] for call in calls] == list(range(300))


@only_threads
def test_the_process_key_groups_nodes(rig: Rig) -> None:
    call = chain(rig, source(process="edge"), relay(process="edge"), sink(pause="1ms"))
    process = rig.start(*call[:-2])
    await_flow(process)
    [worker] = children(process)
    assert {"first", "middle"} <= thread_names(worker)
    assert "last" in thread_names(process.pid)


@only_processes
def test_workers_are_programs_of_their_own_and_no_forks(rig: Rig) -> None:
    process = rig.start(*chain(rig, source(), relay(), sink(pause="1ms")))
    await_flow(process)
    calls = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children(process)]
    assert [call.split(b"\0")[:2] for call in calls] == [[b"/proc/self/exe", b"worker"]] * 3
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=30)
    assert process.returncode == 130


def test_a_plugin_without_a_type_is_told_so(evloom: Evloom) -> None:
    (evloom.folder / "none.c").write_text("#include <evloom/node.h>")
    plugin = build_plugin(evloom.folder / "none.so", evloom.folder / "none.c")
    assert "defines no node type" in evloom("nodes", "--plugin", plugin, status=2).stderr


@only_processes
def test_workers_say_nothing_of_a_run_that_cannot_start(rig: Rig) -> None:
    call = chain(rig, source(), relay(), sink())
    said = rig.evloom(*call, "--stats", "missing/stats.json", status=1).stderr
    assert len(said.splitlines()) == 1, said


@only_threads
def test_check_starts_every_node_and_leaves_nothing(rig: Rig) -> None:
    graph = chain(rig, source(), relay(), sink())[1:-2]
    assert "got" not in rig.evloom("check", *graph).stdout
    result = rig.evloom("check", *graph, "middle.fault=start", status=1)
    assert "middle: asked to fail in start" in result.stderr
    assert rig.files() == ["graph.json"]


# ---- How it ends ----


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("start", "middle: asked to fail in start"),
        ("process", "middle: asked to fail in process"),
        ("finish", "middle: asked to fail in finish"),
        ("overfill", "middle: it sent more than its message has room for"),
        ("lose", "last: its inputs are out of step: a has window 5, but b has window 6"),
    ],
)
def test_a_failure_is_named_and_leaves_no_file(rig: Rig, fault: str, words: str) -> None:
    first = source(windows=20 if fault == "finish" else -1)
    nodes = {"first": first, "middle": relay(fault=fault), "last": sink()}
    call = rig.call(nodes, ["first -> last.a", "first -> middle -> last.b"])
    outputs = ["--tap", "middle=tap.npy", "--stats", "stats.json", "--trace", "trace.json"]
    result = rig.evloom(*call, *outputs, status=1)
    assert result.stderr == f"evloom: {words}\n"
    assert rig.files() == ["graph.json"]


def test_a_graph_that_is_stuck_says_so(rig: Rig) -> None:
    nodes = {"first": source(), "middle": relay(fault="swallow"), "last": sink()}
    call = rig.call(nodes, ["first -> last.a", "first -> middle -> last.b"])
    result = rig.evloom(*call, status=1, timeout=30)
    assert "stuck: first waits for last waits for middle waits for first" in result.stderr


@only_processes
def test_a_node_that_is_only_slow_is_not_taken_for_stuck(rig: Rig) -> None:
    call = chain(rig, source(windows=2), relay(pause="1100ms"), sink())
    assert len(rig.evloom(*call).stdout.splitlines()) == 2


@only_threads
def test_a_failure_stops_a_source_that_nobody_hears(rig: Rig) -> None:
    nodes = {"lone": source(), "first": source(), "middle": relay(fault="process")}
    call = rig.call(nodes, ["first -> middle"])
    assert "asked to fail" in rig.evloom(*call, "--threads", 1, status=1, timeout=30).stderr


def test_a_failure_stops_a_node_that_waits_on_a_pipe(rig: Rig) -> None:
    os.mkfifo(rig.evloom.folder / "unread.jsonl")
    nodes = {
        "first": source(kind="boxes"),
        "stuck": {"type": "box_writer", "path": "unread.jsonl"},
        "middle": relay(fault="start"),
    }
    call = rig.call(nodes, ["first -> stuck", "first -> middle"])
    assert "asked to fail" in rig.evloom(*call, status=1, timeout=30).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_no_part_pass_for_the_whole(rig: Rig, number: int) -> None:
    (rig.evloom.folder / "earlier.npy").write_text("whole")
    call = chain(rig, source(), relay(fault="warn"), sink(pause="2ms"))
    process = rig.start(*call, "--tap=first=new.npy", "--tap=middle=earlier.npy", "--stats=s.json")
    await_flow(process)
    process.send_signal(number)
    complaints = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 128 + number, complaints
    assert "interrupted before the end" in complaints and "answer" not in complaints
    assert rig.files() == ["earlier.npy", "graph.json", "s.json"]
    assert (rig.evloom.folder / "earlier.npy").read_text() == "whole"
    assert json.loads((rig.evloom.folder / "s.json").read_text())["incomplete"] is True


def test_ctrl_c_drains_a_live_run_and_leaves_whole_files(rig: Rig) -> None:
    call = chain(rig, source(live=True), relay(), sink(pause="2ms"))
    process = rig.start(*call, "--tap", "first=tap.npy")
    first = await_flow(process)
    os.killpg(process.pid, signal.SIGINT)
    rest, complaints = process.communicate(timeout=30)
    assert process.returncode == 0, complaints
    assert len(np.load(rig.evloom.folder / "tap.npy")) == (first + rest).count(b"\n")
    assert rig.files() == ["graph.json", "tap.npy"]


def test_a_second_ctrl_c_abandons_the_run(rig: Rig) -> None:
    call = chain(rig, source(), relay(pause="200ms"), sink())
    process = rig.start(*call, "--stats", "stats.json", "--threads", 3)
    await_flow(process)
    os.killpg(process.pid, signal.SIGINT)
    assert process.stderr
    while b"again" not in process.stderr.readline():
        continue
    time.sleep(0.06)
    os.killpg(process.pid, signal.SIGINT)
    assert b"aborted" in process.communicate(timeout=30)[1]
    assert process.returncode == 130
    assert rig.files() == ["graph.json"]


@only_processes
@pytest.mark.parametrize("victim", ["first", "middle", "last"])
def test_a_dead_worker_is_named_even_if_it_held_the_only_core(rig: Rig, victim: str) -> None:
    process = rig.start(*chain(rig, source(), relay(pause="20ms"), sink()), "--threads", 1)
    await_flow(process)
    [worker] = [pid for pid in children(process) if victim in thread_names(pid)]
    os.kill(worker, signal.SIGKILL)
    complaints = process.communicate(timeout=30)[1].decode()
    assert process.returncode == 1
    assert f'{victim}: process "{victim}" died' in complaints
    assert "signal 9" in complaints
    assert rig.files() == ["graph.json"]


@only_processes
def test_workers_clean_up_and_leave_when_their_parent_is_killed(rig: Rig) -> None:
    call = chain(rig, source(), relay(pause="2ms"), sink())
    process = rig.start(*call, "--tap", "middle=tap.npy")
    await_flow(process)
    process.kill()
    process.communicate(timeout=30)  # The workers hold the pipes open until they have gone.
    assert rig.files() == ["graph.json"]


@only_processes
def test_sockets_are_in_a_private_folder_until_all_have_met(rig: Rig) -> None:
    os.mkfifo(rig.evloom.folder / "late.jsonl")
    nodes = {"first": source(kind="boxes", windows=2), "last": {"type": "box_writer"}}
    call = rig.call(nodes, ["first -> last"])
    process = rig.start(*call, "last.path=late.jsonl")
    eventually(lambda: bool(list(rig.sockets.glob("*/edge0"))))
    [folder] = rig.sockets.iterdir()
    assert folder.stat().st_mode & 0o777 == 0o700
    assert len((rig.evloom.folder / "late.jsonl").read_text().splitlines()) == 2
    assert process.wait(timeout=30) == 0
