"""ROS bags, archives, named arrays, IMU samples and UDP on one core, beside the peers.

The method is that of bench_formats.py, with fewer events. Arguments choose rows by their names.
"""

import ctypes
import gzip
import json
import multiprocessing
import os
import signal
import socket
import struct
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ.setdefault("EVENTS", "10000000")
sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

import dv_processing as dv
import faery
import numpy as np
import recording_files as files
import ros_files
import scipy.io
from bench_formats import (
    COUNT,
    MOST_MEGABYTES,
    Peer,
    all_events,
    by_eventcv,
    convert_stats,
    drain,
    enter_folder,
    evloom,
    is_chosen,
    kept,
    processor_time,
    rate,
    report,
    seconds,
)
from mcap.records import Chunk
from mcap.stream_reader import StreamReader
from program import PROGRAM
from rosbags.highlevel import AnyReader

PACKET_EVENTS = 20_000
# rosbags makes an object of each event of an array, and so gets only so many.
OBJECTS = 100_000


def cdr_array(events: files.Array) -> bytes:
    """A dvs_msgs/EventArray. Each x but the first follows the last polarity closely."""
    t, x, y, p = files.columns(events)
    head = struct.pack("<4s3I4s3I", b"\0\1\0\0", 0, 0, 1, b"", files.HEIGHT, files.WIDTH, len(t))
    rest = t // 10**6, t % 10**6 * 1000, p, np.roll(x, -1), np.roll(y, -1), 0
    body = files.records("<u4,<u4,<u2,<u2,<u2,<u2", *rest)
    return head + struct.pack("<2H", x[0], y[0]) + body[:-7]


