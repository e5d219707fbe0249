"""Ranks under a real Slurm and Open MPI: each with a process of a graph, or training together."""

import csv
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from cameras import free_port
from cluster import NAMES, chain, cluster, eventually, windows
from guides import commands_of, follow
from program import PROGRAM, ROOT, Evloom
from safetensors.numpy import load_file
from slurm import slurm
from spread_jobs import EXAMPLES, GRAFT, JOBS, write_inputs
from test_runtime import children

BLEND = ROOT / "examples/trainable/train.json"
DETECTOR = [ROOT / "graphs/hybrid_train.json", "data=simulated", "width=16", "batch=2", "steps=2"]
DETECTOR += ["data.size=64x64", "data.validation=2"]


@pytest.fixture(autouse=True)
def _surroundings(evloom: Evloom, monkeypatch: pytest.MonkeyPatch) -> None:
    settings = {
        "EVLOOM": str(PROGRAM),
        "XDG_CONFIG_HOME": str(evloom.folder / "settings"),
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
        # Open MPI neither frees all that it takes, nor shows a sanitizer its locks.
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    evloom("keys")


def need_mpi() -> None:
    found = subprocess.run(["pkg-config", "--exists", "ompi-c"], check=False).returncode == 0
    if not found or not shutil.which("mpirun") or os.environ.get("MPI") == "":
        pytest.skip("Open MPI is not installed, or `make MPI=` leaves it out")
    assert PROGRAM.with_name("evloom-mpi.so").exists()


@pytest.fixture
def launcher(request: pytest.FixtureRequest) -> Iterator[list[object]]:
    """The example's command. A socket's path is short, and so is the folder of Slurm's."""
    need_mpi()
    if request.param == "mpirun":
        yield [EXAMPLES / "mpi.sh"]
        return
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, slurm(Path(folder)) as before:
        yield [*before, "salloc", "--quiet", "--ntasks=3", EXAMPLES / "slurm.sh"]


def launch(evloom: Evloom, *words: object, status: int = 0) -> str:
    command = list(map(str, words))
    done = subprocess.run(
        command, cwd=evloom.folder, capture_output=True, text=True, timeout=240, check=False
    )
    assert done.returncode == status, done.stderr
    return done.stderr


@pytest.mark.parametrize("launcher", ["slurm", "mpirun"], indirect=True)
def test_ranks_give_the_bytes_of_one_process(evloom: Evloom, launcher: list[object]) -> None:
    write_inputs(evloom.folder)
    for job in JOBS.values():
        evloom("run", *job.call)
        expected = job.take_results(evloom.folder)
        launch(evloom, *launcher, *job.call, "--placement", job.placement)
        assert job.take_results(evloom.folder) == expected

    evloom("run", *GRAFT, "train.accumulate=3", "output=alone.safetensors")
    launch(evloom, *launcher, *GRAFT)
    alone, together = (evloom.folder / f"{name}.safetensors" for name in ("alone", "graft"))
    assert alone.read_bytes() == together.read_bytes()


def test_the_page_on_hosts(evloom: Evloom) -> None:
    """On a free port, and with `mpi.sh` for Slurm's script, which the test above runs."""
    need_mpi()
    folder = evloom.folder
    shutil.rmtree(folder / "settings")
    for placement in shutil.copytree(EXAMPLES, folder / "examples/hosts").glob("*.json"):
        placement.write_text(json.dumps(json.loads(placement.read_text()) | {"port": free_port()}))
    write_inputs(folder)
    stand_ins = {
        "w.safetensors": "model.safetensors",
        "in.dat": "street.raw",
        "clip.y4m": "street.mp4",
    }
    stand_ins |= {f"teacher.{ending}": f"yolov3-tiny.{ending}" for ending in ("cfg", "weights")}
    for ours, theirs in stand_ins.items():
        (folder / ours).rename(folder / theirs)
    for command in commands_of("docs/distributing.md"):
        command = command.replace("sbatch examples/hosts/slurm.sh", "examples/hosts/mpi.sh")
        on_hosts = {
            command.replace("process edge", f"process {name}")
            for name in ("edge", "server", "spiking")
        }
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(partial(follow, evloom), on_hosts))
    assert (folder / "one.safetensors").read_bytes() == (folder / "two.safetensors").read_bytes()


def test_slurms_ranks_find_each_other_over_hosts(tmp_path: Path, probes: Path) -> None:
    """With the variables that srun sets on three nodes."""
    with cluster(tmp_path / "hosts", "namespaces") as hosts:
        call = chain(hosts, probes, "first.windows=5", "middle.process=b", "last.process=c")
        step = {"NUM_TASKS": "3", "NUM_NODES": "3", "NODELIST": "10.0.0.[1-2,3]", "ID": "0"}
        variables = [f"SLURM_STEP_{name}={value}" for name, value in step.items()]
        for rank, name in enumerate(NAMES):
            own = [f"SLURM_PROCID={rank}", "SLURM_JOB_ID=7"]
            hosts.spawn(name, ["env", *variables, *own, PROGRAM, "run", *call])
        hosts.finish()
        assert windows(hosts) == list(range(5))


