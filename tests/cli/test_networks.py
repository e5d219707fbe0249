"""Described networks against PyTorch's results, their parts and roles, and what they refuse."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import seeded_networks as seeded
from PIL import Image
from program import ROOT, Evloom, build_plugin
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

ORACLE = load_file(seeded.VALUES)
with safe_open(seeded.VALUES, "numpy") as stored:
    SHAPES = {name: json.loads(text) for name, text in stored.metadata().items()}
STEP = {"steps": 1, "optimiser": "sgd", "rate": 1, "output": "out.safetensors", "overwrite": True}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory: pytest.TempPathFactory) -> list[str]:
    path = tmp_path_factory.mktemp("networks") / "probes.so"
    return ["--plugin", str(build_plugin(path, ROOT / "tests/plugins/network_probes.c"))]


@pytest.fixture
def teacher(tmp_path: Path) -> Path:
    seeded.write_darknet(tmp_path / "net.weights", SHAPES["every_layer"])
    return Path(shutil.copy(seeded.EVERY_LAYER, tmp_path / "net.cfg"))


def source(size: str, batch: int = 1, **options: Any) -> dict[str, Any]:
    return {"type": "seeded_batches", "size": size, "batch": batch, **options}


def network(model: object = "net.cfg", **options: Any) -> dict[str, Any]:
    return {"type": "network", "model": str(model), **options}


def chain(evloom: Evloom, nodes: dict[str, Any], **more: Any) -> Path:
    return evloom.graph({"nodes": nodes, "edges": [" -> ".join(nodes)], **more})


def tapped(evloom: Evloom, graph: Path, ports: list[str], *arguments: str) -> list[seeded.Array]:
    taps = [word for port in ports for word in ("--tap", f"{port}={port}.npy")]
    evloom("run", graph, *taps, *arguments)
    return [np.load(evloom.folder / f"{port}.npy") for port in ports]


def assert_close(actual: seeded.Array, expected: seeded.Array, share: float = 1e-4) -> None:
    actual = seeded.thinned(actual, expected.size)
    assert np.abs(actual - expected.ravel()).max() <= share * np.abs(expected).max()


def assert_step(evloom: Evloom, name: str, node: str, share: float) -> None:
    """Each tensor must have moved as PyTorch's did."""
    after = load_file(evloom.folder / "out.safetensors")
    prefix = node and f"{node}."
    assert set(after) == {prefix + key for key in SHAPES[name]}
    moved = seeded.changes(
        seeded.tensors(SHAPES[name]), {key: after[prefix + key] for key in SHAPES[name]}
    )
    for key, ours, theirs in zip(SHAPES[name], moved, ORACLE[f"{name}.changes"], strict=True):
        assert np.linalg.norm(ours - theirs) <= share * np.linalg.norm(theirs) + 1e-6, key


def save_start(evloom: Evloom, name: str, node: str) -> None:
    start = {f"{node}.{key}": value for key, value in seeded.tensors(SHAPES[name]).items()}
    save_file(start, evloom.folder / "start.safetensors")


@pytest.mark.usefixtures("isa", "teacher")
def test_every_darknet_layer_matches_pytorch(evloom: Evloom, plugin: list[str]) -> None:
    graph = chain(evloom, {"in": source("64x48", 2), "net": network()})
    last, first = tapped(evloom, graph, ["net.features", "net.kept1"], *plugin)
    assert_close(first, ORACLE["every_layer.14"])
    assert_close(last, ORACLE["every_layer.19"])


@pytest.mark.usefixtures("teacher")
def test_every_cut_passes_on_what_is_needed(evloom: Evloom, plugin: list[str]) -> None:
    parts = {"a": network(until="front", cut="1"), "b": network(until="middle"), "c": network()}
    graph = chain(evloom, {"in": source("64x48", 2), **parts})
    for cut in range(2, 19):
        last, first = tapped(evloom, graph, ["c.features", "c.kept1"], f"b.cut={cut}", *plugin)
        assert_close(first, ORACLE["every_layer.14"])
        assert_close(last, ORACLE["every_layer.19"])


