#!/usr/bin/env python3
"""Turns a Lightning checkpoint of HybridDetection, the authors' code, into evloom's weights.

Only tensors are loaded: no code in the checkpoint runs, and PyTorch is not needed.
"""

import argparse
import os
import pickle
import re
import sys
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save

Array = NDArray[Any]

STORAGES = {"Float": "<f4", "Half": "<f2", "Double": "<f8", "BFloat16": "<u2", "Long": "<i8"}
CLASSES = {2: "car,pedestrian", 3: "pedestrian,two-wheeler,car"}

# Their module, ours, and the names that differ within it.
SNN = {
    "convdown.0.conv": "conv",
    "convdown.0.norm": "norm",
    "convdown.0": "conv",
    "convdown.1": "norm",
    "neuron.w": "leak",
}
BRIDGE = {
    "readout_layer.0": "readout",
    "groupwiseDformConv.0.offset_conv": "offsets",
    "groupwiseDformConv.0": "deform",
    **{f"t_SelfAtten.{name}": name for name in ("query", "key", "value")},
    "conv1x1_1.0": "merge",
    "conv1x1_2.0": "mix",
}
ANN = {"conv.0": "conv", "conv.1": "norm", "conv.conv": "conv", "conv.norm": "norm"}
LSTM = {"conv3x3_dws": "spread", "conv1x1": "gates"}
CSP = {
    "conv1": "main.0",
    **{f"m.{pair}.conv{i}": f"main.{2 * pair + i}" for pair in (0, 1) for i in (1, 2)},
    "conv2": "side",
    "conv3": "join",
}
HEAD = {
    "stems": "stem",
    "cls_convs": "class_tower",
    "reg_convs": "box_tower",
    "reg_preds": "box",
    "obj_preds": "objectness",
    "cls_preds": "classes",
}
MODULES: list[tuple[str, str, dict[str, str]]] = [
    ("backbone.features_01.0", "snn1", SNN),
    ("backbone.features_01.1", "snn2", SNN),
    ("backbone.features_23.0", "snn3", SNN),
    ("backbone.features_23.1", "snn4", SNN),
    ("backbone.accumulate_1", "bridge", BRIDGE),
    ("backbone.ann_features_1.0", "ann1", ANN),
    ("backbone.ann_features_1.1", "ann2", ANN),
    ("backbone.ann_features_2.0", "ann3", ANN),
    ("backbone.ann_features_2.1", "ann4", ANN),
    ("backbone.lstm_1", "lstm1", LSTM),
    ("backbone.lstm_2", "lstm2", LSTM),
    ("fpn.lateral_conv0", "neck.lateral32", {}),
    ("fpn.reduce_conv1", "neck.lateral16", {}),
    ("fpn.bu_conv2", "neck.down8", {}),
    ("fpn.bu_conv1", "neck.down16", {}),
    ("fpn.C3_p4", "neck.mid16", CSP),
    ("fpn.C3_p3", "neck.out8", CSP),
    ("fpn.C3_n3", "neck.out16", CSP),
    ("fpn.C3_n4", "neck.out32", CSP),
    *(
        (f"yolox_head.{theirs}.{level}", f"head.{level}.{ours}", {})
        for theirs, ours in HEAD.items()
        for level in range(3)
    ),
]


class Ignored:
    """Stands for every object but tensors and plain containers."""

    def __init__(self, *_: object, **__: object) -> None:
        pass

    __setstate__ = __setitem__ = __call__ = append = extend = __init__


def rebuild_tensor(
    storage: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> Array:
    """NumPy refuses a view that reaches past its storage."""
    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [s * size for s in strides])


