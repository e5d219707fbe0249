"""Write the oracle's small weights and results, which the tests compare evloom with.

    PYTHONPATH=python python tests/oracle/make_values.py build/evloom

The events come from evloom's simulated camera. The weights hold every tensor of every variant.
"""

import copy
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from evloom.models import hybrid, yolox
from safetensors.torch import save_file

FOLDER = Path(__file__).parent
VARIANTS = json.loads((FOLDER / "variants.json").read_text())
WIDTH, HEIGHT, WINDOW_US, WINDOWS = 96, 64, 50_000, 2
SPIKING = ("snn1", "snn2", "snn3", "snn4")
LABELS = ([[0, 20, 30, 24, 30], [1, 70, 20, 40, 22]], [[1, 50, 34, 60, 48]])


def simulate(evloom, seed):
    """The windows of one scene, as rows of t, x, y, p."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.npy")
        camera = {"type": "simulated_camera", "size": f"{WIDTH}x{HEIGHT}", "duration": "200ms"}
        nodes = {"camera": camera, "save": {"type": "event_writer", "path": str(path)}}
        graph = Path(folder, "graph.json")
        graph.write_text(json.dumps({"nodes": nodes, "edges": ["camera -> save"]}))
        subprocess.run([evloom, "run", graph, f"seed={seed}"], check=True)
        records = np.load(path)
    events = np.stack([records[name].astype(np.int32) for name in "txyp"], 1)
    index = (events[:, 0] - events[0, 0]) // WINDOW_US
    return [events[index == window] for window in range(WINDOWS)]


@torch.no_grad()
def fresh_weights(counts):
    """Seeded weights whose offsets, attention, gates and boxes are all far from trivial."""
    torch.manual_seed(7)
    model = hybrid.Hybrid(width=16, pairs=2)
    for name, parameter in model.named_parameters():
        if name.endswith(("leak", "norm.bias")):
            parameter.uniform_(-0.3, 0.3)
        elif name.endswith("norm.weight"):
            parameter.uniform_(0.8, 1.2)
        elif name.startswith(("bridge", "lstm")) and not ("query" in name or "key" in name):
            parameter.mul_(3)
    hybrid.calibrate(model, counts, rate=0.1)
    for name, variance in model.named_buffers():
        if name.endswith("running_var") and not name.startswith("snn"):
            variance.mul_(1.5).add_(0.05)
    return {name: value for name, value in model.state_dict().items() if "tracked" not in name}


def model_of(weights, variant):
    pairs = round(3 * variant.get("depth", 0.33))
    lstm = variant.get("lstm", True)
    model = hybrid.Hybrid(16, bridge=variant.get("bridge", "full"), lstm=lstm, pairs=pairs)
    model.load_state_dict(copy.deepcopy(weights), strict=False)
    for name in SPIKING:
        model.get_submodule(name).per_bin = variant.get("neuron") == "per_bin"
    return model


def run(model, windows):
    """Each window's levels."""
    states, results = (None, None), []
    for counts in windows:
        levels, states = model(counts, states)
        results.append(levels)
    return results


@torch.no_grad()
def step_off_thresholds(weights, batch):
    """Shifts biases until no rounding error can change a spike in any of the runs."""
    for name in SPIKING:
        close = torch.tensor(True)
        while close.any():
            weights[f"{name}.norm.bias"] += 3e-4 * close
            gaps = []
            for variant in ({}, {"neuron": "per_bin"}):
                for training, windows in ((False, batch[:, :, :1]), (True, batch)):
                    model = model_of(weights, variant).train(training)
                    model.get_submodule(name).observe = lambda volts, gaps=gaps: gaps.append(
                        (volts - 1).abs().movedim(-3, 0).flatten(1).amin(1)
                    )
                    run(model, windows)
            close = torch.stack(gaps).amin(0) < 2e-5


@torch.no_grad()
def inference(weights, name, windows):
    model, seen = model_of(weights, VARIANTS[name]).eval(), {}
    nodes = ["snn4", "bridge", "ann4", "head.0"]
    for node in [*SPIKING, *nodes[1:], "lstm1", "lstm2"] if name == "paper" else nodes:
        model.get_submodule(node).register_forward_hook(
            lambda _module, _inputs, output, node=node: seen.setdefault(node, []).append(
                output[0] if isinstance(output, tuple) else output
            )
        )
    results = run(model, windows)
    seen |= {f"head.{level}": [levels[level] for levels in results] for level in (1, 2)}
    values = {f"{name}.{node}": torch.stack(outputs) for node, outputs in seen.items()}
    return {
        key: torch.from_numpy(np.packbits(value.bool().numpy())) if ".snn" in key else value
        for key, value in values.items()
    }


def training(weights, name, windows):
    """One step through all windows, with labels on the last."""
    model = model_of(weights, VARIANTS[name]).train()
    labels = [torch.tensor(rows, dtype=torch.float32) for rows in LABELS]
    loss = yolox.loss(run(model, windows)[-1], labels)["total"]
    loss.backward()
    grads = {f"{name}.grad.{key}": value.grad for key, value in model.named_parameters()}
    kept = {key: grad for key, grad in grads.items() if name == "paper" or ".snn" in key}
    return kept | {f"{name}.loss": loss} | {f"labels.{i}": rows for i, rows in enumerate(labels)}


def main(evloom):
    torch.set_num_threads(1)
    scenes = [simulate(evloom, seed) for seed in (1, 2)]
    counts = [[yolox.histogram(events, HEIGHT, WIDTH) for events in one] for one in scenes]
    batch = torch.stack([torch.stack(window, 1) for window in zip(*counts, strict=True)])
    weights = fresh_weights(batch[0])
    step_off_thresholds(weights, batch)
    values = {
        f"events.{sample}.{window}": torch.from_numpy(events)
        for sample, windows in enumerate(scenes)
        for window, events in enumerate(windows)
    }
    for name in VARIANTS:
        values |= inference(weights, name, batch[:, :, :1])
    for name in ("paper", "per_bin"):
        values |= training(weights, name, batch)
    for file, tensors in (("weights", weights), ("values", values)):
        plain = {key: value.detach().contiguous().clone() for key, value in tensors.items()}
        save_file(plain, FOLDER / f"{file}.safetensors")


if __name__ == "__main__":
    main(sys.argv[1])
