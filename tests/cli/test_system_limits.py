"""Runs under `ulimit`: they work, or are refused in plain words."""

import os
import subprocess
from pathlib import Path

import pytest
from program import PROGRAM, Evloom

DETECT = ["run", "hybrid_detect", "input=in.dat", "weights=demo", "output=-"]


@pytest.fixture(autouse=True)
def _recording(evloom: Evloom) -> None:
    evloom("run", "simulate", "output=in.dat", "camera.duration=100ms")


def limited(folder: Path, limit: str, *call: str) -> "subprocess.CompletedProcess[str]":
    command = ["prlimit", "--core=0", limit, str(PROGRAM), *call]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=120, check=False
    )


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_a_small_job_runs_in_500_mb_of_addresses(evloom: Evloom, place: str) -> None:
    if b"san_init" in PROGRAM.read_bytes():
        pytest.skip("a sanitizer reserves terabytes of addresses")
    done = limited(evloom.folder, "--as=500000000", *DETECT, "--place", place, "--threads=8")
    assert (done.returncode, done.stdout) == (0, evloom(*DETECT).stdout), done.stderr


def sweep_limit(folder: Path, place: str, limits: list[str], words: str) -> None:
    """The first of the limits are refused and the last is enough, and none makes ZeroMQ abort."""
    runs = [limited(folder, limit, *DETECT, "--place", place) for limit in limits]
    assert words in runs[0].stderr and runs[-1].returncode == 0, runs[-1].stderr
    for run in runs:
        assert run.returncode == 0 or (run.returncode == 1 and words in run.stderr), run.stderr


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_too_few_descriptors_are_refused(evloom: Evloom, place: str) -> None:
    limits = [f"--nofile={count}" for count in range(12, 130, 7)]
    sweep_limit(evloom.folder, place, limits, "`ulimit -n` is")


@pytest.mark.parametrize("place", ["threads", "processes"])
def test_too_few_processes_are_refused(place: str) -> None:
    """The limit counts all that a user runs, and spares root, so the run gets a user of its own."""
    user = ["setpriv", f"--reuid={2**20 + os.getpid()}", "--regid=65534", "--clear-groups"]
    call = [str(PROGRAM), "run", "simulate", "output=-", "camera.duration=1ms", "--place", place]

    def run(limit: int) -> "subprocess.CompletedProcess[str]":
        command = ["prlimit", "--core=0", f"--nproc={limit}", *user, *call]
        env = {"ASAN_OPTIONS": "detect_leaks=0", "PATH": os.environ["PATH"]}
        return subprocess.run(
            command, cwd="/", env=env, capture_output=True, text=True, timeout=120, check=False
        )

    if (
        os.geteuid()
        or subprocess.run([*user, PROGRAM, "graphs"], capture_output=True, check=False).returncode
    ):
        pytest.skip("the program cannot be run as another user here")
    runs = [run(limit) for limit in range(2, 40, 2)]
    assert "`ulimit -u`" in runs[0].stderr and runs[-1].returncode == 0, runs[-1].stderr
    for done in runs:
        assert done.returncode == 0 or (done.returncode == 1 and "thread" in done.stderr), (
            done.stderr
        )
        assert "died" not in done.stderr