class TensorsOnly(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        names = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        if not names:
            raise ValueError("it has no data.pkl, so torch.save did not write it")
        super().__init__(archive.open(names[0]))
        self.archive, self.folder = archive, names[0].removesuffix("data.pkl")

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name.endswith("Storage"):
            return STORAGES.get(name.removesuffix("Storage"), "u1")
        known = {
            ("collections", "OrderedDict"): OrderedDict,
            ("torch._utils", "_rebuild_tensor_v2"): rebuild_tensor,
        }
        return known.get((module, name), Ignored)

    def persistent_load(self, pid: Any) -> Array:
        _, dtype, key, *_ = pid
        values = np.frombuffer(self.archive.read(f"{self.folder}data/{key}"), dtype)
        if dtype == STORAGES["BFloat16"]:
            return (values.astype("<u4") << 16).view("<f4")
        return values


def load_state(path: Path) -> dict[str, Array]:
    with zipfile.ZipFile(path) as archive:
        checkpoint = TensorsOnly(archive).load()
    state = checkpoint.get("state_dict", checkpoint) if isinstance(checkpoint, dict) else None
    if not isinstance(state, dict):
        raise ValueError("it holds no state_dict")
    return {key: value for key, value in state.items() if isinstance(value, np.ndarray)}


def swap_prefix(name: str, theirs: str, ours: str) -> str | None:
    return ours + name[len(theirs) :] if f"{name}.".startswith(f"{theirs}.") else None


def current_names(state: dict[str, Array]) -> dict[str, Array]:
    """Older checkpoints have other names. Where one has both, the authors use the newer."""
    current = {}
    for key, tensor in state.items():
        newer = re.sub(r"\blstm_3\.", "lstm_1.", key)
        newer = re.sub(r"\b(ann_features_[12])_2\.0\.", r"\1.1.", newer)
        if newer == key or newer not in state:
            current[newer] = tensor
    return current


def our_name(key: str) -> str | None:
    for module, node, inner in MODULES:
        if name := swap_prefix(key.removeprefix("mdl."), module, node):
            swapped = (swap_prefix(name, f"{node}.{a}", f"{node}.{b}") for a, b in inner.items())
            found = next(filter(None, swapped), None) if inner else name
            return found and re.sub(r"\.bn\.", ".norm.", found)
    return None


def convert(state: dict[str, Array], skip_unknown: bool) -> dict[str, Array]:
    names = {key: our_name(key) for key in state if not key.endswith("num_batches_tracked")}
    unknown = [key for key, name in names.items() if not name]
    if unknown and not skip_unknown:
        raise ValueError(
            f"{len(unknown)} tensors are not the hybrid detector's, such as {unknown[0]}; "
            "--skip-unknown leaves them out"
        )
    tensors = {name: np.array(state[key], "<f4", order="C") for key, name in names.items() if name}
    return {name: t.reshape(()) if name.endswith(".leak") else t for name, t in tensors.items()}


def lstms_of(tensors: dict[str, Array]) -> set[str]:
    return {name.split(".")[0] for name in tensors if name.startswith("lstm")}


def choose_lstms(tensors: dict[str, Array], wanted: bool | None) -> dict[str, Array]:
    """A checkpoint may hold LSTMs that its model does not use."""
    complete = len(lstms_of(tensors)) == 2
    if wanted and not complete:
        raise ValueError("it does not have both LSTMs")
    if wanted is None and complete:
        print(
            "warning: the checkpoint's LSTMs are kept. The authors' test scripts leave them out, "
            "and so does --no-lstm; give that for their released checkpoints, or else --lstm",
            file=sys.stderr,
        )
    if complete and wanted is not False:
        return tensors
    if wanted is None and lstms_of(tensors):
        print("the checkpoint has only one of the two LSTMs, which is left out", file=sys.stderr)
    return {name: tensor for name, tensor in tensors.items() if not name.startswith("lstm")}


def published_settings(tensors: dict[str, Array], classes: str | None) -> dict[str, str]:
    """How the authors' code runs a model, where evloom's defaults differ or may."""
    if "head.0.classes.bias" not in tensors:
        raise ValueError("it has no yolox_head.cls_preds.0.bias")
    count = len(tensors["head.0.classes.bias"])
    classes = classes or CLASSES.get(count)
    if not classes or len(classes.split(",")) != count:
        raise ValueError(f"the model has {count} classes; give as many names with --classes")
    # Without LSTMs, the authors score each window on its own.
    memory = "carry" if lstms_of(tensors) else "reset"
    return {
        "head.classes": classes,
        "voxels.halving": "odd",
        **{f"snn{block}.neuron": "per_bin" for block in range(1, 5)},
        **{f"{node}.window": "50ms" for node in ("data", "voxels")},
        **{f"{node}.memory": memory for node in ("data", "voxels")},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path, help="a .ckpt file")
    parser.add_argument("weights", type=Path, help="the .safetensors file to make")
    parser.add_argument("--classes", help="names between commas; Gen1's for two, Gen4's for three")
    parser.add_argument("--skip-unknown", action="store_true", help="leave other tensors out")
    parser.add_argument(
        "--lstm", action=argparse.BooleanOptionalAction, help="whether the model uses its LSTMs"
    )
    arguments = parser.parse_args()
    if arguments.weights.exists():
        sys.exit(f"{arguments.weights} exists; remove it or choose another name")
    try:
        tensors = convert(current_names(load_state(arguments.checkpoint)), arguments.skip_unknown)
        tensors = choose_lstms(tensors, arguments.lstm)
        converted = save(tensors, published_settings(tensors, arguments.classes))
        partial = arguments.weights.with_name(f".{arguments.weights.name}.{os.getpid()}")
        try:
            partial.write_bytes(converted)
            partial.replace(arguments.weights)
        finally:
            partial.unlink(missing_ok=True)
    except (
        OSError,
        ValueError,
        TypeError,
        KeyError,
        zipfile.BadZipFile,
        pickle.PickleError,
    ) as why:
        sys.exit(f"cannot convert {arguments.checkpoint}: {why}")
    print(f"{arguments.weights}: {len(tensors)} tensors", file=sys.stderr)


if __name__ == "__main__":
    main()
