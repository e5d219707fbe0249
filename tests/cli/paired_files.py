"""Small inputs for grafting: a video, pictures, and a teacher with seeded weights."""

import struct
from pathlib import Path

import numpy as np
from recording_files import Array, make_events, nmnist
from safetensors.numpy import save_file


def drifting(frames: int, width: int, height: int) -> Array:
    """Grey frames of soft blobs that drift to the right."""
    t, y, x = np.mgrid[:frames, :height, :width]
    waves = np.sin((x - 2 * t) / 7 + np.sin(y / 9)) * np.cos(y / 6 + x / 23)
    return np.asarray(130 + 100 * waves, np.uint8)


def write_video(path: Path, frames: Array) -> Path:
    """Losslessly, at 25 frames a second."""
    head = f"YUV4MPEG2 W{frames.shape[2]} H{frames.shape[1]} F25:1 Cmono XCOLORRANGE=FULL\n"
    path.write_bytes(head.encode() + b"".join(b"FRAME\n" + frame.tobytes() for frame in frames))
    return path


def write_picture(path: Path, grey: Array) -> None:
    """A BMP, whose width is a multiple of 4."""
    height, width = grey.shape
    head = struct.pack("<2s3I3IHH24x", b"BM", 0, 0, 54, 40, width, height, 1, 24)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(head + grey[::-1].repeat(3).tobytes())


def write_teacher(folder: Path) -> Path:
    """A detector of two classes, whose front ends at layer 2 and middle at layer 3."""
    rng = np.random.default_rng(0)
    text, weights, inputs = "[net]\nwidth=64\nheight=64\nchannels=3\n", [], 3
    for filters in (8, 8, 16, 16, 16):
        text += f"[convolutional]\nbatch_normalize=1\nfilters={filters}\nsize=3\nstride=2\npad=1\n"
        text += "activation=leaky\n"
        weights += [np.zeros(filters), np.ones(filters), np.zeros(filters), np.ones(filters)]
        weights += [rng.normal(0, 0.6 / np.sqrt(inputs), filters * inputs * 9)]
        inputs = filters
    text += "[convolutional]\nfilters=7\nsize=1\nactivation=linear\n"
    text += "[yolo]\nmask=0\nanchors=30,30\nclasses=2\n"
    weights += [np.array([0, 0, 0, 0, 2, 2, -2]), rng.normal(0, 0.03, 7 * inputs)]
    values = np.concatenate(weights).astype("<f4").tobytes()
    (folder / "teacher.weights").write_bytes(struct.pack("<3iq", 0, 2, 0, 0) + values)
    (folder / "teacher.cfg").write_text(text)
    return folder / "teacher.cfg"


def write_digits(folder: Path, name: str) -> None:
    """A set in N-MNIST's layout, and lenet.safetensors beside it."""
    shapes = {"c1": (6, 1, 5, 5), "c2a": (16, 6, 5, 5), "c2b": (16, 6, 5, 5), "c3": (120, 16, 5, 5)}
    tensors = {}
    for layer, shape in (shapes | {"f4": (84, 120), "f5": (10, 84)}).items():
        tensors[f"{layer}.weight"] = np.full(shape, 0.01, np.float32)
        tensors[f"{layer}.bias"] = np.eye(shape[0], dtype=np.float32)[3]  # so it always says 3
    save_file(tensors, folder / "lenet.safetensors")
    for index, place in enumerate(["Train/3", "Train/5", "Test/3", "Test/3", "Test/3", "Test/5"]):
        write_picture(folder / f"{name}/frames/{place}/{index}.bmp", drifting(1, 28, 28)[0])
        (folder / name / place).mkdir(parents=True, exist_ok=True)
        (folder / f"{name}/{place}/{index}.bin").write_bytes(
            nmnist(make_events(99 + index, size=(34, 34)))
        )
