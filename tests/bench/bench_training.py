"""A training step of the hybrid detector beside PyTorch's, on the same cores.

The data is the simulated camera's at 160x128, or a labelled folder of that size given as argument.
evloom's time includes loading, augmenting and the histograms; PyTorch's does not.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from program import ROOT, Evloom

TRAIN = ROOT / "graphs" / "hybrid_train.json"
BATCH = 8


def train(evloom: Evloom, steps: int, *arguments: str) -> tuple[float, float]:
    """The seconds and peak megabytes of a whole run."""
    fixed = ["overwrite=true", "validate=0", "data.validation=2", "--stats", "stats.json"]
    evloom("run", TRAIN, f"steps={steps}", *arguments, *fixed, timeout=1800)
    stats = json.loads((evloom.folder / "stats.json").read_text())
    return stats["seconds"], stats["peak_rss_bytes"] / 1e6


def peer(folder: Path, width: int) -> tuple[float, float]:
    """The milliseconds of a step, and the peak megabytes."""
    counts = np.random.default_rng(0).poisson(0.02, (10, BATCH, 2, 128, 160))
    save_file({"counts": counts.astype(np.uint8)}, folder / "counts.safetensors")
    script = Path(__file__).with_name("hybrid_peers.py")
    command = [sys.executable, str(script), "train", "counts.safetensors", str(width)]
    printed = subprocess.check_output(command, cwd=folder).split()
    return float(printed[-1]), float(printed[-2])


def main(data: list[str]) -> None:
    print(f"On {len(os.sched_getaffinity(0))} cores, batch {BATCH}, 160x128")
    source = (
        [f"data={Path(data[0]).resolve()}"] if data else ["data=simulated", "data.size=160x128"]
    )
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        for width, steps, target in ((32, 200, 5), (256, 10, 3)):
            arguments = [*source, f"width={width}", f"batch={BATCH}"]
            # The difference of two runs leaves out the start and the closing validation.
            short = train(evloom, 2, *arguments)[0]
            long, megabytes = train(evloom, 2 + steps, *arguments)
            ours = 1000 * (long - short) / steps
            theirs, their_megabytes = peer(evloom.folder, width)
            print(f"width {width}: {theirs / ours:.1f}x PyTorch (target {target}x)")
            print(f"  evloom {ours:.0f} ms and {megabytes:.0f} MB")
            print(f"  PyTorch {theirs:.0f} ms and {their_megabytes:.0f} MB", flush=True)
        paper = ["data=simulated", "data.size=304x240", "width=256", "sequence=21", "batch=2"]
        megabytes = train(evloom, 2, *paper)[1]
        print(f"width 256, 304x240, 21 windows, batch 2: {megabytes:.0f} MB (target 8000)")


if __name__ == "__main__":
    main(sys.argv[1:])
