"""Writes the seeds of most fuzzers into the folders beside it."""

import gzip
import io
import json
import struct
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
import safetensors.numpy

sys.path += [str(Path(__file__).resolve().parents[1] / name) for name in ("cli", "oracle")]

import onnx_graphs
import recording_files as files
import ros_files
import test_onnx
from program import Evloom

HERE = Path(__file__).resolve().parent


def main() -> None:
    events = files.make_events(40)
    frame = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    recordings = {name: encode(events) for name, encode in files.ENCODERS.items()}
    recordings |= {f"ecf-{mode}": b"ECF" + files.ecf_chunk(events, mode) for mode in range(3)}
    recordings["aedat2-davis"] = files.aedat2_davis(events, frame[..., 0].astype(int))
    recordings["aedat3-frame"] = files.aedat3(events, "DAVIS240C") + files.aedat3_frame(frame[0])
    recordings["aedat4-network"] = files.aedat4(events).partition(b"\n")[2]
    recordings["aedat4-stereo"] = files.aedat4(events, events[:9])
    recordings["aedat4-frames"] = copy_as_aedat4(files.bag(events, frames={2000: frame}), "none")
    recordings["aedat4-zstd"] = copy_as_aedat4(files.bag(events, frames={2000: frame}), "zstd")
    recordings["rosbag-frame"] = files.bag(events, frames={2000: frame})
    texts = {
        "clean.csv": recordings.pop("text"),
        "seconds.txt": files.text(events, "{s:.9f} {x} {y} {sign}\n", "128 128\n"),
        "metavision.csv": files.text(events, "{x},{y},{p},{t}\r\n", "%geometry:128,128\r\n"),
        "sheet.csv": files.text(
            events[:9], '"{ms}";{x};{y};{p};\n', "\ufeffRun\n;;\nT (ms);x;y;on\n"
        ),
        "savetxt.txt": files.text(events[:9], "{t:.8e}\t{x}.0\t{y}\tTrue\n", "# t x y p\n"),
    }
    tensors: dict[str, files.Array] = {
        "a.weight": np.ones((2, 3), np.float32),
        "b": np.ones(2, np.float16),
    }
    weights = {"two.safetensors": safetensors.numpy.save(tensors, {"voxels.window": "50ms"})}
    folders = {"recordings": recordings, "text": texts, "weights": weights, "wire": wire(events)}
    folders |= {"labels": labels(), "hdf5": hdf5_recipes(events), "onnx": onnx_models()}
    folders |= {"bags": bags(events), "archives": archives(events), "datagrams": datagrams(events)}
    recordings["aedat4-samples"] = copy_as_aedat4(folders["bags"]["mcap-topics"], "none")
    for folder, seeds in folders.items():
        (HERE / folder).mkdir(exist_ok=True)
        for name, data in seeds.items():
            (HERE / folder / name).write_bytes(data)


def onnx_models() -> dict[str, bytes]:
    seeds = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "net.onnx")
        for case in test_onnx.CASES:
            net = onnx_graphs.Graph(1, 12, 10, 14)
            seeds[case.__name__] = net.save(path, case(net, net.conv(net.x, 12, 12))).read_bytes()
        net = onnx_graphs.Graph(1, 1, 4, 5)
        seeds["recurrent"] = net.save(path, *onnx_graphs.recurrent(net, 1, 4, 5)).read_bytes()
    return seeds


def bags(events: files.Array) -> dict[str, bytes]:
    seeds = {name: encode(events) for name, encode in ros_files.ENCODERS.items()}
    for container in ("rosbag", "mcap"):
        ros = ros_files.messages(1 if container == "rosbag" else 2)
        others = {
            "imu": ros.imu(1100, [1, 2, 3], [4, 5, 6]),
            "image_raw": ros.image(1100, np.ones((2, 4), np.uint8)),
            "camera_info": ros.camera_info(1100, np.ones(5), np.ones(9)),
            "trigger": ros.packet(1100, 1100, "trigger", ros_files.trigger_word(True)),
        }
        entries = [*ros.events(events, "evt3", size=20)]
        entries += [(f"/cam/{name}", 1100, message) for name, message in others.items()]
        seeds[f"{container}-topics"] = ros_files.as_bytes(entries, container)
    return seeds


def archives(events: files.Array) -> dict[str, bytes]:
    seeds = {name: encode(events) for name, encode in files.ARCHIVE_ENCODERS.items()}
    del seeds["hdf5-bzip2"]
    return seeds | {
        "matlab-plain-struct": files.matlab({"a": {"TD": files.by_name(events), "width": 128}}),
        "npz-xy": files.npz({"xy": np.ones((40, 2), "u1"), "t": events["t"], "p": events["p"]}),
        "stored-gzip": files.zipped({"a": gzip.compress(files.dat(events))}, zipfile.ZIP_STORED),
    }


