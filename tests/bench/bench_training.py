"""Training steps beside PyTorch's at equal precision, in CPU time on one core.

Arguments choose among the jobs by parts of their names, such as `graft` or `hybrid-32/bfloat16`.
evloom's time includes loading, augmenting and the representation; PyTorch's batch is ready.
PyTorch runs both eagerly and compiled, and the faster counts. Its first compilation takes minutes.
"""

import os
import resource
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from hybrid_peers import sampled_deform
from torch_peers import TabledEST, Training, step_seconds

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

from bench_classifying import CALTECH, caltech, write_samples
from bench_grafting import VIDEO, graft_settings, prepare_teacher
from classifying import Classifier
from darknet import Darknet
from evloom.models import hybrid, yolox
from grafting import total_loss
from program import Evloom

BATCH, TARGET = 8, 2
Job = tuple[list[str], Training]  # evloom's graph with its settings, and the same in PyTorch


def detector(width: int) -> Job:
    model = hybrid.Hybrid(width)
    model.bridge.deform_conv2d = sampled_deform
    counts = torch.poisson(torch.full((10, BATCH, 2, 128, 160), 0.02))
    labels = [torch.tensor([[0.0, 60, 50, 50, 30]])] * BATCH

    def loss(network: Callable[..., Any]) -> torch.Tensor:
        levels = network(counts)[0]
        return yolox.loss([level.float() for level in levels], labels)["total"]

    data = ["data=simulated", "data.size=160x128", "data.validation=2"]
    return ["hybrid_train", *data, f"width={width}"], Training(model, model, loss)


def graft(name: str, cut: int, last: int) -> Job:
    teacher = prepare_teacher(name).to(memory_format=torch.channels_last)
    front = Darknet(teacher.sections[: cut + 1])
    frames, volumes = torch.rand(2, BATCH, 224, 224, 3).permute(0, 1, 4, 2, 3)
    whole = partial(total_loss, teacher, front)
    peer = Training(front, whole, lambda network: network(frames, volumes, last))
    return ["nga_train", *graft_settings(cut, last)], peer


def classifier() -> Job:
    rows = caltech()
    write_samples(Path("data"), rows)
    model = Classifier(*CALTECH, 2)
    model.est = TabledEST(*CALTECH)
    samples, labels = [torch.tensor(rows)] * BATCH, torch.arange(BATCH) % 2

    def loss(network: Callable[..., torch.Tensor]) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(network(model.pictures(samples)), labels)

    settings = ["data=data", "model=resnet34", "sensor={}x{}".format(*CALTECH)]
    return ["classify_train", *settings], Training(model, model.resnet, loss)


# Each with its number of timed steps.
JOBS: dict[str, tuple[Callable[[], Job], int]] = {
    "hybrid-32": (partial(detector, 32), 40),
    "hybrid-256": (partial(detector, 256), 6),
    "graft-yolo-fastest": (partial(graft, "yolo-fastest-1.1-xl", 57, 80), 30),
    "graft-yolov3": (partial(graft, "yolov3", 11, 61), 6),
    "classifier": (classifier, 6),
}


def our_step_seconds(evloom: Evloom, arguments: list[str], steps: int) -> float:
    """The difference of two runs leaves out the start and the closing validation."""

    def seconds(count: int) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        fixed = [f"batch={BATCH}", "overwrite=true", "validate=0"]
        evloom("run", *arguments, *fixed, f"steps={count}", timeout=1800)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return (seconds(2 + steps) - seconds(2)) / steps


def measure(evloom: Evloom, name: str, precision: str) -> bool:
    make, steps = JOBS[name]
    arguments, peer = make()
    setting = "resnet.precision" if name == "classifier" else "precision"
    peers = step_seconds(peer, precision)
    ours = our_step_seconds(evloom, [*arguments, f"{setting}={precision}"], steps)
    ratio = min(peers.values()) / ours
    others = ", ".join(f"{way} {seconds * 1e3:.0f}" for way, seconds in peers.items())
    print(f"{name}/{precision}: evloom {ours * 1e3:.0f} ms, PyTorch {others};", end=" ")
    print(f"{ratio:.1f}x, target {TARGET}x {'met' if ratio >= TARGET else 'MISSED'}", flush=True)
    return ratio >= TARGET


def main(chosen: list[str]) -> bool:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    has_bfloat16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    met = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in JOBS:
            if name.startswith("graft") and not VIDEO.exists():
                print(f"{name} is skipped: EVLOOM_DATA names the folder of networks and videos")
                continue
            for precision in ["float32", *["bfloat16"] * has_bfloat16]:
                if not chosen or any(part in f"{name}/{precision}" for part in chosen):
                    met.append(measure(Evloom(Path(folder)), name, precision))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
