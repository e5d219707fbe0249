"""The Python package beside EventCV and tonic, on one core. The target is twice the faster one.

Each library takes and gives events in its own form, and tensors as NumPy arrays. Times are the
processor's, the best of several turns. Name parts to run only those: samples, files, stages,
streams, loader or footprint.
"""

import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import eventcv
import evloom
import numpy as np
import tonic
from expelliarmus import Wizard
from tonic import transforms

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

import recording_files
from bench_interfaces import SIZE, STAGES, WINDOW_US, by_numpy
from program import ROOT, Evloom

DATA = Path(os.environ.get("EVLOOM_DATA", ROOT.parent / "shared/data"))
CORES = os.sched_getaffinity(0)
SETS = {"N-Cars": ("n-cars", "dat", (120, 100, 2)), "N-MNIST": ("n-mnist", "bin", (34, 34, 2))}
BINS, KEEP = 5, 0.5
THIN = f"subsample_random:keep={KEEP}"
# EventCV's and tonic's grid sums the polarities. evloom's voxel_grid keeps them apart.
SIGNED_GRID = f"event_volume:slices={BINS},standardise=false"

Job = Callable[[], object]


def compare(name: str, ours: Job, items: int = 1, **peers: Job | None) -> bool:
    jobs = {"evloom": ours} | {peer: job for peer, job in peers.items() if job}
    best = dict.fromkeys(jobs, np.inf)
    for _ in range(7):
        for who, job in jobs.items():
            began, calls = time.process_time(), 0
            while (spent := time.process_time() - began) < 0.01 or not calls:
                for _ in range(more := calls or 1):
                    job()
                calls += more
            best[who] = min(best[who], spent / calls / items)
    return report(name, best)


def report(name: str, seconds: dict[str, float]) -> bool:
    ours, *theirs = seconds.values()
    times = ", ".join(f"{who} {value * 1e6:,.1f}" for who, value in seconds.items())
    met = min(theirs) >= 2 * ours
    print(f"{name}: {times} us; {min(theirs) / ours:.1f}x{'' if met else ', MISSED'}", flush=True)
    return met


def real_sets() -> Iterator[tuple[str, Path, list[str], tuple[int, int, int]]]:
    for name, (stem, suffix, size) in SETS.items():
        archive, folder = DATA / f"datasets/{stem}-small/{stem}-small.tar.zst", Path(stem)
        if not archive.exists():
            print(f"{name}: skipped, since there is no {archive}")
            continue
        if not folder.exists():
            folder.mkdir()
            subprocess.run(["tar", "-C", folder, "--exclude=frames", "-xf", archive], check=True)
        yield name, folder, sorted(map(str, folder.rglob(f"*.{suffix}"))), size


def tonic_read(path: str, wizard: Any = Wizard("dat")) -> Any:  # noqa: B008
    if path.endswith(".bin"):
        return tonic.io.read_mnist_file(path, np.dtype([(name, int) for name in "xytp"]))
    return wizard.read(path).astype([("t", "i8"), ("x", "i2"), ("y", "i2"), ("p", "i1")])


def tonic_sample(path: str, size: tuple[int, int, int]) -> Any:
    return transforms.ToVoxelGrid(size, BINS)(transforms.DropEvent(1 - KEEP)(tonic_read(path)))


def eventcv_sample(path: str, size: tuple[int, int, int]) -> Any:
    if path.endswith(".bin"):  # which it cannot read
        rows = tonic_read(path).view(int).reshape(-1, 4)
        events = eventcv.from_numpy(rows, sensor_size=size[:2], time_unit="us")
    else:
        events = eventcv.load(path, sensor_size=size[:2])
    return events.event_drop(1 - KEEP).voxel(bins=BINS, window_ms=320).numpy()


def evloom_sample(path: str, size: tuple[int, int, int], pipeline: evloom.Pipeline) -> Any:
    return pipeline(evloom.load(path, sensor=size))


def each(job: Callable[..., object], paths: list[str], *arguments: object) -> None:
    for path in paths:
        job(path, *arguments)