def datagrams(events: files.Array) -> dict[str, bytes]:
    t, x, y, p = files.columns(events)
    layouts = {
        "faery": events.tobytes(),
        "faery32": files.records("<u4,<u2,<u2", t, x, y << 1 | p),
        "aestream": files.records("<u4,<u4", x << 16 | p << 15 | y, t),
    }
    return {
        name: b"\0" + (struct.pack("<H", len(data)) + data) * 2 for name, data in layouts.items()
    }


Frames = list[tuple[int, bytes]]
WIRE_VERSION = 2
CONTROL_VERSION = 3


def packet(kind: int, sequence: int, body: bytes = b"", parts: Frames | None = None) -> Frames:
    """An envelope and what follows it, each with its flags for fuzz_wire.c."""
    parts = parts or []
    frames = [
        (0, struct.pack("<4HQ80s", WIRE_VERSION, kind, len(parts), 0, sequence, body)),
        *parts,
    ]
    return [(flags | (i < len(parts)), frame) for i, (flags, frame) in enumerate(frames)]


def header(count: int) -> bytes:
    return struct.pack("<7q", 0, 9, 0, 1, 0, 0, count)


def edge(kind: int, count: int, parts: list[bytes], height: int = 128) -> Frames:
    """A stream, one message and the end."""
    stream = struct.pack("<9i", kind, 128, 128, 128, height, 1, 1, 1, 0)
    message = packet(2, 1, header(count), [(0, part) for part in parts])
    return packet(1, 0, parts=[(2, stream)]) + message + packet(6, 2)


def reports() -> Frames:
    """All that the two nodes may tell the supervisor."""
    said: list[tuple[int, bytes, bytes]] = [
        (16, b"", b""),
        (18, b"", b"a warning"),
        (21, b"", b"cut.window=1ms"),
        (22, b"", struct.pack("<256s7q2i", b"cut.weight", 1, *[1] * 6, 1, 1) + bytes(4)),
        (26, struct.pack("<2Q", 1, 0), struct.pack("<2Q", 0, 1)),
        (28, b"", b""),
        (27, struct.pack("<q", 3), b""),
        (23, struct.pack("<3q2d", 3, 0, 1, 0.5, 0), struct.pack("<120sd", b"map", 0.5)),
        (24, b"", b""),
        (25, b"", b""),
    ]
    return [
        frame
        for sequence, (kind, body, attached) in enumerate(said)
        for route in (b"n\0", b"n\1")
        for frame in [(1, route), *packet(kind, sequence, body, [(0, attached)])]
    ]


def control(kind: int, body: bytes = b"", offset: int = 0, flags: int = 0) -> Frames:
    return [(1, struct.pack("<HHIQd", CONTROL_VERSION, kind, 0, offset, 0)), (flags, body)]


def wire(events: files.Array) -> dict[str, bytes]:
    """Each begins with the number of its listener in fuzz_wire.c."""
    nodes = {
        "camera": {"type": "simulated_camera", "process": ""},
        "cut": {"type": "window", "process": "far"},
    }
    plan = {"plugins": [], "seed": "0", "nodes": nodes, "taps": []}
    plan |= {"edges": ["camera.events ~> cut.events"], "processes": {"camera": "", "cut": "far"}}
    hello = struct.pack("<64s3i2056x", b"far", 1, 2, 0) + json.dumps(plan).encode()
    calls = [control(1, hello), control(3), control(7), control(8, b"a cause")]
    answers = [
        control(4, offset=8),
        control(5, b"weights"),
        control(6, b"key", flags=4),
        control(2, b"no"),
    ]
    credit = struct.pack("<2q", 1, 1)
    seeds = {
        "events": (0, edge(1, 3, [events[name][:3].tobytes() for name in "txyp"])),
        "tensor": (0, edge(8, 1, [bytes(4 * 128 * 2)], height=2)),
        "claims-gigabytes": (0, edge(1, 1 << 29, [bytes(8)] * 4)),
        "gradient": (1, packet(4, 0, credit) + packet(3, 1, header(1), [(0, bytes(48))])),
        "reports": (2, reports()),
        "training-reports": (5, reports()),
        "hello": (3, [frame for call in calls for frame in [(1, b"caller"), *call]]),
        "welcome": (4, [frame for answer in answers for frame in answer]),
    }
    return {
        name: bytes([listener])
        + b"".join(struct.pack("<BH", flags, len(frame)) + frame for flags, frame in frames)
        for name, (listener, frames) in seeds.items()
    }


