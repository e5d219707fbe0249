"""Subsamplers, filters and representations on one core, beside other tools.

The events are real where EVLOOM_DATA names the folder of recordings, and else simulated. Arguments
choose the stages whose names hold them.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit
from subsampling_peers import Array, Call, Jobs, Peers

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/oracle"))
import subsampling as oracle  # noqa: E402

EVLOOM = os.environ.get("EVLOOM", str(ROOT / "build/evloom"))
DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared/data")).resolve()
RECORDINGS = {(240, 180): "aedat2/davis240c_boxes.aedat", (1280, 720): "evt3/gen41.raw"}
PEER_EVENTS, LARGE, PIPELINE = 2_000_000, 8_000_000, 40_000_000
DENSITY: Any = njit(oracle.density_loop)
HARRIS: Any = njit(oracle.harris_loop)


def evloom(*arguments: object) -> dict[str, Any]:
    """Runs a command, and returns its statistics."""
    command = [EVLOOM, *map(str, arguments), "--stats", "stats.json"]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL, env=environment)
    return json.loads(Path("stats.json").read_text())


def recording(size: tuple[int, int]) -> Array:
    source = DATA / "recordings" / RECORDINGS[size]
    if source.exists():
        evloom("convert", source, "events.npy")
    else:
        print(f"{source} is absent, so these events are simulated")
        camera = {"type": "simulated_camera", "size": "{}x{}".format(*size), "duration": "500ms"}
        evloom("run", write_graph({"camera": camera}), "--tap", "camera=events.npy")
    return np.load("events.npy")


def repeated(events: Array, count: int) -> Array:
    """The recording over and over, with time running on."""
    longer = np.resize(events, count)
    longer["t"] += np.arange(count) // len(events) * (np.ptp(events["t"]) + 1)
    return longer


def write_graph(nodes: dict[str, Any]) -> str:
    edges = [" -> ".join(nodes)] if len(nodes) > 1 else []
    Path("graph.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
    return "graph.json"


def stage_rate(stage: str, path: str, count: int, sensor: str) -> float:
    """Millions of events a second while the node was busy, at the best of three runs."""
    name, _, options = stage.partition(":")
    node = {"type": name} | dict(pair.split("=") for pair in options.split(",") if pair)
    reader = {"type": "event_reader", "path": path, "sensor": sensor}
    graph = write_graph({"camera": reader, "stage": node})
    runs = [evloom("run", graph, "--threads", 1) for _ in range(3)]
    return count / min(run["nodes"]["stage"]["busy_seconds"] for run in runs) / 1e6


def peer_rate(call: Call, count: int) -> float:
    return count / min(timeit.repeat(call, number=1, repeat=3)) / 1e6


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def oracle_peers(events: Array) -> dict[str, Peers]:
    """No library has these two, so the tests' plain loops stand in. They only score."""
    t, x, y, p = oracle.columns(events)
    density = partial(DENSITY, t, x, y, p, oracle.density_taps(7), 30_000.0)
    return {
        "subsample_density:keep=0.1": {"plain loop": (density, len(t))},
        "subsample_corner:keep=0.1": {"plain loop": (partial(HARRIS, x, y, 7, 14, 0.04), len(t))},
    }


def is_chosen(name: str) -> bool:
    return len(sys.argv) < 2 or any(word in name for word in sys.argv[1:])


def bench_stages(size: tuple[int, int], events: Array) -> list[bool]:
    sensor = "{}x{}".format(*size)
    np.save("small.npy", events)
    np.save("large.npy", repeated(events, LARGE))
    jobs = Jobs(repeated(events, PEER_EVENTS), *size)
    copying = peer_rate(*jobs.copying())
    print(f"{sensor}, millions of events a second; copying them: {copying:.0f}")
    met = []
    stages = oracle_peers(repeated(events, 500_000)) | jobs.thinning() | jobs.representing()
    for stage, peers in stages.items():
        if not is_chosen(stage):
            continue
        ours = stage_rate(stage, "large.npy", LARGE, sensor)
        small = stage_rate(stage, "small.npy", len(events), sensor)
        rates = {name: peer_rate(*peer) for name, peer in peers.items()}
        ratio, target = ours / max(rates.values()), 20 if "density" in stage else 2
        met.append(ratio >= target or ours >= copying)
        others = ", ".join(f"{name} {rate:.4g}" for name, rate in rates.items())
        print(
            f"  {stage.partition(':')[0]:20} {ours:5.0f} ({small:4.0f} on {len(events)} events);"
            f" {others}; {ratio:.1f}x, target {target}x or copying {verdict(met[-1])}"
        )
    return met


def bench_pipelines(events: Array) -> list[bool]:
    np.save("large.npy", repeated(events, PIPELINE))
    evloom("convert", "large.npy", "large.raw", "sensor=1280x720")
    met = []
    for method in ("density", "corner", "random"):
        stage = f"subsample_{method}:keep=0.1"
        runs = [evloom("convert", "large.raw", "out.raw", stage) for _ in range(3)]
        best = min(runs, key=lambda run: run["seconds"])
        slowest = max(best["nodes"], key=lambda name: best["nodes"][name]["busy_seconds"])
        share = best["nodes"][slowest]["busy_seconds"] / best["seconds"]
        met.append(share >= 0.8)
        print(
            f"EVT3 file to file through {method}: {PIPELINE / best['seconds'] / 1e6:.0f} M/s,"
            f" {share:.0%} of its slowest stage ({slowest}); target 80% {verdict(met[-1])}"
        )
    Path("idle.py").write_text(
        "import numpy\ndef subsample(t, x, y, p):\n    return numpy.ones(len(t), bool)\n"
    )
    idle = {"type": "subsample_python", "script": "idle.py", "interpreter": sys.executable}
    graph = write_graph({"camera": {"type": "event_reader", "path": "large.raw"}, "idle": idle})
    rate = PIPELINE / min(evloom("run", graph)["seconds"] for _ in range(3)) / 1e6
    print(
        f"an idle Python node, start-up included: {rate:.0f} M/s; target 50 {verdict(rate >= 50)}"
    )
    return [*met, rate >= 50]


def main() -> int:
    cores = os.sched_getaffinity(0)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.sched_setaffinity(0, {max(cores)})
        met = [one for size in RECORDINGS for one in bench_stages(size, recording(size))]
        os.sched_setaffinity(0, cores)
        if is_chosen("pipelines"):
            met += bench_pipelines(recording((1280, 720)))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
