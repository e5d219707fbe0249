"""Fine-tuning a described detector, scoring it, and grafting a spiking front onto it."""

import json

import numpy as np
import onnx
import onnx_graphs
import pytest
from coco_files import write_album
from labelled import write_blocks
from paired_files import write_teacher
from program import ROOT
from safetensors.numpy import load_file

SHIPPED = load_file(ROOT / "models/detect_dense.safetensors")
HEAD = "rest.s16.head"


def run(evloom, graph, *settings):
    """The run's metrics."""
    evloom("run", graph, *settings, "--stats", "stats.json")
    return json.loads((evloom.folder / "stats.json").read_text())["metrics"]


def unchanged_start(evloom, *settings):
    """The weights of a training that learns nothing."""
    quick = ["steps=1", "batch=2", "rate=0", "data.validation=1", "overwrite=true"]
    run(evloom, "detect_train", *settings, *quick)
    return load_file(evloom.folder / "detector.safetensors")


def rows(tensor, classes):
    """As [anchor, 5 + class, ...]."""
    return tensor.reshape(-1, 5 + classes, *tensor.shape[1:])


def test_a_darknet_detector_learns_labelled_recordings(evloom):
    write_blocks(evloom.folder / "set")
    (evloom.folder / "set/classes.txt").write_text("wide\ntall\n")
    teacher = write_teacher(evloom.folder)
    settings = ["data=set", f"network={teacher}", "rate=2e-2", "warmup=10", "zoom=0.5"]
    run(evloom, "detect_train", *settings, "steps=250", "precision=float32")
    scores = run(evloom, "detect_eval", "data=set", "weights=detector.safetensors", "report=r.html")
    assert scores["ap50/wide"] > 0.7 and scores["ap50/tall"] > 0.7
    assert "Sample detections" in (evloom.folder / "r.html").read_text()
    found = evloom(
        "detect", "set/test/c_td.dat", "-", "weights=detector.safetensors", "track=false"
    )
    lines = [json.loads(line) for line in found.stdout.splitlines()]
    assert {box["name"] for line in lines for box in line["boxes"]} == {"wide", "tall"}


def write_onnx(evloom, family, *sizes):
    net = onnx_graphs.Graph(1, 3, 96, 96)
    names = {"names": "{0: 'tall', 1: 'round', 2: 'flat'}"}
    return net.save(evloom.folder / "net.onnx", family(net, 3, *sizes), metadata=names)


def test_yolox_from_onnx_learns_other_classes(evloom):
    write_blocks(evloom.folder / "set")
    (evloom.folder / "set/classes.txt").write_text("wide\ntall\n")
    settings = ["data=set", f"network={write_onnx(evloom, onnx_graphs.yolox)}", "zoom=0.25"]
    run(
        evloom,
        "detect_train",
        *settings,
        "steps=400",
        "rate=5e-3",
        "warmup=30",
        "precision=float32",
    )
    scores = run(evloom, "detect_eval", "data=set", "weights=detector.safetensors")
    assert scores["ap50"] > 0.3  # its finest head sees less than a whole box
    raw = ["weights=detector.safetensors", "track=false", "confidence=0.1"]
    found = evloom("detect", "set/test/c_td.dat", "-", *raw).stdout
    assert '"wide"' in found and '"tall"' in found


def test_yolox_keeps_its_first_layer_and_named_classes(evloom):
    write_blocks(evloom.folder / "set", scenes=3)
    model = write_onnx(evloom, onnx_graphs.yolox)
    given = [onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(model).graph.initializer]
    start = unchanged_start(evloom, "data=set", f"network={model}", "classes=wide,tall")
    (first,) = (tensor for tensor in given if tensor.shape == (16, 12, 3, 3))
    merged = 255 * first.reshape(16, 4, 3, 3, 3).sum(2)
    np.testing.assert_allclose(start["front.layers.0.weight"], merged, atol=1e-5)
    ours = [tensor for tensor in start.values() if tensor.shape == (2, 16, 1, 1)]
    assert len(ours) == 3 and not any(tensor[0].any() for tensor in ours)
    theirs = {tensor[0].tobytes() for tensor in given if tensor.shape == (3, 16, 1, 1)}
    assert {tensor[1].tobytes() for tensor in ours} == theirs


def test_a_detector_that_decodes_its_own_boxes_is_refused(evloom):
    write_blocks(evloom.folder / "set", scenes=3)
    model = write_onnx(evloom, onnx_graphs.yolov8, 96, 96)
    told = evloom("check", "detect_train", "data=set", f"network={model}", status=1).stderr
    assert "decodes its own boxes" in told


