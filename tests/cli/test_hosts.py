"""Runs across hosts: results, keys, and who is let in."""

import json
import os
import random
import shutil
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pytest
import zmq
from cluster import NAMES, Cluster, chain, cluster, eventually, windows
from program import PROGRAM, Evloom
from safetensors.numpy import save_file
from spread_jobs import JOBS, write_inputs
from test_runtime_training import GRAPH

VERSION = 3  # of the control channel


@pytest.fixture
def hosts(tmp_path: Path, request: pytest.FixtureRequest) -> Iterator[Cluster]:
    with cluster(tmp_path, getattr(request, "param", "loopback")) as made:
        yield made


on_both_networks = pytest.mark.parametrize("hosts", ["loopback", "namespaces"], indirect=True)

# ---- Results ----


@on_both_networks
@pytest.mark.parametrize("name", JOBS)
def test_threads_processes_and_hosts_give_the_same_bytes(hosts: Cluster, name: str) -> None:
    job, first = JOBS[name], hosts.folder / "one"
    hosts.place(*(process["nodes"] for process in job.processes()[1:]))
    for host in NAMES:
        write_inputs(hosts.folder / host)
    results = []
    local = [["--place", "processes"], ["--placement", "hosts.json"]]
    for flags in [[], *([] if hosts.namespaces else local)]:
        Evloom(first)("run", *job.call, *flags)
        results.append(job.take_results(first))
    # Only the first reads weights, and only the camera's host its recording.
    for file in ("two/w.safetensors", "three/w.safetensors", "one/in.dat", "three/in.dat"):
        (hosts.folder / file).unlink()
    hosts.start_all(*job.call)
    hosts.finish()
    spread = job.take_results(first)
    assert len(spread[0]) > 1000
    assert all(result == spread for result in results)


def test_the_first_writes_stats_and_a_trace_on_one_clock(hosts: Cluster, probes: Path) -> None:
    call = chain(hosts, probes, "first.windows=20", "middle.pause=10ms", "middle.fault=warn")
    other_clock = ["unshare", "--time", "--monotonic", "1000"]
    if subprocess.run([*other_clock, "true"], capture_output=True, check=False).returncode:
        pytest.skip("a process cannot be given a clock of its own here")
    hosts.start("two", *call, before=other_clock)
    hosts.start("three", *call, "--stats", "stats.json")
    hosts.start("one", *call, "--stats", "stats.json", "--trace", "trace.json")
    hosts.finish()
    assert hosts.made() == ["one/stats.json", "one/trace.json"]
    assert "middle: asked to warn" in hosts.said("one")
    stats = json.loads((hosts.folder / "one/stats.json").read_text())
    assert [node["messages"] for node in stats["nodes"].values()] == [20, 20, 20]
    assert stats["metrics"] == {"answer": 42}
    events = json.loads((hosts.folder / "one/trace.json").read_text())["traceEvents"]
    assert [e["args"]["name"] for e in events if e["name"] == "process_name"] == list(NAMES)
    calls = [event for event in events if event["name"] == "process"]
    assert {call["pid"] for call in calls} == {1, 2, 3}
    assert all(-1 < call["ts"] / 1e6 < stats["seconds"] + 1 for call in calls)


@on_both_networks
def test_training_resumes_from_the_first_hosts_checkpoint(hosts: Cluster, probes: Path) -> None:
    hosts.write("graph.json", GRAPH)
    hosts.place("left,near", "right,data")
    call = ["graph.json", "--plugin", probes, "train.checkpoint_every=10"]
    checkpoint = hosts.folder / "one/out.safetensors.checkpoint"
    hosts.start_all(*call, "train.steps=1000000")
    eventually(checkpoint.exists)
    hosts.running["two"].kill()
    hosts.finish("one", "three", status=1, words='process "two" died')
    header = checkpoint.read_bytes()
    step = int(header.split(b'"train.step":"')[1].split(b'"')[0])
    steps = f"train.steps={step + 20}"
    hosts.start_all(*call, steps, "train.resume=true")
    hosts.finish()
    assert f"resuming after step {step}" in hosts.said("one")
    assert all(name.startswith("one/") for name in hosts.made())
    Evloom(hosts.folder / "two")("run", *call, steps)
    assert len({(hosts.folder / f"{h}/out.safetensors").read_bytes() for h in NAMES[:2]}) == 1


