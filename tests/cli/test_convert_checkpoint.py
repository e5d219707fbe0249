"""tools/convert_checkpoint.py, on a checkpoint laid out as torch.save does."""

import io
import os
import pickle
import re
import subprocess
import sys
import types
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from labelled import Array, write_blocks
from program import ROOT, Evloom
from safetensors import safe_open
from safetensors.numpy import load_file

# Applied in order, these turn our names into the authors'.
RENAMES = [
    (r"^(snn[123])\.(conv|norm)", r"\1.convdown.0.\2"),
    (r"^snn4\.conv", "snn4.convdown.0"),
    (r"^snn4\.norm", "snn4.convdown.1"),
    (r"\.leak$", ".neuron.w"),
    (r"^(ann[13])\.conv", r"\1.conv.0"),
    (r"^(ann[13])\.norm", r"\1.conv.1"),
    (r"^(ann[24])", r"\1.conv"),
    (r"^((neck|head).*)\.norm", r"\1.bn"),
    (r"^head\.(\d)\.(\w+)", r"yolox_head.\2.\1"),
    (r"\.(query|key|value)", r".t_SelfAtten.\1"),
]
WORDS = """snn1 backbone.features_01.0  snn2 backbone.features_01.1  snn3 backbone.features_23.0
    snn4 backbone.features_23.1  bridge backbone.accumulate_1  readout readout_layer.0
    deform groupwiseDformConv.0  offsets groupwiseDformConv.0.offset_conv  merge conv1x1_1.0
    mix conv1x1_2.0  ann1 backbone.ann_features_1.0  ann2 backbone.ann_features_1.1
    ann3 backbone.ann_features_2.0  ann4 backbone.ann_features_2.1  lstm1 backbone.lstm_1
    lstm2 backbone.lstm_2  spread conv3x3_dws  gates conv1x1  neck fpn  lateral32 lateral_conv0
    lateral16 reduce_conv1  down8 bu_conv2  down16 bu_conv1  mid16 C3_p4  out8 C3_p3  out16 C3_n3
    out32 C3_n4  main.0 conv1  main.1 m.0.conv1  main.2 m.0.conv2  main.3 m.1.conv1
    main.4 m.1.conv2  side conv2  join conv3  stem stems  class_tower cls_convs
    box_tower reg_convs  box reg_preds  objectness obj_preds  classes cls_preds"""


def their_name(name: str) -> str:
    words = WORDS.split()
    for pattern, theirs in RENAMES:
        name = re.sub(pattern, theirs, name)
    for ours, theirs in zip(words[::2], words[1::2], strict=True):
        name = re.sub(rf"\b{ours}\b", theirs, name)
    return f"mdl.{name}"


class Call:
    """Pickles as a call of a function."""

    def __init__(self, function: Any, *arguments: object) -> None:
        self.call = function, arguments

    def __reduce__(self) -> Any:
        return self.call


def write_checkpoint(path: Path, state: dict[str, Array], extra: object) -> None:
    storage = type("FloatStorage", (), {"__module__": "torch"})
    rebuild = type("_rebuild_tensor_v2", (), {"__module__": "torch._utils"})

    class Pickler(pickle.Pickler):
        def persistent_id(self, obj: Any) -> Any:
            return ("storage", storage, obj.name, "cpu", 0) if isinstance(obj, Path) else None

    # Column by column and behind one other value, so that strides and offsets matter.
    calls = {
        key: Call(rebuild, Path(key), 1, t.shape, [s // 4 for s in t.copy("F").strides])
        for key, t in state.items()
    }
    with pytest.MonkeyPatch.context() as patch, zipfile.ZipFile(path, "w") as archive:
        for kind in (storage, rebuild):
            patch.setitem(
                sys.modules, kind.__module__, types.SimpleNamespace(**{kind.__name__: kind})
            )
        pickled = io.BytesIO()
        Pickler(pickled, 2).dump({"state_dict": calls, "hyper_parameters": extra})
        archive.writestr("last/data.pkl", pickled.getvalue())
        for key, tensor in state.items():
            archive.writestr(f"last/data/{key}", bytes(4) + tensor.tobytes("F"))


def convert(folder: Path, *flags: str) -> "subprocess.CompletedProcess[str]":
    command = [sys.executable, str(ROOT / "tools/convert_checkpoint.py"), "a.ckpt", "a.safetensors"]
    return subprocess.run(
        [*command, *flags], cwd=folder, capture_output=True, text=True, check=False
    )


def test_every_tensor_comes_back_and_no_code_runs(evloom: Evloom) -> None:
    folder = evloom.folder
    write_blocks(folder / "set", scenes=4)
    evloom("run", ROOT / "graphs/hybrid_train.json", "data=set", "steps=1", "width=8", "depth=0.67")
    ours = load_file(folder / "hybrid.safetensors")
    theirs = {their_name(name): tensor for name, tensor in ours.items()}
    theirs["mdl.fpn.bu_conv1.bn.num_batches_tracked"] = theirs["mdl.other"] = np.zeros(1, "<f4")
    older = {
        re.sub(r"(ann_features_\d)\.1", r"\1_2.0", name).replace("lstm_1", "lstm_3"): tensor
        for name, tensor in theirs.items()
    }
    older["mdl.backbone.lstm_1.conv1x1.bias"] = ours["lstm1.gates.bias"]
    older["mdl.backbone.lstm_3.conv1x1.bias"] = np.zeros(3, "<f4")
    write_checkpoint(folder / "a.ckpt", older, Call(os.mkdir, str(folder / "ran")))

    assert "such as mdl.other" in convert(folder).stderr
    assert "--no-lstm" in convert(folder, "--skip-unknown").stderr
    assert "exists" in convert(folder, "--skip-unknown").stderr
    assert not (folder / "ran").exists()
    converted = load_file(folder / "a.safetensors")
    assert converted.keys() == ours.keys()
    assert all(np.array_equal(converted[name], ours[name]) for name in ours)
    with safe_open(folder / "a.safetensors", "np") as file:
        assert (file.metadata()["snn3.neuron"], file.metadata()["voxels.halving"]) == (
            "per_bin",
            "odd",
        )
    scored = evloom("run", ROOT / "graphs/hybrid_eval.json", "data=set", "weights=a.safetensors")
    assert "ap50/pedestrian" in scored.stderr

    (folder / "a.safetensors").unlink()
    assert "warning" not in convert(folder, "--skip-unknown", "--no-lstm").stderr
    with safe_open(folder / "a.safetensors", "np") as file:
        assert set(file.keys()) == {name for name in ours if "lstm" not in name}
        assert file.metadata()["voxels.memory"] == "reset"
    evloom("run", "hybrid_eval", "data=set", "weights=a.safetensors")
