"""Events, and encoders for them written from the formats' descriptions alone."""

import bz2
import gzip
import io
import struct
import zipfile
from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import lz4.frame
import numpy as np
from numpy.typing import NDArray
from program import Evloom

Array = NDArray[Any]
EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])
WIDTH, HEIGHT = 128, 128


def make_events(count: int, start: int = 1000, size: tuple[int, int] = (WIDTH, HEIGHT)) -> Array:
    """As a sensor sends them: a few of one row at a time. The corner pixel is among them."""
    rng = np.random.default_rng(count)
    events = np.zeros(count, EVENT)
    row = np.cumsum(rng.random(count) < 0.3)
    events["t"] = start + np.cumsum(rng.integers(0, 20, count + 1))[row]
    events["y"] = rng.integers(0, size[1], count + 1)[row]
    events["x"] = np.cumsum(rng.integers(1, size[0] // 6, count)) % size[0]
    events["p"] = rng.integers(0, 2, count)
    events["x"][-1:], events["y"][-1:] = size[0] - 1, size[1] - 1
    return events


def columns(events: Array) -> list[Array]:
    return [events[name].astype(np.int64) for name in "txyp"]


def records(types: str, *fields: Any) -> bytes:
    """Packed records; `types` is such as "<u4,<u2"."""
    table = np.zeros(len(fields[0]), types)
    for index, field in enumerate(fields):
        table[f"f{index}"] = field
    return table.tobytes()


def npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def text(events: Array, row: str = "{t},{x},{y},{p}\n", head: str = "t,x,y,p\n") -> bytes:
    """`row` may also use s for seconds, ms, ns and sign."""
    rows = (
        row.format(t=t, x=x, y=y, p=p, s=t / 1e6, ms=t / 1e3, ns=t * 1000, sign=2 * p - 1)
        for t, x, y, p in events.tolist()
    )
    return (head + "".join(rows)).encode()


# ---- Prophesee --------------------------------------------------------------------------------


def raw_header(encoding: str, more: str = "") -> bytes:
    return f"% format {encoding};height={HEIGHT};width={WIDTH}{more}\n% end\n".encode()


def evt2_words(events: Array, x: Array) -> tuple[Array, Array]:
    """The words, and the places of the events among them."""
    t, _, y, p = columns(events)
    places = np.arange(len(t)) + np.cumsum(np.diff(t >> 6, prepend=-1) != 0)
    words = np.zeros(places[-1] + 1, "<u4")
    words[places - 1] = 8 << 28 | t >> 6 & 0xFFFFFFF
    words[places] = p << 28 | (t & 63) << 22 | x.astype(np.int64) << 11 | y
    return words, places


def evt2(events: Array) -> bytes:
    return raw_header("EVT2") + evt2_words(events, events["x"])[0].tobytes()


def evt21(events: Array, legacy: bool = False) -> bytes:
    words, places = evt2_words(events, events["x"] // 32 * 32)
    masks = np.zeros_like(words)
    masks[places] = 1 << (events["x"].astype(np.int64) % 32)
    header = raw_header("EVT21", ";endianness=legacy" if legacy else "")
    return header + records("<u4,<u4", *((words, masks) if legacy else (masks, words)))


def evt4(events: Array) -> bytes:
    """Every third event goes as a vector, whose mask is a word of its own."""
    vector = np.arange(len(events)) % 3 == 0
    words, places = evt2_words(events, np.where(vector, events["x"] // 32 * 32, events["x"]))
    words[words >> 28 == 8] += 6 << 28
    words[places] += np.where(vector, 12 << 28, 10 << 28).astype("<u4")
    masks = 1 << events["x"][vector].astype(np.int64) % 32
    return raw_header("EVT4") + np.insert(words, places[vector] + 1, masks).tobytes()


def evt3_words(events: Array, vector_every: int = 20) -> bytes:
    """Some events go as a base and masks of 12, 12 and 8. Gaps must be under 8 s."""
    t, x, y, p = columns(events)
    bit = 1 << x % 32
    vector = np.arange(len(t)) % vector_every == 1
    slots = [
        (0x8000 | t >> 12 & 4095, np.diff(t >> 12, prepend=-1) != 0),
        (0x6000 | t & 4095, np.diff(t, prepend=-1) != 0),
        (y, np.diff(y, prepend=-1) != 0),
        (np.where(vector, 0x3000 | x // 32 * 32, 0x2000 | x) | p << 11, np.ones_like(vector)),
        (0x4000 | bit & 4095, vector),
        (0x4000 | bit >> 12 & 4095, vector),
        (0x5000 | bit >> 24, vector),
    ]
    words = np.stack([word.astype("<u2") for word, _ in slots], axis=1)
    return words[np.stack([sent for _, sent in slots], axis=1)].tobytes()


def evt3(events: Array) -> bytes:
    return raw_header("EVT3") + evt3_words(events)


def dat(events: Array) -> bytes:
    t, x, y, p = columns(events)
    head = f"% Data file containing CD events.\n% Version 2\n% Height {HEIGHT}\n% Width {WIDTH}\n"
    return head.encode() + b"\x0c\x08" + records("<u4,<u4", t % 2**32, p << 28 | y << 14 | x)


def headerless_dat(events: Array) -> bytes:
    t, x, y, p = columns(events)
    return records("<u4,<u4", t, p << 17 | y << 9 | x)


def runs(values: Sequence[int], code: str, pack: Callable[[int], int], largest: int) -> bytes:
    """Each run is a word whose low bits count it, or are `largest` with the count after."""
    result = b""
    for value, group in groupby(values):
        count = len(list(group))
        result += struct.pack(code, pack(value) | min(count, largest))
        result += struct.pack("<H", count) if count >= largest else b""
    return result


def ecf_chunk(events: Array, mode: int) -> bytes:
    """Mode 2 packs whole addresses, 1 packs columns, and 0 masks them."""
    t, x, y, p = (column.tolist() for column in columns(events))
    chunk, latest = struct.pack("<IQ", len(t) << 2 | mode, t[0]), t[0]
    for time, group in groupby(t):
        step, latest = time - latest, time
        if step >= 15:
            chunk += bytes(0xF0 | int(digit, 16) for digit in reversed(f"{step:x}"))
        chunk += runs([step if step < 15 else 0 for _ in group], "B", lambda d: d << 4, 15)
    v = np.array([b << 12 | a << 1 | c for a, b, c in zip(x, y, p, strict=True)] + [0] * 3)
    v = v[: len(v) // 4 * 4].reshape(-1, 4).T
    if mode == 2:
        second, third = v[1] >> 8 << 16 | v[2] & 65535, v[2] >> 16 << 24 | v[3]
        return chunk + records("<u4,<u4,<u4", v[0] << 8 | v[1] & 255, second, third)
    chunk += runs(y, "<H", lambda row: row << 5, 31)
    if mode == 1:
        v &= 4095
        second, third = v[1] >> 4 << 8 | v[2] & 255, v[2] >> 8 << 12 | v[3]
        return chunk + records("<u2,<u2,<u2", v[0] << 4 | v[1] & 15, second, third)
    words: list[int] = []
    for index, column in enumerate(x):
        if words and x[index - 1] < column <= (words[-1] >> 5) + 5:
            words[-1] |= 32 >> (column - (words[-1] >> 5))
        else:
            words.append(column << 5)
    return chunk + np.array(words, "<u2").tobytes() + runs(p, "B", lambda on: on << 7, 127)


# ---- iniVation --------------------------------------------------------------------------------


def aedat2_dvs128(events: Array, version: int = 2) -> bytes:
    t, x, y, p = columns(events)
    addresses = (127 - y) << 8 | (127 - x) << 1 | 1 - p
    head = f"#!AER-DAT{version}.0\r\n# A comment\r\n".encode()
    return head + records(f">u{2 * version},>u4", addresses, t % 2**32)


def aedat2_davis(events: Array, frame: Array | None = None) -> bytes:
    """A DAVIS240. The frame, of ten bits, follows the events, as do a trigger and an IMU sample."""
    t, x, y, p = columns(events)
    others = [np.array([0x403] + [1 << 31 | kind << 28 | 3 << 10 for kind in range(7)])]
    if frame is not None:
        rows, places = np.indices(frame.shape).reshape(2, -1)
        pixels = 1 << 31 | (179 - rows) << 22 | places << 12
        others += [pixels | 1023, pixels | 1 << 10 | 1023 - frame.ravel()]
    head = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.DAVIS240C\r\n"
    body = records(">u4,>u4", (179 - y) << 22 | (239 - x) << 12 | p << 11, t)
    return head + body + records(">u4,>u4", np.concatenate(others), t[-1])


def aedat3_packet(kind: int, size: int, body: bytes, overflows: int = 0) -> bytes:
    count = len(body) // size
    return struct.pack("<hh6i", kind, 1, size, 4, overflows, count, count, count) + body


def aedat3_frame(frame: Array, t: int = 5000) -> bytes:
    """Grey, exposed from `t` for 100 us."""
    head = struct.pack("<9i", 3, t, t + 200, t, t + 100, frame.shape[1], frame.shape[0], 0, 0)
    body = head + (frame.astype("<u2") << 8).tobytes()
    return aedat3_packet(2, len(body), body)


def aedat3(events: Array, camera: str = "DVS128", packet: int = 1000) -> bytes:
    parts = [f"#!AER-DAT3.1\r\n#Format: RAW\r\n#Source 1: {camera}\r\n#!END-HEADER\r\n".encode()]
    ends = np.flatnonzero(np.diff(events["t"] >> 31)) + 1
    for part in np.split(events, np.union1d(ends, np.arange(packet, len(events), packet))):
        t, x, y, p = columns(part)
        body = records("<u4,<u4", x << 17 | y << 2 | p << 1 | 1, t % 2**31)
        parts.append(aedat3_packet(1, 8, body, t[0] >> 31))
    return b"".join(parts)


def aedat4(*cameras: Array, width: int = WIDTH, packet: int = 1000) -> bytes:
    """LZ4, with no data table; the cameras' packets alternate."""
    nodes = "".join(
        f'<node name="{7 + i}"><attr key="typeIdentifier">EVTS</attr><node name="info">'
        f'<attr key="sizeX">{width}</attr><attr key="sizeY">{HEIGHT}</attr>'
        f'<attr key="source">{name}</attr></node></node>'
        for i, name in enumerate(["left", "right"][: len(cameras)])
    )
    xml = f'<dv version="2.0"><node name="outInfo">{nodes}</node></dv>'.encode()
    header = struct.pack("<I4s6x5HiiIqI", 24, b"IOHE", 10, 20, 4, 12, 8, 10, 1, 12, -1, len(xml))
    parts = [b"#!AER-DAT4.0\r\n", counted(header + xml + b"\0")]
    for first in range(0, max(map(len, cameras)), packet):
        for i, events in enumerate(cameras):
            part = events[first : first + packet]
            table = struct.pack("<I4s2x3HiII", 16, b"EVTS", 6, 8, 4, 6, 4, len(part))
            table += records("<i8,<i2,<i2,<u4", *columns(part))
            parts += [struct.pack("<i", 7 + i), counted(lz4.frame.compress(counted(table)))]
    return b"".join(parts)


# ---- Others -----------------------------------------------------------------------------------


def event_stream(events: Array, atis: bool = False) -> bytes:
    t, x, y, p = columns(events)
    fillers, steps = np.divmod(np.diff(t, prepend=0), 63 if atis else 127)
    first = (steps << 1 | p) << atis
    body = np.frombuffer(records("u1,<u2,<u2", first, x, HEIGHT - 1 - y), np.uint8)
    body = np.insert(body, np.repeat(5 * np.arange(len(t)), fillers), 0xFD if atis else 0xFF)
    exposure = b"\x01\x00\x00\x00\x00" if atis else b""
    header = b"Event Stream" + struct.pack("<4B2H", 2, 0, 0, 1 + atis, WIDTH, HEIGHT)
    return header + exposure + body.tobytes()


def nmnist(events: Array) -> bytes:
    t, x, y, p = columns(events)
    return records("u1,u1,u1,>u2", x, y, p << 7 | t >> 16, t & 65535)


def counted(data: bytes) -> bytes:
    return struct.pack("<I", len(data)) + data


def ros_fields(**fields: bytes) -> bytes:
    return b"".join(counted(name.encode() + b"=" + value) for name, value in fields.items())


def ros_record(op: int, data: bytes, **fields: bytes) -> bytes:
    return counted(ros_fields(op=bytes([op]), **fields)) + counted(data)


def ros_header(t: int, width: int, height: int) -> bytes:
    return struct.pack("<6I", 0, t // 10**6, t % 10**6 * 1000, 0, height, width)


def bag(
    events: Array,
    compression: str = "none",
    as_evt3: bool = False,
    frames: dict[int, Array] | None = None,
    packet: int = 1000,
) -> bytes:
    """A chunk for each message, and the connections again at the end. Frames: BGR or mono16."""
    kind = b"event_camera_msgs/EventPacket" if as_evt3 else b"dvs_msgs/EventArray"
    topics = {b"/dvs/events": kind, b"/dvs/image_raw": b"sensor_msgs/Image"}
    connections = b"".join(
        ros_record(7, ros_fields(type=kind), conn=struct.pack("<I", i), topic=topic)
        for i, (topic, kind) in enumerate(topics.items())
    )
    messages = []
    if as_evt3:
        words, head = evt3_words(events), ros_header(0, WIDTH, HEIGHT) + bytes(16)
        for first in range(0, len(words), 2 * packet):
            body = counted(words[first : first + 2 * packet])
            messages.append((0, head + counted(b"evt3") + b"\0" + body))
    for first in range(0, 0 if as_evt3 else len(events), packet):
        t, x, y, p = columns(events[first : first + packet])
        body = records("<u2,<u2,<u4,<u4,u1", x, y, t // 10**6, t % 10**6 * 1000, p)
        messages.append((0, ros_header(t[0], WIDTH, HEIGHT) + struct.pack("<I", len(t)) + body))
    for time, frame in (frames or {}).items():
        head = ros_header(time, frame.shape[1], frame.shape[0]) + counted(
            b"bgr8" if frame.ndim == 3 else b"mono16"
        )
        step = struct.pack("<BI", 0, frame[0].nbytes)
        messages.append((1, head + step + counted(frame.tobytes())))
    pack: Any = {"bz2": bz2.compress, "lz4": lz4.frame.compress}.get(compression, bytes)
    chunks: list[bytes] = []
    for connection, message in messages:
        inner = b"" if chunks else connections
        inner += ros_record(2, message, conn=struct.pack("<I", connection))
        chunks.append(ros_record(5, pack(inner), compression=compression.encode()))
    index = 13 + len(ros_record(3, b"", index_pos=bytes(8))) + sum(map(len, chunks))
    start = b"#ROSBAG V2.0\n" + ros_record(3, b"", index_pos=struct.pack("<Q", index))
    return b"".join([start, *chunks, connections])


def seconds_table(events: Array) -> Array:
    t, x, y, p = columns(events)
    return np.stack([x, y, t / 1e6, 2 * p - 1], axis=1)


ENCODERS: dict[str, Callable[[Array], bytes]] = {
    "evt2": evt2,
    "evt21": evt21,
    "evt21-legacy": lambda events: evt21(events, legacy=True),
    "evt3": evt3,
    "evt4": evt4,
    "dat": dat,
    "dat-headerless": headerless_dat,
    "aedat2": aedat2_dvs128,
    "aedat2-version-1": lambda events: aedat2_dvs128(events, version=1),
    "aedat3": aedat3,
    "aedat4": aedat4,
    "es": event_stream,
    "es-atis": lambda events: event_stream(events, atis=True),
    "nmnist": nmnist,
    "rosbag": bag,
    "rosbag-bz2": lambda events: bag(events, "bz2"),
    "rosbag-lz4": lambda events: bag(events, "lz4"),
    "rosbag-evt3": lambda events: bag(events, as_evt3=True),
    "text": text,
    "npy": npy,
    "npy-aligned": lambda events: npy(events.astype(np.dtype(EVENT.descr, align=True))),
    "npy-big-endian": lambda events: npy(events.astype(EVENT.newbyteorder(">"))),
    "npy-faery": lambda events: npy(events.astype([*EVENT.descr[:3], (("p", "on"), "?")])),
    "npy-seconds": lambda events: npy(seconds_table(events)),
    "npy-fortran": lambda events: npy(np.stack(columns(events)).T),
    "npy-4-rows": lambda events: npy(np.stack(columns(events)).astype("<f4")),
}


# ---- HDF5 -------------------------------------------------------------------------------------


def hdf5(datasets: dict[str, Any], **storage: Any) -> bytes:
    """`storage` is for the datasets that are arrays."""
    memory = io.BytesIO()
    with h5py.File(memory, "w") as file:
        for path, data in datasets.items():
            file.create_dataset(path, data=data, **(storage if np.ndim(data) else {}))
    return memory.getvalue()


def dsec(events: Array, **storage: Any) -> bytes:
    offset = events["t"][0]
    datasets = {f"events/{name}": events[name] for name in "xyp"}
    datasets |= {"events/t": (events["t"] - offset).astype("<u4"), "t_offset": offset}
    return hdf5(datasets, **(storage or hdf5plugin.Blosc(cname="zstd", clevel=1)))


def prophesee_hdf5(events: Array, chunk: int = 1000) -> bytes:
    """The chunks take ECF's three modes in turn, and then one is stored as it is."""
    record = np.dtype([("x", "<u2"), ("y", "<u2"), ("p", "<i2"), ("t", "<i8")], align=True)
    memory = io.BytesIO()
    with h5py.File(memory, "w") as file:
        file.attrs["geometry"] = f"{WIDTH}x{HEIGHT}"
        file["EXT_TRIGGER/events"] = np.zeros(3, [("p", "<i2"), ("t", "<i8"), ("id", "<i2")])
        storage = {"chunks": (chunk,), "compression": 36559, "allow_unknown_filter": True}
        table = file.create_dataset(
            "CD/events", (len(events),), record, maxshape=(None,), **storage
        )
        for index, first in enumerate(range(0, len(events), chunk)):
            part, stored = events[first : first + chunk], index % 4 == 3
            plain = part[list("xypt")].astype(record).tobytes()
            data = plain if stored else ecf_chunk(part, index % 4)
            table.id.write_direct_chunk((first,), data, filter_mask=stored)
    return memory.getvalue()


HDF5_ENCODERS: dict[str, Callable[[Array], bytes]] = {
    "hdf5-dsec": dsec,
    "hdf5-lzf": lambda events: dsec(events, compression="lzf", shuffle=True),
    "hdf5-ecf": prophesee_hdf5,
    "hdf5-mvsec": lambda events: hdf5({"davis/left/events": seconds_table(events)}),
    "hdf5-v2e": lambda events: hdf5(
        {"events": np.stack(columns(events), axis=1).astype("<u4")}, compression="gzip"
    ),
    "hdf5-among-others": lambda events: hdf5(
        {f"accelerations/{name}": np.ones(3) for name in "txyz"}
        | {f"events/{name}": events[name] for name in "xyp"}
        | {"events/t": events["t"] - 700, "events/t_offset": 700}
    ),
    "hdf5-compound": lambda events: hdf5({"camera/events": events[list("pyxt")]}),
    "hdf5-plural": lambda events: hdf5(
        {
            "e/xs": events["x"],
            "e/ys": events["y"],
            "e/ps": events["p"] > 0,
            "e/ts": events["t"] / 1e6,
        }
    ),
}


# ---- Archives, and files of named arrays -------------------------------------------------------


def npz(arrays: dict[str, Any], compressed: bool = False) -> bytes:
    memory = io.BytesIO()
    (np.savez_compressed if compressed else np.savez)(memory, **arrays)
    return memory.getvalue()


def matlab(arrays: dict[str, Any], compressed: bool = False) -> bytes:
    import scipy.io  # which is slow, and which few tests need

    memory = io.BytesIO()
    scipy.io.savemat(memory, arrays, do_compression=compressed)
    return memory.getvalue()


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    memory = io.BytesIO()
    with zipfile.ZipFile(memory, "w", method, compresslevel=1) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return memory.getvalue()


def by_name(events: Array) -> dict[str, Array]:
    return {name: events[name] for name in "xytp"}


ARCHIVE_ENCODERS: dict[str, Callable[[Array], bytes]] = {
    "npz-columns": lambda events: npz(by_name(events) | {"label": "cat"}),
    "npz-records": lambda events: npz({"label": 3, "event_data": events}, compressed=True),
    "npz-matrix": lambda events: npz({"arr_0": seconds_table(events)}),
    "npy-in-npz": lambda events: npz({"arr_0": seconds_table(events)}, compressed=True),
    "matlab-struct": lambda events: matlab({"note": "hi", "TD": by_name(events)}, compressed=True),
    "matlab-matrix": lambda events: matlab({"data": np.stack(columns(events), axis=1) * 1.0}),
    "text-gzip": lambda events: gzip.compress(text(events), 1),
    "evt3-zip": lambda events: zipped({"a/": b"", "a/b.raw": evt3(events), "__MACOSX/b": b"x"}),
    "hdf5-bzip2": lambda events: bz2.compress(dsec(events), 1),
}


# ---- Through the program ----------------------------------------------------------------------


def read(evloom: Evloom, recording: bytes | Path, *settings: str, warning: str = "") -> Array:
    """Its events as the program gives them, with just that warning, and perhaps a unit's note."""
    if isinstance(recording, bytes):
        (evloom.folder / "recording").write_bytes(recording)
        recording = evloom.folder / "recording"
    result = evloom("convert", recording, "events.npy", *settings)
    said = [line for line in result.stderr.splitlines() if "no stated unit" not in line]
    assert warning in result.stderr if warning else not said, result.stderr
    return np.load(evloom.folder / "events.npy")


def refusal(evloom: Evloom, recording: bytes, *settings: str, output: str = "refused.npy") -> str:
    (evloom.folder / "recording").write_bytes(recording)
    result = evloom("convert", "recording", output, *settings, status=1)
    assert not list(evloom.folder.glob(f"*{output}*"))
    return result.stderr
