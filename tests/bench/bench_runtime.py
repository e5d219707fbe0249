"""What the runtime itself costs: a hop, a training step's protocol, and starting."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
EVLOOM = os.environ.get("EVLOOM", str(ROOT / "build/evloom"))
HOPS = 6
TARGET = 2
# A probe's frame message has 40 bytes a pixel.
MESSAGES = (("80 B", "2x1", 4000), ("64 kB", "40x40", 2000), ("4 MB", "400x250", 60))


def seconds(folder: Path, *arguments: object) -> float:
    """The least wall time of three runs."""
    command = [EVLOOM, "run", *map(str, arguments), "--plugin", "./probes.so"]
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times)


def chain_seconds(folder: Path, place: str, hops: int, size: str, count: int) -> float:
    source = {"type": "probe_source", "kind": "frame", "fills": False}
    nodes = {"source": source | {"size": size, "windows": count}}
    nodes |= {f"relay{i}": {"type": "probe_relay"} for i in range(hops)}
    (folder / "chain.json").write_text(json.dumps({"nodes": nodes, "edges": [" -> ".join(nodes)]}))
    return seconds(folder, "chain.json", "--place", place)


def relay(inward: Any, outward: Any, count: int) -> None:
    for _ in range(count):
        outward.put(inward.get())


def queue_seconds(size: str, count: int) -> float:
    """The same chain of processes on bounded multiprocessing queues, as data loaders use them."""
    width, height = map(int, size.split("x"))
    data = bytes(40 * width * height)
    queues: list[Any] = [multiprocessing.Queue(2) for _ in range(HOPS)]
    workers = [multiprocessing.Process(target=relay, args=(*q, count)) for q in pairwise(queues)]
    for worker in workers:
        worker.start()
    start = time.perf_counter()
    for index in range(count + HOPS):
        if index < count:
            queues[0].put(data)
        if index >= HOPS:
            queues[-1].get()
    elapsed = time.perf_counter() - start
    for worker in workers:
        worker.join()
    return elapsed


def bench_hops(folder: Path) -> bool:
    met = True
    for name, size, count in MESSAGES:
        threads, processes = (
            chain_seconds(folder, place, HOPS, size, count) / (HOPS * count) * 1e6
            for place in ("threads", "processes")
        )
        peer = queue_seconds(size, count // 2) / (HOPS * (count // 2)) * 1e6
        met &= peer >= TARGET * threads
        print(
            f"a hop of {name}: multiprocessing.Queue {peer:.1f} us; "
            f"threads {threads:.1f} us ({peer / threads:.1f}x, target {TARGET}x); "
            f"processes {processes:.1f} us ({peer / processes:.1f}x)"
        )
    return met


def bench_start_and_step(folder: Path) -> bool:
    met = True
    training = [ROOT / "examples/trainable/train.json", "data.batch=1", "train.overwrite=true"]
    training += ["train.steps=5000", "train.validate_every=0", "train.checkpoint_every=5000"]
    for place in ("threads", "processes"):
        start = chain_seconds(folder, place, 15, "2x1", 1) * 1e3
        step = seconds(folder, *training, "--place", place) / 5000 * 1e6
        met &= place == "processes" or start < 100
        print(f"{place}: 16 nodes start and stop in {start:.0f} ms, target 100 on threads")
        print(f"{place}: a training step of three trivial nodes takes {step:.0f} us")
    return met


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sources = [ROOT / "tests/runtime/probes.c", *ROOT.glob("examples/trainable/*.c")]
        build = ["cc", "-shared", "-fPIC", "-O2", f"-I{ROOT}/core/include", "-o", "probes.so"]
        subprocess.run([*build, *sources], cwd=folder, check=True)
        return 0 if all([bench_hops(folder), bench_start_and_step(folder)]) else 1


if __name__ == "__main__":
    sys.exit(main())