def ros1_array(events: files.Array) -> bytes:
    t, x, y, p = files.columns(events)
    head = files.ros_header(t[0], files.WIDTH, files.HEIGHT) + struct.pack("<I", len(t))
    return head + files.records("<u2,<u2,<u4,<u4,u1", x, y, t // 10**6, t % 10**6 * 1000, p)


def write_arrays(container: str, count: int, path: Path) -> None:
    ros1 = container == "rosbag"
    store = ros_files.messages(1 if ros1 else 2).store
    with ros_files.new_writer(path, container) as writer:
        topic = writer.add_connection("/cam/events", ros_files.ARRAY, typestore=store)
        for part in np.split(all_events()[:count], count // PACKET_EVENTS):
            writer.write(topic, int(part["t"][0]) * 1000, (ros1_array if ros1 else cdr_array)(part))
    if not ros1:
        keep_data_file(path)


def keep_data_file(folder: Path) -> None:
    ros_files.data_file(folder).rename("moved")
    (folder / "metadata.yaml").unlink()
    folder.rmdir()
    Path("moved").rename(folder)


def write_packets(container: str, encoding: str, compression: str, path: Path) -> None:
    entries = ros_files.messages(2).events(all_events(), encoding, size=PACKET_EVENTS)
    keep_data_file(ros_files.write(path, entries, container, compression))


def by_rosbags(path: Path, decode: Callable[[files.Array, int], object] | None = None) -> None:
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if decode:
                decode(message.events, message.time_base)  # type: ignore[attr-defined]


def decode_mono(data: files.Array, base: int) -> object:
    words = data.view("<u4,<u2,<u2")
    t = (words["f0"] // 1000).astype(np.int64) + base // 1000
    return t, words["f1"].copy(), words["f2"] & 32767, words["f2"] >> 15


def by_numpy(path: Path) -> None:
    with np.load(path) as arrays:
        drain(arrays.values())


def deflated_streams(path: Path) -> list[bytes]:
    """Each without the header that gzip, zip or zlib puts before it."""
    data = path.read_bytes()
    if path.suffix == ".gz":
        return [data[10:]]
    if path.suffix == ".npz":
        return [data[30 + sum(struct.unpack_from("<2H", data, 26)) :]]
    streams, at = [], 128
    while at < len(data):
        size = int.from_bytes(data[at + 4 : at + 8], "little")
        streams.append(data[at + 10 : at + 8 + size])
        at += 8 + size
    return streams


def zlib_alone(path: Path) -> float:
    def inflate(stream: bytes) -> None:
        inflater = zlib.decompressobj(wbits=-15)
        for first in range(0, len(stream), 1 << 16):
            inflater.decompress(stream[first : first + (1 << 16)])

    streams = deflated_streams(path)
    return seconds(lambda: drain(map(inflate, streams)))


def zstd_alone(path: Path) -> float:
    with path.open("rb") as file:
        records = StreamReader(file, emit_chunks=True).records
        chunks = [record.data for record in records if isinstance(record, Chunk)]
    unpack = ctypes.CDLL("libzstd.so.1").ZSTD_decompress
    room = ctypes.create_string_buffer(8 << 20)
    size = ctypes.c_size_t
    return seconds(lambda: drain(unpack(room, size(len(room)), c, size(len(c))) for c in chunks))


def saved(encode: Callable[[files.Array], bytes]) -> Callable[[Path], object]:
    return lambda path: path.write_bytes(encode(all_events()))


def as_n_imagenet(events: files.Array) -> bytes:
    """The one layout that EventCV reads. Its times wrap."""
    records = events[list("xytp")].astype([("x", "u2"), ("y", "u2"), ("t", "u2"), ("p", "?")])
    return files.zipped({"event_data.npy": files.npy(records)})


def write_text(path: Path) -> None:
    evloom("convert", kept("all.npy", saved(files.npy)), "all.csv")
    path.write_bytes(gzip.compress(Path("all.csv").read_bytes(), 1))
    Path("all.csv").unlink()


MONO: dict[str, Peer] = {"rosbags and NumPy": partial(by_rosbags, decode=decode_mono)}
NPZ: dict[str, Peer] = {"numpy": by_numpy}
MATLAB: dict[str, Peer] = {"scipy": scipy.io.loadmat}
ROWS: dict[str, tuple[Callable[[Path], object], dict[str, Peer]]] = {
    "dvs.bag": (
        partial(write_arrays, "rosbag", COUNT),
        {"eventcv": partial(by_eventcv, topic="/cam/events")},
    ),
    "dvs.mcap": (partial(write_arrays, "mcap", COUNT), {}),
    "dvs.db3": (partial(write_arrays, "db3", COUNT), {}),
    "mono.mcap": (partial(write_packets, "mcap", "mono", ""), MONO),
    "mono-zstd.mcap": (partial(write_packets, "mcap", "mono", "STORAGE"), MONO),
    "mono.db3": (partial(write_packets, "db3", "mono", ""), MONO),
    "evt3.mcap": (partial(write_packets, "mcap", "evt3", ""), {}),
    "libcaer_cmp.mcap": (partial(write_packets, "mcap", "libcaer_cmp", ""), {}),
    "plain.npz": (saved(lambda events: files.npz(files.by_name(events))), NPZ),
    "deflated.npz": (saved(as_n_imagenet), NPZ | {"eventcv": by_eventcv}),
    "plain.mat": (saved(lambda events: files.matlab(files.by_name(events))), MATLAB),
    "deflated.mat": (saved(lambda events: files.matlab(files.by_name(events), True)), MATLAB),
    "events.csv.gz": (write_text, {}),
}


def time_reading(name: str) -> bool:
    make, readers = ROWS[name]
    path = kept(name, make)
    peers = {peer: seconds(partial(read, path)) for peer, read in readers.items()}
    floor = None
    if name in ("dvs.mcap", "dvs.db3"):
        few = kept("few-" + name, partial(write_arrays, path.suffix[1:], OBJECTS))
        peers["rosbags"] = seconds(partial(by_rosbags, few)) * COUNT / OBJECTS
    elif name == "mono-zstd.mcap":
        floor = zstd_alone(path)
    elif name.endswith(".gz") or name.startswith("deflated"):
        floor = zlib_alone(path)
    met = report(
        "read " + name, seconds(partial(evloom, "info", path, "time_unit=us")), peers, floor
    )
    memory = (
        convert_stats(path, "-", "time_unit=us", "format=dat", "unfit=drop")["peak_rss_bytes"] / 1e6
    )
    print(f"{'':19} {memory:.0f} MB" + " MISSED" * (memory >= MOST_MEGABYTES))
    return met and memory < MOST_MEGABYTES


def busy_seconds(node: str, *arguments: object) -> float:
    """By the clock on the wall, so the machine must be quiet."""
    return float(convert_stats(*arguments)["nodes"][node]["busy_seconds"])


def time_writing() -> bool:
    """Both write `mono` uncompressed. evloom's time is that of its writer node."""
    source, path = kept("all.npy", saved(files.npy)), Path("written.mcap")
    ours = min(busy_seconds("writer", source, path, "compression=none") for _ in range(3))
    path.unlink()
    peer = seconds(partial(write_packets, "mcap", "mono", "", path), path.unlink)
    return report("write mono.mcap", ours, {"rosbags and NumPy": peer})


def write_samples(path: Path) -> None:
    """An IMU sample for each 50 events."""
    config = dv.io.MonoCameraWriter.DAVISConfig("camera", (128, 128), dv.CompressionType.LZ4)
    writer = dv.io.MonoCameraWriter(str(path), config)
    for t in range(COUNT // 50):
        writer.writeImu(dv.IMU(1000 * t, 20, t % 7, 0, 1, t % 5, 0, 0, 0, 0, 0))


def imu_by_dv(path: Path) -> None:
    recording = dv.io.MonoCameraRecording(str(path))
    while recording.getNextImuBatch() is not None:
        pass


def time_imu() -> bool:
    """The rates are of samples. evloom's time is that of its reader node. Neither saves them."""
    path = kept("imu.aedat4", write_samples)
    peers = {"dv-processing": 50 * seconds(partial(imu_by_dv, path))}
    nodes = {
        "reader": {"type": "event_reader", "path": str(path)},
        "sink": {"type": "event_writer", "path": "-"},
    }
    edges = ["reader.events -> sink.events", "reader.imu -> sink.imu"]
    Path("imu.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
    times = []
    for _ in range(5):
        evloom("run", "imu.json", "--stats", "stats.json")
        times.append(json.loads(Path("stats.json").read_text())["nodes"]["reader"]["busy_seconds"])
    return report("read IMU samples", 50 * min(times), peers)


def time_windows() -> None:
    def write_triggered(path: Path) -> None:
        words, places = files.evt2_words(all_events(), all_events()["x"])
        marks = 10 << 28 | words[places[::PACKET_EVENTS]] & 63 << 22 | 1
        path.write_bytes(
            files.raw_header("EVT2") + np.insert(words, places[::PACKET_EVENTS], marks).tobytes()
        )

    path = kept("triggered.raw", write_triggered)
    took = busy_seconds("trigger_windows", path, "-", "trigger_windows", "format=dat")
    print(f"{'trigger_windows':19} evloom {rate(COUNT, took)} M/s")


def send_datagrams(port: int, events: files.Array) -> None:
    """A hundred events in each, as faery sends, in bursts that fit the smallest receive buffer."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for first in range(0, len(events), 100):
            sender.sendto(events[first : first + 100].tobytes(), ("127.0.0.1", port))
            if first % 5000 == 0:
                time.sleep(0.002)


def receive_by_faery(port: int, count: int) -> None:
    began = time.process_time()
    for packet in faery.events_stream_from_udp((128, 128), ("127.0.0.1", port)):
        count -= len(packet)
        if count <= 0:
            Path("faery-seconds").write_text(str(time.process_time() - began))
            return


def thread_seconds(process: int, name: str) -> float:
    """The processor time of a running process's thread."""
    threads = Path(f"/proc/{process}/task").iterdir()
    thread = next(path for path in threads if (path / "comm").read_text().strip() == name)
    return int((thread / "schedstat").read_text().split()[0]) / 1e9


def time_datagrams() -> bool:
    """The processor time of the thread that receives, which in evloom also passes them on."""
    events = all_events()[:2_000_000]
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    call = [str(PROGRAM), "convert", f"udp://127.0.0.1:{port}", "-", "format=dat", "sensor=128x128"]
    before = processor_time() - time.process_time()
    with subprocess.Popen(call, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        time.sleep(0.3)
        send_datagrams(port, events)
        time.sleep(0.2)
        ours = thread_seconds(process.pid, "reader")
        process.send_signal(signal.SIGINT)
        assert b"lost" not in process.communicate()[1]
    whole = processor_time() - time.process_time() - before
    print(f"{'convert UDP to DAT':19} evloom {rate(len(events), whole):>4} M/s, with start-up")
    enough = len(events) * 9 // 10
    receiver = multiprocessing.get_context("fork").Process(
        target=receive_by_faery, args=(port, enough)
    )
    receiver.start()
    time.sleep(0.3)
    send_datagrams(port, events)
    receiver.join(1)
    receiver.kill()
    peer = float(Path("faery-seconds").read_text())
    Path("faery-seconds").unlink()
    return report("receive UDP", ours * COUNT / len(events), {"faery": peer * COUNT / enough})


def main() -> int:
    enter_folder()
    met = [time_reading(name) for name in ROWS if is_chosen("read " + name)]
    others = {"write mcap": time_writing, "imu": time_imu, "udp": time_datagrams}
    met += [job() for name, job in others.items() if is_chosen(name)]
    if is_chosen("trigger_windows"):
        time_windows()
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
