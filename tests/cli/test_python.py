"""The Python package: a script as a subsampler, and graphs fed and read from Python."""

import json
import os
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import evloom as package
import numpy as np
import pytest
import subsampling as oracle
from event_samples import HEIGHT, SENSOR, WIDTH, mask_of, moving_blob, through
from evloom.slots import Slots
from program import PROGRAM, ROOT, Evloom, unfinished_sizes
from subsampling import Events

EVENTS = moving_blob(100_000)
SIZE = (WIDTH, HEIGHT)


@pytest.fixture(autouse=True)
def surroundings(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> Iterator[None]:
    """Also makes sure that no socket is left behind."""
    sockets = Path(tempfile.mkdtemp(dir="/tmp"))
    monkeypatch.setenv("TMPDIR", str(sockets))
    monkeypatch.setattr(tempfile, "tempdir", str(sockets))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    monkeypatch.setenv("EVLOOM", str(PROGRAM))
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", EVENTS)
    yield
    sockets.rmdir()


def script(body: str, options: str = "") -> str:
    Path("mine.py").write_text(f"def subsample(t, x, y, p, gain=1):\n    {body}\n")
    return f"subsample_python:script=mine.py,{options}"


def joined(messages: Iterator[package.Message]) -> Events:
    columns = [np.concatenate(column) for column in zip(*(m.data for m in messages), strict=True)]
    return np.rec.fromarrays(columns, dtype=oracle.EVENT)


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_a_mask_is_obeyed_and_printing_spoils_no_output(evloom: Evloom, place: str) -> None:
    stage = script("print('hello'); return x % gain == 0", "settings=gain=3")
    result = evloom("convert", "in.npy", "-", stage, "--place", place)
    found = np.loadtxt(result.stdout.splitlines(), oracle.EVENT, delimiter=",", skiprows=1)
    assert np.array_equal(found, EVENTS[EVENTS["x"] % 3 == 0])
    assert "hello" in result.stderr


def test_scores_get_keep_and_rules(evloom: Evloom) -> None:
    fixed = through(evloom, EVENTS, script("return x", "rule=fixed,theta=0.05"))
    assert np.array_equal(fixed, EVENTS[EVENTS["x"] >= 20])
    top = through(evloom, EVENTS, script("return (p == 1) * 2.5 + 1", "rule=fixed,keep=0.2"))
    assert len(top) / len(EVENTS) == pytest.approx(0.2, rel=0.15)
    assert top["p"].mean() > 0.999
    mask_of(top, EVENTS)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return 1 // (len(t) - 32768 + 0 * gain)", 'mine.py", line 2, in subsample'),
        ("return (", "SyntaxError"),
        ("return p[1:] > 0", "for each of 32768 events"),
        ("pass", "events: None"),
        ("import os; os._exit(0)", "exited before the stream's end"),
        ("import os; os.kill(os.getpid(), 9)", "signal 9"),
        ("return x if len(t) == 32768 else x > 0", "masks or scores"),
    ],
)
def test_a_failing_script_stops_the_graph(evloom: Evloom, body: str, words: str) -> None:
    said = evloom("convert", "in.npy", "out.npy", script(body), "batch=32768", status=1).stderr
    assert words in said
    assert "subsample_python" in said
    assert not Path("out.npy").exists()


def test_plain_arithmetic_on_the_columns_does_not_wrap(evloom: Evloom) -> None:
    stage = script("return (y * 8000 + x) * (2 * p - 1) < -100_000")
    expected = EVENTS[(EVENTS["y"] >= 13) & (EVENTS["p"] == 0)]
    assert np.array_equal(through(evloom, EVENTS, stage), expected)


def test_a_script_may_pickle_what_it_defines(evloom: Evloom) -> None:
    stage = script(
        "import pickle; return p == (pickle.loads(pickle.dumps(subsample)) is subsample)"
    )
    assert np.array_equal(through(evloom, EVENTS, stage), EVENTS[EVENTS["p"] == 1])


