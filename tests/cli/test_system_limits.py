"""Runs under `ulimit`: they work, or are refused in plain words."""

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
