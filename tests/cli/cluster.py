"""Three hosts for a test: each has a folder of its own, and may have a network namespace."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import pytest
from program import PROGRAM, Evloom

NAMES = ("one", "two", "three")
Case = TypeVar("Case")

# Keeps every Ethernet frame of its namespace until its standard input closes.
CAPTURE = """
import select, socket, sys
tap, frames = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)), []
print(flush=True)
while tap in select.select([tap, 0], [], [])[0]:
    frames.append(tap.recv(1 << 17))
sys.stdout.buffer.write(b"".join(frames))
"""


def eventually(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def scheduled(pids: Iterable[int]) -> tuple[float, int]:
    """Seconds that their threads have run, and how many times they were woken."""
    files = [file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    rows = [file.read_text().split() for file in files]
    return sum(int(row[0]) for row in rows) / 1e9, sum(int(row[2]) for row in rows)


def side_by_side(trial: Callable[[Case], None], cases: Iterable[Case]) -> None:
    """For trials that mostly wait."""
    with ThreadPoolExecutor(32) as pool:
        list(pool.map(trial, cases))


def reserve_port(stack: ExitStack) -> int:
    """A port that a server can still take, and that the kernel gives to nobody else."""
    held = stack.enter_context(socket.socket())
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    return int(held.getsockname()[1])


def ip(*words: str) -> None:
    subprocess.run(["ip", *words], check=True, capture_output=True)


def make_namespace(stack: ExitStack) -> str:
    name = f"evloom-{uuid.uuid4().hex[:12]}"
    ip("netns", "add", name)
    stack.callback(ip, "netns", "delete", name)
    ip("-n", name, "link", "set", "lo", "up")
    return name


@dataclass
class Cluster:
    folder: Path
    stack: ExitStack
    port: int
    addresses: dict[str, str] = field(default_factory=lambda: dict.fromkeys(NAMES, "127.0.0.1"))
    namespaces: dict[str, str] = field(default_factory=dict)
    running: dict[str, "subprocess.Popen[bytes]"] = field(default_factory=dict)

    def wire_up(self) -> None:
        """The switch has a namespace too, so the machine's own network is never touched."""
        switch = self.namespaces["switch"] = make_namespace(self.stack)
        ip("-n", switch, "link", "add", "switch", "up", "type", "bridge")
        for number, name in enumerate(NAMES, 1):
            space = self.namespaces[name] = make_namespace(self.stack)
            self.addresses[name] = f"10.0.0.{number}"
            peer = ["type", "veth", "peer", "name", "eth0", "netns", space]
            ip("-n", switch, "link", "add", name, "up", "master", "switch", *peer)
            ip("-n", space, "address", "add", f"{self.addresses[name]}/24", "dev", "eth0")
            ip("-n", space, "link", "set", "eth0", "up")

    def plug(self, name: str, plugged: bool) -> None:
        where = ["master", "switch"] if plugged else ["nomaster"]
        ip("-n", self.namespaces["switch"], "link", "set", name, *where)

    def separate(self, *names: str) -> None:
        """They no longer reach each other, and still reach the rest."""
        for name in names:
            isolated = ["type", "bridge_slave", "isolated", "on"]
            ip("-n", self.namespaces["switch"], "link", "set", name, *isolated)

    def capture(self) -> Callable[[], bytes]:
        """Returns a function that gives all that has crossed the switch since."""
        command = [*self.enter("switch"), sys.executable, "-c", CAPTURE]
        tap = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.stack.enter_context(tap)
        assert tap.stdout
        tap.stdout.readline()
        return lambda: tap.communicate()[0]

    def write(self, file: str, content: object) -> None:
        """Whole or not at all, since a process may be reading the earlier one."""
        for name in NAMES:
            (self.folder / "next").write_text(json.dumps(content))
            (self.folder / "next").replace(self.folder / name / file)

    def place(self, second: object, third: object, **settings: object) -> None:
        """Gives the nodes of two processes; the first has the rest."""
        processes = {
            "one": {"host": self.addresses["one"]},
            "two": {"host": self.addresses["two"], "nodes": second},
            "three": {"nodes": third},
        }
        whole = {"key": "key", "port": self.port, "processes": processes, **settings}
        self.write("hosts.json", whole)

    def enter(self, name: str) -> list[str]:
        return ["ip", "netns", "exec", self.namespaces[name]] if self.namespaces else []

    def start(self, name: str, *call: object, before: Iterable[str] = (), **options: Any) -> None:
        flags = ["--placement", "hosts.json", "--process", name]
        self.spawn(name, [*before, PROGRAM, "run", *call, *flags], **options)

    def spawn(self, name: str, command: list[object], **options: Any) -> None:
        with (
            (self.folder / f"{name}.out").open("w") as out,
            (self.folder / f"{name}.err").open("w") as err,
        ):
            words = [*self.enter(name), *map(str, command)]
            process = subprocess.Popen(
                words, cwd=self.folder / name, stdout=out, stderr=err, **options
            )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        self.running[name] = process

    def start_all(self, *call: object) -> None:
        for name in reversed(NAMES):
            self.start(name, *call)

    def printed(self, name: str) -> str:
        return (self.folder / f"{name}.out").read_text()

    def said(self, name: str) -> str:
        return (self.folder / f"{name}.err").read_text()

    def finish(self, *names: str, status: int = 0, words: str = "", seconds: float = 240) -> None:
        """They, or all, end in that time, with that status, and having said those words."""
        deadline = time.monotonic() + seconds
        for name in names or NAMES:
            ended = self.running[name].wait(max(0, deadline - time.monotonic()))
            said = self.said(name)
            assert ended == status, f"{name}: {said}"
            assert words in said, f"{name}: {said}"
            assert "Sanitizer" not in said, said

    def made(self) -> list[str]:
        """Hidden files too."""
        given = {"key", "hosts.json", "graph.json"}
        found = [path for path in self.folder.glob("*/*") if path.name not in given]
        return sorted(str(path.relative_to(self.folder)) for path in found)

    def listening(self, name: str) -> list[tuple[str, int]]:
        pid = self.running[name].pid
        own = {os.path.basename(os.path.realpath(fd)) for fd in Path(f"/proc/{pid}/fd").iterdir()}
        rows = [row.split() for row in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()]
        ends = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]
        return [(socket.inet_ntoa(bytes.fromhex(end[:8])[::-1]), int(end[9:], 16)) for end in ends]