def test_ranks_that_do_not_fit_are_refused_unless_alone(evloom: Evloom, probes: Path) -> None:
    nodes = {"first": {"type": "probe_source", "windows": 1}, "last": {"type": "probe_sink"}}
    graph = evloom.graph({"nodes": nodes, "edges": ["first -> last.a"]})
    call = ["run", graph, "--plugin", probes, "--place", "processes"]
    ranks = {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "3"}
    assert "rank 1 of 3, but the graph has 2" in evloom(*call, env=ranks, status=2).stderr
    assert evloom(*call, "--alone", env=ranks).stdout
    assert evloom(*call, env={"SLURM_PROCID": "0", "SLURM_NTASKS": "3"}).stdout  # a batch script


def under_mpich(rank: int, ranks: int, local: int) -> dict[str, str]:
    return {"PMI_RANK": str(rank), "PMI_SIZE": str(ranks), "MPI_LOCALNRANKS": str(local)}


def test_mpichs_ranks_take_their_processes(tmp_path: Path, probes: Path) -> None:
    with cluster(tmp_path / "hosts") as hosts:
        call = [PROGRAM, "run", *chain(hosts, probes, "first.windows=5"), "--placement=hosts.json"]
        for rank, name in enumerate(NAMES):
            hosts.spawn(name, call, env=os.environ | under_mpich(rank, 3, local=3))
        hosts.finish()
        assert [windows(hosts, name) for name in NAMES] == [[], [], list(range(5))]


def test_what_mpichs_ranks_cannot_do_is_refused(evloom: Evloom, probes: Path) -> None:
    call = ["run", BLEND, "--plugin", probes]
    assert "need Open MPI" in evloom(*call, env=under_mpich(0, 2, local=2), status=2).stderr
    said = evloom(*call, "blend.process=far", env=under_mpich(0, 2, local=1), status=2).stderr
    assert "the first process's host" in said


# ---- Training together ----


def mpirun(ranks: int) -> list[object]:
    need_mpi()
    return ["env", f"RANKS={ranks}", EXAMPLES / "mpi.sh"]


def test_accumulated_batches_give_the_mean_of_their_gradients(evloom: Evloom, probes: Path) -> None:
    """At a rate of 0 and without momentum, a checkpoint holds the last step's gradients."""
    call = ["run", BLEND, "--plugin", probes, "train.rate=0", "train.overwrite=true"]
    call += ["train.optimiser=sgd", "train.momentum=0", "train.log=log.csv"]

    def last_step(*settings: str) -> tuple[np.ndarray, float]:
        evloom(*call, *settings)
        with (evloom.folder / "log.csv").open() as log:
            loss = float([*csv.DictReader(log)][-1]["loss"])
        return load_file(evloom.folder / "blend.safetensors.checkpoint")["mean/blend.share"], loss

    gradients, losses = zip(*(last_step(f"train.steps={step}") for step in (4, 5, 6)), strict=True)
    for place in ("--place=threads", "--place=processes"):
        gradient, loss = last_step("train.steps=2", "train.accumulate=3", place)
        np.testing.assert_allclose(gradient, np.mean(gradients, 0, dtype=float), rtol=2e-7)
        assert loss == pytest.approx(np.mean(losses), rel=1e-5)
    refusal = evloom(*call, "train.resume=true", status=1).stderr
    assert "cannot resume with ranks times accumulate at 1" in refusal


def test_ranks_average_running_statistics_too(evloom: Evloom) -> None:
    evloom("run", *DETECTOR, "train.accumulate=4", "output=alone.safetensors")
    launch(evloom, *mpirun(2), *DETECTOR, "train.accumulate=2")
    for ending in ("", ".log.csv"):
        alone, together = (evloom.folder / f"{n}.safetensors{ending}" for n in ("alone", "hybrid"))
        assert alone.read_bytes() == together.read_bytes()
    weights = load_file(evloom.folder / "hybrid.safetensors")
    assert any(value.any() for name, value in weights.items() if name.endswith("running_mean"))


def test_interrupted_ranks_stop_together_and_resume(evloom: Evloom, probes: Path) -> None:
    call = [BLEND, "--plugin", probes, "train.schedule=constant", "train.validate_every=0"]
    checkpoint = evloom.folder / "blend.safetensors.checkpoint"
    command = list(map(str, [*mpirun(2), *call, "train.steps=1000000"]))
    with subprocess.Popen(command, cwd=evloom.folder) as run:
        try:
            eventually(checkpoint.exists)
            os.kill(max(children(run)), signal.SIGINT)
            assert run.wait(60) == 128 + signal.SIGINT
        finally:
            run.terminate()
    step = int(checkpoint.read_bytes().split(b'"train.step":"')[1].split(b'"')[0])
    call.append(f"train.steps={step + 5}")
    launch(evloom, *mpirun(2), *call, "train.resume=true")
    evloom("run", *call, "train.accumulate=2", "output=alone.safetensors")
    alone, together = (evloom.folder / f"{name}.safetensors" for name in ("alone", "blend"))
    assert alone.read_bytes() == together.read_bytes()


def test_a_stopped_rank_ends_the_training(evloom: Evloom, probes: Path) -> None:
    call = [*mpirun(2), BLEND, "--plugin", probes, "train.steps=1000000", "--patience=2s"]
    with subprocess.Popen(list(map(str, call)), cwd=evloom.folder, stderr=subprocess.PIPE) as run:
        try:
            eventually((evloom.folder / "blend.safetensors").exists)
            os.kill(max(children(run)), signal.SIGSTOP)
            assert b"has been silent for 2 s" in run.communicate(timeout=60)[1]
            assert run.returncode == 1
        finally:
            run.terminate()
