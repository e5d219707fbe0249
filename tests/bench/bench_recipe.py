"""The hybrid detector's short recipe on the street scenes: each default beside the paper's choice.

The choice is made on validation scenes. Only the defaults are then scored on the test scenes.
Each of the runs takes most of a minute. Arguments give other seeds than 0 and 1.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

from program import ROOT, Evloom

DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared" / "data")).resolve()
CARS = DATA / "datasets/n-cars-small/n-cars-small.tar.zst"
CHANGES = ["", "start=published", "clip_norm=0", "zoom=0.8"]


def make_scenes(evloom: Evloom, split: str) -> None:
    """In a folder that is named for the split that will be scored."""
    subprocess.run(["tar", "--zstd", "-xf", CARS], cwd=evloom.folder, check=True)
    generator = [sys.executable, str(ROOT / "tools/make_street_scenes.py"), ".", split]
    flags = ["--validation"] if split == "val" else []
    subprocess.run([*generator, *flags], cwd=evloom.folder, check=True)


def train(evloom: Evloom, split: str, *settings: str) -> None:
    recipe = ["steps=600", "validate=0", "output=w.safetensors", "overwrite=true"]
    evloom("run", "hybrid_train", f"data={split}", *recipe, *settings, timeout=3600)


def evaluate(evloom: Evloom, split: str, *settings: str) -> Any:
    scoring = ["weights=w.safetensors", "protocol=prophesee", f"split={split}", *settings]
    evloom("run", "hybrid_eval", f"data={split}", *scoring, "--stats", "stats.json")
    return json.loads((evloom.folder / "stats.json").read_text())["metrics"]


def score(evloom: Evloom, split: str, *settings: str) -> None:
    train(evloom, split, *settings)
    metrics = evaluate(evloom, split)
    print(
        *settings, f"on {split}: mAP {metrics['map']:.3f}, AP50 {metrics['ap50']:.3f}", flush=True
    )


def main(seeds: list[str]) -> None:
    if not CARS.exists():
        print("skipped: EVLOOM_DATA names a folder with datasets/n-cars-small")
        return
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        for split in ("val", "test"):
            make_scenes(evloom, split)
        for seed in seeds:
            for change in CHANGES:
                score(evloom, "val", f"seed={seed}", *change.split())
            score(evloom, "test", f"seed={seed}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["0", "1"])