@pytest.mark.usefixtures("teacher")
def test_boxes_of_a_padded_input_match_pytorch(evloom: Evloom, plugin: list[str]) -> None:
    decode = {"type": "darknet_boxes", "model": "net.cfg", "confidence": 0.3}
    save = {"type": "box_writer", "path": "-"}
    graph = chain(evloom, {"in": source("50x35"), "net": network(), "boxes": decode, "save": save})
    boxes = json.loads(evloom("run", graph, *plugin).stdout)["boxes"]
    rows = [
        [b["x"], b["y"], b["x"] + b["w"], b["y"] + b["h"], b["score"], b["class"]] for b in boxes
    ]
    assert len(rows) > 10
    np.testing.assert_allclose(
        sorted(rows), sorted(ORACLE["every_layer.boxes"].tolist()), atol=0.01
    )


def test_yolov3_matches_pytorch(evloom: Evloom, plugin: list[str], shared_data: Path) -> None:
    weights = evloom.folder / "random.weights"
    seeded.write_darknet(weights, SHAPES["yolov3"], minor=1)
    net = network(shared_data / "models/yolov3.cfg", pretrained=str(weights))
    graph = chain(evloom, {"in": source("192x160", 2), "net": net})
    heads = tapped(evloom, graph, ["net.kept1", "net.kept2", "net.features"], *plugin)
    weights.unlink()
    for head, layer in zip(heads, (82, 94, 106), strict=True):
        assert_close(head, ORACLE[f"yolov3.{layer}"])


def grafting(evloom: Evloom, **more: Any) -> Path:
    nodes = {
        "in": source("64x48", 3, second=5),
        "front": network(until="front", cut="6"),
        "middle": network(until="middle", cut="18"),
        "graft": network(until="front", cut="6", role="graft"),
        "again": network(until="middle", cut="18"),
        "near": {"type": "squared_error"},
        "far": {"type": "squared_error"},
    }
    edges = ["in -> front -> middle", "in.second -> graft.features", "graft -> again -> far"]
    edges += ["graft -> near", "front.features -> near.target", "middle.features -> far.target"]
    return evloom.graph({"nodes": nodes, "edges": edges, "train": STEP, **more})


@pytest.mark.usefixtures("isa", "teacher")
def test_a_grafting_step_matches_pytorch(evloom: Evloom, plugin: list[str]) -> None:
    save_start(evloom, "graft", "graft")
    graph = grafting(evloom, weights="start.safetensors")
    evloom("run", graph, "--threads", 1, *plugin)
    assert_step(evloom, "graft", "graft", 1e-3)
    alone = (evloom.folder / "out.safetensors").read_bytes()
    evloom("run", graph, "--threads", 3, "--place", "processes", *plugin)
    assert (evloom.folder / "out.safetensors").read_bytes() == alone


@pytest.mark.usefixtures("teacher")
@pytest.mark.parametrize("option", ["start=copy", "start=random", "wider=2"])
def test_a_graft_starts_as_asked_and_runs_untold(
    evloom: Evloom, plugin: list[str], option: str
) -> None:
    evloom("run", grafting(evloom), f"graft.{option}", "train.rate=1e-9", *plugin)
    after = load_file(evloom.folder / "out.safetensors")
    wider = 2 if option == "wider=2" else 1
    assert after["graft.layers.0.conv.weight"].shape == (16 * wider, 5, 3, 3)
    assert after["graft.layers.2.conv.weight"].shape == (40 * wider, 1, 3, 3)
    np.testing.assert_allclose(after["graft.layers.0.norm.weight"], 1, atol=1e-6)
    taught = seeded.tensor("layers.4.norm.weight", [32]) if option == "start=copy" else 1
    np.testing.assert_allclose(after["graft.layers.4.norm.weight"], taught, atol=1e-6)

    nodes = {"in": source("64x48", channels=5), "graft": network(role="graft", until="front")}
    graph = chain(evloom, {**nodes, "rest": network()}, weights="out.safetensors")
    features, last = tapped(evloom, graph, ["graft", "rest"], *plugin)
    assert (features.shape[-3:], last.shape[-3:]) == ((32, 12, 16), (7, 12, 16))


