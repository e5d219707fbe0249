"""What networks cost: the counts in --stats and on the page, and spiking weights of fewer bits."""

import json
from typing import Any

import numpy as np
import pytest
from detector_files import write_dat
from labelled import write_blocks
from program import ROOT, Evloom
from safetensors.numpy import load_file, save_file
from scipy.signal import correlate

DEMO = ROOT / "models/demo.safetensors"
BINS, HEIGHT, WIDTH = 10, 32, 64


def write_events(evloom: Evloom, windows: int = 3) -> None:
    random = np.random.default_rng(0)
    limits = (50_000 * windows, WIDTH, HEIGHT, 2)
    events = np.stack([random.integers(limit, size=9000 * windows) for limit in limits], 1)
    write_dat(evloom.folder / "in.dat", events[events[:, 0].argsort()], WIDTH, HEIGHT)


def cost_of(evloom: Evloom, *words: object) -> Any:
    assert "cost" not in evloom("run", *words, "--stats", "stats.json").stderr.replace("cost.", "")
    stats = json.loads((evloom.folder / "stats.json").read_text())
    assert not any("cost" in name for name in stats["metrics"])
    return stats["cost"]


def reached(spikes: Any, size: int, stride: int) -> float:
    """Pairs of a spike and a place of the filter that covers it, in a mean window."""
    plane = spikes.reshape(-1, *spikes.shape[-2:]).sum(0, dtype=np.int64)
    covered = correlate(plane, np.ones((size, size), np.int64), "same", "direct")
    return float(covered[::stride, ::stride].sum() / len(spikes))


@pytest.mark.parametrize("more", [[], ["b.replicas=2", "--place", "processes"]])
def test_counts_match_a_count_by_hand(evloom: Evloom, isa: str, more: list[str]) -> None:
    write_events(evloom)
    nodes = {
        "read": {"type": "event_reader", "path": "in.dat"},
        "voxels": {"type": "stacked_histogram", "halve": "never", "memory": "reset"},
        "a": {"type": "snn_block", "channels": 19, "stride": 2, "threshold": 0.3},
        "b": {"type": "snn_block", "channels": 6, "kernel": 5, "dynamics": "if", "threshold": 0.2},
        "c": {"type": "snn_block", "channels": 3, "kernel": 1, "stride": 2, "threshold": 0.1},
        "sum": {"type": "bridge", "variant": "none"},
        "dense": {"type": "ann_block", "channels": 7},
    }
    graph = evloom.graph({"nodes": nodes, "edges": [" -> ".join(nodes)]})
    taps = [f"--tap={name}={name}.npy" for name in ("voxels", "a", "b", "c")]
    evloom("run", graph, *taps)
    counts, a, b, c = (np.load(evloom.folder / f"{name}.npy") for name in ("voxels", *"abc"))
    assert len(counts) == 3 and all(0.005 < spikes.mean() < 0.9 for spikes in (a, b, c))
    half, quarter = HEIGHT * WIDTH // 4, HEIGHT * WIDTH // 16
    keys = ("parameters", "multiply_adds", "dense_multiply_adds", "additions")
    expected = {
        "a": (19 * (18 + 2) + 1, 0, 19 * 18 * BINS * half, 19 * reached(counts, 3, 2)),
        "b": (6 * (475 + 3), 0, 6 * 475 * BINS * half, 6 * reached(a, 5, 1)),
        "c": (3 * (6 + 2) + 1, 0, 3 * 6 * BINS * quarter, 3 * reached(b, 1, 2)),
        "sum": (0, 0, 0, c.sum() / 3),
        "dense": (7 * (27 + 3), 7 * 27 * quarter, 7 * 27 * quarter, 0),
    }
    cost = cost_of(evloom, graph, "picojoules=2,0.5", *more)
    assert cost["picojoules"] == {"multiply_add": 2, "addition": 0.5}
    assert list(cost["nodes"]) == list(expected)
    expected["total"] = tuple(np.sum(list(expected.values()), 0))
    spikes = {"a": a, "b": b, "c": c, "total": np.concatenate([a, b, c], None)}
    for name, row in (cost["nodes"] | {"total": cost["total"]}).items():
        wanted = dict(zip(keys, expected[name], strict=True))
        wanted["joules"] = (2 * wanted["multiply_adds"] + 0.5 * wanted["additions"]) * 1e-12
        if name in spikes:
            wanted["sparsity"] = 1 - spikes[name].mean(dtype=float)
        assert row == pytest.approx(wanted, rel=1e-9, abs=0), name


@pytest.mark.parametrize("value", ["4.6", "a,b", "1,-1", "1,2,3", "nan,1"])
def test_wrong_constants_are_refused(evloom: Evloom, value: str) -> None:
    assert "as in 4.6,0.9" in evloom("check", "demo", f"picojoules={value}", status=2).stderr


def test_the_page_has_each_network(evloom: Evloom) -> None:
    write_blocks(evloom.folder / "blocks", scenes=3)
    settings = ["data=blocks", "weights=demo", "report=page.html", "picojoules=3.5,0.25"]
    cost = cost_of(evloom, "hybrid_eval", *settings, "classes=car,person,ball")
    page = (evloom.folder / "page.html").read_text()
    assert "3.5 pJ for a multiply-add and 0.25 pJ" in page and "neuron_steps" not in page
    assert len(cost["nodes"]) == 13
    for name, row in (cost["nodes"] | {"total": cost["total"]}).items():
        line = page.partition(f"<tr><td>{name}</td><td>{row['parameters']}</td>")[2].split("\n")[0]
        assert line.endswith(f"<td>{row['joules'] * 1e6:.3f}</td></tr>"), name
    learned = [tensor for name, tensor in load_file(DEMO).items() if "running" not in name]
    assert cost["total"]["parameters"] == sum(tensor.size for tensor in learned)


@pytest.mark.parametrize("bits", [8, 6, 4, 2])
def test_fewer_bits_act_as_rounded_weights(evloom: Evloom, bits: int) -> None:
    write_events(evloom, windows=1)
    weights = load_file(DEMO)
    for block in range(1, 5):
        weight = weights[f"snn{block}.conv.weight"]
        unit = np.abs(weight).max((1, 2, 3), keepdims=True) / np.float32(2 ** (bits - 1) - 1)
        weights[f"snn{block}.conv.weight"] = np.rint(weight / unit) * unit
    save_file(weights, evloom.folder / "rounded.safetensors")

    def spikes(*settings: str) -> Any:
        fixed = ["input=in.dat", "voxels.halve=never", "--tap=snn4=spikes.npy"]
        evloom("run", "hybrid_detect", *fixed, *settings)
        return np.load(evloom.folder / "spikes.npy")

    ours = spikes("weights=demo", f"bits={bits}")
    assert ours.any() and np.array_equal(ours, spikes("weights=rounded.safetensors"))
    assert not np.array_equal(ours, spikes("weights=demo"))
