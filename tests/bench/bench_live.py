"""A live detector that is offered three times what it can take, and a live run's memory.

    bench_live.py                  simulated scenes and the demo's weights
    bench_live.py FOLDER WEIGHTS   recordings NAME_td.dat with labels NAME_bbox.npy
    bench_live.py --minutes 10     only the memory, for so long

This script is the camera. It offers more by shrinking the scenes' time and the windows alike, and
times each line of boxes by its own clock.
"""

import argparse
import contextlib
import gc
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

Array = NDArray[Any]
Line = dict[str, Any]
ROOT = Path(__file__).resolve().parents[2]
EVLOOM = os.environ.get("EVLOOM", str(ROOT / "build/evloom"))
WINDOW_US, OVERLOAD, SECONDS, BUDGET_MS = 50_000, 3, 6, 200
PACKET_SECONDS = 0.002
RECORD = np.dtype([("t", "<u4"), ("address", "<u4")])


@dataclass(frozen=True)
class Scenes:
    """Recordings end to end, as the records of a DAT file, which a camera sends over and over."""

    header: bytes
    records: Array
    labels: dict[int, Array]  # by the index of the window
    windows: int
    window_us: int = WINDOW_US

    def shrunk(self, window_us: int) -> "Scenes":
        records = self.records.copy()
        records["t"] = records["t"].astype(np.int64) * window_us // WINDOW_US
        return replace(self, records=records, window_us=window_us)

    def between(self, first_us: int, end_us: int) -> Iterator[memoryview]:
        span = self.windows * self.window_us
        for start in range(first_us // span * span, end_us, span):
            bounds = (np.uint32(min(max(t - start, 0), span)) for t in (first_us, end_us))
            part = self.records.view(np.uint64)[slice(*map(self.times.searchsorted, bounds))]
            yield (part + np.uint64(start)).data  # the time is the low half

    @cached_property
    def times(self) -> Array:
        return np.ascontiguousarray(self.records["t"])


def run(folder: Path, *arguments: object) -> None:
    subprocess.run([EVLOOM, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def load_scenes(source: Path) -> Scenes:
    labels: dict[int, Array] = {}
    parts, windows, header = [], 0, b""
    for path in sorted(source.glob("*_td.dat")):
        with path.open("rb") as file:
            header = b""
            while file.peek(1)[:1] == b"%":
                header += file.readline()
            header += file.read(2)
            records = np.frombuffer(file.read(), RECORD).copy()
        boxes = np.load(path.with_name(path.name.replace("_td.dat", "_bbox.npy")))
        index = (boxes[boxes.dtype.names[0]].astype(np.int64) - 1) // WINDOW_US
        labels |= {windows + int(i): boxes[index == i] for i in np.unique(index)}
        length = int(records["t"][-1]) // WINDOW_US + 1
        records["t"] += windows * WINDOW_US
        parts.append(records)
        windows += length
    parts[0]["t"][0] = 0  # windows count from the first event
    return Scenes(header, np.concatenate(parts), labels, windows)


def mean_average_precision(scenes: Scenes, lines: list[Line], hold: bool = False) -> float:
    """COCO's. A dropped window has no boxes or, with `hold`, those of the last that was not."""
    truths: list[Line] = []
    boxes: list[Line] = []
    images, found = [], []
    for window, line in enumerate(lines):
        boxes = boxes if hold and "dropped" in line else line["boxes"]
        if (labels := scenes.labels.get(window % scenes.windows)) is None:
            continue
        images.append({"id": window})
        for box in labels:
            sides = [float(box[side]) for side in "xywh"]
            truth = {"image_id": window, "category_id": int(box["class_id"]), "bbox": sides}
            truths.append(
                truth | {"id": len(truths) + 1, "area": sides[2] * sides[3], "iscrowd": 0}
            )
        for box in boxes:
            guess = {"image_id": window, "category_id": box["class"], "score": box["score"]}
            found.append(guess | {"bbox": [box[side] for side in "xywh"]})
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        categories = [{"id": i} for i in {truth["category_id"] for truth in truths}]
        coco.dataset = {
            "info": {},
            "images": images,
            "annotations": truths,
            "categories": categories,
        }
        coco.createIndex()
        scorer = COCOeval(coco, coco.loadRes(found), "bbox")
        scorer.params.areaRng = scorer.params.areaRng[:1]
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval["precision"][..., -1]
    return float(precision[precision >= 0].mean())


def film(camera: socket.socket, scenes: Scenes, windows: int, began: float) -> None:
    with camera:
        sent, end = scenes.window_us, windows * scenes.window_us
        while sent < end:
            time.sleep(PACKET_SECONDS)
            now = min(end, scenes.window_us + int((time.monotonic() - began) * 1e6))
            for part in scenes.between(sent, now):
                camera.sendall(part)
            sent = now


def offer(
    folder: Path, scenes: Scenes, windows: int, *arguments: object
) -> tuple[list[Line], Array, dict[str, Any]]:
    """The lines of boxes, the latencies in ms of those not dropped, and the run's own metrics."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"input=tcp://127.0.0.1:{server.getsockname()[1]}"
        command = [EVLOOM, "run", *map(str, arguments), address, "--stats", "stats.json"]
        command.append(f"window={scenes.window_us}us")
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, **pipes) as process:
            assert process.stdout
            camera = server.accept()[0]
            camera.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            camera.sendall(scenes.header + b"".join(scenes.between(0, scenes.window_us)))
            time.sleep(0.5)  # while the graph starts
            began = time.monotonic()
            sender = threading.Thread(target=film, args=(camera, scenes, windows, began))
            sender.start()
            heard = [(time.monotonic(), text) for text in process.stdout]
            sender.join()
    assert process.returncode == 0
    lines = [json.loads(text) for _, text in heard]
    latencies = [
        1e3 * (at - began) - (line["t"] - scenes.window_us) / 1e3
        for (at, _), line in zip(heard, lines, strict=True)
        if "dropped" not in line
    ]
    return lines, np.array(latencies), json.loads((folder / "stats.json").read_text())["metrics"]


def write_graph(folder: Path, weights: Path) -> None:
    """The shipped detector, with room for a stage that works on each event."""
    graph = json.loads((ROOT / "graphs/hybrid_detect.json").read_text())
    graph["parameters"]["weights"]["default"] = str(weights.resolve())
    graph["parameters"]["each"] = {"default": None}
    graph["nodes"]["camera"]["hold"] = "2s"  # this camera stalls whenever the machine does
    graph["nodes"]["counts"]["include"] = "./input.json"
    graph["nodes"]["counts"]["with"]["each"] = "${each}"
    part = json.loads((ROOT / "graphs/parts/hybrid_input.json").read_text())
    part["parameters"]["each"] = {"default": None}
    part["nodes"]["load"] = {"type": "probe_load", "each": "${each}", "when": {"each": "*"}}
    part["edges"] = ["cut -> thin -> load -> voxels"]
    (folder / "input.json").write_text(json.dumps(part))
    graph["plugins"] = ["./load.so"]
    (folder / "live.json").write_text(json.dumps(graph))
    source, include = ROOT / "tests/plugins/load_probe.c", f"-I{ROOT}/core/include"
    subprocess.run(
        ["gcc", "-shared", "-fPIC", include, source, "-o", folder / "load.so"], check=True
    )


def overload(folder: Path, scenes: Scenes, name: str, capacity: float, *settings: str) -> bool:
    """`capacity` is the windows a second that the graph can take whole."""
    rate = OVERLOAD * capacity
    windows = max(round(rate * SECONDS / scenes.windows), 1) * scenes.windows
    print(f"{name}: takes {capacity:.0f} windows a second, offered {windows} at {rate:.0f}")
    met = True
    controls = {"random": "thinning=subsample_random", "density": "thinning=subsample_density"}
    for control, setting in (controls | {"only dropping": "thin.least=1"}).items():
        arguments = ("live.json", "output=-", "memory=reset", f"latency={BUDGET_MS}ms", setting)
        lines, latencies, metrics = offer(
            folder, scenes.shrunk(round(1e6 / rate)), windows, *arguments, *settings
        )
        median, high = np.percentile(latencies, [50, 99])
        offered = len(scenes.records) * windows / scenes.windows
        thinned = metrics["events_thinned"] / (offered - metrics["events_dropped"])
        met &= bool(high <= BUDGET_MS)
        print(
            f"  {control}: p50 {median:.0f} ms, p99 {high:.0f} ms (reported "
            f"{metrics['latency_p99_ms']:.0f}), target {BUDGET_MS} "
            f"{'met' if high <= BUDGET_MS else 'MISSED'}; "
            f"{metrics['windows_dropped'] / windows:.0%} of windows dropped, {thinned:.0%} of the "
            f"rest's events thinned; mAP {mean_average_precision(scenes, lines):.3f}, holding the "
            f"last boxes {mean_average_precision(scenes, lines, hold=True):.3f}"
        )
    return met


def both_overloads(folder: Path, scenes: Scenes) -> bool:
    (folder / "all.dat").write_bytes(scenes.header + scenes.records.tobytes())
    run(folder, "run", "live.json", "input=all.dat", "memory=reset", "--stats", "stats.json")
    capacity = scenes.windows / json.loads((folder / "stats.json").read_text())["seconds"]
    lines = [json.loads(line) for line in (folder / "boxes.jsonl").read_text().splitlines()]
    print(f"from the file: mAP {mean_average_precision(scenes, lines):.3f}")
    slow = scenes.windows / SECONDS / OVERLOAD
    each = 1e6 / slow / (len(scenes.records) / scenes.windows)
    dense = overload(folder, scenes, "the network is too slow", capacity)
    return (
        overload(folder, scenes, f"a stage waits {each:.2g} us an event", slow, f"each={each}")
        and dense
    )


def memory(folder: Path, scenes: Scenes, minutes: float) -> bool:
    """A light graph, through overloads, lulls and silences."""
    nodes = {
        "camera": {"type": "event_reader", "path": "-", "live": True},
        "cut": {"type": "window", "window": "20ms"},
        "thin": {"type": "subsample_density", "latency": "100ms"},
        "load": {
            "type": "probe_load",
            "fixed": "12ms",
            "each": 5e4 * scenes.windows / len(scenes.records),
        },
        "voxels": {"type": "stacked_histogram"},
    }
    graph = {"nodes": nodes, "edges": [" -> ".join(nodes)], "plugins": ["./load.so"]}
    (folder / "light.json").write_text(json.dumps(graph))
    sizes: list[int] = []
    with subprocess.Popen([EVLOOM, "run", "light.json"], cwd=folder, stdin=subprocess.PIPE) as run:
        assert run.stdin
        run.stdin.write(scenes.header)
        began, sent = time.monotonic(), 0
        while (now := int((time.monotonic() - began) * 1e6)) < minutes * 60e6:
            if now // 10**6 % 4 != 3:
                run.stdin.writelines(scenes.between(sent, now))
                run.stdin.flush()
            sent = now
            pages = int(Path(f"/proc/{run.pid}/statm").read_text().split()[1])
            sizes.append(pages * os.sysconf("SC_PAGESIZE"))
            time.sleep(0.01)
    fifths = [part.max() / 2**20 for part in np.array_split(np.array(sizes), 5)]
    flat = run.returncode == 0 and fifths[-1] - fifths[2] < 1
    shown = ", ".join(f"{size:.1f}" for size in fifths)
    print(f"MiB in each fifth of {minutes:.2g} min: {shown}; flat {'met' if flat else 'MISSED'}")
    return bool(flat)


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("weights", nargs="?", type=Path, default=ROOT / "models/demo.safetensors")
    parser.add_argument("--minutes", type=float)
    asked = parser.parse_args()
    gc.disable()  # a collection would stall the camera
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if not asked.folder:
            outputs = ("output=scene_td.dat", "labels=scene_bbox.npy", "camera.duration=20s")
            run(folder, "run", ROOT / "graphs/simulate.json", *outputs, "camera.scene=2s")
        scenes = load_scenes(asked.folder or folder)
        write_graph(folder, asked.weights)
        if asked.minutes:
            return not memory(folder, scenes, asked.minutes)
        return not both_overloads(folder, scenes)


if __name__ == "__main__":
    sys.exit(main())
