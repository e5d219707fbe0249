"""Runs timed hops through evloom and dora-rs. All is on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
EVLOOM = os.environ.get("EVLOOM", str(ROOT / "build/evloom"))
DORA = str(Path(sys.executable).with_name("dora"))

# Each daemon has a /dev/shm of its own, as on two hosts.
TWO_DAEMONS = """
"$0" coordinator --store memory --quiet &
sleep 1
for daemon in send:53291 receive:53292; do
  unshare --mount sh -c 'mount -t tmpfs none /dev/shm && exec "$@"' - "$0" daemon --quiet \
    --machine-id ${daemon%:*} --local-listen-port ${daemon#*:} --zenoh-peer tcp/127.0.0.1:5456 &
done
sleep 2
"$0" start flow.yml --attach
"""


class Trial(NamedTuple):
    bytes: int
    messages: int
    pause_us: int


def build(folder: Path) -> None:
    flags = ["-O2", "-shared", "-fPIC", f"-I{ROOT}/core", f"-I{ROOT}/core/include"]
    subprocess.run(["cc", *flags, "-o", "hop.so", f"{HERE}/nodes.c"], cwd=folder, check=True)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def evloom(folder: Path, place: str, trial: Trial) -> bytes:
    options = {"bytes": trial.bytes, "count": trial.messages, "pause_us": trial.pause_us}
    nodes = {end: {"type": f"hop_{end}", **options} for end in ("sender", "receiver")}
    graph = {"plugins": ["./hop.so"], "nodes": nodes, "edges": ["sender -> receiver"]}
    (folder / "hop.json").write_text(json.dumps(graph))
    command = [EVLOOM, "run", "hop.json"]
    if place != "tcp":
        return subprocess.check_output([*command, "--place", place], cwd=folder)
    if not (folder / "hop.key").exists():
        subprocess.run([EVLOOM, "keys", "hop.key"], cwd=folder, check=True, capture_output=True)
    processes = {end: {"host": "127.0.0.1", "nodes": end} for end in nodes}
    placement = {"key": "hop.key", "port": free_port(), "processes": processes}
    (folder / "hosts.json").write_text(json.dumps(placement))
    command += ["--placement", "hosts.json", "--process"]
    with subprocess.Popen([*command, "sender"], cwd=folder):
        return subprocess.check_output([*command, "receiver"], cwd=folder)


def dora(folder: Path, daemons: int, trials: list[Trial]) -> list[bytes]:
    """In namespaces of its own, so that its discovery reaches nothing and no daemon outlasts it."""
    nodes: list[dict[str, Any]] = [
        {"id": "send", "outputs": ["data"], "inputs": {"answer": "receive/answer"}},
        {
            "id": "receive",
            "outputs": ["answer"],
            "inputs": {"data": {"source": "send/data", "queue_size": 1000}},
        },
    ]
    for node in nodes:
        node |= {"path": sys.executable, "args": f"{HERE}/dora_node.py {node['id']}"}
        if daemons > 1:
            node["deploy"] = {"machine": node["id"], "working_dir": str(folder)}
    (folder / "flow.yml").write_text(json.dumps({"nodes": nodes}))
    warm_up = Trial(64, 30, 10_000)
    (folder / "trials.json").write_text(json.dumps([warm_up, *trials]))
    script = TWO_DAEMONS if daemons > 1 else '"$0" run flow.yml'
    command = ["unshare", "--net", "--pid", "--fork", "--kill-child"]
    command += ["--map-root-user"] if os.geteuid() else []
    command += ["sh", "-c", f"ip link set lo up\n{script}", DORA]
    # Its default pool holds a single large message.
    env = os.environ | {"HOME": str(folder), "DORA_NODE_SHM_POOL_SIZE": str(64 << 20)}
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True, timeout=60)
    return [(folder / f"stamps{1 + index}").read_bytes() for index in range(len(trials))]
