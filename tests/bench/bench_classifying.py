"""Classifying: the Event Spike Tensor beside PyTorch, and the small model's accuracy on N-Cars.

Arguments choose among the jobs. Both sides get the same cores, and the shortest time counts. A
whole step is in bench_training.py.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS / "cli"), str(TESTS / "oracle")]

import numpy as np  # noqa: E402
import seeded_networks as seeded  # noqa: E402
import torch  # noqa: E402
from program import ROOT, Evloom  # noqa: E402
from recording_files import EVENT  # noqa: E402
from torch_peers import TabledEST  # noqa: E402
from traces import spans_by_node  # noqa: E402

DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared" / "data")).resolve()
CORES = min(len(os.sched_getaffinity(0)), 2)
TRAIN, EVAL = ROOT / "graphs/classify_train.json", ROOT / "graphs/classify_eval.json"
CALTECH = (240, 180)


def scattered(count: int, size: tuple[int, int]) -> seeded.Array:
    rows = np.random.default_rng(0).integers(0, (300_000, *size, 2), (count, 4))
    rows[:, 0].sort()
    return rows


def caltech() -> seeded.Array:
    """A real sample of N-Caltech101, or else as many scattered events."""
    path = DATA / "golden/subsampling/caltech/events.csv"
    if path.exists():
        return np.loadtxt(path, np.int64, delimiter=",", skiprows=1)
    print("EVLOOM_DATA has no sample of N-Caltech101, so scattered events stand in")
    return scattered(67_445, CALTECH)


def write_samples(folder: Path, rows: seeded.Array) -> None:
    """A data set of two classes, with this one sample in each."""
    for name in "ab":
        (folder / name).mkdir(parents=True, exist_ok=True)
        np.save(folder / name / "0.npy", np.rec.fromarrays(rows.T, EVENT))


def trace_of(evloom: Evloom, graph: Path, rows: seeded.Array) -> dict[str, Any]:
    """Trains on copies of one sample, and gives each node's spans."""
    write_samples(evloom.folder / "data", rows)
    evloom("run", graph, "--threads", CORES, "--trace", "trace.json")
    return spans_by_node(evloom.folder)


def shortest(call: Callable[[], object], repeat: int) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeat + 1)[1:])


def report(job: str, ours: float, theirs: float, target: float) -> bool:
    met = theirs / ours >= target
    print(f"{job}: evloom {ours * 1e3:.3g} ms, PyTorch {theirs * 1e3:.4g} ms;", end=" ")
    print(f"{theirs / ours:.1f}x, target {target}x {'met' if met else 'MISSED'}", flush=True)
    return met


def est(count: int | None, size: tuple[int, int], evloom: Evloom) -> bool:
    """One sample a step, so that each pays for finding the pieces and for the MLP's gradient."""
    rows = scattered(count, size) if count else caltech()
    data = {"type": "class_samples", "path": "data", "batch": 1, "sensor": "{}x{}".format(*size)}
    nodes = {"data": data, "est": {"type": "est"}, "target": {"type": "voxel_grid"}}
    edges = ["data -> est -> loss.features", "data -> target -> loss.target"]
    train = {"steps": 20, "output": "w.safetensors", "overwrite": True}
    graph = {"nodes": nodes | {"loss": {"type": "feature_loss"}}, "edges": edges, "train": train}
    spans = trace_of(evloom, evloom.graph(graph), rows)["est"]
    forward, sends, backward = (
        np.array([span["dur"] for span in spans if span["name"] == name])
        for name in ("process", "send", "backward")
    )
    ours = (forward - sends.reshape(len(forward), -1).sum(axis=1) + backward).min() / 1e6

    peer, events = TabledEST(*size), torch.tensor(rows)
    gradient = torch.ones(18, size[1], size[0])
    theirs = shortest(lambda: peer(events).backward(gradient), 3)
    job = f"EST forward and backward, {len(rows):,} events at {size[0]}x{size[1]}"
    return report(job, ours, theirs, 2)


def cars(evloom: Evloom) -> bool:
    archive = DATA / "datasets/n-cars-small/n-cars-small.tar.zst"
    if not archive.exists():
        print("N-Cars is skipped: EVLOOM_DATA names a folder with datasets/n-cars-small")
        return True
    (evloom.folder / "cars").mkdir()
    subprocess.run(["tar", "--zstd", "-xf", archive, "-C", evloom.folder / "cars"], check=True)

    def stats(*arguments: object) -> Any:
        evloom("run", *arguments, "data=cars", "--threads", 1, "--stats", "stats.json")
        return json.loads((evloom.folder / "stats.json").read_text())

    seconds, scores = [], []
    for seed in range(5):
        seconds.append(stats(TRAIN, f"seed={seed}", f"output={seed}.safetensors")["seconds"])
        scores.append(stats(EVAL, f"weights={seed}.safetensors")["metrics"]["accuracy"])
    met = min(scores[0], float(np.mean(scores))) >= 0.82 and max(seconds) <= 60
    print(f"small on N-Cars' subset, seeds 0 to 4: test accuracy {scores},", end=" ")
    print(f"mean {np.mean(scores):.3f}, in {min(seconds):.1f} s on one core;", end=" ")
    print(f"target 0.82 within 60 s {'met' if met else 'MISSED'}", flush=True)
    return met


JOBS: dict[str, Callable[[Evloom], bool]] = {
    "est": partial(est, None, CALTECH),
    "est-small": partial(est, 3000, (120, 100)),
    "est-large": partial(est, 500_000, (640, 480)),
    "cars": cars,
}


def main(names: list[str]) -> bool:
    torch.set_num_threads(CORES)
    torch.set_flush_denormal(True)
    with tempfile.TemporaryDirectory() as folder:
        results = [JOBS[name](Evloom(Path(folder))) for name in names or JOBS]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
