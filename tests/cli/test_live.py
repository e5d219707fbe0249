"""Live input: sockets, pipes, replay, silence and the window on the screen."""

import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pytest
from cameras import PATIENCE, camera_server, chain, evenly, free_port, running, stats_of
from program import ROOT, Evloom
from recording_files import (
    HEIGHT,
    WIDTH,
    Array,
    aedat4,
    evt2,
    evt2_words,
    evt3,
    evt3_words,
    evt21,
    make_events,
    raw_header,
)

DETECT = ("run", ROOT / "graphs/hybrid_detect.json", f"weights={ROOT}/models/demo.safetensors")


def saved(evloom: Evloom) -> list[Any]:
    events: list[Any] = np.load(evloom.folder / "out.npy").tolist()
    return events


def words(events: Array) -> bytes:
    return evt2_words(events, events["x"])[0].tobytes()


def lines_until(stream: IO[bytes] | None, t: int) -> list[dict[str, Any]]:
    assert stream
    lines = [json.loads(stream.readline())]
    while lines[-1]["t"] < t:
        lines.append(json.loads(stream.readline()))
    return lines


# ---- Sockets and pipes ------------------------------------------------------------------------


@pytest.mark.parametrize("encode", [evt2, evt21, evt3, aedat4])
def test_a_stream_over_tcp_in_odd_pieces(evloom: Evloom, encode: Any) -> None:
    events = make_events(5000)
    stream = encode(events)
    with (
        camera_server() as (server, address),
        running(evloom, "convert", address, "out.npy"),
        server.accept()[0] as camera,
    ):
        for first in range(0, len(stream), 1237):
            camera.sendall(stream[first : first + 1237])
            time.sleep(0.001)
    assert saved(evloom) == events.tolist()


def test_words_without_a_header(evloom: Evloom) -> None:
    events = make_events(3000)
    size = f"sensor={WIDTH}x{HEIGHT}"
    for encoding, stream in (("evt2", words(events)), ("evt3", evt3_words(events))):
        evloom("convert", "-", "out.npy", f"encoding={encoding}", size, "live=true", stdin=stream)
        assert saved(evloom) == events.tolist()
    refusal = evloom("convert", "-", "out.npy", "encoding=evt2", stdin=words(events), status=1)
    assert "sensor=WxH" in refusal.stderr


DV_CAMERA = """
import os, sys, time
import dv_processing as dv, numpy as np
place = (dv.Path(sys.argv[1]),) if len(sys.argv) == 2 else (sys.argv[1], int(sys.argv[2]))
writer = dv.io.NetworkWriter(*place, dv.io.Stream.EventStream(0, "events", "camera", (128, 128)))
print(flush=True)
while not writer.getClientCount():
    time.sleep(0.01)
for part in np.array_split(np.load("in.npy"), 10):
    store = dv.EventStore()
    for t, x, y, p in part.tolist():
        store.push_back(t, x, y, bool(p))
    writer.writeEvents(store)
sys.stdin.read()
os._exit(0)  # the writer's destructor now and then waits for ever
"""


@pytest.mark.parametrize("transport", ["tcp", "local"])
def test_dv_processing_as_the_camera(evloom: Evloom, transport: str) -> None:
    events = make_events(4000, start=1_700_000_000_000_000)
    np.save(evloom.folder / "in.npy", events)
    place = ["127.0.0.1", str(free_port())] if transport == "tcp" else ["camera.sock"]
    address = "tcp://" + ":".join(place) if transport == "tcp" else place[0]
    command = [sys.executable, "-c", DV_CAMERA, *place]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=evloom.folder, **pipes) as camera:
        assert camera.stdout
        camera.stdout.readline()
        with running(evloom, "convert", address, "-", stdout=subprocess.PIPE) as run:
            assert run.stdout
            rows = [run.stdout.readline() for _ in range(len(events) + 1)]
            run.send_signal(signal.SIGINT)
    assert [tuple(map(int, row.split(b","))) for row in rows[1:]] == events.tolist()


