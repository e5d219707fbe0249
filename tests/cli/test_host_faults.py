"""A run either completes whole, or stops everywhere with the process and the cause named."""

import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

import pytest
from cluster import NAMES, Cluster, chain, cluster, eventually, scheduled, side_by_side, windows
from program import PROGRAM
from test_runtime import children, thread_names

PATIENCE = 2
SETTINGS = ["--patience", f"{PATIENCE}s", "--stats", "stats.json", "--trace", "trace.json"]
SETTINGS += [f"--tap={node}={node}.npy" for node in ("first", "middle")]
OUTPUTS = ["one/first.npy", "one/stats.json", "one/trace.json", "two/middle.npy"]
STOPPING_SECONDS = 30  # for a busy machine; tests/bench/bench_hosts.py holds it to ten

Trial = Callable[[Cluster, Path], None]


@pytest.fixture(autouse=True)
def _threads_may_be_left(monkeypatch: pytest.MonkeyPatch) -> None:
    """A process that leaves without its slow node joins no thread."""
    monkeypatch.setenv(
        "TSAN_OPTIONS", os.environ.get("TSAN_OPTIONS", "") + " report_thread_leaks=0"
    )


def flow(hosts: Cluster, probes: Path, *settings: str) -> None:
    hosts.start_all(*chain(hosts, probes, *SETTINGS, *(settings or ["middle.pause=20ms"])))
    eventually(lambda: hosts.printed("three"))


def stops(hosts: Cluster, words: str, *names: str) -> None:
    hosts.finish(*names, status=1, words=words, seconds=STOPPING_SECONDS)
    assert hosts.made() == []


def completes(hosts: Cluster, count: int) -> None:
    hosts.finish()
    assert windows(hosts) == list(range(count))
    assert hosts.made() == OUTPUTS


def but(name: str) -> list[str]:
    return [other for other in NAMES if other != name]


def killed(name: str) -> Trial:
    def trial(hosts: Cluster, probes: Path) -> None:
        flow(hosts, probes)
        hosts.running[name].kill()
        stops(hosts, f'process "{name}"', *but(name))

    return trial


def stopped(name: str) -> Trial:
    def trial(hosts: Cluster, probes: Path) -> None:
        flow(hosts, probes)
        hosts.running[name].send_signal(signal.SIGSTOP)
        stops(hosts, f'process "{name}" has been silent', *but(name))
        hosts.running[name].send_signal(signal.SIGCONT)
        stops(hosts, "process", name)

    return trial


def suspended_together(hosts: Cluster, probes: Path) -> None:
    flow(hosts, probes, "middle.pause=20ms", "first.windows=50")
    for number, seconds in ((signal.SIGSTOP, 1.5 * PATIENCE), (signal.SIGCONT, 0)):
        for process in hosts.running.values():
            process.send_signal(number)
        time.sleep(seconds)
    completes(hosts, 50)


def late(name: str) -> Trial:
    def trial(hosts: Cluster, probes: Path) -> None:
        call = chain(hosts, probes, *SETTINGS, "first.windows=5")
        for other in but(name):
            hosts.start(other, *call)
        eventually(lambda: f"for {name}" in hosts.said(but(name)[0]))
        time.sleep(1)
        hosts.start(name, *call)
        completes(hosts, 5)

    return trial


def absent(name: str) -> Trial:
    def trial(hosts: Cluster, probes: Path) -> None:
        call = chain(hosts, probes, *SETTINGS)
        hosts.place("middle", "last", wait="3s")
        hosts.start(but(name)[0], *call)
        stops(hosts, f"have not come: {name}", but(name)[0])

    return trial


def slow_node(hosts: Cluster, probes: Path) -> None:
    flow(hosts, probes, f"middle.pause={2 * PATIENCE}s", "first.windows=1")
    completes(hosts, 1)


def slow_consumer(hosts: Cluster, probes: Path) -> None:
    flow(hosts, probes, "last.pause=100ms", "first.windows=30", "first.size=64x64")
    completes(hosts, 30)


def death_beside_a_slow_node(hosts: Cluster, probes: Path) -> None:
    hosts.start_all(*chain(hosts, probes, *SETTINGS, "middle.pause=600s", "first.loud=true"))
    eventually(lambda: hosts.printed("one").count("sent") > 1)
    hosts.running["three"].kill()
    stops(hosts, 'process "three"', "one", "two")


def sleeps(pids: list[int]) -> bool:
    """But for signs of life. Anything that polled would wake far more often."""
    before = scheduled(pids)
    time.sleep(1)
    seconds, wakings = (now - then for now, then in zip(scheduled(pids), before, strict=True))
    return seconds < 0.1 and wakings < 40 * len(pids)


def idle(hosts: Cluster, probes: Path) -> None:
    hosts.start_all(*chain(hosts, probes, "middle.pause=600s", "first.loud=true"))
    eventually(lambda: hosts.printed("one"))
    eventually(lambda: sleeps([process.pid for process in hosts.running.values()]))


def failing_node(hosts: Cluster, probes: Path) -> None:
    hosts.start_all(*chain(hosts, probes, *SETTINGS, "middle.fault=process"))
    stops(hosts, 'middle: in process "two": asked to fail in process')


def full_quota(hosts: Cluster, probes: Path) -> None:
    call = chain(hosts, probes, "--tap=middle=tap.npy", "first.size=64x64")
    hosts.start("two", *call, before=["prlimit", "--fsize=2000000"])
    for name in but("two"):
        hosts.start(name, *call)
    stops(hosts, 'middle: in process "two": cannot write tap.npy: File too large')