def test_resnet34_logits_and_gradients_match_pytorch(evloom: Evloom, plugin: list[str]) -> None:
    save_start(evloom, "resnet34", "net")
    images = source("64x64", 2, channels=18, second=5, flat=True)
    nodes = {"in": images, "net": network("resnet34", role="train")}
    graph = chain(evloom, nodes, weights="start.safetensors")
    assert_close(tapped(evloom, graph, ["net"], *plugin)[0], ORACLE["resnet34.logits"])
    nodes["loss"] = {"type": "squared_error"}
    # With one target for both samples, the batch norms would cancel nearly all of the gradient.
    edges = ["in -> net -> loss", "in.second -> loss.target"]
    graph = {"nodes": nodes, "edges": edges, "weights": "start.safetensors", "train": STEP}
    evloom("run", evloom.graph(graph), *plugin)
    assert_step(evloom, "resnet34", "net", 1e-3)


def test_the_whole_classifier_matches_pytorch(evloom: Evloom) -> None:
    """EST, crop, resize, ResNet34 and cross-entropy, from the oracle's state_dict as it is."""
    for key in (0, 1):
        (evloom.folder / f"data/test/{key}").mkdir(parents=True)
        rows = seeded.sample(key)
        np.savetxt(
            evloom.folder / f"data/test/{key}/a.csv", rows, "%d", ",", "\n", "t,x,y,p", "", ""
        )
    (evloom.folder / "data/train").symlink_to("test")
    start = seeded.tensors(SHAPES["classifier"])
    save_file(start, evloom.folder / "start.safetensors")
    given = ["data=data", "weights=start.safetensors", "model=resnet34"]
    logits = tapped(evloom, ROOT / "graphs/classify_eval.json", ["resnet"], *given)[0]
    assert_close(logits, ORACLE["classifier.logits"])
    given += ["steps=1", "batch=2", "rate=1", "warmup=0", "validate=0", "train.optimiser=sgd"]
    given += ["output=out.safetensors", "--stats", "stats.json"]
    evloom("run", ROOT / "graphs/classify_train.json", *given)
    loss = json.loads((evloom.folder / "stats.json").read_text())["metrics"]["loss"]
    assert loss == pytest.approx(ORACLE["classifier.loss"][0], 1e-4)
    assert_step(evloom, "classifier", "", 1e-3)


def test_timm_resnet18_gives_pytorchs_logits_on_a_photo(evloom: Evloom) -> None:
    try:
        weights = seeded.timm_resnet18()
    except OSError as cause:
        pytest.skip(f"timm/resnet18.a1_in1k cannot be downloaded: {cause}")
    Image.fromarray(seeded.photo()).save(evloom.folder / "cat.png")
    nodes = {"in": {"type": "frame_reader", "path": "cat.png"}}
    nodes["pixels"] = {"type": "frame_tensor", "model": "resnet18"}
    nodes["net"] = network("resnet18", pretrained=weights)
    graph = evloom.graph({"nodes": nodes, "edges": ["in -> pixels -> net.features"]})
    logits = tapped(evloom, graph, ["net"])[0]
    assert_close(logits, ORACLE["resnet18.logits"])
    assert logits.argmax() in range(281, 286)  # ImageNet's house cats


