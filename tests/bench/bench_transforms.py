"""Filters, geometry and augmentations on one core, beside EventCV, dv-processing, faery and tonic.

Where tonic or EventCV define the same result, it must be equal too. Arguments choose jobs by name.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import dv_processing as dv
import eventcv
import faery
import numpy as np
import tonic.transforms as tonic
from numpy.typing import NDArray
from traces import spans_by_node

Array = NDArray[Any]
ROOT = Path(__file__).resolve().parents[2]
EVLOOM = os.environ.get("EVLOOM", str(ROOT / "build/evloom"))
TARGET, MOST_MB, RUNS = 2, 100, 5
# evloom streams the events this many times over, in so many messages each.
REPEATS, MESSAGES = 10, 10
WIDTH, HEIGHT, COUNT = 640, 480, 500_000
SIZE = (WIDTH, HEIGHT, 2)
LENS = {"fx": 550.0, "fy": 548.0, "cx": 322.0, "cy": 236.0}
DISTORTION = {"k1": -0.3, "k2": 0.1, "p1": 0.001, "p2": -0.002, "k3": 0.0}


@dataclass(frozen=True)
class Job:
    stage: str
    peers: Mapping[str, Callable[[], Any]]
    same_as: tuple[str, ...] = ()


def convert(folder: Path, *arguments: str) -> None:
    settings = [f"sensor={WIDTH}x{HEIGHT}", f"batch={COUNT // MESSAGES}", "--threads", "1"]
    command = [
        EVLOOM,
        "convert",
        *arguments,
        *settings,
        "--trace",
        "trace.json",
        "--stats",
        "stats.json",
    ]
    subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)


def film(folder: Path) -> Array:
    scene = [f"camera.size={WIDTH}x{HEIGHT}", "camera.clutter=2", "camera.duration=0.6s"]
    subprocess.run([EVLOOM, "run", "simulate", "output=scene.npy", *scene], cwd=folder, check=True)
    events = np.load(folder / "scene.npy")[:COUNT]
    assert len(events) == COUNT
    events["t"] -= events["t"][0]
    np.save(folder / "in.npy", events)
    long = np.tile(events, REPEATS)
    long["t"] += np.repeat(np.arange(REPEATS) * (events["t"][-1] + 1), len(events))
    np.save(folder / "long.npy", long)
    return events


def dv_filter(store: Any, make: Callable[[], Any]) -> Callable[[], Any]:
    """A filter remembers, so each run gets a new one. Making it is not timed."""
    filters = [make() for _ in range(RUNS)]

    def run() -> Any:
        filters[-1].accept(store)
        return filters.pop().generateEvents()

    return run


def for_eventcv(events: Array) -> Any:
    table = np.stack([events[name].astype(np.int64) for name in "xytp"], 1)
    return eventcv.from_numpy(table, time_unit="us", sensor_size=(WIDTH, HEIGHT))


def jobs(folder: Path, events: Array) -> list[Job]:
    cv = for_eventcv(events)
    rows = np.zeros(len(events), [("x", "i2"), ("y", "i2"), ("t", "i8"), ("p", "?")])
    for name in "txyp":
        rows[name] = events[name]
    array = faery.events_stream_from_array(events.astype(faery.EVENTS_DTYPE), (WIDTH, HEIGHT))
    store = dv.EventStore()
    for t, x, y, p in events.tolist():
        store.push_back(t, x, y, bool(p))

    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    cv2.circle(mask, (WIDTH // 2, HEIGHT // 2), 220, (255,), -1)
    cv2.imwrite(str(folder / "mask.png"), mask)
    marked = mask > 0
    np.savetxt(folder / "lens.txt", [[*LENS.values(), *DISTORTION.values()]])
    camera = eventcv.Camera(*LENS.values(), **DISTORTION)
    model = dv.camera.DistortionModel.RADIAL_TANGENTIAL
    geometry = dv.camera.CameraGeometry(list(DISTORTION.values()), *LENS.values(), SIZE[:2], model)

    def by_tonic(transform: Callable[[Array], Array]) -> dict[str, Callable[[], Any]]:
        return {"tonic": lambda: transform(rows)}

    def by_faery(action: Any) -> dict[str, Callable[[], Any]]:
        return {"faery": lambda: list(array.transpose(action))}

    both = ("tonic", "EventCV")
    return [
        Job("flip", {"EventCV": cv.flip_x} | by_faery("flip_left_right"), ("EventCV",)),
        Job(
            "rotate",
            {"EventCV": lambda: cv.rotate90(1)} | by_faery("rotate_90_counterclockwise"),
            ("EventCV",),
        ),
        Job("transpose", {"EventCV": cv.transpose} | by_faery("flip_up_diagonal"), ("EventCV",)),
        Job(
            "downscale",
            {
                "EventCV": lambda: cv.resize(WIDTH // 2, HEIGHT // 2),
                "dv": lambda: dv.scale(store, 2, 2),
            }
            | by_tonic(tonic.Downsample(spatial_factor=0.5)),
            both,
        ),
        Job(
            "undistort:calibration=lens.txt",
            {
                "EventCV": lambda: cv.undistort(camera),
                "dv": lambda: geometry.undistortEvents(store),
            },
        ),
        Job(
            "mask:path=mask.png",
            {
                "EventCV": lambda: cv.mask(marked),
                "faery": lambda: list(array.mask(marked)),
                "dv": dv_filter(store, lambda: dv.EventMaskFilter(mask)),
            },
            ("EventCV",),
        ),
        Job(
            "refractory_filter",
            {
                "EventCV": lambda: cv.refractory_filter(1000),
                "dv": dv_filter(store, lambda: dv.noise.LowPassFilter(SIZE[:2], 1000)),
            },
        ),
        Job(
            "flicker_filter",
            {"dv": dv_filter(store, lambda: dv.noise.BandCutFilter(SIZE[:2], 90, 130))},
        ),
        Job(
            "random_flip:x=1",
            {"EventCV": lambda: cv.random_flip_x(1)} | by_tonic(tonic.RandomFlipLR(SIZE, 1)),
            both,
        ),
        Job(
            "random_flip:polarity=1",
            {"EventCV": lambda: cv.random_polarity_flip(1)} | by_tonic(tonic.RandomFlipPolarity(1)),
            both,
        ),
        Job("random_shift:x=20", {"EventCV": lambda: cv.translate(10, -10)}),
        Job(
            "random_crop:size=512x384,p=0",
            {"EventCV": lambda: cv.crop(64, 48, 512, 384)}
            | by_tonic(tonic.CenterCrop(SIZE, (512, 384))),
            both,
        ),
        Job(
            "spatial_jitter",
            {"EventCV": cv.spatial_jitter}
            | by_tonic(tonic.SpatialJitter(SIZE, clip_outliers=True)),
        ),
        Job(
            "time_jitter",
            {"EventCV": lambda: cv.time_jitter(1)}
            | by_tonic(tonic.TimeJitter(1000, clip_negative=False, sort_timestamps=True)),
        ),
        Job("drop_events", {"EventCV": cv.event_drop} | by_tonic(tonic.DropEvent(0.1))),
        Job("drop_pixels", {"EventCV": cv.pixel_dropout}),
        Job("drop_by_time", by_tonic(tonic.DropEventByTime())),
        Job("drop_by_area", by_tonic(tonic.DropEventByArea(SIZE))),
        Job("uniform_noise:count=10000", by_tonic(tonic.UniformNoise(SIZE, 10_000))),
        Job(
            "time_reversal:p=1",
            {"EventCV": lambda: cv.time_reversal(1)} | by_tonic(tonic.RandomTimeReversal(1)),
            ("tonic",),
        ),
    ]


def is_same(ours: Array, theirs: Any) -> bool:
    if isinstance(theirs, eventcv.EventStream):
        theirs = dict(zip("xytp", theirs.numpy().T, strict=True))
    return all(np.array_equal(ours[name], theirs[name]) for name in "txyp")


def traced_seconds(folder: Path, node: str) -> float:
    """The node's time for the events once: each message's median, which no busy moment spoils."""
    times, sending = [], 0
    for span in spans_by_node(folder)[node]:
        if span["name"] == "send":
            sending += span["dur"]
        elif span["name"] == "process":
            times.append(span["dur"] - sending)
            sending = 0
    medians = np.median(np.reshape(times[: REPEATS * MESSAGES], (REPEATS, MESSAGES)), 0)
    return float(medians.sum() + sum(times[REPEATS * MESSAGES :]) / REPEATS) * 1e-6


def measure(folder: Path, job: Job) -> bool:
    """What needs a whole sample gets each message as one."""
    name = job.stage.split(":")[0]
    whole = name.startswith(("time_", "uniform_", "drop_by_time"))
    cut = [f"window:events={COUNT // MESSAGES}"] * whole
    convert(folder, "long.npy", "out.npy", *cut, job.stage, "crop:width=1")
    ours = traced_seconds(folder, name)
    stats = json.loads((folder / "stats.json").read_text())
    for peer in job.same_as:
        convert(folder, "in.npy", "out.npy", job.stage)
        assert is_same(np.load(folder / "out.npy"), job.peers[peer]()), f"{peer} differs"
    return report(job, ours, stats["peak_rss_bytes"] / 1e6)


def measure_merging(folder: Path, events: Array) -> bool:
    """Each event is of one of two cameras, by chance."""
    is_first = np.random.default_rng(0).random(COUNT) < 0.5
    long = np.load(folder / "long.npy")
    nodes = {"merge": {"type": "merge"}, "sink": {"type": "crop", "width": "1"}}
    for name, chosen in (("a", is_first), ("b", ~is_first)):
        np.save(folder / f"{name}.npy", long[np.tile(chosen, REPEATS)])
        nodes[name] = {"type": "event_reader", "path": f"{name}.npy"}
    edges = ["a -> merge.a", "b -> merge.b", "merge -> sink"]
    (folder / "merge.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
    command = [EVLOOM, "run", "merge.json", "--threads", "1", "--stats", "stats.json"]
    subprocess.run(command, cwd=folder, check=True, stderr=subprocess.DEVNULL)
    stats = json.loads((folder / "stats.json").read_text())
    first, second = for_eventcv(events[is_first]), for_eventcv(events[~is_first])
    job = Job("merge", {"EventCV": lambda: first.concat([second]).sort_by_time()})
    ours = stats["nodes"]["merge"]["busy_seconds"] / REPEATS
    return report(job, ours, stats["peak_rss_bytes"] / 1e6)


def report(job: Job, ours: float, megabytes: float) -> bool:
    times = {
        peer: min(timeit.repeat(run, timer=time.process_time, number=1, repeat=RUNS))
        for peer, run in job.peers.items()
    }
    ratio = min(times.values()) / ours
    each = ", ".join(f"{who} {s / COUNT * 1e9:.2f}" for who, s in {"evloom": ours, **times}.items())
    met = ratio >= TARGET and megabytes < MOST_MB
    print(f"{job.stage}: ns an event: {each}; {ratio:.1f}x in {megabytes:.0f} MB", end="; ")
    print(f"targets {TARGET}x and {MOST_MB} MB", "met" if met else "MISSED")
    return met


def main() -> int:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        events = film(folder)
        print(f"{len(events)} simulated events of {WIDTH}x{HEIGHT} in {events['t'][-1]} us")
        chosen = [
            job for job in jobs(folder, events) if job.stage.startswith(tuple(sys.argv[1:] or [""]))
        ]
        met = [measure(folder, job) for job in chosen]
        if "merge" in (sys.argv[1:] or ["merge"]):
            met.append(measure_merging(folder, events))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
