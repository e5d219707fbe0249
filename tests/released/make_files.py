"""Stores what a user of a release would have, with the results that the release gives on it.

    EVLOOM=PROGRAM_OF_THE_RELEASE python tests/released/make_files.py tests/released/VERSION

tests/cli/test_released.py asks today's program for the same results.
"""

import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

from program import Evloom
from released_runs import FORMATS, HYBRID_TRAINING, RUNS, write_graft_inputs


def main(folder: Path) -> None:
    folder.mkdir()
    evloom = Evloom(folder)
    scene = ("camera.size=64x48", "camera.duration=400ms", "camera.objects=1")
    evloom("run", "simulate", "output=scene.raw", "labels=scene.jsonl", *scene)
    evloom("run", "simulate", "labels=boxes_bbox.npy", "output=scene.raw", *scene)
    for extension in FORMATS:
        evloom("convert", "scene.raw", f"short.{extension}", "end=10ms")

    evloom(*HYBRID_TRAINING, "steps=30")
    evloom("run", "classify_train", "data=simulated", "steps=20", "report=", "log=")
    inputs = write_graft_inputs(folder)
    graft = ("input=clip.y4m", "teacher=teacher.cfg", "crop=64x64", "precision=float32")
    evloom("run", "nga_train", *graft, "steps=10", "report=", "log=")
    evloom("new", "mine")
    subprocess.run(["make", "-s", "-C", folder / "mine"], check=True)
    for name, arguments in RUNS.items():
        evloom(*(argument.format(f"{name}.npy") for argument in arguments.split()))

    resumed = Evloom(shutil.copytree(folder, folder / "resumed"))
    resumed(*HYBRID_TRAINING, "steps=32", "resume=true")
    shutil.move(resumed.folder / "hybrid.safetensors.log.csv", folder / "resumed.csv")
    for extra in ("resumed", "mine/evloom"):
        shutil.rmtree(folder / extra)
    spare = ["mine/mine.so", "boxes.jsonl", "hybrid.safetensors.log.csv"]
    spare += [f"{name}.safetensors.checkpoint" for name in ("classifier", "graft")]
    for path in (*inputs, *(folder / name for name in spare)):
        path.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
