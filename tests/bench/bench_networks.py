"""Described networks beside OpenCV. Their training is in bench_training.py.

Arguments choose among the jobs. Both sides get the same cores, and the shortest time counts.
"""

import json
import os
import sys
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS / "cli"), str(TESTS / "oracle")]

import cv2  # noqa: E402
import seeded_networks as seeded  # noqa: E402
from darknet import Darknet, read_cfg  # noqa: E402
from program import ROOT, Evloom, build_plugin  # noqa: E402

MODELS = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared" / "data")).resolve() / "models"
CORES = min(len(os.sched_getaffinity(0)), 2)
FASTEST, YOLOV3 = "yolo-fastest-1.1-xl", "yolov3"
LOSS = {"type": "squared_error"}


def stats_of(evloom: Evloom, cores: int, **graph: Any) -> Any:
    flags = ["--threads", cores, "--stats", "stats.json", "--plugin", evloom.folder / "probes.so"]
    evloom("run", evloom.graph(graph), *flags)
    return json.loads((evloom.folder / "stats.json").read_text())


def report(job: str, ours: float, peer: str, theirs: float, target: float) -> bool:
    met = theirs / ours >= target
    print(f"{job}: evloom {ours * 1e3:.1f} ms, {peer} {theirs * 1e3:.1f} ms;", end=" ")
    print(f"{theirs / ours:.2f}x, target {target}x {'met' if met else 'MISSED'}", flush=True)
    return met


def teacher_of(evloom: Evloom, name: str) -> tuple[Darknet, dict[str, str]]:
    """With seeded weights, which time as trained ones do."""
    cfg, weights = MODELS / f"{name}.cfg", evloom.folder / f"{name}.weights"
    teacher = Darknet(read_cfg(cfg)[1:]).eval().requires_grad_(False)
    if not weights.exists():
        seeded.write_darknet(weights, teacher.shapes())
    return teacher, {"type": "network", "model": str(cfg), "pretrained": str(weights)}


def inference(name: str, side: int, frames: int, evloom: Evloom) -> bool:
    """A stream of single frames. Loading and the first frame are left out on both sides."""
    node = teacher_of(evloom, name)[1]
    peer = cv2.dnn.readNetFromDarknet(node["model"], node["pretrained"])
    blob = seeded.batch(1, 1, 3, side, side).copy()

    def stream(count: int) -> None:
        for _ in range(count):
            peer.setInput(blob)
            peer.forward(peer.getUnconnectedOutLayersNames())

    def ours(cores: int) -> float:
        source = {"type": "seeded_batches", "size": f"{side}x{side}", "messages": frames + 1}
        nodes = {"in": source, "front": {**node, "until": "front"}, "rest": node, "loss": LOSS}
        stats = stats_of(evloom, cores, nodes=nodes, edges=[" -> ".join(nodes)])
        return float(stats["metrics"]["mean_step"])

    met = True
    for cores in sorted({1, CORES}):
        cv2.setNumThreads(cores)
        stream(1)
        theirs = min(timeit.repeat(partial(stream, frames), number=1, repeat=2)) / frames
        job = f"{name} at {side}x{side}, {cores} core(s)"
        met &= report(job, min(ours(cores), ours(cores)), "OpenCV", theirs, 2)
    return met


JOBS: dict[str, Callable[[Evloom], bool]] = {
    "detect-fastest": partial(inference, FASTEST, 320, 60),
    "detect-yolov3": partial(inference, YOLOV3, 416, 5),
}


def main(names: list[str]) -> bool:
    if not MODELS.is_dir():
        print("Darknet's models are skipped: EVLOOM_DATA names a folder with models/*.cfg")
        return True
    with tempfile.TemporaryDirectory() as folder:
        build_plugin(Path(folder, "probes.so"), TESTS / "plugins/network_probes.c")
        results = [JOBS[name](Evloom(Path(folder))) for name in names or JOBS]
    return all(results)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