def test_a_pretrained_detector_keeps_its_first_layer_and_named_classes(evloom):
    write_blocks(evloom.folder / "set", scenes=3)
    teacher = write_teacher(evloom.folder)
    teacher.with_suffix(".names").write_text("tall\nround\n")
    values = np.fromfile(teacher.with_suffix(".weights"), "<f4", offset=20)
    start = unchanged_start(evloom, "data=set", f"network={teacher}", "classes=wide,tall,thin")
    first = values[32 : 32 + 8 * 27].reshape(8, 3, 3, 3)
    np.testing.assert_allclose(start["front.layers.0.conv.weight"][:, 0], first.sum(1), atol=1e-6)
    last, weight = values[-7 * 16 :].reshape(7, 16), start["rest.layers.5.conv.weight"][..., 0, 0]
    assert (weight[[0, 1, 2, 3, 4, 6]] == last[:6]).all() and not weight[[5, 7]].any()


@pytest.mark.parametrize(
    ("classes", "known"), [("vehicle,person", [1, 0]), ("dog,cat,person", [None, None, 0])]
)
def test_fine_tuning_keeps_what_the_shipped_model_knows(evloom, classes, known):
    write_blocks(evloom.folder / "set", scenes=3)
    start = unchanged_start(evloom, "data=set", f"classes={classes}")
    assert start.keys() == SHIPPED.keys()
    assert (start["front.stem.conv.weight"] == SHIPPED["front.stem.conv.weight"]).all()
    for tensor in (f"{HEAD}.weight", f"{HEAD}.bias"):
        mine, theirs = rows(start[tensor], len(known)), rows(SHIPPED[tensor], 2)
        assert (mine[:, :5] == theirs[:, :5]).all()
        for row, source in enumerate(known):
            assert (mine[:, 5 + row] == (0 if source is None else theirs[:, 5 + source])).all()


def test_a_detector_without_values_starts_with_few_boxes(evloom):
    write_blocks(evloom.folder / "set", scenes=3)
    start = unchanged_start(evloom, "data=set", "network=yolo_fastest")
    np.testing.assert_allclose(1 / (1 + np.exp(-rows(start[f"{HEAD}.bias"], 2)[:, 4])), 0.01, 1e-5)


def test_the_built_in_description_is_yolo_fastest(evloom, shared_data):
    base = shared_data / "models/yolo-fastest-1.1-xl"
    outputs = []
    for model in (f"{base}.cfg", "yolo_fastest"):
        settings = [f"{node}.pretrained={base}.weights" for node in ("front", "rest")]
        settings += [f"input={shared_data}/images/dog-320.png", f"model={model}"]
        taps = ["--tap", "rest.features=fine.npy", "--tap", "rest.kept1=coarse.npy"]
        evloom("run", "darknet_detect", *settings, *taps)
        outputs.append([np.load(evloom.folder / f"{name}.npy") for name in ("fine", "coarse")])
    for darknet, ours in zip(*outputs, strict=True):
        np.testing.assert_allclose(ours, darknet, atol=1e-4)


def test_a_resumed_training_on_photos_equals_an_unbroken_one(evloom):
    write_album(evloom.folder / "set")
    settings = ["data=set", "sensor=64x64", "batch=2", "data.validation=2", "classes=disc"]
    settings += ["train.schedule=constant", "train.best=", "warmup=0"]
    run(evloom, "detect_train", *settings, "steps=4", "output=whole.safetensors")
    run(evloom, "detect_train", *settings, "steps=2")
    run(evloom, "detect_train", *settings, "steps=4", "resume=true")
    whole, resumed = (load_file(evloom.folder / f"{n}.safetensors") for n in ("whole", "detector"))
    assert all((whole[name] == resumed[name]).all() for name in whole)
    assert (whole["front.stem.conv.weight"] != SHIPPED["front.stem.conv.weight"]).any()


def test_a_spiking_front_is_grafted_and_then_fine_tuned(evloom):
    write_blocks(evloom.folder / "set", scenes=2)
    data = ["data=set", "classes=person,vehicle", "batch=2"]
    run(evloom, "detect_graft", *data, "rescale.zoom=0.5", "steps=40")
    log = np.genfromtxt(evloom.folder / "spiking_front.safetensors.log.csv", delimiter=",")
    assert log[-5:, 1].mean() < 0.6 * log[1:6, 1].mean()
    graft = load_file(evloom.folder / "spiking_front.safetensors")
    settings = [
        "weights=spiking_front.safetensors",
        "network=yolo_fastest",
        "pretrained=detect_dense",
    ]
    start = unchanged_start(evloom, *data[:2], "model=spiking", *settings)
    for name in ("snn1.conv.weight", "joint.projection.weight"):
        assert (start[name] == graft[name]).all()
    for name in ("rest.neck.conv.weight", f"{HEAD}.weight"):
        assert (start[name] == SHIPPED[name]).all()