def samples() -> Iterator[bool]:
    for name, _, paths, size in real_sets():
        paths = paths[:: len(paths) // 100]
        for grid in (SIGNED_GRID, f"voxel_grid:bins={BINS}"):
            yield compare(
                f"{name}: load, thin, {grid.partition(':')[0]}",
                partial(each, evloom_sample, paths, size, evloom.Pipeline(THIN, grid)),
                len(paths),
                EventCV=partial(each, eventcv_sample, paths, size),
                tonic=partial(each, tonic_sample, paths, size),
            )


def scene(seconds: float, size: str = "240x180") -> evloom.Events:
    words = ["output=scene.raw", f"camera.size={size}", f"camera.duration={seconds}s", "seed=11"]
    Evloom(Path.cwd())("run", "simulate", *words)
    return evloom.load("scene.raw")


def as_eventcv(events: evloom.Events) -> Any:
    rows = np.stack([events.x, events.y, events.t, events.p], 1)
    return eventcv.from_numpy(rows, sensor_size=events.sensor, time_unit="us")


def files() -> Iterator[bool]:
    events = scene(15)
    print(f"each file has {len(events):,} events")
    for name in ("evt3.raw", "a.dat", "a.aedat4"):
        evloom.save(name, events)
    for name in ("a.npz", "a.txt", "a.h5", "a.bag"):
        as_eventcv(events).save(name)
    evloom.save("evt2.raw", events, format="evt2")
    records = events.to_array(recording_files.EVENT)
    Path("a.aedat").write_bytes(recording_files.aedat2_davis(records))
    for name in ("evt3.raw", "evt2.raw", *sorted(map(str, Path().glob("a.*")))):
        assert len(evloom.load(name)) == len(eventcv.load(name)) == len(events)
        yield compare(
            f"load {name}",
            partial(evloom.load, name),
            EventCV=partial(eventcv.load, name),
            tonic=partial(tonic.io.read_aedat4, name) if name.endswith("aedat4") else None,
        )


def pairs(size: Any) -> dict[str, tuple[Callable[[Any], object] | None, Any]]:
    """Each stage, with EventCV's and tonic's way."""
    t, half = transforms, (size[0] // 2, size[1] // 2)
    crop = "random_crop:size={}x{}".format(*half)
    return {
        "random_flip:x=1": (lambda e: e.random_flip_x(1), t.RandomFlipLR(size, 1)),
        "random_flip:polarity=1": (lambda e: e.random_polarity_flip(1), t.RandomFlipPolarity(1)),
        "random_shift:x=5": (lambda e: e.translate(3, -2), None),
        crop: (lambda e: e.random_crop(*half), t.RandomCrop(size, half)),
        "spatial_jitter": (lambda e: e.spatial_jitter(1), t.SpatialJitter(size, 1, 1, 0, True)),
        "time_jitter": (lambda e: e.time_jitter(1), t.TimeJitter(1000, True, True)),
        "time_reversal:p=1": (lambda e: e.time_reversal(1), t.RandomTimeReversal(1)),
        THIN: (lambda e: e.event_drop(1 - KEEP), t.DropEvent(1 - KEEP)),
        "drop_by_time": (None, t.DropEventByTime(0.2)),
        "drop_by_area": (None, t.DropEventByArea(size, 0.2)),
        "uniform_noise:count=1000": (None, t.UniformNoise(size, 1000)),
        "downscale": (lambda e: e.resize(*half), t.Downsample(spatial_factor=0.5)),
        # tonic's two filters are loops in Python.
        "refractory_filter": (lambda e: e.refractory_filter(1000), None),
        "background_activity": (lambda e: e.background_activity_filter(2000), None),
        "count_image": (lambda e: e.count().numpy(), t.ToImage(size)),
        "count_image:window=10ms": (None, t.ToFrame(size, time_window=10_000)),
        "time_surface:window=10ms": (None, t.ToTimesurface(size, dt=10_000, tau=30_000)),
        SIGNED_GRID: (
            lambda e: e.voxel(bins=BINS, window_ms=1e4).numpy(),
            t.ToVoxelGrid(size, BINS),
        ),
        "time_surface": (lambda e: e.tsurf(tau_ms=30).numpy(), None),
    }


def stages() -> Iterator[bool]:
    loaded = [partial(evloom.load, paths[0], sensor=size) for _, _, paths, size in real_sets()]
    for load in [*loaded[:1], partial(scene, 0.5), partial(scene, 5)]:
        events, copy = load(), load()
        theirs, array = as_eventcv(copy), copy.to_array()
        for stage, (by_eventcv, by_tonic) in pairs(events.sensor_size).items():
            yield compare(
                f"{stage} on {len(events):,} events",
                partial(evloom.Pipeline(stage), events),
                EventCV=by_eventcv and partial(by_eventcv, theirs),
                tonic=by_tonic and partial(by_tonic, array),
            )


def streams() -> Iterator[bool]:
    """Thinning, and a count image for each window. No library streams so, so the peer is NumPy."""

    def read(source: Any) -> None:
        deque(evloom.read(source, *STAGES), maxlen=0)

    def read_by_numpy() -> None:
        by_numpy(Wizard("evt3").read("scene.raw"))

    whole = evloom.Pipeline(STAGES[0], STAGES[1] | {"window": f"{WINDOW_US}us"})
    for seconds in (0.2, 10):
        events = scene(seconds, "{}x{}".format(*SIZE))
        array, name = Wizard("evt3").read("scene.raw"), f"{len(events):,} events"
        in_memory = partial(by_numpy, array)
        yield compare(f"{name} from a file", partial(read, "scene.raw"), NumPy=read_by_numpy)
        yield compare(f"{name} fed", partial(read, evloom.Feed(array, SIZE)), NumPy=in_memory)
        if seconds < 1:  # it keeps every window
            yield compare(f"{name} in a Pipeline", partial(whole, events), NumPy=in_memory)


class PeerSet:
    def __init__(self, job: Callable[..., Any], paths: list[str], size: object) -> None:
        self.job, self.paths, self.size = job, paths, size

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.job(self.paths[index], self.size).astype(np.float32, copy=False), 0


def loader() -> Iterator[bool]:
    """The time of all three processes, for each sample, on all cores."""
    from torch.utils.data import ConcatDataset, DataLoader

    def spent() -> float:
        workers = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + workers.ru_utime + workers.ru_stime

    def epoch(data: Any) -> float:
        began, data = spent(), ConcatDataset([data] * (8000 // len(data)))
        for _ in DataLoader(data, 32, shuffle=True, num_workers=2):
            pass
        return (spent() - began) / len(data)

    os.sched_setaffinity(0, CORES)
    for name, folder, paths, size in real_sets():
        ours = evloom.ClassDataset(folder, "all", evloom.Pipeline(THIN, SIGNED_GRID), sensor=size)
        assert len(ours) == len(paths)
        sets = {"evloom": ours, "EventCV": PeerSet(eventcv_sample, paths, size)}
        sets["tonic"] = PeerSet(tonic_sample, paths, size)
        turns = [{who: epoch(data) for who, data in sets.items()} for _ in range(2)]
        yield report(f"{name}: an epoch", {who: min(t[who] for t in turns) for who in sets})
        ready = [(ours[0][0].copy(), 0)] * len(ours)
        print(
            f"  PyTorch's own batching alone, on arrays that are ready: {epoch(ready) * 1e6:.1f} us"
        )


def footprint() -> Iterator[bool]:
    code = (
        "import numpy, time; began = time.process_time(); import evloom;"
        "evloom.load, evloom.Pipeline; print(time.process_time() - began)"
    )
    seconds = min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(3))
    print(f"import evloom, with load and Pipeline: {seconds * 1e3:.1f} ms; the target is 30")
    yield seconds <= 0.03
    evloom.save("few.npy", scene(0.01)[:50])
    events, sizes = evloom.load("few.npy"), []
    pipeline = evloom.Pipeline(THIN, "random_flip", "downscale:factor=16", "voxel_grid:bins=2")
    for calls in (10_000, 1_000_000):
        for call in range(calls):
            pipeline(events if call % 10 else evloom.load("few.npy"))
        sizes.append(int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize())
    print(f"a million calls add {sizes[1] - sizes[0]:,} bytes")
    yield sizes[1] - sizes[0] < 1_000_000


def main(*names: str) -> bool:
    met = []
    logging.disable()  # notes on the unit of time, for each load
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for part in (samples, files, stages, streams, loader, footprint):
            if part.__name__ in names or not names:
                os.sched_setaffinity(0, {max(CORES)})
                met += [*part()]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