def test_a_classifier_starts_from_other_inputs_and_classes(
    evloom: Evloom, plugin: list[str]
) -> None:
    nodes = {"in": source("32x32", 2), "net": network("small", role="train", classes="a,b,c")}
    nodes["loss"] = {"type": "squared_error"}
    evloom("run", chain(evloom, nodes, train=STEP), *plugin)
    first = {k[4:]: v for k, v in load_file(evloom.folder / "out.safetensors").items()}
    save_file(first, evloom.folder / "first.safetensors")
    settings = ["net.pretrained=first.safetensors", "in.channels=7", "net.classes=x,y"]
    evloom("run", "graph.json", *settings, "train.rate=1e-9", *plugin)
    second = load_file(evloom.folder / "out.safetensors")
    assert (second["net.conv1.weight"].shape[1], second["net.fc.bias"].shape) == (7, (2,))
    for name in ("bn1.weight", "conv3.weight"):
        np.testing.assert_allclose(second[f"net.{name}"], first[name], atol=1e-6)

    untold = {"in": source("32x32", channels=7), "net": {"type": "network", "role": "train"}}
    graph = chain(evloom, untold, weights="out.safetensors")
    assert tapped(evloom, graph, ["net"], *plugin)[0].size == 2


def test_yolo_fastest_gives_the_reference_features(evloom: Evloom, shared_data: Path) -> None:
    golden = load_file(shared_data / "golden/nga/nga.safetensors")
    model = shared_data / "models/yolo-fastest-1.1-xl.cfg"
    nodes = {
        "in": {"type": "frame_reader", "path": str(shared_data / "images/dog-320.png")},
        "pixels": {"type": "frame_tensor"},
        "a": network(model, until="front", cut="80"),
        "b": network(model, until="middle", cut="108"),
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["in -> pixels -> a.features", "a -> b"]})
    for actual, name in zip(
        tapped(evloom, graph, ["a", "b"]), ["yolo.80", "yolo.108"], strict=True
    ):
        assert_close(actual, golden[name])


def test_lenet_gives_the_reference_logits(evloom: Evloom, shared_data: Path) -> None:
    archive = shared_data / "datasets/n-mnist-small/n-mnist-small.tar.zst"
    digit = subprocess.check_output(["tar", "-xOf", archive, "--wildcards", "*Test/7/00001.png"])
    padding = ["-vf", "format=rgb24,pad=32:32:2:2", str(evloom.folder / "digit.png")]
    subprocess.run(["ffmpeg", "-v", "error", "-i", "-", *padding], input=digit, check=True)
    weights = str(shared_data / "models/lenet.safetensors")
    nodes = {
        "in": {"type": "frame_reader", "path": "digit.png"},
        "pixels": {"type": "frame_tensor", "model": "lenet"},
        "a": network("lenet", pretrained=weights, until="front"),
        "b": network("lenet", pretrained=weights),
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["in -> pixels -> a.features", "a -> b"]})
    golden = load_file(shared_data / "golden/nga/nga.safetensors")
    for actual, name in zip(tapped(evloom, graph, ["a", "b"]), ["h", "logits"], strict=True):
        assert_close(actual, golden[f"lenet.{name}"])


def test_the_good_cuts_are_the_papers(evloom: Evloom, shared_data: Path) -> None:
    for name, cuts in {"yolo-fastest-1.1-xl": ["57", "80"], "yolov3": ["36", "61"]}.items():
        rows = evloom("layers", shared_data / f"models/{name}.cfg").stdout.splitlines()
        assert [row.split()[0] for row in rows if "front" in row or "middle" in row] == cuts


