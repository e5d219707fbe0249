"""How many of the oracle's confident boxes evloom finds, window by window, with memory=reset.

python tests/oracle/compare_boxes.py build/evloom WEIGHTS RECORDING...
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from evloom.models import hybrid, yolox
from safetensors.torch import load_file

DETECT = Path(__file__).parents[2] / "graphs" / "hybrid_detect.json"
WINDOW_US, CONFIDENT, SAME_BOX = 50_000, 0.3, 0.95


def windows_of(evloom, recording):
    facts = json.loads(subprocess.check_output([evloom, "info", recording, "--json"]))
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([evloom, "convert", recording, f"{folder}/events.npy"], check=True)
        records = np.load(f"{folder}/events.npy")
    events = np.stack([records[name].astype(np.int64) for name in "txyp"], 1)
    index = (events[:, 0] - events[0, 0]) // WINDOW_US
    for window in range(index[-1] + 1):
        counts = yolox.histogram(events[index == window], facts["height"], facts["width"])
        yield yolox.pad(counts)[:, None]


@torch.no_grad()
def main(evloom, weights, *recordings):
    tensors = load_file(weights)
    model = hybrid.Hybrid(
        len(tensors["snn4.norm.bias"]), classes=len(tensors["head.0.classes.bias"])
    )
    model.load_state_dict(tensors, strict=False)
    model.eval()
    found = wanted = 0
    for recording in recordings:
        arguments = [f"input={recording}", f"weights={weights}", "memory=reset", "output=-"]
        lines = subprocess.check_output([evloom, "run", DETECT, *arguments]).splitlines()
        for line, counts in zip(lines, windows_of(evloom, recording), strict=True):
            ours = torch.tensor([[box[k] for k in "xywh"] for box in json.loads(line)["boxes"]])
            ours = ours.view(-1, 4)
            ours[:, :2] += ours[:, 2:] / 2
            rows = yolox.detect(yolox.decode(model(counts)[0])[0])
            low, high = rows[rows[:, 4] * rows[:, 5] > CONFIDENT, :4].chunk(2, 1)
            theirs = torch.cat([(low + high) / 2, high - low], 1)
            found += int((yolox.iou(theirs[:, None], ours) >= SAME_BOX).any(1).sum())
            wanted += len(theirs)
    print(f"{found} of the oracle's {wanted} boxes over {CONFIDENT}, at IoU {SAME_BOX}")


if __name__ == "__main__":
    main(*sys.argv[1:])
