"""Runs across hosts: how soon faults end them, what they cost while idle, and ranks in training.

With --long it also tries 1,000 short runs, and a node that is slow for a minute.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

import pytest
from cameras import evenly
from cluster import NAMES, Cluster, chain, cluster, eventually, scheduled, side_by_side, windows
from program import PROGRAM, ROOT, Evloom, build_plugin
from recording_files import evt2

STOPPING_SECONDS = 10
SHORT_RUNS = 1000

Fault = Callable[[Cluster, str], None]
FAULTS: dict[str, tuple[str, Fault]] = {
    "kill -9": ("loopback", lambda hosts, name: hosts.running[name].kill()),
    "SIGSTOP": ("loopback", lambda hosts, name: hosts.running[name].send_signal(signal.SIGSTOP)),
    "unplugged": ("namespaces", lambda hosts, name: hosts.plug(name, False)),
    "cut from one other": ("namespaces", lambda hosts, name: hosts.separate(name, "two")),
}


def time_faults(folder: Path, probes: Path) -> None:
    def attempt(case: tuple[str, str]) -> None:
        fault, victim = case
        network, cause = FAULTS[fault]
        try:
            with cluster(folder / f"{fault} {victim}", network) as hosts:
                hosts.start_all(*chain(hosts, probes, "middle.pause=20ms"))
                eventually(lambda: hosts.printed("three"))
                start = time.monotonic()
                cause(hosts, victim)
                left = [name for name in NAMES if name != victim or network == "namespaces"]
                hosts.finish(*left, status=1, words="process")
                figure = f"all had stopped after {time.monotonic() - start:.1f} s"
        except pytest.skip.Exception as reason:
            figure = str(reason)
        print(f"{victim}, {fault}: {figure} (target {STOPPING_SECONDS} s)")

    side_by_side(attempt, [(fault, victim) for fault in FAULTS for victim in ("one", "three")])


def measure_idling(folder: Path, probes: Path) -> None:
    def attempt(place: str) -> None:
        with cluster(folder / f"idle {place}") as hosts:
            call = chain(hosts, probes, "middle.pause=600s", "first.loud=true")
            if place == "hosts":
                hosts.start_all(*call)
            else:
                hosts.spawn("one", [PROGRAM, "run", *call, "--place", place])
            eventually(lambda: hosts.printed("one"))
            time.sleep(2)
            pids = [process.pid for process in hosts.running.values()]
            pids += map(int, Path(f"/proc/{pids[0]}/task/{pids[0]}/children").read_text().split())
            before = scheduled(pids)[0]
            time.sleep(5)
            share = (scheduled(pids)[0] - before) / 5 / len(pids)
            print(f"idle on {place}: {share:.3%} of a core for each process (target none)")

    side_by_side(attempt, ("threads", "processes", "hosts"))


def measure_silence(folder: Path) -> None:
    """A live camera sends one event, and then nothing."""
    detect = ["run", "hybrid_detect", "input=-", "weights=demo", "output=boxes.jsonl"]
    calls = {"the detector": detect, "a recorder": ["convert", "-", "copy.raw"]}

    def attempt(name: str) -> None:
        call = [*calls[name], "live=true"]
        with Evloom(folder).start(*call, stdin=subprocess.PIPE) as run:
            assert run.stdin
            run.stdin.write(evt2(evenly(0, 1)))
            run.stdin.flush()
            time.sleep(4)
            before = scheduled([run.pid])[0]
            time.sleep(5)
            share = (scheduled([run.pid])[0] - before) / 5
        print(f"{name} on a silent camera: {share:.3%} of a core")

    side_by_side(attempt, calls)


def time_ranks(folder: Path) -> None:
    if not shutil.which("mpirun") or not PROGRAM.with_name("evloom-mpi.so").exists():
        print("ranks: Open MPI is not installed")
        return
    settings = {"XDG_CONFIG_HOME": str(folder), "EVLOOM": str(PROGRAM), "RANKS": "2"}
    settings |= {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    settings |= {"OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_btl": "self,vader"}
    Evloom(folder)("keys", env=settings)
    call = [str(ROOT / "graphs/hybrid_train.json"), "data=simulated", "batch=4", "steps=12"]
    call += ["data.validation=2", "overwrite=true", "--threads=1"]
    results = []
    for command in ([PROGRAM, "run", "train.accumulate=2"], [ROOT / "examples/hosts/mpi.sh"]):
        start = time.monotonic()
        words = [*map(str, command[:2]), *call, *map(str, command[2:])]
        subprocess.run(
            words, cwd=folder, env=os.environ | settings, check=True, capture_output=True
        )
        results.append((time.monotonic() - start, (folder / "hybrid.safetensors").read_bytes()))
    (alone, expected), (together, weights) = results
    print(
        f"training, a core each: one process {alone:.1f} s, two ranks {together:.1f} s, "
        f"{alone / together:.2f} times as fast; the same weights: {weights == expected}"
    )


def try_short_runs(folder: Path, probes: Path) -> None:
    with cluster(folder / "short") as hosts:
        for place in ("processes", "hosts"):
            start = time.monotonic()
            for run in range(SHORT_RUNS):
                count = 1 + run % 7
                call = chain(hosts, probes, f"first.windows={count}", "first.size=32x32")
                if place == "hosts":
                    hosts.start_all(*call)
                else:
                    hosts.spawn("three", [PROGRAM, "run", *call, "--place", place])
                hosts.finish(*hosts.running, seconds=30)
                assert windows(hosts) == list(range(count))
            each = (time.monotonic() - start) / SHORT_RUNS
            print(f"{SHORT_RUNS} short runs on {place}: nothing lost; {1e3 * each:.0f} ms each")


def try_a_slow_node(folder: Path, probes: Path) -> None:
    with cluster(folder / "slow") as hosts:
        hosts.start_all(*chain(hosts, probes, "first.windows=1", "middle.pause=61s"))
        hosts.finish()
        assert windows(hosts) == [0]
        print("a node that takes a minute over one message: the run completes")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        probes = build_plugin(folder / "probes.so", ROOT / "tests/runtime/probes.c")
        time_faults(folder, probes)
        measure_idling(folder, probes)
        measure_silence(folder)
        time_ranks(folder)
        if "--long" in sys.argv:
            side_by_side(lambda trial: trial(folder, probes), (try_short_runs, try_a_slow_node))


if __name__ == "__main__":
    main()
