"""Networks from ONNX at batch 1 and in float32, beside ONNX Runtime and OpenVINO.

Each side takes one sample at a time on the same cores. Loading is left out; evloom's time also
holds reading and writing the samples. The peers get only the part of a file that evloom computes.
Each time is the mean over the best third of a run.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # it would send telemetry
import openvino  # noqa: E402
from program import ROOT, Evloom  # noqa: E402
from traces import spans_by_node  # noqa: E402

DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared" / "data")).resolve()
PUBLISHED = ("yolox_nano", "nanodet_m_320", "firenet-346x260")
TORCHVISION = ("resnet50", "mobilenet_v3_large", "efficientnet_b0", "shufflenet_v2_x1_0")
TARGET = 1.5
onnxruntime.disable_telemetry_events()


def export(name: str, path: Path) -> None:
    """With random weights, and norms that keep the values from vanishing."""
    import torch
    import torchvision

    torch.manual_seed(0)
    model = getattr(torchvision.models, name)()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        model(torch.randn(2, 3, 128, 128))
        torch.onnx.export(model.eval(), (torch.zeros(1, 3, 224, 224),), path, dynamo=False)


def model_file(name: str) -> Path:
    path = ROOT / "build/bench-onnx" / f"{name}.onnx"
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() and name in TORCHVISION:
        export(name, path)
    elif not path.exists():
        source = DATA / f"models/onnx/{name}.onnx"
        graph = onnx.load(source).graph
        inputs, outputs = ([port.name for port in ports] for ports in (graph.input, graph.output))
        onnx.utils.extract_model(source, path, inputs, outputs[: len(inputs)])
    return path


def seconds_of(call: Callable[[], object], count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def our_seconds(evloom: Evloom, path: Path, sample: np.ndarray, count: int, cores: int) -> float:
    """From the times at which the network began each sample."""
    np.save(evloom.folder / "x.npy", sample.repeat(3 * count + 1, 0))
    arguments = [f"model={path}", "input=x.npy", "output=y.npy", f"--threads={cores}"]
    evloom("run", "run_network", *arguments, "--trace", "trace.json")
    spans = spans_by_node(evloom.folder)["network"]
    starts = [span["ts"] for span in spans if span["name"] == "process"]
    return float(np.diff(starts[::count]).min()) / count / 1e6


def compare(evloom: Evloom, name: str, cores: int, seconds: float) -> float:
    path, options = model_file(name), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores, 3
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(path, options)
    feed: Any = {port.name: np.zeros(port.shape, np.float32) for port in session.get_inputs()}
    sample = next(iter(feed.values()))
    sample[:] = np.random.default_rng(0).normal(size=sample.shape)
    settings = {"INFERENCE_NUM_THREADS": cores, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    peers = {
        "ONNX Runtime": partial(session.run, None, feed),
        "OpenVINO": partial(request.infer, feed, share_inputs=True, share_outputs=True),
    }
    expected = session.run(None, feed)[0]
    count = max(int(seconds / 3 / seconds_of(peers["ONNX Runtime"], 1)), 1)
    times = {peer: min(seconds_of(call, count) for _ in range(3)) for peer, call in peers.items()}
    ours = our_seconds(evloom, path, sample, count, cores)
    error = np.abs(np.load(evloom.folder / "y.npy")[:1] - expected).max() / np.abs(expected).max()
    assert error < 1e-3, f"{name} differs from ONNX Runtime by {error}"
    lead = min(times.values()) / ours
    others = ", ".join(f"{peer} {1e3 * theirs:.2f}" for peer, theirs in times.items())
    print(
        f"{name}: evloom {1e3 * ours:.2f} ms, {others}; {lead:.2f}x; error {error:.0e}", flush=True
    )
    return lead


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seconds", type=float, default=1, help="for each side")
    given = parser.parse_args()
    if not DATA.is_dir():
        print("The published models are skipped: EVLOOM_DATA names a folder with models/onnx")
    names = given.names or [*(PUBLISHED if DATA.is_dir() else ()), *TORCHVISION]
    cores = min(len(os.sched_getaffinity(0)), 2)
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        leads = [compare(evloom, name, cores, given.seconds) for name in names]
    mean = statistics.geometric_mean(leads)
    print(f"{mean:.2f}x the faster peer (target {TARGET}x), at least {min(leads):.2f}x (target 1x)")
    return mean >= TARGET and min(leads) >= 1


if __name__ == "__main__":
    sys.exit(not main())
