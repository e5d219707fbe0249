"""zmq_source and zmq_sink, against a program that knows only docs/wire.md."""

import fcntl
import os
import re
import socket
import stat
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
import zmq
from cameras import PATIENCE, chain, evenly, free_port, running
from evloom.wire import Type, Wire
from program import ROOT, Evloom
from recording_files import HEIGHT, WIDTH, Array, make_events

VERSION = 2
STREAM, MESSAGE, CREDIT, END = 1, 2, 4, 6
COLUMNS = {"t": "<i8", "x": "<u2", "y": "<u2", "p": "u1"}
READ = {"type": "event_reader", "path": "in.npy", "batch": 100}
SAVE = {"type": "event_writer", "path": "out.npy"}


class Program:
    def __init__(self, context: "zmq.Context[Any]") -> None:
        self.socket = context.socket(zmq.PAIR)
        self.socket.rcvtimeo = self.socket.sndtimeo = 1000 * PATIENCE
        self.sent = 0

    def send(self, kind: int, body: bytes = b"", *frames: bytes) -> None:
        envelope = struct.pack("<HHIQ80s", VERSION, kind, len(frames), self.sent, body)
        self.socket.send_multipart([envelope, *frames])
        self.sent += 1

    def receive(self) -> tuple[int, bytes, list[bytes]]:
        envelope, *frames = self.socket.recv_multipart()
        return struct.unpack_from("<H", envelope, 2)[0], envelope[16:], frames

    def announce(self, live: bool = False) -> None:
        stream = struct.pack("<5i4124x", 1, WIDTH, HEIGHT, WIDTH, HEIGHT)
        self.send(STREAM, struct.pack("<2q", 0, live), stream)

    def send_events(self, events: Array) -> None:
        t = events["t"]
        header = struct.pack("<7q4f", t[0], t[-1] + 1, 0, 1, 0, 0, len(t), 1, 1, 0, 0)
        self.send(MESSAGE, header, *(events[c].astype(to).tobytes() for c, to in COLUMNS.items()))
        assert self.receive()[0] == CREDIT


@pytest.fixture
def context() -> Iterator["zmq.Context[Any]"]:
    made: zmq.Context[Any] = zmq.Context()
    yield made
    made.destroy(linger=0)


@pytest.fixture
def events(evloom: Evloom) -> Array:
    made = evenly(0, 200_000)
    np.save(evloom.folder / "in.npy", made)
    return made


def test_a_program_feeds_a_graph(evloom: Evloom, context: Any, events: Array) -> None:
    address = f"tcp://127.0.0.1:{free_port()}"
    graph = chain(evloom, feed={"type": "zmq_source", "address": address, "bind": True}, save=SAVE)
    with running(evloom, "run", graph):
        program = Program(context)
        program.socket.connect(address)
        program.announce()
        for part in np.array_split(events, 20):
            program.send_events(part)
        program.send(END)
        assert program.receive()[0] == END
    assert np.load(evloom.folder / "out.npy").tolist() == events.tolist()


def test_a_live_feed_has_its_windows_closed_in_silence(evloom: Evloom, context: Any) -> None:
    feeder, reader = Program(context), Program(context)
    ports = [end.socket.bind_to_random_port("tcp://127.0.0.1") for end in (feeder, reader)]
    graph = chain(
        evloom,
        feed={"type": "zmq_source", "address": f"tcp://127.0.0.1:{ports[0]}"},
        cut={"type": "window", "window": "20ms"},
        out={"type": "zmq_sink", "address": f"tcp://127.0.0.1:{ports[1]}"},
    )
    with running(evloom, "run", graph):
        feeder.announce(live=True)
        feeder.send_events(evenly(0, 1000))
        assert reader.receive()[0] == STREAM
        windows = []
        while (packet := reader.receive())[0] == MESSAGE:
            reader.send(CREDIT)
            windows.append(struct.unpack_from("<8xq32xq", packet[1]))
            if len(windows) == 3:
                feeder.send(END)
        reader.send(END)
    assert windows[:3] == [(20_000, 10), (40_000, 0), (60_000, 0)]


@pytest.mark.parametrize("node", ["zmq_source", "zmq_sink"])
@pytest.mark.usefixtures("events")
def test_a_program_that_leaves_fails_the_run(evloom: Evloom, context: Any, node: str) -> None:
    program = Program(context)
    port = program.socket.bind_to_random_port("tcp://127.0.0.1")
    link = {"type": node, "address": f"tcp://127.0.0.1:{port}"}
    graph = chain(evloom, a=link, b=SAVE) if node == "zmq_source" else chain(evloom, a=READ, b=link)
    with running(evloom, "run", graph, status=1, says="has gone"):
        if node == "zmq_source":
            program.announce()
            program.send_events(evenly(0, 1000))
        else:
            for _ in range(5):
                program.receive()
        program.socket.close(linger=0)
    assert not (evloom.folder / "out.npy").exists()