def test_a_python_without_the_package_is_explained(evloom: Evloom) -> None:
    Path("bare").write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
    Path("bare").chmod(0o700)
    stage = script("return x", "interpreter=./bare")
    assert "pip install" in evloom("convert", "in.npy", "o.npy", stage, status=1).stderr


def test_events_are_read_and_fed(evloom: Evloom) -> None:
    assert np.array_equal(joined(package.read("in.npy", batch=777)), EVENTS)
    stage = {"type": "subsample_corner", "rule": "fixed", "theta": 30}
    expected = through(evloom, EVENTS, "subsample_corner:rule=fixed,theta=30")
    signed = {name: EVENTS[name].astype(np.int64) for name in "txy"} | {"p": EVENTS["p"] * 2.0 - 1}
    for batches in (EVENTS, signed, iter([EVENTS[:0], *np.array_split(EVENTS, 50)])):
        assert np.array_equal(joined(package.read(package.Feed(batches, SIZE), stage)), expected)
    assert not list(package.read(package.Feed([], SIZE), stage))


def test_messages_too_large_for_a_slot_come_by_the_socket(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(Slots, "BYTES", 1 << 12)
    messages = list(package.read("in.npy", {"type": "crop", "width": WIDTH // 2}, batch=777))
    assert {13 * len(message.data.t) > Slots.BYTES for message in messages} == {False, True}
    assert np.array_equal(joined(iter(messages)), EVENTS[EVENTS["x"] < WIDTH // 2])


def test_memory_that_could_shrink_is_refused(evloom: Evloom) -> None:
    sink = {"type": "zmq_sink", "address": "ipc://sink", "memory": 999}
    nodes = {"camera": {"type": "event_reader", "path": "in.npy"}, "sink": sink}
    graph = evloom.graph({"nodes": nodes, "edges": ["camera -> sink"]})
    assert "descriptor 999 is not a memfd" in evloom("run", graph, status=1).stderr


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


def test_the_page_on_python(evloom: Evloom, capsys: pytest.CaptureFixture[str]) -> None:
    evloom("run", "simulate", "output=street.raw", "camera.duration=100ms")
    page = (ROOT / "docs/python.md").read_text()
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, {})
        assert capsys.readouterr().out
    assert next(package.read("street.raw", "count_image")).data.shape[1] == 2
    with pytest.raises(package.EvloomError, match='did you mean "hybrid_detect"'):
        package.stream("hybrid_detct")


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


def test_an_interrupt_ends_a_feed_that_has_paused() -> None:
    def pausing() -> Iterator[np.ndarray]:
        yield EVENTS[:30_000]  # one message, and more than the writer holds back
        deadline = time.monotonic() + 30
        while not any(unfinished_sizes(Path.cwd())):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        children = Path(f"/proc/self/task/{threading.get_native_id()}/children")
        os.kill(int(children.read_text()), signal.SIGINT)
        while not Path("out.npy.partial").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    nodes = {
        "camera": {"type": "event_reader"},
        "save": {"type": "event_writer", "path": "out.npy"},
    }
    Path("graph.json").write_text(json.dumps({"nodes": nodes, "edges": ["camera -> save"]}))
    with pytest.raises(package.EvloomError, match="interrupted"):
        list(package.stream("graph.json", feed={"camera": package.Feed(pausing(), SIZE)}))
    assert np.load("out.npy.partial")["t"].tolist() == EVENTS["t"][:30_000].tolist()


def test_leaving_early_ends_the_run_and_leaves_no_file() -> None:
    nodes = {
        "camera": {"type": "event_reader", "path": "in.npy", "batch": 100},
        "save": {"type": "event_writer", "path": "out.npy"},
    }
    Path("graph.json").write_text(json.dumps({"nodes": nodes, "edges": ["camera -> save"]}))
    for _ in package.stream("graph.json", read="camera"):
        break
    assert not Path(f"/proc/self/task/{threading.get_native_id()}/children").read_text()
    assert sorted(os.listdir()) == ["graph.json", "in.npy"]
