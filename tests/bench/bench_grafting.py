"""Grafting: its gradients beside PyTorch's, the simulator's speed, and memory against length.

The networks' descriptions and the video come from the folder that EVLOOM_DATA names. Arguments
choose among the parts: simulator, memory and gradients. A step's time is in bench_training.py.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/oracle"))

from darknet import Darknet, read_cfg  # noqa: E402
from grafting import simulate, total_loss  # noqa: E402
from seeded_networks import tensors, write_darknet  # noqa: E402

EVLOOM = os.environ.get("EVLOOM", str(ROOT / "build/evloom"))
DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared/data")).resolve()
VIDEO = DATA / "videos/highway-test.mp4"
TRAIN = ["run", str(ROOT / "graphs/nga_train.json"), "overwrite=true", "validate=0"]


def run(*arguments: object) -> Any:
    command = [EVLOOM, *map(str, arguments), "--stats", "stats.json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(Path("stats.json").read_text())


def report(job: str, ours: float, theirs: float, target: int) -> bool:
    met = theirs >= target * ours
    print(f"{job}: evloom {ours * 1e3:.2f} ms, PyTorch {theirs * 1e3:.2f} ms; ", end="")
    print(f"{theirs / ours:.1f}x, target {target}x {'met' if met else 'MISSED'}")
    return met


def bench_simulator(size: str) -> bool:
    """For a frame, on one core."""
    torch.set_num_threads(1)
    convert = ["convert", VIDEO, "events.npy", f"size={size}", "--threads=1"]
    runs = [run(*convert, "--tap=reader=frames.npy")] + [run(*convert) for _ in range(2)]
    ours = min(stats["nodes"]["video_to_events"]["busy_seconds"] for stats in runs)
    colours = np.load("frames.npy")[:, 0].astype(float)
    luma = torch.from_numpy(np.einsum("tcyx,c->tyx", colours, [0.299, 0.587, 0.114]))
    theirs = min(timeit.repeat(lambda: simulate(luma, 40_000), number=1, repeat=2))
    count, expected = len(np.load("events.npy", mmap_mode="r")), len(simulate(luma, 40_000))
    assert abs(count - expected) <= expected / 1000, (count, expected)
    job = f"simulator, {size}, {count} events and PyTorch {expected}"
    return report(job, ours / len(luma), theirs / len(luma), 10)


def prepare_teacher(name: str) -> Darknet:
    """With seeded weights, here and in teacher.weights."""
    teacher = Darknet(read_cfg(Path(shutil.copy(DATA / f"models/{name}.cfg", "teacher.cfg")))[1:])
    write_darknet(Path("teacher.weights"), teacher.shapes())
    values = {key: torch.from_numpy(value) for key, value in tensors(teacher.shapes()).items()}
    teacher.load_state_dict(values, strict=False)
    return teacher.eval().requires_grad_(False)


def graft_settings(cut: int, last: int) -> list[str]:
    sizes = ["size=224x224", "crop=224x224"]
    return [f"input={VIDEO}", *sizes, "teacher=teacher.cfg", f"front={cut}", f"middle={last}"]


def check_gradients(name: str, cut: int, last: int) -> None:
    """A step of SGD at rate 0 leaves the weights and their gradients in the checkpoint."""
    teacher = prepare_teacher(name)
    graft = Darknet(teacher.sections[: cut + 1])
    settings = [*graft_settings(cut, last), "precision=float32"]
    taps = ["--tap=pixels=frames.npy", "--tap=crop.tensor=volumes.npy"]
    stats = run(*TRAIN, *settings, "steps=1", "batch=2", "rate=0", "train.optimiser=sgd", *taps)
    stored = load_file("graft.safetensors.checkpoint")
    graft.load_state_dict({key: stored[f"graft.{key}"] for key in graft.shapes()}, strict=False)
    frames, volumes = (
        torch.from_numpy(np.load(f"{name}.npy")[0]) for name in ("frames", "volumes")
    )
    loss = total_loss(teacher, graft, frames, volumes, last)
    theirs = torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(graft.parameters()))])
    ours = torch.cat([stored[f"mean/graft.{key}"].flatten() for key, _ in graft.named_parameters()])
    error = float((ours - theirs).norm() / theirs.norm())
    print(
        f"loss {stats['metrics']['loss']:.6g}, PyTorch {loss:.6g}; gradients differ by {error:.1e}"
    )
    assert error < 0.05  # rounding moves some activations across their kink


def bench_memory() -> bool:
    prepare_teacher("yolo-fastest-1.1-xl")
    ffmpeg = ["ffmpeg", "-v", "error", "-y"]
    subprocess.run([*ffmpeg, "-i", VIDEO, "-an", "-s", "256x144", "once.mp4"], check=True)
    peaks = []
    for loops in (3, 39):
        looped = ["-stream_loop", str(loops), "-i", "once.mp4", "-c", "copy", "long.mp4"]
        subprocess.run([*ffmpeg, *looped], check=True)
        stats = run(*TRAIN, "input=long.mp4", "teacher=teacher.cfg", "steps=10")
        peaks.append(stats["peak_rss_bytes"] / 1e6)
    met = peaks[1] < 1.1 * peaks[0]
    print(f"memory: {peaks[0]:.0f} MB, and {peaks[1]:.0f} MB for ten times the video; ", end="")
    print(f"target within 10% {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    if not VIDEO.is_file():
        print("skipped: no folder with networks and videos; EVLOOM_DATA names one")
        return 0
    parts = sys.argv[1:] or ["simulator", "memory", "gradients"]
    met = []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        if "simulator" in parts:
            met += [bench_simulator(size) for size in ("256x144", "512x288")]
        if "memory" in parts:
            met.append(bench_memory())
        if "gradients" in parts:
            check_gradients("yolo-fastest-1.1-xl", 57, 80)
            check_gradients("yolov3", 11, 61)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