def full_disk(hosts: Cluster, probes: Path) -> None:
    """Each namespace's command has mounts of its own."""
    call = chain(hosts, probes, "--tap=middle=disk/tap.npy", "first.size=64x64")
    script = 'mount -t tmpfs -o size=1m none disk; "$@"; status=$?; ls -A disk; exit $status'
    (hosts.folder / "two/disk").mkdir()
    hosts.start("two", *call, before=["sh", "-c", script, "sh"])
    for name in but("two"):
        hosts.start(name, *call)
    hosts.finish(status=1, words='in process "two": cannot write disk/tap.npy: No space left')
    assert hosts.printed("two") == ""


def cut_off(name: str) -> Trial:
    def trial(hosts: Cluster, probes: Path) -> None:
        flow(hosts, probes)
        hosts.plug(name, False)
        stops(hosts, f'process "{name}"', *but(name))
        stops(hosts, "process", name)

    return trial


def cut_between_two_others(hosts: Cluster, probes: Path) -> None:
    flow(hosts, probes)
    hosts.separate("two", "three")
    stops(hosts, 'process "two": the network lost the connection to process "three"')


def firewall(hosts: Cluster, probes: Path) -> None:
    hosts.separate("two", "three")
    hosts.start_all(*chain(hosts, probes, *SETTINGS))
    stops(hosts, 'process "two": the network does not let it reach process "three" at 10.0.0.3')


def short_cut(hosts: Cluster, probes: Path) -> None:
    hosts.start_all(*chain(hosts, probes, *SETTINGS[2:], "middle.pause=20ms", "first.windows=50"))
    eventually(lambda: hosts.printed("three"))
    hosts.plug("two", False)
    time.sleep(0.5)
    hosts.plug("two", True)
    completes(hosts, 50)


ANYWHERE = [*(make(name) for make in (killed, stopped) for name in NAMES)]
ANYWHERE += [make(name) for make in (late, absent) for name in NAMES[:2]]
ANYWHERE += [
    suspended_together,
    slow_node,
    slow_consumer,
    failing_node,
    death_beside_a_slow_node,
    idle,
]
TRIALS = {
    "loopback": [*ANYWHERE, full_quota],
    "namespaces": [
        *ANYWHERE,
        *map(cut_off, NAMES),
        *(cut_between_two_others, firewall, short_cut, full_disk),
    ],
}


@pytest.mark.parametrize("network", TRIALS)
def test_faults_across_hosts(tmp_path: Path, probes: Path, network: str) -> None:
    def attempt(trial: Trial) -> None:
        with cluster(tmp_path / str(TRIALS[network].index(trial)), network) as hosts:
            trial(hosts, probes)

    side_by_side(attempt, TRIALS[network])


# ---- The processes of one host ----


def start_locally(hosts: Cluster, probes: Path, *settings: str) -> dict[str, int]:
    """Returns the id of the process that has each node, and of the first as "evloom"."""
    call = chain(hosts, probes, *SETTINGS, *settings, "--place", "processes")
    hosts.spawn("one", [PROGRAM, "run", *call], start_new_session=True)
    eventually(lambda: hosts.printed("one"))
    first = hosts.running["one"]
    workers = {name: pid for pid in children(first) for name in thread_names(pid)}
    return {name: workers[name] for name in ("first", "middle", "last")} | {"evloom": first.pid}


def is_gone(pid: int) -> bool:
    try:
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def signalled(victim: str, number: int, words: str, *settings: str) -> Trial:
    def trial(hosts: Cluster, probes: Path) -> None:
        ids = start_locally(hosts, probes, *(settings or ["middle.pause=20ms"]))
        os.kill(ids[victim], number)
        eventually(lambda: all(map(is_gone, list(ids.values())[:3])), STOPPING_SECONDS)
        hosts.running["one"].send_signal(signal.SIGCONT)
        hosts.finish("one", status=1 if words else -number, words=words)
        assert hosts.made() == []

    return trial


def ctrl_z(hosts: Cluster, probes: Path) -> None:
    first = start_locally(hosts, probes, "middle.pause=20ms", "first.live=true")["evloom"]
    os.killpg(first, signal.SIGSTOP)
    time.sleep(1.5 * PATIENCE)
    before = len(windows(hosts, "one"))
    os.killpg(first, signal.SIGCONT)
    eventually(lambda: len(windows(hosts, "one")) > before + 30)
    os.kill(first, signal.SIGINT)
    hosts.finish("one")
    assert windows(hosts, "one") == list(range(len(windows(hosts, "one"))))


def slow_to_leave(hosts: Cluster, probes: Path) -> None:
    call = chain(hosts, probes, "middle.fault=linger", "first.windows=3", "--place", "processes")
    hosts.spawn("one", [PROGRAM, "run", *call])
    hosts.finish("one")
    assert windows(hosts, "one") == [0, 1, 2]


def test_faults_on_one_host(tmp_path: Path, probes: Path) -> None:
    in_a_long_call = ["middle.pause=600s", "first.loud=true"]
    trials = [
        signalled("middle", signal.SIGSTOP, 'middle: process "middle" has been silent'),
        signalled("evloom", signal.SIGSTOP, 'process "evloom" has been silent'),
        signalled("middle", signal.SIGKILL, 'process "middle" died'),
        signalled("evloom", signal.SIGKILL, "", *in_a_long_call),
        signalled("last", signal.SIGKILL, 'process "last" died', *in_a_long_call),
        ctrl_z,
        slow_to_leave,
    ]

    def attempt(trial: Trial) -> None:
        with cluster(tmp_path / str(trials.index(trial))) as hosts:
            trial(hosts, probes)

    side_by_side(attempt, trials)
