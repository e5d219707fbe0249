"""What the runtime itself costs: a hop, a training step's protocol, and starting.

Arguments choose among local, tcp and start; by default all run.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from array import array
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from hops import carriers
from hops.carriers import EVLOOM, ROOT, Trial

SIZES = {"64 B": 64, "64 kB": 64 << 10, "4 MB": 4 << 20}


@dataclass(frozen=True)
class Hop:
    """Microseconds."""

    latency: float
    period: float


def stamps_of(printed: bytes) -> tuple["array[float]", "array[float]"]:
    stamps = array("d", printed)
    return stamps[::2], stamps[1::2]


def latencies(printed: bytes) -> list[float]:
    return [(received - sent) * 1e6 for sent, received in zip(*stamps_of(printed), strict=True)]


def period(printed: bytes) -> float:
    """From one arrival to the next, once the first fifth has warmed all up."""
    received = stamps_of(printed)[1]
    warm = received[len(received) // 5 :]
    return (warm[-1] - warm[0]) / (len(warm) - 1) * 1e6


def time_in_turns(
    folder: Path, names: list[str], paced: Trial, flood: Trial, rounds: int
) -> dict[str, Hop]:
    """Medians over all rounds, since a run keeps whichever processors it happens to get."""
    delays: dict[str, list[float]] = defaultdict(list)
    periods: dict[str, list[float]] = defaultdict(list)
    for _ in range(rounds):
        for name in names:
            delays[name] += latencies(carriers.evloom(folder, name, paced))
            periods[name].append(period(carriers.evloom(folder, name, flood)))
    return {n: Hop(statistics.median(delays[n]), statistics.median(periods[n])) for n in names}


def time_dora(folder: Path, daemons: int, trials: list[tuple[Trial, Trial]]) -> list[Hop]:
    """The better of two runs of each trial. What it drops does not count against it."""
    printed = carriers.dora(folder, daemons, [one for pair in trials for one in pair * 2])
    return [
        Hop(
            min(statistics.median(latencies(paced)) for paced in printed[at : at + 4 : 2]),
            min(period(flood) for flood in printed[at + 1 : at + 4 : 2]),
        )
        for at in range(0, len(printed), 4)
    ]


def compare(what: str, ours: Hop, peer: str, theirs: Hop, target: int) -> bool:
    ratios = theirs.latency / ours.latency, theirs.period / ours.period
    print(
        f"  {what:9} {ours.latency:8.1f} {ours.period:8.2f}   "
        f"{peer:19} {theirs.latency:8.1f} {theirs.period:8.2f}   "
        f"{ratios[0]:6.2f}x {ratios[1]:6.2f}x (target {target}x)"
    )
    return min(ratios) >= target


def bench_local(folder: Path) -> bool:
    if os.geteuid() and 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] < 1 << 28:
        print("dora-rs copies unless it can lock its shared memory: raise `ulimit -l`")
    trials = [
        (Trial(size, 100, 2000), Trial(size, 200 if size > 1 << 20 else 2000, 0))
        for size in SIZES.values()
    ]
    met = True
    for (name, size), dora in zip(SIZES.items(), time_dora(folder, 1, trials), strict=True):
        flood = Trial(size, 2000 if size > 1 << 20 else 10_000, 0)
        names = ["threads", "processes"]
        hops = time_in_turns(folder, names, Trial(size, 50, 1000), flood, rounds=5)
        print(f"{name}: latency, and time for each message of a flood, in us")
        met &= compare("threads", hops["threads"], "dora-rs", dora, 2)
        met &= compare("processes", hops["processes"], "dora-rs", dora, 1)
    return met


def bench_tcp(folder: Path) -> bool:
    trials = [
        (Trial(64, 100, 2000), Trial(64, 2000, 0)),
        (Trial(64 << 10, 100, 2000), Trial(64 << 10, 500, 0)),
        (Trial(4 << 20, 12, 50_000), Trial(4 << 20, 30, 0)),
    ]
    met = True
    for name, pair, dora in zip(SIZES, trials, time_dora(folder, 2, trials), strict=True):
        print(f"{name} over tcp, which evloom encrypts and dora-rs does not")
        ours = time_in_turns(folder, ["tcp"], *pair, rounds=3)["tcp"]
        met &= compare("tcp", ours, "dora-rs, 2 daemons", dora, 1)
    return met


def seconds(folder: Path, *arguments: object) -> float:
    """The least wall time of three runs."""
    command = [EVLOOM, "run", *map(str, arguments), "--plugin", "./probes.so"]
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return min(times)


def start_seconds(folder: Path, place: str) -> float:
    nodes: dict[str, object] = {"source": {"type": "probe_source", "windows": 1}}
    nodes |= {f"relay{i}": {"type": "probe_relay"} for i in range(15)}
    (folder / "chain.json").write_text(json.dumps({"nodes": nodes, "edges": [" -> ".join(nodes)]}))
    return seconds(folder, "chain.json", "--place", place)


def bench_start_and_step(folder: Path) -> bool:
    sources = [ROOT / "tests/runtime/probes.c", *ROOT.glob("examples/trainable/*.c")]
    build = ["cc", "-shared", "-fPIC", "-O2", f"-I{ROOT}/core/include", "-o", "probes.so"]
    subprocess.run([*build, *sources], cwd=folder, check=True)
    met = True
    training = [ROOT / "examples/trainable/train.json", "data.batch=1", "train.overwrite=true"]
    training += ["train.steps=5000", "train.validate_every=0", "train.checkpoint_every=5000"]
    for place in ("threads", "processes"):
        start = start_seconds(folder, place) * 1e3
        step = seconds(folder, *training, "--place", place) / 5000 * 1e6
        met &= start < 100
        print(f"{place}: 16 nodes start and stop in {start:.0f} ms (target 100)")
        print(f"{place}: a training step of three trivial nodes takes {step:.0f} us")
    return met


def main(names: list[str]) -> int:
    parts = {"local": bench_local, "tcp": bench_tcp, "start": bench_start_and_step}
    with tempfile.TemporaryDirectory() as name:
        carriers.build(Path(name))
        met = [parts[part](Path(name)) for part in names or parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