@pytest.mark.parametrize("name", ["one", "three"])
@pytest.mark.parametrize("live", ["true", "false"])
def test_ctrl_c_on_any_host_drains_the_run(
    hosts: Cluster, probes: Path, name: str, live: str
) -> None:
    call = chain(hosts, probes, "middle.pause=2ms", f"first.live={live}", "--tap", "middle=tap.npy")
    hosts.start_all(*call)
    eventually(lambda: hosts.printed("three"))
    hosts.running[name].send_signal(signal.SIGINT)
    hosts.finish(status=0 if live == "true" else 130)
    assert windows(hosts) == list(range(len(windows(hosts))))
    assert hosts.made() == (["two/tap.npy"] if live == "true" else [])


def test_copies_of_a_stage_go_to_other_hosts(hosts: Cluster, probes: Path) -> None:
    nodes = {
        "first": {"type": "probe_source", "kind": "frame", "windows": 30},
        "copy": {"type": "probe_stateless", "replicas": 2},
        "last": {"type": "probe_sink"},
    }
    hosts.write("graph.json", {"nodes": nodes, "edges": ["first -> copy.a", "copy -> last.a"]})
    hosts.place("copy-1", "copy-2")
    hosts.start_all("graph.json", "--plugin", probes)
    hosts.finish()
    assert windows(hosts, "one") == list(range(30))


# ---- Who is let in ----


