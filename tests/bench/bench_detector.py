"""The hybrid detector, whole pipeline, beside its peers on the same cores. Name cases to run fewer.

The stream is PEDRo's real windows cut to Gen1's sensor where EVLOOM_DATA has them, and otherwise
the simulated camera's. The weights are untrained, with norms set to give a chosen share of spikes.
"""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS / "oracle"), str(TESTS / "cli")]
from detector_files import DETECT, WINDOW_US, in_a_row, write_dat  # noqa: E402
from evloom.models import hybrid, yolox  # noqa: E402
from program import PROGRAM, ROOT, Evloom  # noqa: E402

DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared" / "data"))
WINDOWS = 90
AVX2 = {"EVLOOM_ISA": "avx2", "ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
ALL_PEERS = ("published", "tuned", "tuned-bf16", "compiled", "onnx", "openvino")


@dataclass(frozen=True)
class Case:
    width: int = 256
    spikes: float = 0.06
    sensor: tuple[int, int] = (304, 240)
    peers: tuple[str, ...] = ("tuned", "compiled", "openvino")
    environment: dict[str, str] = field(default_factory=dict)
    target: float = 1
    runs: int = 1
    precision: str = "float32"
    most_ms: float = 0


CASES = {
    "paper": Case(peers=ALL_PEERS, target=6, runs=3),
    "bfloat16": Case(peers=ALL_PEERS, target=8, runs=3, precision="bfloat16"),
    "int8": Case(peers=ALL_PEERS, target=12, runs=3, precision="int8"),
    "spikes-1": Case(spikes=0.01),
    "spikes-30": Case(spikes=0.3),
    "width-32": Case(width=32),
    "640x384": Case(sensor=(640, 360)),
    "640x384-int8": Case(sensor=(640, 360), precision="int8", most_ms=2 / 3 * WINDOW_US / 1000),
    "avx2": Case(environment=AVX2, peers=("tuned", "onnx", "openvino")),
}


def source_windows(evloom: Evloom) -> list[np.ndarray]:
    archive = DATA / "datasets/pedro/pedro.tar.zst"
    if archive.exists():
        packed = io.BytesIO(subprocess.check_output(["zstd", "-dc", archive]))
        with tarfile.open(fileobj=packed) as tar:
            files = [tar.extractfile(name) for name in sorted(tar.getnames()) if ".npy" in name]
            return [np.load(io.BytesIO(file.read())) for file in files if file]
    print("No PEDRo windows were found, so these are simulated events.")
    camera = {"type": "simulated_camera", "size": "346x260", "duration": "450ms"}
    nodes = {"camera": camera, "save": {"type": "event_writer", "path": "simulated.npy"}}
    evloom("run", evloom.graph({"nodes": nodes, "edges": ["camera -> save"]}))
    records = np.load(evloom.folder / "simulated.npy")
    events = np.stack([records[name].astype(np.int64) for name in "txyp"], 1)
    return [events[events[:, 0] // WINDOW_US == index] for index in range(9)]


def fitted(events: np.ndarray, sensor: tuple[int, int]) -> np.ndarray:
    """Cut to 304x240, and repeated side by side until a larger sensor is full."""
    events = events[(events[:, 1] < 304) & (events[:, 2] < 240)]
    corners = [[0, x, y, 0] for x in range(0, sensor[0], 304) for y in range(0, sensor[1], 240)]
    events = (events[:, None] + np.array(corners)).reshape(-1, 4)
    return events[(events[:, 1] < sensor[0]) & (events[:, 2] < sensor[1])]


def prepare(folder: Path, case: Case, windows: list[np.ndarray]) -> None:
    """The share of spikes is the whole stream's. The lone window is the one nearest its mean."""
    mean = statistics.mean(map(len, windows))
    typical = min(windows, key=lambda events: abs(len(events) - mean))
    width, height = case.sensor
    counts = [yolox.pad(yolox.histogram(e, height, width)) for e in (typical, *windows)]
    torch.manual_seed(0)
    model = hybrid.Hybrid(case.width)
    hybrid.calibrate(model, torch.stack(counts[1:], 1), case.spikes)
    save_file(model.state_dict(), folder / "weights.safetensors")
    save_file({"counts": counts[0][:, None].contiguous()}, folder / "counts.safetensors")
    write_dat(folder / "one.dat", in_a_row([typical]), *case.sensor)
    write_dat(folder / "in.dat", in_a_row(windows * (WINDOWS // len(windows))), *case.sensor)


def command(recording: str, *arguments: str) -> list[str]:
    return ["run", str(DETECT), f"input={recording}", "weights=weights.safetensors", *arguments]


def measure(evloom: Evloom, case: Case, *arguments: str) -> tuple[float, float]:
    """The milliseconds of the whole command, and its peak megabytes."""
    start = time.perf_counter()
    evloom(*arguments, f"precision={case.precision}", "--stats", "stats.json", env=case.environment)
    milliseconds = 1000 * (time.perf_counter() - start)
    return milliseconds, peak_megabytes(evloom)


def peak_megabytes(evloom: Evloom) -> float:
    return json.loads((evloom.folder / "stats.json").read_text())["peak_rss_bytes"] / 1e6


def peer_milliseconds(folder: Path, case: Case, peer: str) -> float:
    script = Path(__file__).with_name("hybrid_peers.py")
    arguments = [peer, "counts.safetensors", str(case.width), "weights.safetensors"]
    printed = subprocess.check_output(
        [sys.executable, script, *arguments],
        cwd=folder,
        env=os.environ | case.environment,
        stderr=subprocess.DEVNULL,
    )
    return float(printed.split()[-1])


def lone_latency(evloom: Evloom, case: Case) -> float:
    """From a window's last event entering a waiting pipeline to its boxes leaving."""
    header, _, body = (evloom.folder / "one.dat").read_bytes().partition(b"\n\x00\x08")
    records, times = np.frombuffer(body, "<u4").reshape(-1, 2), []
    sensor = "sensor={}x{}".format(*case.sensor)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with evloom.start(*command("-", "output=-", sensor), **pipes) as process:
        assert process.stdin and process.stdout
        process.stdin.write(header + b"\n\x00\x08" + records.tobytes())
        for window in range(1, 12):
            process.stdin.write((records + np.array([window * WINDOW_US, 0], "<u4")).tobytes())
            process.stdin.flush()
            start = time.perf_counter()
            process.stdout.readline()
            times.append(1000 * (time.perf_counter() - start))
        process.communicate()
    return statistics.median(times)


def slow_sink_megabytes(evloom: Evloom) -> float:
    """Nobody reads the boxes for five seconds."""
    arguments = command("in.dat", "output=-", "--stats", "stats.json")
    with evloom.start(*arguments, stdout=subprocess.PIPE) as process:
        time.sleep(5)
        process.communicate()
    return peak_megabytes(evloom)


def least_work(folder: Path, case: Case) -> Counter[str]:
    """Each node's multiply-adds, or spikes' additions, for the lone window by our methods."""
    model, work = hybrid.Hybrid(case.width).eval(), Counter[str]()
    model.load_state_dict(load_file(folder / "weights.safetensors"))

    def count(node: str, layer: torch.nn.Conv2d, inputs: Any, output: torch.Tensor) -> None:
        products = output.numel() * layer.weight[0].numel()
        if node.startswith("snn"):
            products *= float(inputs[0].mean())
        elif layer.kernel_size == (3, 3) and layer.stride == (1, 1) and layer.in_channels >= 32:
            products /= 4 if layer.groups == 1 else 1
        work[node] += int(products)

    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Conv2d) and not name.startswith("bridge"):
            layer.register_forward_hook(partial(count, name.split(".")[0]))
    counts = load_file(folder / "counts.safetensors")["counts"].float()
    with torch.no_grad():
        model(counts)
    # 50 offsets of 25 taps, at 40%; for each bin the attention, and 25 samples of four corners
    # and a weight; and the mix of the channels.
    pixels, bins = counts[0, 0, 0].numel() // 64, len(counts)
    work["bridge"] = pixels * case.width * (20 * 25 + bins * (bins + 25 * 5) + case.width)
    return work


def report_limits(evloom: Evloom, case: Case) -> None:
    """A core does twice as many products, or additions, of 16 bits as of 32."""
    flags = ["-O2", "-march=native", "-D_GNU_SOURCE", f"-I{ROOT}/core"]
    subprocess.run(
        ["gcc", *flags, TESTS / "bench/peak.c", "-o", evloom.folder / "peak"], check=True
    )
    peak = float(subprocess.check_output([evloom.folder / "peak"]))
    measure(evloom, case, *command("in.dat", "--threads=1"))
    nodes = json.loads((evloom.folder / "stats.json").read_text())["nodes"]
    print(f"  one core, whose limit is {peak / 1e9:.0f} G multiply-adds a second in float32:")
    for name, work in least_work(evloom.folder, case).items():
        narrow = case.precision == "bfloat16" and name not in ("snn1", "bridge")
        seconds = nodes[name]["busy_seconds"] / WINDOWS
        share = work / peak / (1 + narrow) / seconds
        print(f"    {name:7}{seconds * 1e3:6.2f} ms, {share:4.0%} of its limit")


def report_extras(evloom: Evloom, case: Case, windows: list[np.ndarray], usual: float) -> None:
    cold = min(measure(evloom, case, *command("one.dat"))[0] for _ in range(5))
    print(
        f"  a lone window: {lone_latency(evloom, case):.0f} ms, or {cold:.0f} ms from a cold start"
    )
    apart = measure(evloom, case, *command("in.dat", "--place", "processes"))[0]
    print(f"  a process for each node: {apart / WINDOWS:.1f} ms a window")
    long = in_a_row(windows * (10 * WINDOWS // len(windows)))
    write_dat(evloom.folder / "long.dat", long, *case.sensor)
    longer = measure(evloom, case, *command("long.dat"))[1]
    print(
        f"  memory: {usual:.0f} MB, {longer:.0f} MB ten times as long, "
        f"{slow_sink_megabytes(evloom):.0f} MB behind a slow sink (target 200)"
    )


def main(names: list[str]) -> None:
    print(f"{PROGRAM.name} on {len(os.sched_getaffinity(0))} cores; milliseconds a window")
    known: dict[
        object, float
    ] = {}  # the peers are dense, so the share of spikes is nothing to them
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        sources = source_windows(evloom)
        for name in names or CASES:
            case = CASES[name]
            windows = [fitted(events, case.sensor) for events in sources]
            prepare(evloom.folder, case, windows)
            runs = [measure(evloom, case, *command("in.dat")) for _ in range(case.runs)]
            ours = statistics.median(milliseconds for milliseconds, _ in runs) / WINDOWS
            peers = {}
            for peer in case.peers:
                key = (peer, case.width, case.sensor, bool(case.environment))
                if key not in known:
                    known[key] = peer_milliseconds(evloom.folder, case, peer)
                peers[peer] = known[key]
            others = ", ".join(f"{peer} {ms:.0f} ({ms / ours:.1f}x)" for peer, ms in peers.items())
            lead = min(peers.values()) / ours
            print(f"{name}: evloom {ours:.1f}, {lead:.1f}x the fastest (target {case.target}x)")
            print(f"  {others}", flush=True)
            if case.most_ms:
                print(f"  target {case.most_ms:.0f} ms: 1280x720, halved, with a third to spare")
            if name in ("paper", "bfloat16"):
                report_limits(evloom, case)
            if name == "paper":
                report_extras(evloom, case, windows, max(megabytes for _, megabytes in runs))


if __name__ == "__main__":
    main(sys.argv[1:])