def test_cameras_that_cannot_be_reached(evloom: Evloom) -> None:
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        said = evloom("convert", address, "out.npy", status=1).stderr
    assert f"{address}: cannot connect: Connection refused" in said
    for address in ("tcp://127.0.0.1", "tcp://127.0.0.1:70000", "tcp://:80"):
        assert "HOST:PORT" in evloom("convert", address, "out.npy", status=1).stderr
    (evloom.folder / "in.raw").write_bytes(evt2(make_events(10)))
    assert "pace=1" in evloom("convert", "in.raw", "out.npy", "live=true", status=1).stderr
    assert not (evloom.folder / "out.npy").exists()


def test_a_camera_that_breaks_off_fails_the_run_but_loses_nothing(evloom: Evloom) -> None:
    events = evenly(0, 10_000)
    nodes = {
        "camera": {"type": "event_reader"},
        "save": {"type": "event_writer", "path": "out.npy", "process": "far"},
        "print": {"type": "event_writer", "path": "-"},
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["camera -> save", "camera -> print"]})
    says = "reset by peer; the outputs hold what came until then"
    with camera_server() as (server, address):
        call = ("run", graph, f"camera.path={address}")
        with (
            running(evloom, *call, stdout=subprocess.PIPE, status=1, says=says) as run,
            server.accept()[0] as camera,
        ):
            assert run.stdout
            camera.sendall(evt2(events))
            for _ in range(len(events) + 1):
                run.stdout.readline()
            camera.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, 0))
    assert saved(evloom) == events.tolist()


# ---- Silence ----------------------------------------------------------------------------------


@pytest.mark.parametrize("memory", ["reset", "carry"])
def test_windows_close_while_the_camera_is_silent(evloom: Evloom, memory: str) -> None:
    settings = ("input=-", "live=true", "output=-", f"memory={memory}", "voxels.forget=100ms")
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(evloom, *DETECT, *settings, **pipes) as run:
        assert run.stdin
        began = time.monotonic()
        run.stdin.write(evt2(evenly(1000, 11_000)))  # far less than is read of a file's head
        run.stdin.flush()
        lines = lines_until(run.stdout, 401_000)
        assert time.monotonic() - began > 0.39
    assert [line["t"] for line in lines] == list(range(51_000, 402_000, 50_000))
    assert not any("dropped" in line for line in lines)


def test_a_silent_camera_ticks_only_when_a_window_ends(evloom: Evloom) -> None:
    """Two nodes cut it, and after the clock is set back their windows end at other times."""
    nodes = {
        "camera": {"type": "event_reader", "path": "-", "live": True},
        "short": {"type": "window", "window": "300ms"},
        "long": {"type": "window", "window": "500ms", "process": "far"},
        "print": {"type": "event_writer", "path": "-"},
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["camera -> short", "camera -> long -> print"]})
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(evloom, "run", graph, "--stats", "stats.json", **pipes) as run:
        assert run.stdin and run.stdout
        for first, encode, rows in ((9_000_000, evt2, 21), (123_000, words, 20)):
            run.stdin.write(encode(evenly(first, first + 2000)))
            run.stdin.flush()
            for _ in range(rows):
                run.stdout.readline()
    stats = stats_of(evloom)
    ends = stats["seconds"] * (1 / 0.3 + 1 / 0.5)
    assert stats["nodes"]["camera"]["messages"] < ends + 40  # a tick every 5 ms would make 200


@pytest.mark.parametrize("stage", ["polarity", "window:events=7"])
def test_without_windows_by_time_a_silence_has_one_tick(evloom: Evloom, stage: str) -> None:
    np.save(evloom.folder / "in.npy", np.concatenate([evenly(0, 1000), evenly(400_000, 401_000)]))
    evloom("convert", "in.npy", "out.npy", stage, "pace=1", "--stats", "stats.json")
    assert stats_of(evloom)["nodes"]["reader"]["messages"] <= 3


def test_a_pipe_that_stalls_is_no_silence_unless_it_is_live(evloom: Evloom) -> None:
    early, late = evenly(0, 30_000, 10), evenly(30_000, 70_000, 10)
    with running(evloom, "convert", "-", "out.npy", "window", stdin=subprocess.PIPE) as run:
        assert run.stdin
        run.stdin.write(evt2(early))
        run.stdin.flush()
        time.sleep(0.3)
        run.stdin.write(words(late))
    assert saved(evloom) == [*early.tolist(), *late.tolist()]