def test_layers_lists_the_valid_cuts(evloom: Evloom, teacher: Path) -> None:
    rows = [row.split() for row in evloom("layers", teacher).stdout.splitlines()[1:]]
    assert [int(row[0]) for row in rows if row[4] in ("valid", "front")] == [0, 1, 2, 3, 6]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (
            "[dropout]",
            "[dropuot]",
            'net.cfg:41: layer 5, [dropuot]: this type of layer is unknown; did you mean "dropout"',
        ),
        ("filters=16", "filters=18", "net.weights does not fit net.cfg"),
        ("filters=16", "filters=99999999999", "filters must be a whole number from 1 to 16384"),
        ("filters=16", "filters=many", "filters=many is not made of numbers"),
        ("filters=16", "filters=16\ndilation=2", "dilation=2 is not supported"),
        ("stride=4", "strid=4", "the key strid is unknown; did you mean stride?"),
        ("filters=16", "filters", "expected KEY=VALUE"),
        ("activation=mish", "activation=stair", '"stair" is unknown'),
        ("from=-3", "from=9", "from must be a whole number from -6 to 5"),
        ("from=-3", "from=1", "cannot add features of 32x24 to features of 16x12"),
        ("groups=4\n", "groups=5\n", "5 groups do not divide"),
        ("mask=0", "mask=3", "mask must be a whole number from 0 to 2"),
        ("filters=7", "filters=8", "need 7 channels, and it gets 8"),
        ("stride=4", "stride=2", "layer 17: cannot join features of 8x6x24 with features"),
        ("[dropout]", "[dropout]\n" * 4100, "at most 4096 layers"),
        ("[net]", "[convolutional]", "the first section must be [net]"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_cfg_is_named(
    evloom: Evloom, plugin: list[str], teacher: Path, old: str, new: str, words: str
) -> None:
    teacher.write_text(teacher.read_text().replace(old, new))
    graph = chain(evloom, {"in": source("64x48"), "net": network()})
    assert words in evloom("check", graph, *plugin, status=1).stderr


def test_a_cfg_reads_as_people_save_it(evloom: Evloom, teacher: Path) -> None:
    clean, text = evloom("layers", teacher).stdout, teacher.read_text()
    for variant in (
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "\r").rstrip(),
        text.upper().replace("=", " =\t"),
        text.replace("filters=16", "filters=16 # a note\nfilters=99\n; another"),
    ):
        teacher.write_bytes(variant.encode())
        assert evloom("layers", teacher).stdout == clean
    teacher.write_bytes(text.encode("utf-16"))
    assert "save it as UTF-8" in evloom("layers", teacher, status=1).stderr


@pytest.mark.parametrize(
    ("layer", "words"),
    [
        ({"type": "max_pol"}, 'did you mean "max_pool"'),
        ({"type": "max_pool", "size": 2, "strid": 1}, 'did you mean "stride"'),
        ({"type": "max_pool", "size": 1e9}, '"size" must be a whole number from 1 to 31'),
        ({"type": "add", "from": ["a", "b"]}, 'no earlier layer is named "b"'),
        ({"type": "join", "name": "a"}, 'two layers are named "a"'),
        ({"type": "residual", "name": "b", "channels": 16384}, "at most 536870912 weights"),
        ([], '"type" must be a text'),
    ],
)
def test_a_faulty_description_is_named(evloom: Evloom, layer: Any, words: str) -> None:
    first = {"type": "convolution", "name": "a", "channels": 4, "size": 3}
    whole = {"width": 8, "height": 8, "channels": 1, "layers": [first, layer]}
    stderr = evloom("layers", evloom.graph(whole, "net.json"), status=1).stderr
    assert words in stderr
    assert "net.json:" in stderr


@pytest.mark.usefixtures("teacher")
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("net.until=front net.cut=5", "later layers read layer 3; the nearest valid cut is 6"),
        ("net.until=front net.cut=99", "the nearest valid cut is 6"),
        ("net.cut=3", "a cut needs until=front"),
        ("net.wider=2", "only a graft can be wider"),
        ("in.channels=5", "takes 3 channels, and its input has 5"),
        ("net.model=resnet18", "give `pretrained`"),
        ("net.model=resnet81", 'did you mean "resnet18"'),
        ("net.model=lenet net.role=train in.size=8x8", "a filter of 5x5 does not fit"),
        ("net.pretrained=absent.weights", "cannot read absent.weights"),
    ],
)
def test_a_wrong_use_is_named(evloom: Evloom, plugin: list[str], settings: str, words: str) -> None:
    graph = chain(evloom, {"in": source("64x48"), "net": network()})
    assert words in evloom("check", graph, *settings.split(), *plugin, status=1).stderr
