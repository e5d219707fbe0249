"""The stages around the network, on one core: the stacked histogram, and decoding with NMS."""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from numpy.typing import NDArray

Array = NDArray[Any]
ROOT = Path(__file__).resolve().parents[2]
EVLOOM = os.environ.get("EVLOOM", str(ROOT / "build/evloom"))
TARGET = 2
BINS, WINDOW_US, STRIDES = 10, 50_000, (8, 16, 32)


def busy_seconds(folder: Path, nodes: Mapping[str, Any], timed: str, *flags: str) -> float:
    """The least time, of five runs, that one node of a chain was busy."""
    edges = [" -> ".join(nodes)]
    (folder / "graph.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
    command = [EVLOOM, "run", "graph.json", "--threads", "1", "--stats", "stats.json", *flags]
    times: list[float] = []
    for _ in range(5):
        subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)
        times.append(
            json.loads((folder / "stats.json").read_text())["nodes"][timed]["busy_seconds"]
        )
    return min(times)


def report(job: str, ours: float, peers: Mapping[str, Callable[[], object]], each: int = 1) -> bool:
    """`ours` is for one window, and a peer's call for `each` of them."""
    times = {
        name: min(timeit.repeat(peer, number=1, repeat=5)) / each for name, peer in peers.items()
    }
    ratio = min(times.values()) / ours
    others = ", ".join(f"{name} {seconds * 1e3:.3f}" for name, seconds in times.items())
    verdict = "met" if ratio >= TARGET else "MISSED"
    print(f"{job}: evloom {ours * 1e3:.3f} ms, {others}; {ratio:.1f}x, target {TARGET}x {verdict}")
    return ratio >= TARGET


def numpy_histograms(
    columns: list[Array], edges: Array, shape: tuple[int, int], shift: int
) -> None:
    height, width = shape
    for start, end in pairwise(edges):
        t, x, y, p = (column[start:end] for column in columns)
        slot = np.minimum((t - t[0]) * BINS // max(t[-1] - t[0], 1), BINS - 1)
        cells = ((slot * 2 + p) * height + (y >> shift)) * width + (x >> shift)
        counts = np.zeros(BINS * 2 * height * width, np.uint8)
        np.add.at(counts, cells, np.uint8(1))
        np.minimum(counts, 10, out=counts)


def torch_histograms(
    columns: list[Array], edges: Array, shape: tuple[int, int], shift: int
) -> None:
    """As RVT counts, with put_ into bytes."""
    height, width = shape
    for start, end in pairwise(edges):
        t, x, y, p = (torch.from_numpy(column[start:end]) for column in columns)
        slot = ((t - t[0]) / (t[-1] - t[0]).clamp(min=1) * BINS).long().clamp_(max=BINS - 1)
        cells = ((slot * 2 + p) * height + (y >> shift)) * width + (x >> shift)
        counts = torch.zeros(BINS * 2 * height * width, dtype=torch.uint8)
        counts.put_(cells, torch.ones(len(cells), dtype=torch.uint8), accumulate=True)
        counts.clamp_(max=10)


def bench_histogram(
    folder: Path, size: str, windows: int, shape: tuple[int, int], shift: int
) -> bool:
    camera = {"type": "simulated_camera", "size": size, "clutter": 2}
    camera["duration"] = f"{windows * WINDOW_US}us"
    nodes = {"camera": camera, "save": {"type": "event_writer", "path": "events.npy"}}
    filming = busy_seconds(folder, nodes, "camera") / windows
    events = np.load(folder / "events.npy")
    job = f"{size}, {len(events) // windows} events a window"
    print(f"simulated camera, {job}: {filming * 1e3:.3f} ms")
    reader = {"type": "event_reader", "path": "events.npy", "sensor": size}
    ours = busy_seconds(
        folder, {"camera": reader, "voxels": {"type": "stacked_histogram"}}, "voxels"
    )
    columns = [events["t"].astype(np.int64), *(events[name].astype(np.int16) for name in "xyp")]
    edges = np.searchsorted(columns[0], columns[0][0] + WINDOW_US * np.arange(windows + 1))
    peers = {
        "NumPy": partial(numpy_histograms, columns, edges, shape, shift),
        "PyTorch": partial(torch_histograms, columns, edges, shape, shift),
    }
    return report(f"histogram, {job}", ours / windows, peers, windows)


def torchvision_boxes(
    raw: torch.Tensor, cells: torch.Tensor, strides: torch.Tensor
) -> torch.Tensor:
    """Only the anchors that pass the threshold are decoded."""
    belief, kinds = raw[:, 5:].max(1)
    scores = raw[:, 4].sigmoid() * belief.sigmoid()
    chosen = (scores >= 0.1).nonzero()[:, 0]
    centres = (raw[chosen, :2] + cells[chosen]) * strides[chosen]
    halves = raw[chosen, 2:4].exp() * strides[chosen] / 2
    corners = torch.cat([centres - halves, centres + halves], 1)
    return corners[torchvision.ops.batched_nms(corners, scores[chosen], kinds[chosen], 0.45)]


def bench_boxes(folder: Path, width: int, height: int, firing: float) -> bool:
    grid = [(x, y, s) for s in STRIDES for y in range(height // s) for x in range(width // s)]
    generator = np.random.default_rng(0)
    raw = generator.uniform(-1, 1, (len(grid), 7)).astype(np.float32)
    raw[:, 2:4] += 1
    raw[:, 4] += np.where(generator.random(len(grid)) < firing, 3, -6)
    raw.tofile(folder / "head.bin")
    windows = 200
    head = {
        "type": "head_replay",
        "path": "head.bin",
        "size": f"{width}x{height}",
        "windows": windows,
    }
    nodes = {"head": head, "decode": {"type": "yolox_boxes"}}
    ours = busy_seconds(folder, nodes, "decode", "--plugin", "./head_replay.so")
    anchors = torch.tensor(grid, dtype=torch.float32)
    peer = partial(torchvision_boxes, torch.from_numpy(raw), anchors[:, :2], anchors[:, 2:])
    job = f"decoding and NMS, {width}x{height}, {firing:.0%} of {len(grid)} anchors firing"
    return report(job, ours / windows, {"torchvision": peer})


def main() -> int:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source = str(ROOT / "tests/plugins/head_replay.c")
        build = ["cc", "-shared", "-fPIC", f"-I{ROOT}/core/include", source, "-o", "head_replay.so"]
        subprocess.run(build, cwd=folder, check=True)
        met = [
            bench_histogram(folder, "304x240", 200, (256, 320), 0),
            bench_histogram(folder, "1280x720", 40, (384, 640), 1),
        ]
        for width, height in ((320, 256), (640, 384)):
            met += [bench_boxes(folder, width, height, firing) for firing in (0.02, 1)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
