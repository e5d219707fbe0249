"""Fixtures for tests of the whole program. $EVLOOM names the build to test."""

import os
import signal
from pathlib import Path

import pytest
from program import ROOT, Evloom, build_plugin


@pytest.fixture(scope="session", autouse=True)
def _heed_hangups() -> None:
    """Under nohup the program would inherit an ignored SIGHUP, and rightly not stop at one."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture
def evloom(tmp_path: Path) -> Evloom:
    """Runs the program in the test's own folder, `tmp_path`."""
    return Evloom(tmp_path)


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def isa(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> str:
    """Repeats a test under each instruction set that the processor has."""
    name: str = request.param
    flag = {"baseline": "", "avx2": " avx2 ", "avx512": " avx512bw "}[name]
    if flag not in Path("/proc/cpuinfo").read_text():
        pytest.skip(f"this processor has no {name}")
    monkeypatch.setenv("EVLOOM_ISA", name)
    return name


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """Real recordings and reference values, which are not part of the repository."""
    folder = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip("no folder of real recordings; EVLOOM_DATA names one")
    return folder


@pytest.fixture(scope="session")
def probes(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A plugin with the runtime's test nodes and those of examples/trainable."""
    plugin = tmp_path_factory.mktemp("probes") / "probes.so"
    sources = [*ROOT.glob("tests/runtime/*probes.c"), *ROOT.glob("examples/trainable/*.c")]
    return build_plugin(plugin, *sources)