def chain(hosts: Cluster, probes: Path, *settings: object) -> list[object]:
    """A source, a relay and a sink that prints, one on each host. Returns what follows `run`."""
    types = {"first": "probe_source", "middle": "probe_relay", "last": "probe_sink"}
    nodes = {name: {"type": kind} for name, kind in types.items()}
    hosts.write("graph.json", {"nodes": nodes, "edges": ["first -> middle -> last.a"]})
    hosts.place("middle", "last")
    return ["graph.json", "--plugin", probes, *settings]


def windows(hosts: Cluster, name: str = "three") -> list[int]:
    return [int(line.split()[1]) for line in hosts.printed(name).splitlines()]


@contextmanager
def cluster(folder: Path, network: str = "loopback") -> Iterator[Cluster]:
    """Ends whatever still runs, and removes its namespaces."""
    with ExitStack() as stack:
        made = Cluster(folder, stack, reserve_port(stack))
        if network == "namespaces":
            try:
                made.wire_up()
            except (OSError, subprocess.CalledProcessError):
                pytest.skip("network namespaces cannot be made here")
        for name in NAMES:
            (folder / name).mkdir(parents=True)
        Evloom(folder / "one")("keys", "key")
        for name in NAMES[1:]:
            shutil.copy(folder / "one/key", folder / name)
        yield made
