"""Fixtures for tests of the Python package. $EVLOOM names the command to compare it with."""

import gc
import os
import sys
import time
from pathlib import Path

import pytest
from program import Evloom


@pytest.fixture(autouse=True)
def evloom(tmp_path, monkeypatch):
    """Runs the command in the test's own folder, which is also the working one."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EVLOOM_PYTHON", sys.executable)
    return Evloom(tmp_path)


@pytest.fixture
def tidy():
    """Fails a test that leaves a thread, an open file or a process."""

    def held():
        children = Path(f"/proc/self/task/{os.getpid()}/children").read_text()
        return os.listdir("/proc/self/task"), len(os.listdir("/proc/self/fd")), children

    gc.collect()
    before = held()
    yield
    gc.collect()
    deadline = time.monotonic() + 5  # a thread that was joined may still be listed
    while held() != before and time.monotonic() < deadline:
        time.sleep(0.01)
    assert held() == before
