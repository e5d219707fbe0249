"""The whole command `evloom detect`, beside its network alone and a pipeline in Python.

The peers are timed warm, without their imports and the loading of the model. All are in float32.
"""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

import detect_peers as peers
import evt3
import numpy as np
import supervision
import torch
from labelled import write_dat
from program import ROOT, Evloom

CORES = len(os.sched_getaffinity(0))
ENGINES = {"ONNX Runtime": peers.onnx_runtime, "OpenVINO": peers.open_vino}
LEAST_SCORE = 0.1
SCENE_US = 250_000


@dataclass(frozen=True)
class Case:
    width: int
    height: int
    divisor: int  # that evloom takes for this sensor
    rate: float  # events a second
    seconds: int

    @property
    def size(self) -> tuple[int, int]:
        return -(-self.height // self.divisor), -(-self.width // self.divisor)

    @property
    def windows(self) -> int:
        return self.seconds * 1_000_000 // peers.WINDOW_US


CASES = {
    "346x260": Case(346, 260, 1, 1e6, 15),
    "640x480": Case(640, 480, 2, 5e6, 10),
    "1280x720": Case(1280, 720, 3, 25e6, 3),
}


def record(evloom: Evloom, case: Case) -> None:
    """A simulated street, its events drawn again until they have the rate, and played in a loop."""
    camera = [f"camera.size={case.width}x{case.height}", f"camera.duration={SCENE_US}us"]
    evloom("run", "simulate", "output=scene.npy", *camera)
    scene, random = np.load(evloom.folder / "scene.npy"), np.random.default_rng(0)
    drawn = scene[random.integers(len(scene), size=int(case.rate * SCENE_US / 1e6))]
    drawn = drawn[np.lexsort((drawn["x"], drawn["y"], drawn["t"]))]
    events = np.tile(drawn, case.seconds * 1_000_000 // SCENE_US)
    events["t"] += np.arange(len(events)) // len(drawn) * SCENE_US
    write_dat(evloom.folder / "in.dat", events, case.width, case.height)
    evloom("convert", "in.dat", "in.raw", "format=evt3")


def seconds_of(work: Callable[[], object], runs: int = 2) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def network_alone(engines: list[peers.Engine], image: peers.Array) -> float:
    """The seconds for a window, with the engines side by side."""
    calls = 30

    def repeat(engine: peers.Engine) -> None:
        for _ in range(calls):
            engine(image)

    with ThreadPoolExecutor(len(engines)) as pool:
        return seconds_of(lambda: list(pool.map(repeat, engines)), 3) / calls / len(engines)


def read(path: Path) -> dict[str, peers.Array]:
    events = evt3.decode_file(str(path))
    return {"t": events.timestamp, "x": events.x, "y": events.y, "p": events.polarity}


def pipeline(path: Path, case: Case, engine: peers.Engine, heads: list[peers.Layer]) -> None:
    tracker = supervision.ByteTrack(frame_rate=20)
    for image in peers.edge_images(read(path), case.size, case.divisor):
        tracker.update_with_detections(peers.decode(engine(image), heads, LEAST_SCORE))


def check_agreement(evloom: Evloom, case: Case, found: supervision.Detections) -> None:
    settings = ["track=false", f"confidence={LEAST_SCORE}", "camera.end=100ms", "precision=float32"]
    first = json.loads(evloom("detect", "in.raw", "-", *settings).stdout.splitlines()[0])
    ours = sorted(box["score"] for box in first["boxes"])
    assert ours, "the scene has objects"
    np.testing.assert_allclose(ours, sorted(found.confidence), atol=2e-3)


def run_case(evloom: Evloom, name: str, case: Case, model: peers.Described) -> bool:
    record(evloom, case)
    recording, exported = evloom.folder / "in.raw", evloom.folder / "network.onnx"
    image = next(peers.edge_images(read(recording), case.size, case.divisor))
    torch.onnx.export(
        model, (torch.from_numpy(image),), exported, input_names=["image"], dynamo=False
    )
    outputs = peers.onnx_runtime(exported, 1)(image)
    check_agreement(evloom, case, peers.decode(outputs, model.heads, LEAST_SCORE))

    command = ["detect", "in.raw", "out.jsonl", "precision=float32", "--stats", "stats.json"]
    ours = seconds_of(partial(evloom, *command), 3) / case.windows
    megabytes = json.loads((evloom.folder / "stats.json").read_text())["peak_rss_bytes"] / 1e6
    real_time = peers.WINDOW_US / 1e6 / ours
    print(f"{name}: {ours * 1e3:.2f} ms a window, {real_time:.1f}x real time, {megabytes:.0f} MB")
    default = seconds_of(partial(evloom, *command[:3]), 3) / case.windows
    print(f"  by default, in int8: {default * 1e3:.2f} ms")
    met = real_time >= 4 and megabytes <= 150
    for peer, make in ENGINES.items():
        shared = make(exported, CORES)
        latency = network_alone([shared], image)
        apart = network_alone([make(exported, 1) for _ in range(CORES)], image)
        whole = (
            seconds_of(partial(pipeline, recording, case, shared, model.heads), 1) / case.windows
        )
        for what, seconds in (
            ("the network alone", latency),
            ("the network alone, a copy on each core", apart),
            ("the pipeline", whole),
        ):
            print(f"  {peer}, {what}: {seconds * 1e3:.2f} ms, {seconds / ours:.2f}x", flush=True)
        met &= whole >= 3 * ours and (peer != "ONNX Runtime" or min(latency, apart) >= 1.5 * ours)
    return met


def main(names: list[str]) -> bool:
    models = ROOT / "models"
    model = peers.Described(models / "yolo_fastest.json", models / "detect_dense.safetensors")
    with tempfile.TemporaryDirectory() as folder:
        met = [run_case(Evloom(Path(folder)), name, CASES[name], model) for name in names or CASES]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