def test_late_events_are_counted(evloom: Evloom) -> None:
    """The first window, of two seconds, closes in silence, and no other does."""
    early, later = evenly(0, 1000), evenly(2_000_000, 2_001_000)
    hopeless, nearly = evenly(1_500_000, 1_503_000), evenly(1_999_500, 2_000_000)
    graph = chain(
        evloom,
        camera={"type": "event_reader", "path": "-", "live": True, "hold": "0ms"},
        cut={"type": "window", "window": "2s"},
        save={"type": "event_writer", "path": "-"},
    )
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(evloom, "run", graph, "--stats", "stats.json", says="hold", **pipes) as run:
        assert run.stdin and run.stdout
        run.stdin.write(evt2(early))
        run.stdin.flush()
        for _ in range(len(early) + 1):
            run.stdout.readline()
        run.stdin.write(words(np.concatenate([hopeless, nearly, later])))
        run.stdin.close()
        run.stdin = None
        times = [int(row.split(b",")[0]) for row in run.stdout]
    assert times == [2_000_000] * len(nearly) + later["t"].tolist()
    stats = stats_of(evloom)
    assert stats["metrics"]["events_late"] == len(hopeless) + len(nearly)
    assert stats["nodes"]["cut"]["dropped"] == len(hopeless)


def test_time_never_falls_after_a_sender_has_stalled(evloom: Evloom) -> None:
    backlog, later = evenly(11_000, 100_000), evenly(600 * 10**6, 600 * 10**6 + 1000)
    call = (*DETECT, "input=-", "live=true", "output=-", "--stats", "stats.json")
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with running(evloom, *call, says="after their window has closed", **pipes) as run:
        assert run.stdin and run.stdout
        run.stdin.write(evt2(evenly(1000, 11_000)))
        run.stdin.flush()
        lines = lines_until(run.stdout, 1_200_000)
        run.stdin.write(words(np.concatenate([backlog, later])))
        run.stdin.close()
        run.stdin = None
        lines += map(json.loads, run.stdout)
    times = [line["t"] for line in lines]
    assert times == sorted(set(times)) and times[-1] > later["t"][0]
    assert stats_of(evloom)["metrics"]["events_late"] == len(backlog)


def test_words_without_events_are_silence(evloom: Evloom) -> None:
    """A real sensor goes on sending the time."""
    with camera_server() as (server, address):
        stages = ("convert", address, "-", "window:window=20ms")
        with running(evloom, *stages, stdout=subprocess.PIPE) as run, server.accept()[0] as camera:
            assert run.stdout
            camera.sendall(raw_header("EVT2") + words(evenly(0, 1000)))
            os.set_blocking(run.stdout.fileno(), False)
            heard, deadline = b"", time.monotonic() + PATIENCE
            while heard.count(b"\n") < 11 and time.monotonic() < deadline:
                camera.sendall(np.array([8 << 28 | 100], "<u4").tobytes())
                time.sleep(0.001)
                heard += run.stdout.read() or b""
            os.set_blocking(run.stdout.fileno(), True)
            assert heard.count(b"\n") == 11


# ---- Replay -----------------------------------------------------------------------------------


def awkward_times() -> Array:
    """A silence, a stray time an hour on, and a clock that is set back."""
    events = np.concatenate(
        [evenly(10**6, 1_400_000), evenly(2_200_000, 2_400_000), evenly(0, 10**5)]
    )
    events["t"][1000] += 3600 * 10**6
    return events


@pytest.mark.parametrize("stage", ["stacked_histogram:forget=200ms", "voxel_grid", "window"])
def test_replay_gives_the_result_of_the_file(evloom: Evloom, stage: str) -> None:
    np.save(evloom.folder / "in.npy", awkward_times())
    evloom("convert", "in.npy", "file.npy", stage)
    evloom("convert", "in.npy", "out.npy", stage, "pace=4", "batch=700", "--stats", "stats.json")
    assert np.array_equal(np.load(evloom.folder / "out.npy"), np.load(evloom.folder / "file.npy"))
    assert stats_of(evloom)["seconds"] > 1.49 / 4


