"""Changed architectures, and `evloom export`. tests/python runs the NIR files in snnTorch."""

import json
import sys
from typing import Any

import nir
import numpy as np
import onnx
import onnxruntime
import pytest
from detector_files import read_boxes
from program import ROOT, Evloom
from test_onnx import CASES, CHANNELS, HEIGHT, WIDTH, assert_close, by_evloom, joined, noise, saved

SCENE = ["input=scene.dat", "weights=demo"]


@pytest.fixture(autouse=True)
def _with_the_package(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("EVLOOM_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))


def simulate(evloom: Evloom, size: str = "128x64") -> None:
    evloom("run", "simulate", "output=scene.dat", f"camera.size={size}", "camera.duration=0.15s")


def exported(evloom: Evloom, graph: object, *settings: str) -> Any:
    evloom("export", graph, "model.onnx", *settings)
    onnx.checker.check_model(evloom.folder / "model.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(evloom.folder / "model.onnx", options)


def compare(evloom: Evloom, graph: object, *settings: str) -> list[Any]:
    """Runs the export on the inputs that evloom had, and returns each window's outputs."""
    session = exported(evloom, graph, *settings)
    first, *states = session.get_inputs()
    outputs = [port.name for port in session.get_outputs() if not port.name.endswith("/next")]
    names = [first.name, *outputs]
    evloom("run", graph, *settings, *(f"--tap={name}={name}.npy" for name in names))
    tapped = [np.load(evloom.folder / f"{name}.npy").astype(np.float32) for name in names]
    feed = {port.name: np.zeros(port.shape, np.float32) for port in states}
    windows = []
    for given, *expected in zip(*tapped, strict=True):
        results = session.run(None, feed | {first.name: given.reshape(first.shape)})
        feed = dict(zip(feed, results[len(outputs) :], strict=True))
        windows.append(results[: len(outputs)])
        for result, ours in zip(windows[-1], expected, strict=True):
            assert ours.any()
            assert_close(result, ours.reshape(result.shape), 1e-3)
    assert len(windows) > 1
    return windows


def candidates(levels: list[Any], scale: int) -> Any:
    """YOLOX's decoding, to rows of x, y, w, h, class and score."""
    rows = []
    for (level,), stride in zip(levels, (8 * scale, 16 * scale, 32 * scale), strict=True):
        size = np.exp(level[2:4]) * stride
        corner = (level[:2] + np.indices(level.shape[1:])[::-1]) * stride - size / 2
        score = 1 / (1 + np.exp(-level[4])) / (1 + np.exp(-level[5:].max(0)))
        rows.append(np.stack([*corner, *size, level[5:].argmax(0), score]).reshape(6, -1).T)
    return np.concatenate(rows)


def test_onnx_runtime_finds_the_same_boxes(evloom: Evloom) -> None:
    simulate(evloom, "320x256")
    windows = compare(evloom, "hybrid_detect", *SCENE, "memory=carry")
    found = [boxes for _, boxes in read_boxes(evloom.folder / "boxes.jsonl")]
    assert sum(map(len, found)) >= 3
    for levels, boxes in zip(windows, found, strict=True):
        theirs = candidates(levels, scale=2)  # the demo halves the sensor
        for box in boxes:
            assert (np.abs(theirs - box) < [0.05] * 4 + [0.5, 1e-3]).all(1).any()


@pytest.mark.parametrize("model", ["dense", "spiking"])
def test_the_shipped_detectors(evloom: Evloom, model: str) -> None:
    simulate(evloom)
    compare(evloom, "detect", "input=scene.dat", f"model={model}", "precision=float32")


@pytest.mark.parametrize(
    "settings",
    [
        "bridge=no_attention neuron=per_bin",
        "bridge=plain_convolution bits=4",
        "bridge=no_ers lstm=false snn2.replicas=2",
        "bridge=none",
    ],
)
def test_variants(evloom: Evloom, settings: str) -> None:
    simulate(evloom)
    fixed = ["memory=carry", "voxels.halve=never", "unused=bridge.*,lstm*"]
    compare(evloom, "hybrid_detect", *SCENE, *fixed, *settings.split())


def test_one_copied_file_changes_the_architecture(evloom: Evloom) -> None:
    part = json.loads((ROOT / "graphs/parts/hybrid_backbone.json").read_text())
    nodes = part["nodes"]
    nodes["snn1"] |= {"dynamics": "if", "reset": "soft", "channels": 5, "threshold": 0.25}
    nodes["snn2"] |= {"dynamics": "alif", "kernel": 5, "threshold": 0.125, "surrogate": "sigmoid"}
    nodes["snn3"] |= {"dynamics": "lif", "tau": 1.5, "threshold": 0.125}
    nodes["ann1"] |= {"kernel": 1, "channels": 12}
    nodes["ann2"] |= {"channels": 8}
    del nodes["snn4"], nodes["spikes4"]
    part["edges"] = [edge.replace(" -> snn4", "") for edge in part["edges"][:-1]]
    evloom.graph(part, "mine.json")
    short = ["steps=2", "batch=2", "width=8", "data.size=64x64", "data.validation=2"]
    evloom("run", "hybrid_train", "data=simulated", "backbone=mine.json", *short)
    simulate(evloom)
    trained = ["input=scene.dat", "weights=hybrid.safetensors", "backbone=mine.json"]
    compare(evloom, "hybrid_detect", *trained, "memory=carry")
    weights = onnx.load(evloom.folder / "model.onnx").graph.initializer
    assert [4, 5, 5, 5] in [list(tensor.dims) for tensor in weights]
    refusal = evloom("export", "hybrid_detect", "model.nir", *trained, status=1).stderr
    assert "snn1: NIR has no neuron with reset=soft" in refusal
    assert not list(evloom.folder.glob("*.nir")) + list(evloom.folder.glob(".export*"))


@pytest.mark.parametrize("first", range(6))
def test_every_operation_survives_the_way_in_and_out(evloom: Evloom, first: int) -> None:
    def cases(net: Any, x: str) -> Any:
        return joined(net, *[case(net, x) for case in CASES[first::6]])

    model, x = saved(evloom.folder, cases), noise(1, CHANNELS, HEIGHT, WIDTH)
    ours = by_evloom(evloom, model, x)
    session = exported(evloom, "run_network", f"model={model}", "input=x.npy", "output=y.npy")
    (theirs,) = session.run(None, {"read.tensor": x})
    np.testing.assert_allclose(theirs.reshape(ours.shape), ours, rtol=1e-4, atol=1e-4)


def test_nir_holds_the_spiking_blocks(evloom: Evloom) -> None:
    simulate(evloom)
    evloom("export", "hybrid_detect", "model.nir", *SCENE)
    nodes = nir.read(evloom.folder / "model.nir").nodes
    assert sorted(type(node).__name__ for node in nodes.values()) == [
        *["Conv2d"] * 4,
        "Input",
        *["LIF"] * 4,
        "Output",
    ]
    assert nodes["snn4_spikes"].tau.shape == (32, 4, 8)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("detect model.pt input=scene.dat", 2, "must end in .onnx or .nir"),
        ("detect model.nir input=scene.dat", 1, "no spiking block"),
        ("detect none/model.onnx input=scene.dat", 1, "none/model.onnx: No such file"),
        ("simulate model.onnx output=other.dat", 1, "no network"),
        ("hybrid_train model.onnx data=simulated", 2, "this graph trains"),
        ("hybrid_eval model.onnx data=simulated weights=demo", 1, "gather lies between networks"),
        ("run_network net.onnx model=net.onnx input=x.npy output=y.npy", 2, "net.onnx"),
    ],
)
def test_refusals(evloom: Evloom, words: str, status: int, cause: str) -> None:
    simulate(evloom)
    before = saved(evloom.folder, lambda net, x: x).read_bytes()
    np.save(evloom.folder / "x.npy", noise(1, CHANNELS, HEIGHT, WIDTH))
    assert cause in evloom("export", *words.split(), status=status).stderr
    assert {path.name for path in evloom.folder.iterdir()} == {"scene.dat", "net.onnx", "x.npy"}
    assert (evloom.folder / "net.onnx").read_bytes() == before


def test_a_missing_package_is_explained(evloom: Evloom) -> None:
    simulate(evloom)
    (evloom.folder / "evloom.py").write_text("")
    hidden = {"PYTHONPATH": str(evloom.folder)}
    result = evloom("export", "detect", "model.onnx", "input=scene.dat", status=1, env=hidden)
    assert "pip install" in result.stderr
