"""Windows and the stacked histogram, from a recording to a tap."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray
from program import Evloom
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]


def random_events(width: int, height: int, span: int) -> Array:
    """Rows of t, x, y, p, crowded into the sensor's far corner."""
    generator = np.random.default_rng(width)
    t = np.sort(generator.integers(0, span, 30_000)) + 1_700_000_000_000_000
    x = width - 1 - generator.geometric(0.3, len(t)) % 20
    y = height - 1 - generator.geometric(0.3, len(t)) % 20
    return np.stack([t, x, y, generator.integers(0, 2, len(t))], 1)


def counts_of(evloom: Evloom, events: Array, sensor: str, *settings: str, **graph: Any) -> Array:
    """[window, bin, polarity, y, x]"""
    named = np.rec.fromarrays(list(events.T), names="t,x,y,p")
    np.save(evloom.folder / "events.npy", named)
    nodes = {
        "camera": {"type": "event_reader", "path": "events.npy", "sensor": sensor},
        "cut": {"type": "window", "when": {"cut": ["yes"]}},
        "voxels": {"type": "stacked_histogram"},
    }
    parameters = {"cut": {"about": "whether to cut first", "default": "no"}}
    edges = ["camera -> cut -> voxels"]
    path = evloom.graph({"parameters": parameters, "nodes": nodes, "edges": edges, **graph})
    evloom("run", path, *settings, "--tap", "voxels=counts.npy")
    counts: Array = np.load(evloom.folder / "counts.npy")
    return counts[:, :, 0]


def histogram(events: Array, width: int, height: int, bins: int = 10) -> Array:
    """Not yet capped."""
    counts = np.zeros((bins, 2, height, width), np.uint16)
    t, x, y, p = events.T
    slot = np.minimum((t - t[0]) * bins // max(t[-1] - t[0], 1), bins - 1)
    np.add.at(counts, (slot, p, y, x), 1)
    return counts


def test_counts_are_the_golden_ones(evloom: Evloom, shared_data: Path) -> None:
    golden = load_file(shared_data / "golden/hybrid/inference.safetensors")
    for window in ("w0", "w1"):
        counts = counts_of(evloom, golden[f"{window}.events"], "96x64")
        np.testing.assert_array_equal(counts[0], golden[f"{window}.counts"][:, 0])


@pytest.mark.parametrize(
    "settings",
    [
        ["voxels.window=20ms"],
        ["voxels.window=20ms", "camera.batch=97", "--place", "processes"],
        ["cut=yes", "cut.window=20ms"],
    ],
)
def test_each_window_is_counted_capped_and_padded(evloom: Evloom, settings: list[str]) -> None:
    events = random_events(70, 33, 90_000)
    index = (events[:, 0] - events[0, 0]) // 20_000
    expected = np.stack([histogram(events[index == i], 96, 64) for i in range(5)])
    assert expected.max() > 10
    counts = counts_of(evloom, events, "70x33", *settings)
    np.testing.assert_array_equal(counts, expected.clip(max=10))


def test_windows_by_count(evloom: Evloom) -> None:
    events = random_events(32, 32, 900_000)
    counts = counts_of(evloom, events, "32x32", "cut=yes", "cut.events=13000")
    expected = np.stack([histogram(part, 32, 32) for part in np.split(events, [13_000, 26_000])])
    np.testing.assert_array_equal(counts, expected.clip(max=10))


def test_a_large_sensor_is_halved_either_way(evloom: Evloom) -> None:
    events = random_events(1280, 720, 40_000)
    full = histogram(events, 1280, 768, bins=2)
    for setting, expected in {
        "voxels.halving=sum": full.reshape(2, 2, 384, 2, 640, 2).sum((3, 5)),
        "voxels.halving=odd": full[..., 1::2, 1::2],
        "voxels.halve=never": full[:, :, :736],
    }.items():
        counts = counts_of(evloom, events, "1280x720", "voxels.bins=2", setting)
        np.testing.assert_array_equal(counts[0], expected.clip(max=10))


@pytest.mark.parametrize(("halving", "side", "total"), [("sum", 64, 2), ("odd", 32, 1)])
def test_halving_an_odd_size(evloom: Evloom, halving: str, side: int, total: int) -> None:
    events = np.array([[0, 64, 64, 1], [1, 63, 63, 1]])
    counts = counts_of(evloom, events, "65x65", "voxels.halve=always", f"voxels.halving={halving}")
    assert (counts.shape[-2:], counts.sum()) == ((side, side), total)


def test_bins_come_from_the_weights(evloom: Evloom, tmp_path: Path) -> None:
    weights = {"bridge.readout.weight": np.zeros((5, 5, 3, 3), np.float32)}
    save_file(weights, tmp_path / "w.safetensors")
    events = random_events(32, 32, 1000)
    counts = counts_of(evloom, events, "32x32", weights="w.safetensors", unused="bridge.*")
    assert counts.shape[1] == 5
