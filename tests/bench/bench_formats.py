"""Decoding and writing each format on one core, through the command line, beside the peers.

evloom's is the processor time of a whole `evloom info`, with its start-up. A peer's is
that of the library's call alone. Arguments choose rows by part of their names. The input
files, 6.4 GB in all, are kept for the next run in $BENCH_FILES, by default build/bench-formats.
"""

import ctypes
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import aedat
import dv_processing as dv
import event_stream
import eventcv
import evt3
import expelliarmus
import faery
import h5py
import hdf5plugin
import numpy as np
import tonic.io

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

import recording_files as files
from program import PROGRAM, ROOT

Peer = Callable[[Path], object]
COUNT = int(os.environ.get("EVENTS", 50_000_000))
BLOCK = 1_000_000
# Peers that take many seconds for all the events get only the first ones.
FEW = 2_000_000
TARGET, MOST_MEGABYTES = 2, 100
CORES = os.sched_getaffinity(0)
SIZE = (files.WIDTH, files.HEIGHT)


@cache
def all_events() -> files.Array:
    """About ten million a second. The small sensor suits every format."""
    block = files.make_events(BLOCK, start=0)
    block["t"] //= 30
    events = np.tile(block, COUNT // BLOCK)
    events["t"] += np.repeat(np.arange(COUNT // BLOCK) * (block["t"][-1] + 1), BLOCK)
    return events


def save_events(count: int, path: Path) -> None:
    np.save(path, all_events()[:count])


def drain(packets: Iterable[object]) -> None:
    for _ in packets:
        pass


def by_faery(path: Path) -> None:
    drain(faery.events_stream_from_file(path, dimensions_fallback=SIZE))


def by_eventcv(path: Path, **options: str) -> None:
    eventcv.load(str(path), sensor_size=SIZE, **options)


def by_expelliarmus(encoding: str) -> Peer:
    """In chunks, which spares it the page faults of one large array and is its fastest way."""
    return lambda path: drain(expelliarmus.Wizard(encoding, path, chunk_size=65536).read_chunk())


def by_dv(path: Path) -> None:
    recording = dv.io.MonoCameraRecording(str(path))
    while recording.getNextEventBatch() is not None:
        pass


def by_h5py(path: Path) -> None:
    with h5py.File(path) as file:
        drain(file[f"events/{name}"][:] for name in "txyp")


def by_tonic_nmnist(path: Path) -> None:
    tonic.io.read_mnist_file(str(path), np.dtype([(name, int) for name in "xytp"]))


def by_tonic_aedat2(path: Path) -> None:
    version, start, _ = tonic.io.read_aedat_header_from_file(str(path))
    words = tonic.io.get_aer_events_from_file(str(path), version, start)
    address = words["address"]
    tonic.io.make_structured_array(
        address >> 8 & 127, address >> 1 & 127, words["timeStamp"], address & 1
    )


def processor_time() -> float:
    """That of this process, and of those that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(
    job: Callable[[], object],
    tidy: Callable[[], object] = lambda: None,
    clock: Callable[[], float] = processor_time,
) -> float:
    """The best of up to five runs that begin within a second."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        start = clock()
        job()
        times.append(clock() - start)
        tidy()
    return min(times)


def evloom(*arguments: object) -> None:
    command = [str(PROGRAM), *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def convert_stats(*arguments: object) -> Any:
    stats = Path("stats.json")
    evloom("convert", *arguments, "sensor=128x128", "--stats", stats)
    return json.loads(stats.read_text())


@cache
def copying() -> float:
    source, target = np.ones((2, 13 * COUNT), np.uint8)
    return seconds(partial(np.copyto, target, source))


def copy_alone(_: Path) -> float:
    """The seconds to copy as many events from one array to another that is already in memory."""
    return copying()


def blosc_alone(path: Path) -> float:
    """The seconds that the library needs to unpack an HDF5 file's chunks into one buffer."""
    with h5py.File(path) as file:
        columns = [file[f"events/{name}"] for name in "txyp"]
        chunks = [
            column.id.read_direct_chunk((first,))[1]
            for column in columns
            for first in range(0, len(column), column.chunks[0])
        ]
    unpack = ctypes.CDLL("libblosc.so.1").blosc_decompress_ctx
    room = ctypes.create_string_buffer(16 << 20)
    return seconds(
        lambda: drain(unpack(chunk, room, ctypes.c_size_t(len(room)), 1) for chunk in chunks)
    )


def decompress_alone(path: Path) -> float:
    """The seconds that the library needs to unpack an AEDAT4 file's packets into one buffer."""
    data, packets = path.read_bytes(), []
    at, end = 18 + int.from_bytes(data[14:18], "little"), int.from_bytes(data[54:62], "little")
    while at < end:
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        packets.append(data[at + 8 : at + 8 + size])
        at += 8 + size
    room, context = ctypes.create_string_buffer(8 << 20), ctypes.c_void_p()
    lz4, zstd = ctypes.CDLL("liblz4.so.1"), ctypes.CDLL("libzstd.so.1")
    lz4.LZ4F_createDecompressionContext(ctypes.byref(context), 100)

    def unpack(packet: bytes) -> None:
        free, given = ctypes.c_size_t(len(room)), ctypes.c_size_t(len(packet))
        if data[46] == 1:
            sizes = ctypes.byref(free), ctypes.byref(given)
            assert not lz4.LZ4F_decompress(context, room, sizes[0], packet, sizes[1], None)
        else:
            assert zstd.ZSTD_decompress(room, free, packet, given) > 0

    return seconds(lambda: drain(map(unpack, packets)))


@dataclass(frozen=True)
class Row:
    name: str
    make: Callable[[str, Path], object]  # from the .npy file of this name
    peers: Mapping[str, Peer]
    floor: Callable[[Path], float] | None = None


def converted(*settings: str) -> Callable[[str, Path], object]:
    return lambda source, path: evloom("convert", source, path, "sensor=128x128", *settings)


def encoded(encode: Callable[[files.Array], bytes], head: int) -> Callable[[str, Path], object]:
    """Encoding in NumPy is slow, so the records of the first events are repeated."""

    def make(source: str, path: Path) -> None:
        data = encode(np.load("few.npy"))
        start = len(encode(np.load("few.npy")[:1])) - head
        repeats = len(np.load(source, mmap_mode="r")) // FEW
        with path.open("wb") as file:
            file.writelines([data[:start], *[data[start:]] * repeats])

    return make


def write_dsec(source: str, path: Path) -> None:
    path.write_bytes(files.dsec(np.load(source), **hdf5plugin.Blosc(cname="zstd", clevel=1)))


def write_ecf(source: str, path: Path) -> None:
    path.write_bytes(files.prophesee_hdf5(np.load("few.npy")[: 3 * 16384], 16384))
    with h5py.File(path, "a") as file:
        table = file["CD/events"]
        chunks = [table.id.read_direct_chunk((i * 16384,))[1] for i in range(3)]
        table.resize((len(np.load(source, mmap_mode="r")),))
        for i, first in enumerate(range(0, len(table), 16384)):
            table.id.write_direct_chunk((first,), chunks[i % 3])


def prophesee_peers(encoding: str) -> dict[str, Peer]:
    return {"expelliarmus": by_expelliarmus(encoding), "faery": by_faery, "eventcv": by_eventcv}


AEDAT4_PEERS: dict[str, Peer] = {
    "aedat": lambda path: drain(aedat.Decoder(path)),
    "dv-processing": by_dv,
    "eventcv": by_eventcv,
    "faery": by_faery,
}
EVT3_PEERS = prophesee_peers("evt3") | {"evt3": lambda path: evt3.decode_file(str(path))}
ES_PEERS: dict[str, Peer] = {
    "event_stream": lambda path: drain(event_stream.Decoder(str(path))),
    "faery": by_faery,
}
TEXT_PEERS: dict[str, Peer] = {
    "numpy": lambda path: np.loadtxt(path, files.EVENT, delimiter=",", skiprows=1),
    "eventcv": by_eventcv,
    "faery": by_faery,
}

# The number after an encoder is the bytes that it gives for one event, beyond the file's header.
ROWS = [
    Row("evt2.raw", converted("format=evt2"), prophesee_peers("evt2")),
    Row("evt21.raw", encoded(files.evt21, 16), {}),
    Row("evt3.raw", encoded(files.evt3, 8), EVT3_PEERS),
    Row("events.dat", converted(), prophesee_peers("dat")),
    Row("lz4.aedat4", converted(), AEDAT4_PEERS, decompress_alone),
    Row("zstd.aedat4", converted("compression=zstd"), AEDAT4_PEERS, decompress_alone),
    Row("none.aedat4", converted("compression=none"), AEDAT4_PEERS, copy_alone),
    Row("2.aedat", encoded(files.aedat2_dvs128, 8), {"tonic": by_tonic_aedat2}),
    Row("3.aedat", encoded(files.aedat3, 36), {}),
    Row("events.es", encoded(files.event_stream, 5), ES_PEERS),
    Row("nmnist.bin", encoded(files.nmnist, 5), {"tonic": by_tonic_nmnist}),
    Row("all.npy", converted(), {"numpy": np.load}, copy_alone),
    Row("events.csv", converted(), TEXT_PEERS),
    Row("plain.h5", converted(), {"h5py": by_h5py, "eventcv": by_eventcv}, copy_alone),
    Row("blosc.h5", write_dsec, {"h5py": by_h5py}, blosc_alone),
    Row("ecf.h5", write_ecf, {}),
]


def rate(count: int, took: float) -> str:
    return f"{count / took / 1e6:.0f}"


def report(job: str, ours: float, peers: Mapping[str, float], floor: float | None = None) -> bool:
    """All times are for COUNT events."""
    line = f"{job:19} evloom {rate(COUNT, ours):>4} M/s"
    line += "".join(f", {name} {rate(COUNT, took)}" for name, took in peers.items())
    ratio = min(peers.values(), default=0 if floor else np.inf) / ours
    line += f"; {ratio:.1f}x" if peers else "; no peer reads it"
    if floor:
        line += f", {ours / floor:.2f} of the floor's time ({rate(COUNT, floor)} M/s)"
    met = bool(ratio >= TARGET or (floor and ours <= 1.25 * floor))
    print(line if met else line + " MISSED", flush=True)
    return met


def kept(name: str, make: Callable[[Path], object]) -> Path:
    path = Path(name)
    if not path.exists():
        make(Path("unfinished-" + name))
        Path("unfinished-" + name).rename(path)
    evloom("info", path, "time_unit=us")  # into the page cache
    return path


def on_all_cores(job: Callable[[], object]) -> float:
    os.sched_setaffinity(0, CORES)
    took = seconds(job, clock=time.perf_counter)
    os.sched_setaffinity(0, {min(CORES)})
    return took


def time_reading(row: Row) -> bool:
    whole = kept(row.name, partial(row.make, "all.npy"))
    ours = seconds(partial(evloom, "info", whole))
    given, scale = whole, 1.0
    if row.peers is TEXT_PEERS or "tonic" in row.peers:
        given, scale = kept("few-" + row.name, partial(row.make, "few.npy")), COUNT / FEW
    peers = {name: seconds(partial(peer, given)) * scale for name, peer in row.peers.items()}
    met = report("read " + row.name, ours, peers, row.floor(whole) if row.floor else None)
    stats = convert_stats(whole, "-", "format=dat", "unfit=drop")
    memory = stats["peak_rss_bytes"] / 1e6
    line = f"{'':19} in a pipeline {rate(COUNT, stats['nodes']['reader']['busy_seconds'])} M/s"
    line += f", {memory:.0f} MB" + " MISSED" * (memory >= MOST_MEGABYTES)
    if row.name in ("zstd.aedat4", "blosc.h5"):
        shared = on_all_cores(partial(evloom, "info", whole))
        line += f"; on {len(CORES)} cores {rate(COUNT, shared)} M/s"
    if row.name == "evt3.raw":
        late = seconds(partial(evloom, "convert", whole, "-", "start=1h"))
        line += f"; passing it all for a later start {rate(COUNT, late)} M/s"
    print(line)
    return met and memory < MOST_MEGABYTES


def write_alone(path: Path, size: int) -> None:
    """The file system at its best: room set aside, and then one cached block again and again."""
    block = bytes(1 << 18)
    with path.open("wb", buffering=0) as file:
        os.posix_fallocate(file.fileno(), 0, size)
        for _ in range(size // len(block)):
            file.write(block)


def to_h5py(events: files.Array, path: Path) -> None:
    with h5py.File(path, "w") as file:
        for name in "txyp":
            file[f"events/{name}"] = events[name]


def to_faery(events: files.Array, path: Path) -> None:
    stream = faery.events_stream_from_array(events.view(faery.EVENTS_DTYPE), SIZE)
    stream.to_file(path, version=path.stem if path.suffix == ".raw" else None)


def time_writing(name: str, events: files.Array) -> None:
    """A peer is given its events in memory, so evloom's time is that of its writer node alone."""
    path = Path("written", name)
    path.parent.mkdir(exist_ok=True)
    settings = ["format=evt2"] if name == "evt2.raw" else []
    ours, size = np.inf, 0
    for _ in range(2):
        stats = convert_stats("all.npy", path, *settings)
        ours = min(ours, stats["nodes"]["writer"]["busy_seconds"])
        size = path.stat().st_size
        path.unlink()
    peers = {}
    if path.suffix in (".raw", ".dat"):
        wizard = expelliarmus.Wizard(path.stem if path.suffix == ".raw" else "dat")
        aligned = events.astype(
            np.dtype([("t", "i8"), ("x", "i2"), ("y", "i2"), ("p", "u1")], True)
        )
        peers["expelliarmus"] = seconds(partial(wizard.save, path, aligned), path.unlink)
    if path.suffix == ".npy":
        peers["numpy"] = seconds(partial(np.save, path, events), path.unlink)
    elif path.suffix == ".h5":
        peers["h5py"] = seconds(partial(to_h5py, events, path), path.unlink)
    else:
        peers["faery"] = seconds(partial(to_faery, events[:FEW], path), path.unlink) * COUNT / FEW
    report("write " + name, ours, peers, seconds(partial(write_alone, path, size), path.unlink))


def is_chosen(job: str) -> bool:
    return len(sys.argv) == 1 or any(part in job for part in sys.argv[1:])


def enter_folder() -> None:
    os.sched_setaffinity(0, {min(CORES)})
    print(f"{COUNT:,} events; reading should be {TARGET}x the fastest peer, or within 1.25 of its")
    print(f"floor (decompressing or copying alone), in under {MOST_MEGABYTES} MB")
    folder = Path(os.environ.get("BENCH_FILES", ROOT / "build" / "bench-formats")) / str(COUNT)
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)


def main() -> int:
    enter_folder()
    for name, count in ("all.npy", COUNT), ("few.npy", FEW), ("small.npy", 5000):
        kept(name, partial(save_events, count))
    met = [time_reading(row) for row in ROWS if is_chosen("read " + row.name)]
    for name in ("evt2.raw", "evt3.raw", "a.dat", "a.aedat4", "a.h5", "a.npy", "a.csv"):
        if is_chosen("write " + name):
            time_writing(name, all_events())
    print(f"a file of 5,000 events: {seconds(partial(evloom, 'info', 'small.npy')) * 1e3:.1f} ms")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
