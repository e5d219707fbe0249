"""A real Slurm of one machine, in a network namespace that nothing else can reach."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from cluster import cluster, eventually

DAEMONS = ("munged", "slurmctld", "slurmd")
CONFIGURATION = """
ClusterName=evloom
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
TmpFS={folder}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=node Default=YES State=UP
"""


@contextmanager
def slurm(folder: Path) -> Iterator[list[str]]:
    """Gives the words that go before sbatch or srun."""
    if not all(map(shutil.which, (*DAEMONS, "srun"))):
        pytest.skip("Slurm is not installed")
    with cluster(folder, "namespaces") as hosts:
        host = os.uname().nodename.partition(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
        # This plugin, unlike that of version 2, touches nothing unless it is used.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (folder / "spool").mkdir()
        key = folder / "munge.key"
        key.touch(0o600)
        key.write_bytes(os.urandom(64))
        before = [*hosts.enter("one"), "env", f"SLURM_CONF={folder}/slurm.conf"]

        def start(*command: str) -> None:
            log = hosts.stack.enter_context((folder / f"{command[0]}.log").open("w"))
            daemon = subprocess.Popen([*before, *command], stdout=log, stderr=log)
            hosts.stack.callback(daemon.wait)
            hosts.stack.callback(daemon.kill)

        def is_idle() -> bool:
            asked = [*before, "sinfo", "--noheader", "--format=%t"]
            return subprocess.run(asked, capture_output=True, check=False).stdout == b"idle\n"

        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        eventually((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "node")
        eventually(is_idle)
        yield before
