"""A latency budget in a running graph. tests/subsample/test_governor.c judges its decisions."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from cameras import chain, evenly, stats_of
from cluster import cluster
from program import ROOT, Evloom, build_plugin
from recording_files import Array

WINDOWS, WINDOW_US = 60, 20_000
DETECT = ("run", ROOT / "graphs/hybrid_detect.json", f"weights={ROOT}/models/demo.safetensors")


@pytest.fixture(scope="module")
def load(tmp_path_factory: pytest.TempPathFactory) -> Path:
    plugin = tmp_path_factory.mktemp("load") / "load.so"
    return build_plugin(plugin, ROOT / "tests/plugins/load_probe.c")


def offer(
    evloom: Evloom, load: Path, events: Array, *settings: str, method: str = "random"
) -> tuple[Array, dict[str, Any]]:
    """What passes, and the metrics. Every event must be accounted for."""
    np.save(evloom.folder / "in.npy", events)
    graph = chain(
        evloom,
        camera={"type": "event_reader", "path": "in.npy", "pace": 1},
        cut={"type": "window", "window": f"{WINDOW_US}us"},
        thin={"type": f"subsample_{method}", "latency": "600ms"},
        load={"type": "probe_load"},
        save={"type": "event_writer", "path": "out.npy"},
    )
    evloom("run", graph, *settings, "--plugin", load, "--stats", "stats.json")
    passed, stats = np.load(evloom.folder / "out.npy"), stats_of(evloom)
    metrics = stats["metrics"]
    assert len(passed) + metrics["events_thinned"] + metrics["events_dropped"] == len(events)
    assert metrics["kept"] == pytest.approx(len(passed) / len(events))
    assert set(passed.tolist()) <= set(events.tolist())
    absent = WINDOWS - len(np.unique(passed["t"] // WINDOW_US))
    assert absent == metrics["windows_dropped"] == stats["nodes"]["thin"]["dropped"]
    assert 0 < metrics["latency_p50_ms"] <= metrics["latency_p99_ms"] <= metrics["latency_max_ms"]
    return passed, metrics


def of_thinned(passed: Array) -> Array:
    """The events of the windows that are not whole. How many those are depends on the machine."""
    windows = passed["t"] // WINDOW_US
    thinned: Array = passed[np.bincount(windows)[windows] < WINDOW_US // 20]
    return thinned


def overload(
    evloom: Evloom, load: Path, events: Array, *settings: str, method: str = "random"
) -> tuple[Array, dict[str, Any]]:
    """Repeats a run in which the machine stalled so long that dropping was all that was left."""
    for _ in range(10):
        passed, metrics = offer(evloom, load, events, "load.each=60", *settings, method=method)
        if metrics["windows_thinned"]:
            break
    return passed, metrics


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_a_load_that_follows_the_events_is_thinned(evloom: Evloom, load: Path, place: str) -> None:
    events = evenly(0, WINDOWS * WINDOW_US, 20)
    passed, metrics = overload(evloom, load, events, "--place", place)
    assert metrics["windows_thinned"] == len(np.unique(of_thinned(passed)["t"] // WINDOW_US)) > 0
    assert metrics["latency_p50_ms"] > 20


def test_a_scorer_keeps_what_it_favours(evloom: Evloom, load: Path) -> None:
    events = evenly(0, WINDOWS * WINDOW_US, 20)
    events["x"][::2] %= 8
    events["y"][::2] %= 8
    passed = of_thinned(overload(evloom, load, events, method="density")[0])
    assert np.mean((passed["x"] < 8) & (passed["y"] < 8)) > 0.6


def test_plain_dropping_leaves_windows_whole(evloom: Evloom, load: Path) -> None:
    events = evenly(0, WINDOWS * WINDOW_US, 20)
    _, metrics = offer(evloom, load, events, "load.fixed=100ms", "thin.least=1")
    assert metrics["events_thinned"] == 0
    assert metrics["windows_dropped"] > WINDOWS / 2


def test_hosts_need_no_common_clock(tmp_path: Path, load: Path) -> None:
    clocks = [["unshare", "--time", "--monotonic", seconds] for seconds in ("1000", "1500")]
    if subprocess.run([*clocks[0], "true"], capture_output=True, check=False).returncode:
        pytest.skip("a process cannot be given a clock of its own here")
    nodes = {
        "camera": {"type": "event_reader", "path": "in.npy", "pace": 1},
        "cut": {"type": "window"},
        "thin": {"type": "subsample_random", "latency": "60s"},
        "load": {"type": "probe_load", "fixed": "30ms"},
    }
    with cluster(tmp_path) as hosts:
        np.save(tmp_path / "two/in.npy", evenly(0, 500_000))
        hosts.write("graph.json", {"nodes": nodes, "edges": [" -> ".join(nodes)]})
        hosts.place("camera", "thin")
        call = ("graph.json", "--plugin", load, "--stats", "stats.json")
        for name, clock in zip(("one", "two", "three"), ([], *clocks), strict=True):
            hosts.start(name, *call, before=clock)
        hosts.finish()
    stats = json.loads((tmp_path / "one/stats.json").read_text())
    assert stats["metrics"]["kept"] == 1
    assert 25 < stats["metrics"]["latency_max_ms"] < 1000 * stats["seconds"]


def test_a_file_never_drops(evloom: Evloom, load: Path) -> None:
    events = evenly(0, 200_000)
    np.save(evloom.folder / "in.npy", events)
    for method in ("random", "density", "corner", "spatial", "temporal", "count"):
        stages = ("window", f"subsample_{method}:latency=1ms", "probe_load:fixed=5ms")
        said = evloom("convert", "in.npy", "out.npy", *stages, "--plugin", load).stderr
        assert "not live" in said
        assert np.load(evloom.folder / "out.npy").tolist() == events.tolist(), method


def test_a_budget_needs_windows(evloom: Evloom) -> None:
    np.save(evloom.folder / "in.npy", evenly(0, 1000))
    said = evloom("convert", "in.npy", "out.npy", "subsample_random:latency=1s", status=1).stderr
    assert "put a window node first" in said


def test_the_detector_marks_the_windows_that_it_dropped(evloom: Evloom) -> None:
    evloom("run", ROOT / "graphs/simulate.json", "output=in.raw", "camera.duration=1s")
    settings = (*DETECT, "input=in.raw", "output=-", "window=25ms")
    whole = evloom(*settings).stdout.splitlines()
    live = evloom(*settings, "pace=1000", "latency=1ms", "thin.least=1", "--stats", "stats.json")
    lines = live.stdout.splitlines()
    dropped = 0
    for line, expected in zip(lines, whole, strict=True):
        marker = {"t": json.loads(expected)["t"], "boxes": [], "dropped": True}
        dropped += json.loads(line) == marker
        assert line == expected or json.loads(line) == marker
    assert 0 < dropped == stats_of(evloom)["metrics"]["windows_dropped"] < len(whole)
