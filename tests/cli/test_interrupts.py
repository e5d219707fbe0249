"""Ctrl-C while a source waits for input that does not come."""

import array
import fcntl
import os
import signal
import subprocess
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import pytest
from program import Evloom, unfinished_sizes

pytestmark = pytest.mark.parametrize("place", ["threads", "processes"])


@contextmanager
def converting(evloom: Evloom, source: str, place: str) -> Iterator["subprocess.Popen[bytes]"]:
    line = ["convert", source, "out.npy", "sensor=64x64", "--place", place, "--stats", "stats.json"]
    with evloom.start(*line, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        try:
            yield run
        finally:
            run.kill()


def interrupt_once(run: "subprocess.Popen[bytes]", ready: Callable[[], bool]) -> int:
    deadline = time.monotonic() + 30
    while not ready():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    run.send_signal(signal.SIGINT)
    return run.wait(timeout=30)


def is_drained(pipe: int) -> bool:
    unread = array.array("i", [0])
    fcntl.ioctl(pipe, termios.FIONREAD, unread)
    return not unread[0]


# A few rows leave the reader waiting in its start, for enough to tell the format by.
@pytest.mark.parametrize("count", [5, 2000])
def test_what_a_pipe_gave_before_it_fell_silent_is_kept(
    evloom: Evloom, place: str, count: int
) -> None:
    events = [(10 * i, i % 64, i % 50, i % 2) for i in range(count)]
    rows = "".join(f"{t},{p},{x},{y}\n" for t, x, y, p in events)
    with converting(evloom, "-", place) as run:
        assert run.stdin
        pipe = run.stdin.fileno()
        os.write(pipe, f"t,p,x,y\n{rows}99999,1,5,4".encode())  # that 4 was to be 42
        assert interrupt_once(run, lambda: is_drained(pipe)) == 130
    assert not (evloom.folder / "out.npy").exists()
    kept = np.load(evloom.folder / "out.npy.partial")[["t", "x", "y", "p"]].tolist()
    assert kept == events


def test_a_named_pipe_without_a_writer_is_given_up(evloom: Evloom, place: str) -> None:
    os.mkfifo(evloom.folder / "camera")
    with converting(evloom, "camera", place) as run:
        assert interrupt_once(run, lambda: bool(unfinished_sizes(evloom.folder))) == 130
        assert run.stderr
        assert b"camera: the run was interrupted before anything came" in run.stderr.read()
    assert os.listdir(evloom.folder) == ["camera"]