def labels() -> dict[str, bytes]:
    """Each begins with the letter of its parser in fuzz_labels.c."""
    voc = (
        "<a><size><width>96</width><height>64</height></size><object><name>cat</name></object></a>"
    )
    box = [("t", "<u8"), *[(name, "<f4") for name in "xywh"], ("class_id", "u1")]
    coco = (
        'c{"images":[{"id":1,"file_name":"a.png","width":64,"height":48}],'
        '"annotations":[{"image_id":1,"category_id":3,"bbox":[4,4,20,9.5],"iscrowd":0,'
        '"segmentation":[[4,4,24,4,9,13]]}],"categories":[{"id":3,"name":"cat"}]}'
    )
    archive = io.BytesIO()
    np.savez(archive, labels=np.ones(2, box))
    return {
        "yolo": f"y0 0.5 0.375 0.5 0.25\n\f{voc}".encode(),
        "yolo-classes": f'y1;0,5;0,5;1;1\r\n\f{voc}\f# Pets\n"cat",\ndog'.encode(),
        "yolo-no-boxes": f"y\f{voc}".encode(),
        "timed-images": b"t# time image\n0.04 images/2.png\n1.png,0.02\n",
        "coco": coco.encode(),
        "names": b"ncat\n traffic light, red\n",
        "gestures": b"gclass,startTime_usec,endTime_usec\n1,5,9007199254740999\n11,6,7.0\n",
        "npz": b"z" + archive.getvalue(),
        "integers": b"i" + files.npy(np.arange(3)),
    }


def hdf5_recipes(events: files.Array) -> dict[str, bytes]:
    """Datasets as fuzz_hdf5.c describes them."""
    types = ["u1", "i1", "<u2", ">i2", "<u4", "<i8", "<f4", "<f8"]

    packings: dict[str, tuple[int, Any]] = {
        "chunks": (0, {}),
        "lzf": (1, {"compression": "lzf"}),
        "blosc": (2, hdf5plugin.Blosc()),
        "lz4": (4, hdf5plugin.LZ4()),
        "bitshuffle": (5 | 2 << 6, hdf5plugin.Bitshuffle()),
        "zstd": (6, hdf5plugin.Zstd()),
        "blosc2": (7, hdf5plugin.Blosc2()),
        "blosc2-delta": (7, hdf5plugin.Blosc2(filters=hdf5plugin.Blosc2.DELTA)),
    }

    def dataset(name: int, array: files.Array, packing: str = "whole") -> bytes:
        sides = sum(side * weight for side, weight in zip(array.shape[1:], (1, 8), strict=False))
        head = [name, [*map(np.dtype, types)].index(array.dtype), len(array), sides]
        if packing == "whole":
            return bytes([*head, 0, 0]) + array.tobytes()
        code, storage = packings[packing]
        chunks = {"chunks": (32, *array.shape[1:])}
        with h5py.File(io.BytesIO(files.hdf5({"a": array}, **chunks, **storage))) as file:
            stored = [file["a"].id.read_direct_chunk((i, 0)[: array.ndim]) for i in (0, 32)]
        parts = (struct.pack("<H", len(part) | skipped << 15) + part for skipped, part in stored)
        return bytes([*head, code, 32]) + b"".join(parts)

    recipes = {
        name: b"".join(dataset(i, events[column], name) for i, column in enumerate("txyp"))
        + dataset(9, np.array([700]))
        for name in ("whole", *packings)
    }
    frames = dataset(7, np.ones((2, 4, 3), "u1")) + dataset(8, np.array([1e-3, 2e-3]))
    ecf = files.ecf_chunk(events, 0)
    return recipes | {
        "frames": dataset(4, files.seconds_table(events), "blosc") + frames,
        "blosc2-tiles": dataset(4, files.seconds_table(events), "blosc2"),
        "ecf": struct.pack("<6BH", 4, 128 + 5, len(events), 0, 3, len(events), len(ecf)) + ecf,
    }


def copy_as_aedat4(recording: bytes, compression: str) -> bytes:
    arguments = ["convert", "-", "copy.aedat4", f"compression={compression}"]
    with tempfile.TemporaryDirectory() as folder:
        Evloom(Path(folder))(*arguments, stdin=recording)
        return (Path(folder) / "copy.aedat4").read_bytes()


if __name__ == "__main__":
    main()