def test_keys_are_private_and_never_replaced(evloom: Evloom) -> None:
    home = {"HOME": str(evloom.folder), "XDG_CONFIG_HOME": ""}
    graph = evloom.graph({"nodes": {"camera": {"type": "simulated_camera"}}})
    placement = evloom.graph({"processes": {"a": {}, "b": {"nodes": "camera"}}}, "hosts.json")
    call = ["run", graph, "--placement", placement, "--process", "a"]
    assert "`evloom keys`" in evloom(*call, env=home, status=1).stderr
    evloom("keys", env=home)
    key = evloom.folder / ".config/evloom/key"
    text = key.read_text()
    assert (key.stat().st_mode & 0o777, key.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert "exists" in evloom("keys", key, status=1).stderr
    assert key.read_text() == text
    key.chmod(0o640)
    assert "open to other users" in evloom(*call, env=home, status=1).stderr
    key.chmod(0o600)
    key.write_text(text[:-5])
    assert "is not a key" in evloom(*call, env=home, status=1).stderr


@pytest.mark.parametrize(
    ("placement", "words"),
    [
        ({"prot": 1}, 'did you mean "port"?'),
        ({"port": 70000}, "65535"),
        ({"min_port": 7000}, "go together"),
        ({"processes": []}, "an object"),
        ({"processes": {"a": {"host": "x:1"}}}, "the port has a key of its own"),
        ({"processes": {"a": {}, "b": {"nodes": "camra"}}}, 'no node is called "camra"'),
        ({"processes": {"a": {}, "b": {}}}, '"b" has no nodes'),
        ({"processes": {"a": {"nodes": "*"}, "b": {"nodes": ["c*"]}}}, 'both "a" and "b"'),
        ({"processes": {"mian": {}}}, 'there is no process "main"; did you mean "mian"?'),
    ],
)
def test_mistakes_in_a_placement_are_named(evloom: Evloom, placement: dict, words: str) -> None:
    graph = evloom.graph({"nodes": {"camera": {"type": "simulated_camera"}}})
    call = ["--placement", evloom.graph(placement, "hosts.json"), "--process", "main"]
    assert words in evloom("run", graph, *call, status=2).stderr


def test_without_hosts_only_loopback_listens(hosts: Cluster, probes: Path) -> None:
    call = chain(hosts, probes, "middle.pause=10ms")
    processes = {"one": {}, "two": {"nodes": "middle"}, "three": {"nodes": "last"}}
    hosts.write("hosts.json", {"key": "key", "port": hosts.port, "processes": processes})
    hosts.start_all(*call)
    eventually(lambda: hosts.printed("three"))
    assert [[host for host, _ in hosts.listening(name)] for name in NAMES] == [
        ["127.0.0.1"] * count for count in (2, 1, 1)
    ]


@pytest.mark.parametrize("hosts", ["namespaces"], indirect=True)
def test_a_host_listens_where_it_is_told_and_sends_nothing_plain(
    hosts: Cluster, probes: Path
) -> None:
    call = chain(hosts, probes, "middle.pause=10ms", "first.live=true", "middle.fault=warn")
    hosts.place("middle", "last", min_port=7000, max_port=7001)
    capture = hosts.capture()
    hosts.start_all(*call)
    eventually(lambda: len(windows(hosts)) >= 40)
    assert hosts.listening("three") == [("10.0.0.3", 7000)]
    hosts.running["one"].send_signal(signal.SIGINT)
    hosts.finish()
    frames = capture()
    assert frames.count(b"\x07MESSAGE") > 80
    assert b"probe_relay" not in frames
    assert b"asked to warn" not in frames


def dealer(context: zmq.Context, port: int, server: bytes, secret: bytes) -> zmq.Socket:
    made = context.socket(zmq.DEALER)
    made.linger = 0
    made.curve_serverkey, made.curve_secretkey = server, secret
    made.curve_publickey = zmq.curve_public(secret)
    made.connect(f"tcp://127.0.0.1:{port}")
    return made


def secret_of(hosts: Cluster) -> bytes:
    return (hosts.folder / "one/key").read_bytes().split()[1]


def hello(version: int = VERSION) -> bytes:
    return struct.pack("<HHIQd", version, 1, 0, 0, 0)


def test_weights_may_lie_in_another_folder_on_each_host(hosts: Cluster, probes: Path) -> None:
    """As shipped ones do, which are given by name."""
    chain(hosts, probes)
    graph = json.loads((hosts.folder / "one/graph.json").read_text())
    hosts.write("graph.json", graph | {"parameters": {"weights": {}}, "weights": "${weights}"})
    save_file({}, hosts.folder / "one/w.safetensors")
    for name in NAMES:
        weights = f"weights={hosts.folder / name}/w.safetensors"
        hosts.start(name, "graph.json", "--plugin", probes, "first.windows=2", weights)
    hosts.finish(seconds=60)
    assert windows(hosts) == [0, 1]


def test_one_that_is_interrupted_while_they_meet_is_named(hosts: Cluster, probes: Path) -> None:
    call = chain(hosts, probes)
    hosts.start("one", *call)
    hosts.start("two", *call)
    eventually(lambda: "waiting" in hosts.said("one") and hosts.listening("two"))
    time.sleep(0.5)
    hosts.running["one"].send_signal(signal.SIGINT)
    hosts.finish("one", "two", status=130, words='process "one" was interrupted', seconds=90)


def test_a_peer_that_differs_is_refused_and_the_run_waits(hosts: Cluster, probes: Path) -> None:
    call = chain(hosts, probes, "first.windows=5")
    hosts.start("one", *call)
    eventually(lambda: "waiting" in hosts.said("one"))  # it has read the files that now change
    for other, words in [
        (["first.windows=6"], "for nodes.first.windows it has 6, and the first process 5"),
        (["first.windows=5", "seed=3"], "for seed it has 3"),
        (["first.windows=5", "last.pause=1ms"], "nodes.last.pause it has 1ms"),
        (["first.windows=5", "--trace=trace.json"], "must be given to the first process"),
    ]:
        hosts.start("two", *chain(hosts, probes, *other))
        hosts.finish("two", status=1, words=words)
        eventually(lambda words=words: words in hosts.said("one"))
    hosts.place("last", "middle")
    hosts.start("two", *call)
    hosts.finish("two", status=1, words="for processes.middle it has three")
    hosts.place("middle", "last")

    secret = secret_of(hosts)
    context = zmq.Context()
    with context, dealer(context, hosts.port, zmq.curve_public(secret), secret) as peer:
        peer.rcvtimeo = 60_000
        peer.send_multipart([hello(999), b""])
        assert b"version 999 of the wire" in peer.recv_multipart()[1]

    (hosts.folder / "three/key").unlink()
    Evloom(hosts.folder / "three")("keys", "key")
    hosts.start("three", *call)
    hosts.finish("three", status=1, words="does not accept this host's key")
    (hosts.folder / "three/key").write_bytes((hosts.folder / "one/key").read_bytes())
    hosts.start("two", *call)
    hosts.start("three", *call)
    hosts.finish()
    assert windows(hosts) == list(range(5))


def test_a_host_whose_copy_of_a_file_differs_is_refused(hosts: Cluster, probes: Path) -> None:
    """The first has no recording, and does not run the plugin's nodes."""
    nodes = {name: {"type": "event_reader", "path": "in.csv", "sensor": "9x9"} for name in "ab"}
    hosts.write("graph.json", {"plugins": ["probes.so"], "nodes": nodes})
    hosts.place("a", "b")
    for name in NAMES:
        shutil.copy(probes, hosts.folder / name)
    for name, x in (("two", 1), ("three", 2)):
        (hosts.folder / name / "in.csv").write_text(f"t,x,y,p\n5,{x},1,1\n")
    with (hosts.folder / "two/probes.so").open("ab") as plugin:
        plugin.write(b"stale")
    hosts.start("one", "graph.json")
    hosts.start("two", "graph.json")
    hosts.finish("two", status=1, words="probes.so, or of a file that is read from beside")
    shutil.copy(probes, hosts.folder / "two")
    before = len(hosts.said("one"))
    hosts.start("two", "graph.json")
    hosts.start("three", "graph.json")
    eventually(lambda: "its copy of in.csv" in hosts.said("one")[before:])
    late, early = (
        ("two", "three") if '"two" is refused' in hosts.said("one")[before:] else ("three", "two")
    )
    hosts.finish(late, status=1, words=f'differs from that of process "{early}"')
    shutil.copy(hosts.folder / early / "in.csv", hosts.folder / late)
    hosts.start(late, "graph.json")
    hosts.finish()


def send_raw(port: int, data: bytes) -> bytes:
    answer = b""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as peer, suppress(OSError):
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        while more := peer.recv(4096):
            answer += more
    return answer


def test_strangers_get_nothing_and_disturb_nothing(hosts: Cluster, probes: Path) -> None:
    call = chain(hosts, probes, "middle.pause=2ms", "first.live=true")
    hosts.start_all(*call)
    eventually(lambda: hosts.printed("three"))
    ports = [port for name in NAMES for _, port in hosts.listening(name)]
    noise = random.Random(1).randbytes
    greeting = b"\xff" + bytes(8) + b"\x7f\x03\x00"
    for port in ports:
        for mechanism in (b"", b"NULL", b"CURVE"):
            opening = greeting + mechanism.ljust(52, b"\0") if mechanism else b""
            for rest in (noise(3000), b"\x06" + b"\x7f" * 8, b"\x04\x05\x04PING"):
                assert len(send_raw(port, opening + rest)) <= 64  # ZeroMQ's own greeting

    secret = secret_of(hosts)
    public = zmq.curve_public(secret)
    with zmq.Context() as context:
        # One knows the public key alone. The other has the users' key, but not the run's.
        peers = [dealer(context, port, public, zmq.curve_keypair()[1]) for port in ports]
        peers += [dealer(context, port, public, secret) for port in ports if port != hosts.port]
        for peer in peers:
            peer.send_multipart([hello(), b""])
        with dealer(context, hosts.port, public, secret) as member:
            member.rcvtimeo = 60_000
            for kind in range(2, 12):
                member.send_multipart([struct.pack("<HH", VERSION, kind) + noise(20), noise(50)])
            for count in (1, 2, 7):
                member.send_multipart([noise(count)] * count)
            for body in (b"", noise(5000)):
                member.send_multipart([hello(), body])
                assert b"is refused" in member.recv_multipart()[1]
        time.sleep(0.3)
        heard = [peer.poll(0) for peer in peers]
        for peer in peers:
            peer.close()
    assert not any(heard)

    twin = Evloom(hosts.folder / "two")
    flags = ["--placement", "hosts.json", "--process", "two"]
    assert "has already come" in twin("run", *call, *flags, status=1).stderr
    hosts.running["one"].send_signal(signal.SIGINT)
    hosts.finish()
    assert windows(hosts) == list(range(len(windows(hosts))))


# ---- On one host ----


@pytest.mark.parametrize("number", [3, 4])
def test_a_worker_has_the_callers_descriptors(evloom: Evloom, probes: Path, number: int) -> None:
    nodes = {
        "first": {"type": "probe_source", "kind": "boxes", "windows": 2},
        "last": {"type": "box_writer", "path": "link.jsonl"},
    }
    os.symlink(f"/dev/fd/{number}", evloom.folder / "link.jsonl")
    graph = evloom.graph({"nodes": nodes, "edges": ["first -> last"]})
    call = [PROGRAM, "run", graph, "--plugin", probes, "--place", "processes"]
    redirected = ["sh", "-c", f'exec "$@" {number}>got', "sh", *call]
    subprocess.run(redirected, cwd=evloom.folder, check=True, timeout=60)
    assert len((evloom.folder / "got").read_text().splitlines()) == 2
