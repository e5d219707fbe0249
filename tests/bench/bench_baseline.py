"""The shipped pipelines beside another build of evloom, which EVLOOM_BASELINE names.

The two take turns, and each one's best run counts. Arguments choose among the pipelines.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

from paired_files import drifting, write_teacher, write_video
from program import PROGRAM

ROUNDS = int(os.environ.get("ROUNDS", "3"))
ALLOWED = {"threads": 1.05, "processes": 1.10}
PIPELINES = {
    "hybrid": "run hybrid_detect input=scene.raw weights=demo output=out/boxes.jsonl",
    "wide": "run hybrid_detect input=short.raw weights=wide.safetensors output=out/boxes.jsonl",
    "darknet": "run darknet_detect input=clip.y4m model={teacher} output=out/boxes.jsonl",
    "training": "run hybrid_train data=simulated steps=6 batch=2 data.validation=2"
    " output=out/weights.safetensors",
    "convert": "convert long.raw out/kept.raw subsample_density:keep=0.1",
    "study": "sweep quick output=out --shard 1/40",
    "live": "run hybrid_detect input=short.raw weights=demo output=out/boxes.jsonl pace=1"
    " latency=500ms --stats out/stats.json",
}


def run(program: object, folder: Path, command: str) -> None:
    subprocess.run([str(program), *command.split()], cwd=folder, check=True, capture_output=True)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(program: object, folder: Path, command: str) -> tuple[float, float]:
    """Milliseconds of wall time, or a live run's median latency; and of processor time."""
    shutil.rmtree(folder / "out", ignore_errors=True)
    (folder / "out").mkdir()
    wall, cpu = time.perf_counter(), cpu_seconds()
    run(program, folder, command)
    wall, cpu = 1e3 * (time.perf_counter() - wall), 1e3 * (cpu_seconds() - cpu)
    if "latency" in command:
        wall = json.loads((folder / "out/stats.json").read_text())["metrics"]["latency_p50_ms"]
    return wall, cpu


def compare(baseline: Path, folder: Path, name: str, place: str, command: str) -> bool:
    runs = [
        (*measure(baseline, folder, command), *measure(PROGRAM, folder, command))
        for _ in range(ROUNDS)
    ]
    their_wall, their_cpu, wall, cpu = map(min, zip(*runs, strict=True))
    print(
        f"{name:9} {place:10} {wall:8.1f} against {their_wall:8.1f} ms, {wall / their_wall:5.2f}x"
        f" (target {ALLOWED[place]}x); processor time {cpu / their_cpu:5.2f}x",
        flush=True,
    )
    return bool(wall <= ALLOWED[place] * their_wall)


def main(names: list[str]) -> int:
    if "EVLOOM_BASELINE" not in os.environ:
        print("skipped: EVLOOM_BASELINE names no program to compare with")
        return 0
    baseline = Path(os.environ["EVLOOM_BASELINE"]).resolve()
    met = True
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        run(baseline, folder, "run simulate output=scene.raw camera.duration=20s")
        run(baseline, folder, "run simulate output=short.raw camera.duration=1.5s")
        run(baseline, folder, "run simulate output=long.raw camera.duration=8s camera.size=640x480")
        training = "run hybrid_train data=simulated data.size=64x64 data.validation=1 width=256"
        run(baseline, folder, f"{training} steps=1 batch=1 output=wide.safetensors")
        write_video(folder / "clip.y4m", drifting(400, 96, 64))
        teacher = write_teacher(folder).name
        for name in names or PIPELINES:
            command = PIPELINES[name].format(teacher=teacher)
            for place in ["threads"] if name == "study" else ALLOWED:
                flag = "" if name == "study" else f" --place {place}"
                met &= compare(baseline, folder, name, place, command + flag)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
