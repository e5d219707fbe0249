"""One step of plain gradient descent through the whole detector, against the PyTorch oracle."""

import json

import numpy as np
import pytest
from detector_files import ORACLE, assert_close
from program import ROOT
from safetensors.numpy import load_file

RATE = 512  # so large that the step, unlike the weight, keeps the gradient's digits
BOX = np.dtype([("box", "<f4", 4), ("score", "<f4"), ("ids", "<i4", 3)])
# A norm follows each of these biases, so that their gradients are only rounding noise.
NULL = ("snn4.conv", "ann1.conv", "ann3.conv", "bridge.value", "bridge.merge", "bridge.mix")


def step(evloom, probes, weights, counts, labels, **variant):
    """Counts are [window, T, N, 2, H, W]. Returns the metrics and the weights after the step."""
    counts.astype(np.uint8).transpose(0, 2, 4, 5, 1, 3).tofile(evloom.folder / "counts")
    boxes = [
        ((x - w / 2, y - h / 2, w, h), 1, (kind, sample, 0))
        for sample, rows in enumerate(labels)
        for kind, x, y, w, h in rows
    ]
    np.array(boxes, BOX).tofile(evloom.folder / "labels")
    data = {"type": "probe_batches", "counts": "counts", "labels": "labels", "windows": len(counts)}
    graph = {
        "weights": str(weights),
        "unused": "neck.*.main.[34].*",  # the oracle's weights serve both depths
        "train": {"steps": 1, "output": "after.safetensors", "optimiser": "sgd", "rate": RATE},
        "nodes": {
            "data": data,
            "model": {"include": str(ROOT / "graphs/parts/hybrid_scored.json"), "with": variant},
            "loss": {"type": "yolox_loss"},
        },
        "edges": ["data -> model", "head -> loss", "gather.labels -> loss.labels"],
    }
    evloom("run", evloom.graph(graph), "--plugin", probes, "--stats", "stats.json")
    metrics = json.loads((evloom.folder / "stats.json").read_text())["metrics"]
    return metrics, load_file(evloom.folder / "after.safetensors")


def check_gradients(before, after, expected, prefix):
    names = [name.removeprefix(prefix) for name in expected if name.startswith(prefix)]
    for name in names:
        gradient = (before[name].astype(float) - after[name]) / RATE
        if name.removesuffix(".bias") in NULL:
            assert np.abs(gradient).max() < 1e-3, name
        else:
            assert_close(gradient, expected[prefix + name], 2e-3, name)
    return len(names)


def histogram(events):
    t, x, y, p = events.astype(np.int64).T
    counts = np.zeros((10, 2, 64, 96), int)
    np.add.at(counts, (np.minimum((t - t[0]) * 10 // (t[-1] - t[0]), 9), p, y, x), 1)
    return counts.clip(max=10)


@pytest.mark.parametrize(("name", "neuron"), [("paper", "time"), ("per_bin", "per_bin")])
def test_gradients_through_time_match_the_oracle(evloom, probes, isa, name, neuron):
    values, weights = load_file(ORACLE / "values.safetensors"), ORACLE / "weights.safetensors"
    counts = np.array(
        [[histogram(values[f"events.{sample}.{window}"]) for sample in (0, 1)] for window in (0, 1)]
    ).swapaxes(1, 2)
    labels = [values["labels.0"], values["labels.1"]]
    metrics, after = step(evloom, probes, weights, counts, labels, neuron=neuron, depth=0.33)
    assert metrics["loss"] == pytest.approx(values[f"{name}.loss"], rel=1e-4)
    assert check_gradients(load_file(weights), after, values, f"{name}.grad.") >= 17


@pytest.mark.parametrize("chain", ["bridge", "bridge -> lstm"])
def test_a_window_that_the_loss_passes_over_adds_nothing(evloom, probes, chain):
    window = np.random.default_rng(0).poisson(1, (2, 64, 96, 10, 2)).astype(np.uint8)
    np.stack([window, window]).tofile(evloom.folder / "counts")
    nodes = {
        "data": {"type": "probe_batches", "counts": "counts", "labels": "counts"},
        "snn": {"type": "snn_block", "width": 4},
        "bridge": {"type": "bridge"},
        "target": {"type": "late_target"},
        "loss": {"type": "squared_error"},
    } | ({"lstm": {"type": "conv_lstm", "enabled": False}} if "lstm" in chain else {})
    edges = [f"data.counts -> snn -> {chain} -> loss.guess", "data.counts -> target -> loss.truth"]
    weights = []
    for windows in (1, 2):
        train = {"steps": 1, "output": f"{windows}.safetensors", "optimiser": "sgd", "rate": 1}
        graph = evloom.graph({"train": train, "nodes": nodes, "edges": edges})
        evloom("run", graph, f"data.windows={windows}", "--plugin", probes)
        weights.append(load_file(evloom.folder / train["output"])["snn.conv.weight"])
    assert np.array_equal(*weights)


@pytest.mark.parametrize("file", ["training", "sequence"])
def test_a_step_matches_the_golden_values(evloom, probes, isa, shared_data, file):
    folder = shared_data / "golden/hybrid"
    inputs, golden = (load_file(folder / f"{name}.safetensors") for name in ("training", file))
    earlier = [golden["earlier.counts"]] if file == "sequence" else []
    counts, labels = (
        np.stack([*earlier, inputs["counts"]]),
        [inputs["labels.0"], inputs["labels.1"]],
    )
    metrics, after = step(evloom, probes, folder / "weights.safetensors", counts, labels)
    for term in ("box", "objectness", "classes"):
        assert metrics[f"loss/{term}"] == pytest.approx(golden[f"loss.{term}"], rel=1e-4)
    assert check_gradients(load_file(folder / "weights.safetensors"), after, golden, "grad.") == 190
    for name, value in golden.items():
        if name.startswith("after."):
            assert_close(after[name.removeprefix("after.")], value, 1e-4, name)
