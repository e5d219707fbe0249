"""Graphs that Python feeds, reads and runs."""

import json
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import evloom as package
import numpy as np
import pytest
import subsampling as oracle
from event_samples import HEIGHT, SENSOR, WIDTH, moving_blob, through
from evloom import running
from program import ROOT, Evloom
from subsampling import Events

pytestmark = pytest.mark.usefixtures("tidy")

EVENTS = moving_blob(100_000)
SIZE = (WIDTH, HEIGHT)
COPY = {
    "nodes": {
        "camera": {"type": "event_reader", "path": "in.npy", "batch": 100},
        "save": {"type": "event_writer", "path": "out.npy"},
    },
    "edges": ["camera -> save"],
}


@pytest.fixture(autouse=True)
def recording() -> None:
    np.save("in.npy", EVENTS)


def joined(messages: Iterator[package.Message]) -> Events:
    columns = [np.concatenate(column) for column in zip(*(m.data for m in messages), strict=True)]
    return np.rec.fromarrays(columns, dtype=oracle.EVENT)


def test_events_are_read_and_fed(evloom: Evloom) -> None:
    assert np.array_equal(joined(package.read("in.npy", batch=777)), EVENTS)
    stage = {"type": "subsample_corner", "rule": "fixed", "theta": 30}
    expected = through(evloom, EVENTS, "subsample_corner:rule=fixed,theta=30")
    signed = {name: EVENTS[name].astype(np.int64) for name in "txy"} | {"p": EVENTS["p"] * 2.0 - 1}
    for batches in (EVENTS, signed, iter([EVENTS[:0], *np.array_split(EVENTS, 50)])):
        assert np.array_equal(joined(package.read(package.Feed(batches, SIZE), stage)), expected)
    assert not list(package.read(package.Feed([], SIZE), stage))


@pytest.mark.parametrize("kind", ["voxel_grid", "stacked_histogram"])
def test_arrays_are_those_of_a_tap(evloom: Evloom, kind: str) -> None:
    events = EVENTS[:20_000].copy()
    events["t"][10_000:] += 500_000
    expected = through(evloom, events, f"{kind}:window=20ms,forget=40ms")
    stage = {"type": kind, "window": "20ms", "forget": "40ms"}
    messages = list(package.read(package.Feed(events, SIZE), stage))
    assert max(message.windows for message in messages) > 1
    assert np.array_equal([m.data for m in messages for _ in range(m.windows)], expected)
    assert messages[0].reset
    assert messages[0].data.flags.writeable
    assert (messages[1].t_start, messages[1].window) == (events["t"][0] + 20_000, 1)


def test_a_graph_file_is_fed_and_gives_boxes_and_spikes(evloom: Evloom) -> None:
    graph = ROOT / "graphs/hybrid_detect.json"
    nodes = {
        "camera": {"type": "event_reader", "path": "${input}", "sensor": SENSOR[7:]},
        "voxels": {"type": "stacked_histogram"},
        "model": {
            "include": os.path.relpath(graph.parent / "parts/hybrid.json"),
            "with": {"width": 32},
        },
        "decode": {"type": "yolox_boxes", "confidence": 0},
    }
    parameters = {"input": {"about": "a recording"}}
    edges = ["camera -> voxels -> model -> decode"]
    graph = evloom.graph({"parameters": parameters, "nodes": nodes, "edges": edges})
    np.save("in.npy", EVENTS[:15_000])
    evloom("run", graph, "input=in.npy", "--tap", "decode=boxes.npy", "--tap", "snn1=spikes.npy")
    feed = {"camera": package.Feed(EVENTS[:15_000], SIZE)}
    with pytest.warns(UserWarning, match="untrained"):
        messages = list(package.stream(graph, read=["decode", "snn1"], feed=feed))
    boxes = np.concatenate([m.data for m in messages if m.node == "decode"])
    assert len(boxes)
    assert boxes.tolist() == [row[1:] for row in np.load("boxes.npy").tolist()]
    spikes = np.array([m.data for m in messages if m.node == "snn1"])
    assert spikes.any()
    assert np.array_equal(spikes, np.load("spikes.npy"))


