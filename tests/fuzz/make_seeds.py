"""Writes the seeds of the recordings, text, weights and wire fuzzers into the folders beside it."""

import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import safetensors.numpy

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

import recording_files as files
from program import Evloom

HERE = Path(__file__).resolve().parent


def main() -> None:
    events = files.make_events(40)
    frame = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    recordings = {name: encode(events) for name, encode in files.ENCODERS.items()}
    recordings |= {f"ecf-{mode}": b"ECF" + files.ecf_chunk(events, mode) for mode in range(3)}
    recordings["aedat2-davis"] = files.aedat2_davis(events, frame[..., 0].astype(int))
    recordings["aedat3-frame"] = files.aedat3(events, "DAVIS240C") + files.aedat3_frame(frame[0])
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
    wire = {
        "events": edge(1, 3, [events[name][:3].tobytes() for name in "txyp"]),
        "tensor": edge(8, 1, [bytes(4 * 128 * 2)], height=2),
    }
    folders = {"recordings": recordings, "text": texts, "weights": weights, "wire": wire}
    for folder, seeds in folders.items():
        (HERE / folder).mkdir(exist_ok=True)
        for name, data in seeds.items():
            (HERE / folder / name).write_bytes(data)


def edge(kind: int, count: int, parts: list[bytes], height: int = 128) -> bytes:
    """A stream, one message and the end, framed as fuzz_wire.c reads them."""

    def envelope(packet: int, frames: int, sequence: int) -> tuple[int, bytes]:
        return bool(frames), struct.pack("<HHIQ7q24x", 1, packet, frames, sequence, *header)

    header = (0, 9, 0, 1, 0, 0, count)
    stream = struct.pack("<9i", kind, 128, 128, 128, height, 1, 1, 1, 0)
    frames = [envelope(1, 1, 0), (2, stream), envelope(2, len(parts), 1)]
    frames += [(index + 1 < len(parts), part) for index, part in enumerate(parts)]
    frames += [envelope(6, 0, 2)]
    return b"".join(struct.pack("<BH", flags, len(frame)) + frame for flags, frame in frames)


def copy_as_aedat4(recording: bytes, compression: str) -> bytes:
    arguments = ["convert", "-", "copy.aedat4", f"compression={compression}"]
    with tempfile.TemporaryDirectory() as folder:
        Evloom(Path(folder))(*arguments, stdin=recording)
        return (Path(folder) / "copy.aedat4").read_bytes()


if __name__ == "__main__":
    main()