def test_replay_keeps_frames(evloom: Evloom, shared_data: Path) -> None:
    recordings = sorted(shared_data.glob("recordings/**/*.aedat4"), key=lambda p: p.stat().st_size)
    facts = {path: json.loads(evloom("info", path, "--json").stdout) for path in recordings}
    path = next(path for path in recordings if facts[path]["frames"])
    evloom("convert", path, "out.aedat4", "pace=20")
    copy = json.loads(evloom("info", "out.aedat4", "--json").stdout)
    assert (copy["events"], copy["frames"]) == (facts[path]["events"], facts[path]["frames"])


def test_an_interrupt_ends_a_replay_within_a_silence(evloom: Evloom) -> None:
    hour = 3600 * 10**6
    np.save(evloom.folder / "in.npy", np.concatenate([evenly(0, 1000), evenly(hour, hour + 9000)]))
    stages = ("convert", "in.npy", "-", "window", "pace=1")
    with running(evloom, *stages, stdout=subprocess.PIPE) as run:
        assert run.stdout
        assert [run.stdout.readline() for _ in range(11)][-1].startswith(b"900,")
        run.send_signal(signal.SIGINT)


# ---- The screen -------------------------------------------------------------------------------


@pytest.fixture
def screen(tmp_path: Path) -> Iterator[dict[str, str]]:
    """An X server of the test's own, on a machine without sound."""
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x800x24", "-nolisten", "tcp"]
    with subprocess.Popen(
        [*command, "-fbdir", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        assert server.stdout
        display = f":{int(server.stdout.readline())}"
        yield {**os.environ, "DISPLAY": display, "SDL_AUDIODRIVER": "absent"}
        server.terminate()


def test_the_viewer_shows_events_as_they_come(evloom: Evloom, screen: dict[str, str]) -> None:
    def lit_pixels() -> int:
        pixels = np.fromfile(evloom.folder / "Xvfb_screen0", np.uint8)[-800 * 800 * 4 :]
        return int((pixels.reshape(-1, 4)[:, :3].min(axis=1) > 100).sum())

    def show_until(events: Array | None, seen: Any) -> None:
        assert run.stdin
        deadline = time.monotonic() + PATIENCE
        while not seen(lit_pixels()):
            assert time.monotonic() < deadline and run.poll() is None
            if events is not None:
                events["t"] += 50_000
                run.stdin.write(words(events))
                run.stdin.flush()
            time.sleep(0.05)

    camera = {"type": "event_reader", "path": "-", "live": True, "hold": "300ms"}
    graph = chain(evloom, camera=camera, view={"type": "viewer"})
    with running(evloom, "run", graph, stdin=subprocess.PIPE, env=screen) as run:
        assert run.stdin
        run.stdin.write(raw_header("EVT2"))
        show_until(evenly(0, 50_000, 5), lambda lit: lit > 20_000)
        show_until(None, lambda lit: lit < 5000)


@pytest.mark.parametrize("status", [0, 1])
def test_a_closed_window_is_no_failure_but_a_broken_one_is(evloom: Evloom, status: int) -> None:
    player = evloom.folder / "ffplay"
    player.write_text(f"#!/bin/sh\necho no luck >&2\nexit {status}\n")
    player.chmod(0o700)
    camera = {"type": "simulated_camera", "duration": "2s", "size": "64x48"}
    graph = chain(evloom, camera=camera, view={"type": "viewer"})
    env = {"PATH": str(evloom.folder), "DISPLAY": "unused"}
    assert ("no luck" in evloom("run", graph, env=env, status=status).stderr) == bool(status)


def test_the_viewer_says_when_there_is_no_screen(evloom: Evloom) -> None:
    graph = chain(evloom, camera={"type": "simulated_camera"}, view={"type": "viewer"})
    with running(evloom, "run", graph, env={"PATH": os.environ["PATH"]}, status=1, says="DISPLAY"):
        pass