def test_failures_reach_the_caller() -> None:
    with pytest.raises(package.EvloomError, match='did you mean "keep"'):
        list(package.read("in.npy", {"type": "subsample_density", "kep": 0.1}))
    with pytest.raises(package.EvloomError, match=r"absent\.raw"):
        list(package.read("absent.raw"))
    with pytest.raises(ValueError, match="x must lie between 0 and 9"):
        list(package.read(package.Feed(EVENTS, (10, 99))))
    seconds = {"t": [0.5], "x": [0], "y": [0], "p": [1]}
    with pytest.raises(ValueError, match="microseconds"):
        list(package.read(package.Feed(seconds, SIZE)))
    with pytest.raises(package.EvloomError, match='did you mean "hybrid_detect"'):
        package.stream("hybrid_detct")


def test_leaving_early_ends_the_run_and_leaves_no_file(evloom):
    for _ in package.stream(evloom.graph(COPY), read="camera"):
        break
    assert sorted(os.listdir()) == ["graph.json", "in.npy"]


def test_a_failing_feed_leaves_no_file(evloom):
    def failing():
        yield EVENTS
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        list(package.stream(evloom.graph(COPY), feed={"camera": package.Feed(failing(), SIZE)}))
    assert sorted(os.listdir()) == ["graph.json", "in.npy"]


def test_a_feed_lets_go_of_a_run_that_is_slow_to_stop(monkeypatch):
    def stop_late(graph, *rest, stop=running._stop):
        stop(SimpleNamespace(stop=lambda n: threading.Timer(0.1, graph.stop, [n]).start()), *rest)

    monkeypatch.setattr(running, "_stop", stop_late)
    with pytest.raises(ValueError, match="x must lie"):
        list(package.read(package.Feed(EVENTS, (1, 1))))


def test_ctrl_c_ends_a_wait_on_a_silent_pipe():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    os.mkfifo("pipe")
    with open("pipe", "r+b", buffering=0) as pipe:
        pipe.write(b"t,x,y,p\n1,2,3,1\n")
        timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT])
        timer.start()
        with pytest.raises(KeyboardInterrupt):
            package.load("pipe", sensor=SIZE)
        timer.join()


def test_a_warning_comes_while_the_stream_runs():
    class Doubter(package.Node):
        inputs = outputs = {"events": "events"}

        def process(self, events):
            self.warn("really?")
            return events

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        messages = package.read("in.npy", Doubter, batch=100, sensor=SIZE)
        for _ in range(20):
            next(messages)
        assert "doubter: really?" in str(said[0].message)
        assert said[0].filename == __file__
        messages.close()


def test_run_gives_the_command_s_metrics_and_file(evloom):
    settings = {"data": "simulated", "steps": 2, "batch": 4, "validate": 0, "report": ""}
    metrics = package.run("classify_train", output="a.safetensors", **settings)
    words = [f"{name}={value}" for name, value in settings.items()]
    evloom("run", "classify_train", "output=b.safetensors", *words, "--stats", "stats.json")
    assert Path("a.safetensors").read_bytes() == Path("b.safetensors").read_bytes()
    assert metrics["loss"] == pytest.approx(
        json.loads(Path("stats.json").read_text())["metrics"]["loss"]
    )


def test_detect_gives_the_command_s_boxes(evloom):
    evloom("run", "simulate", "output=street.raw", "camera.duration=150ms")
    evloom("detect", "street.raw", "theirs.jsonl", "confidence=0.01", "track=false")
    boxes = package.detect("street.raw", "ours.jsonl", confidence=0.01, track=False)
    assert Path("ours.jsonl").read_bytes() == Path("theirs.jsonl").read_bytes()
    lines = map(json.loads, Path("theirs.jsonl").read_text().splitlines())
    expected = [(line["t"], box["x"], box["class"]) for line in lines for box in line["boxes"]]
    assert len(boxes)
    np.testing.assert_allclose(boxes[["t", "x", "class"]].tolist(), expected, atol=0.06)
    events = package.load("street.raw")
    fed = package.detect(events.to_array(), sensor=events.sensor_size, confidence=0.01, track=False)
    assert np.array_equal(fed, boxes)
