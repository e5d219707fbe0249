"""Nodes written in Python, in scripts and under the command."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import evloom as package
import numpy as np
import pytest
from event_samples import HEIGHT, SENSOR, WIDTH, moving_blob, through
from peers import need
from program import ROOT, build_plugin
from safetensors.numpy import load_file
from subsampling import EVENT

EXAMPLES = ROOT / "examples/python"
STAGE = ROOT / "examples/python_stage/activity.py"
SIZE = (WIDTH, HEIGHT)
RECORDS = moving_blob(20_000)


@pytest.fixture(autouse=True)
def recording():
    np.save("in.npy", RECORDS)


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_a_new_node_runs_under_the_command(evloom, place):
    evloom("new", "mine", "stage", "--python")
    evloom("run", "mine/graph.json", "input=in.npy", "busy.least=40", "--place", place)
    lines = [json.loads(line) for line in Path("busy.jsonl").read_text().splitlines()]
    first = RECORDS[RECORDS["t"] < lines[0]["t"]]
    y, x = np.nonzero(np.histogram2d(first["y"], first["x"], [range(99)] * 2)[0] >= 40)
    (box,) = lines[0]["boxes"]
    assert [box[key] for key in "xywh"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]


def test_a_new_source_and_a_new_sink(evloom):
    evloom("new", "first", "source", "--python")
    evloom("run", "first/graph.json", "bar.size=3x2")
    assert package.load("made.csv").t.tolist() == [0, 0, 1000, 1000, 2000, 2000]
    evloom("new", "last", "sink", "--python")
    metrics = package.run("last/graph.json", input="in.npy")
    assert metrics["on_fraction"] == RECORDS["p"].mean()


def test_the_command_describes_and_checks_a_python_node(evloom):
    graph, plugin = STAGE.with_name("graph.json"), ["--plugin", STAGE]
    assert "make a pixel busy" in evloom("nodes", "busy_area", *plugin).stdout
    assert "busy_area" in evloom("draw", graph, *plugin).stdout
    assert "only by running it" in evloom("draw", graph, status=2).stderr
    assert '"least"' in evloom("check", graph, "input=in.npy", "busy.lest=1", status=2).stderr


def test_an_exception_under_the_command_shows_its_line(evloom):
    source = STAGE.read_text().replace("self.least)", "(print('hi') or 1 / 0))")
    Path("bad.py").write_text(source)
    words = ["convert", "in.npy", "out.jsonl", "count_image", "busy_area", "--plugin", "bad.py"]
    result = evloom(*words, status=1)
    assert "busy_area: ZeroDivisionError" in result.stderr
    assert 'bad.py", line' in result.stderr
    assert not result.stdout
    assert not Path("out.jsonl").exists()


class Ramps(package.Node):
    """A source with two ports."""

    outputs = {"frames": "frame", "boxes": "boxes"}
    size = package.option((5, 4), kind="size")
    period = package.option("10ms", kind="duration")

    def start(self):
        stream = package.Stream(width=self.size[0], height=self.size[1], window_us=self.period)
        return stream._replace(channels=3), stream

    def produce(self):
        for i in range(3):
            frame = np.arange(3 * self.size[0] * self.size[1]).reshape(3, *self.size[::-1]) + i
            boxes = np.array([(i, 0, 1, 1, 0.5, 0, 0, 0)], package.BOX)
            t = i * self.period
            yield package.Message(data=(frame, boxes), t_start=t, t_end=t + self.period)


class Pick(package.Node):
    inputs = {"frames": "frame", "boxes": "boxes", "unused": "tensor?"}
    outputs = {"column": "tensor"}
    sign = package.option("plus", choices=["plus", "minus"])

    def start(self, frames, boxes, unused):
        assert unused is None
        return frames._replace(width=1)

    def process(self, frames, boxes, unused):
        return frames[..., int(boxes["x"][0]), None] * (1.0 if self.sign == "plus" else -1.0)


class Total(package.Node):
    inputs = {"tensor": "tensor"}
    total = 0.0

    def process(self, tensor):
        self.total += float(tensor.sum())

    def finish(self):
        self.metric("total", self.total)


def test_sources_joins_sinks_and_options(evloom, tidy):
    nodes = {
        "ramps": {"type": "ramps", "size": "6x2", "period": "3ms"},
        "pick": {"type": "pick", "sign": "minus"},
        "total": {"type": "total"},
    }
    edges = ["ramps.frames -> pick.frames", "ramps.boxes -> pick.boxes", "pick -> total"]
    graph, plugins = evloom.graph({"nodes": nodes, "edges": edges}), [Ramps, Pick, Total]
    messages = list(package.stream(graph, read="pick", plugins=plugins))
    expected = [-(np.arange(36).reshape(1, 3, 2, 6) + i)[..., i, None] for i in range(3)]
    assert np.array_equal([message.data for message in messages], expected)
    assert [message.t_end for message in messages] == [3000, 6000, 9000]
    assert package.run(graph, plugins=plugins)["total"] == np.sum(expected)


def test_a_change_in_place_reaches_no_other_reader(evloom, tidy):
    class Spoil(package.Node):
        inputs = outputs = {"tensor": "tensor"}

        def process(self, tensor):
            tensor += 1
            return tensor

    nodes = {
        "camera": {"type": "event_reader", "path": "in.npy"},
        "count": {"type": "count_image", "window": "1ms"},
        "spoil": {"type": "spoil"},
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["camera -> count -> spoil"]})
    messages = list(package.stream(graph, read=["count", "spoil"], plugins=[Spoil]))
    expected = through(evloom, RECORDS, "count_image:window=1ms")
    for added, name in enumerate(["count", "spoil"]):
        assert np.array_equal([m.data for m in messages if m.node == name], expected + added)


@pytest.mark.parametrize(
    ("result", "words"),
    [
        (lambda tensor: tensor[..., 1:], r"output tensor: expected the shape \[N, 2, 29, 41\]"),
        (lambda tensor: 1 / 0, r"ZeroDivisionError.*test_nodes\.py, line"),
    ],
)
def test_a_failure_leaves_nothing(result, words, tidy):
    stopped = []

    class Faulty(package.Node):
        inputs = outputs = {"tensor": "tensor"}

        def process(self, tensor):
            return result(tensor)

        def stop(self):
            stopped.append(True)

    with pytest.raises(package.EvloomError, match=f"faulty: .*{words}") as caught:
        list(package.read("in.npy", "count_image", Faulty))
    assert caught.value.__cause__
    with pytest.raises(package.EvloomError, match=f"faulty: .*{words}"):
        package.Pipeline("count_image", Faulty, sensor=SIZE)(RECORDS)
    assert len(stopped) == 2
    assert os.listdir() == ["in.npy"]


def test_a_plugin_in_c(evloom):
    plugin = build_plugin(Path("mine.so").resolve(), ROOT / "examples/subsampler/refractory.c")
    ours = package.Pipeline("refractory", plugins=[plugin], sensor=SIZE)(RECORDS)
    expected = through(evloom, RECORDS, "refractory", "--plugin", plugin)
    assert np.array_equal(ours.to_array(EVENT), expected)


def test_a_python_source_and_loss_train_a_node_in_c(evloom, tidy):
    class Views(package.Node):
        outputs = dict.fromkeys(["a", "b", "truth"], "tensor")
        batches = package.option(10**6)

        def start(self):
            return [package.Stream(width=1, height=1, channels=2)] * 3

        def produce(self):
            for _ in range(self.batches):
                a, b = np.random.default_rng(self.step).normal(size=(2, 16, 2, 1, 1))
                truth = 0.8 * a + 0.2 * b + self.validating
                yield package.Message(data=(a, b, truth))

    class Loss(package.Node):
        inputs = {"guess": "tensor", "truth": "tensor"}
        is_loss = True

        def process(self, guess, truth):
            self.error = guess - truth
            self.add_loss(float(np.square(self.error).mean()))

        def backward(self):
            return 2 * self.error / self.error.size, None

    plugin = build_plugin(Path("c.so").resolve(), ROOT / "examples/trainable/blend.c")
    nodes = {name: {"type": name} for name in ("views", "blend", "loss")}
    edges = ["views -> blend", "blend -> loss.guess", "views.truth -> loss.truth"]
    train = {"steps": 40, "optimiser": "sgd", "rate": 0.3, "momentum": 0, "validate_every": 10}
    train |= {"output": "w.safetensors", "overwrite": True}
    graph = evloom.graph({"nodes": nodes, "edges": edges, "train": train})
    metrics = package.run(graph, plugins=[plugin, Views, Loss])
    np.testing.assert_allclose(load_file("w.safetensors")["blend.share"], 0.8, atol=1e-3)
    assert metrics["val_loss"] == pytest.approx(1, abs=0.01)
    with pytest.raises(package.EvloomError, match="ended before the training"):
        package.run(graph, plugins=[plugin, Views, Loss], **{"views.batches": 5})


def test_the_onnx_runtime_example(evloom):
    onnx = need("onnx")
    text = """<ir_version: 8, opset_import: ["" : 17]>
    pool (float[1, 2, H, W] x) => (float[1, 2, h, w] y) {
        y = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x)
    }"""
    onnx.save(onnx.parser.parse_model(text), "pool.onnx")
    counts = through(evloom, RECORDS, "count_image")[..., : HEIGHT - 1, : WIDTH - 1]
    plugin = ["--plugin", EXAMPLES / "onnx_model.py"]
    evloom(
        "convert", "in.npy", "o.npy", "count_image", "onnx_model:path=pool.onnx", SENSOR, *plugin
    )
    expected = counts.reshape(-1, 1, 2, HEIGHT // 2, 2, WIDTH // 2, 2).max((4, 6))
    assert np.array_equal(np.load("o.npy"), expected)


def batches_of(*fields):
    """With a pause after each, as a camera has."""
    for part in np.array_split(RECORDS, 10):
        yield part.astype(list(zip(fields, ["<u8", "<u2", "<u2", "?"], strict=True)))
        yield None


class DvStandIn:
    def __init__(self):
        self.batches = list(batches_of("timestamp", "x", "y", "polarity"))

    def getEventResolution(self):
        return SIZE

    def isRunning(self):
        return bool(self.batches)

    def getNextEventBatch(self):
        batch = self.batches.pop(0)
        return None if batch is None else SimpleNamespace(numpy=lambda: batch)


class NeuromorphicStandIn:
    def __init__(self, iterator_timeout): ...
    def __exit__(self, *exception): ...

    def __enter__(self):
        return self

    def properties(self):
        return SimpleNamespace(width=WIDTH, height=HEIGHT)

    def __iter__(self):
        for batch in batches_of("t", "x", "y", "on"):
            yield None, None if batch is None else SimpleNamespace(polarity_events=batch)


@pytest.mark.parametrize("camera", ["dv_camera", "neuromorphic_camera"])
def test_the_camera_examples_on_stand_ins(camera, monkeypatch, tidy):
    dv = SimpleNamespace(io=SimpleNamespace(camera=SimpleNamespace(open=DvStandIn)))
    monkeypatch.setitem(sys.modules, "dv_processing", dv)
    monkeypatch.setitem(
        sys.modules, "neuromorphic_drivers", SimpleNamespace(open=NeuromorphicStandIn)
    )
    package.run(EXAMPLES / "cameras.json", camera=camera)
    assert np.array_equal(package.load("camera.aedat4").to_array(EVENT), RECORDS)