def test_what_a_live_program_gave_before_it_left_is_kept(evloom: Evloom, context: Any) -> None:
    program = Program(context)
    port = program.socket.bind_to_random_port("tcp://127.0.0.1")
    graph = chain(evloom, a={"type": "zmq_source", "address": f"tcp://127.0.0.1:{port}"}, b=SAVE)
    with running(evloom, "run", graph, status=1, says="has gone"):
        program.announce(live=True)
        program.send_events(evenly(0, 1000))
        program.socket.close(linger=0)
    assert np.load(evloom.folder / "out.npy").tolist() == evenly(0, 1000).tolist()


def test_two_graphs_meet_at_a_private_file(evloom: Evloom, events: Array) -> None:
    link = {"address": "ipc://line"}
    sender = chain(evloom, "a.json", read=READ, out={"type": "zmq_sink", "bind": True, **link})
    line = evloom.folder / "line"
    line.write_text("precious")
    assert "would replace a file" in evloom("run", sender, status=1).stderr
    assert line.read_text() == "precious"
    line.unlink()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(line))
    evloom("check", sender)
    with running(evloom, "run", sender) as run:
        while not line.exists() or stat.S_IMODE(line.stat().st_mode) != 0o600:
            assert run.poll() is None
            time.sleep(0.01)
        assert "already listens there" in evloom("run", sender, status=1).stderr
        assert run.stderr
        assert b"still waiting for the other program at ipc://line" in run.stderr.readline()
        evloom("run", chain(evloom, feed={"type": "zmq_source", **link}, save=SAVE))
    assert np.load(evloom.folder / "out.npy").tolist() == events.tolist()
    assert not line.exists()


def test_only_the_holder_of_the_key_gets_the_stream(
    evloom: Evloom, context: Any, events: Array
) -> None:
    evloom("keys", "secret")
    link = {"address": f"tcp://127.0.0.1:{free_port()}", "key": "secret"}
    sender = chain(evloom, "a.json", read=READ, out={"type": "zmq_sink", "bind": True, **link})
    public = zmq.curve_public((evloom.folder / "secret").read_bytes().split()[-1])
    with running(evloom, "run", sender):
        plain, stranger = Program(context), Program(context)
        stranger.socket.curve_serverkey = public
        stranger.socket.curve_publickey, stranger.socket.curve_secretkey = zmq.curve_keypair()
        refusals = stranger.socket.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH)
        for program in (plain, stranger):
            program.socket.connect(link["address"])
        assert refusals.poll(1000 * PATIENCE)
        evloom("run", chain(evloom, feed={"type": "zmq_source", **link}, save=SAVE))
        assert not plain.socket.poll(0) and not stranger.socket.poll(0)
    assert np.load(evloom.folder / "out.npy").tolist() == events.tolist()


@pytest.mark.usefixtures("events")
def test_a_name_is_not_trusted_to_be_loopback(evloom: Evloom) -> None:
    sink = {"type": "zmq_sink", "address": f"tcp://lo:{free_port()}", "bind": True}
    home = {"HOME": str(evloom.folder), "XDG_CONFIG_HOME": str(evloom.folder)}
    said = evloom("run", chain(evloom, read=READ, out=sink), env=home, status=1).stderr
    assert "needs a key" in said


def test_the_manual_s_reader(evloom: Evloom) -> None:
    page = (ROOT / "docs/live.md").read_text().split("## Other programs")[1]
    graph, script = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    (evloom.folder / "graph.json").write_text(graph)
    with running(evloom, "run", "graph.json", "camera.duration=200ms"):
        printed = subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=evloom.folder,
            env={"PYTHONPATH": str(ROOT / "python")},
            timeout=PATIENCE,
        )
    assert re.findall(rb"^\d+", printed, re.MULTILINE) == [
        b"50000",
        b"100000",
        b"150000",
        b"200000",
    ]


def test_a_parent_reads_messages_from_its_slots(evloom: Evloom) -> None:
    """Those that are too large for one come by the socket."""
    events, slot = make_events(2100), 4096
    np.save(evloom.folder / "in.npy", events)
    memory = os.memfd_create("slots", os.MFD_ALLOW_SEALING)
    os.ftruncate(memory, 4 * slot)
    fcntl.fcntl(memory, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
    address = f"ipc://{evloom.folder}/s"
    sink = {"type": "zmq_sink", "address": address, "memory": memory, "parent": True}
    nodes = {"camera": {"type": "event_reader", "path": "in.npy", "batch": 1000}, "sink": sink}
    graph = evloom.graph({"nodes": nodes, "edges": ["camera -> sink"]})
    assert "is not a memfd" in evloom("run", graph, "sink.memory=999", status=1).stderr
    with (
        zmq.Context() as context,
        evloom.start("run", graph, stdin=subprocess.PIPE, pass_fds=[memory]) as run,
    ):
        wire, times, ways = Wire(context, address), [], set()
        wire.receive()
        while (packet := wire.receive()).type == Type.MESSAGE:
            at = (len(times) + 1) % 4 * slot
            data = packet.frames[0] if packet.frames else os.pread(memory, slot, at)
            times.append(np.frombuffer(data, np.int64, packet.header.items))
            ways.add(bool(packet.frames))
            wire.send(Type.CREDIT)
        wire.send(Type.END)
        assert run.wait(PATIENCE) == 0
        wire.socket.close()
    os.close(memory)
    assert ways == {False, True}
    assert np.array_equal(np.concatenate(times), events["t"])
