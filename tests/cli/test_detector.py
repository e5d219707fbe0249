"""The detector's graph against the PyTorch oracle, and on input that is not as it should be."""

import json

import numpy as np
import pytest
from detector_files import (
    DETECT,
    ORACLE,
    WINDOW_US,
    assert_close,
    in_a_row,
    read_boxes,
    write_dat,
)
from safetensors.numpy import load_file, save_file

VARIANTS = json.loads((ORACLE / "variants.json").read_text())
VALUES = load_file(ORACLE / "values.safetensors")
WINDOWS = [VALUES["events.0.0"], VALUES["events.0.1"]]
PORTS = {"head.0": "head.s8", "head.1": "head.s16", "head.2": "head.s32"}
PORTS |= {f"neck.{stride}": f"neck.s{stride}" for stride in (8, 16, 32)}
PORTS |= {"lstm1.hidden": "lstm1", "lstm2.hidden": "lstm2", "counts": "voxels"}
UNUSED = {
    "no_attention": ("bridge.query", "bridge.key", "bridge.value"),
    "plain_convolution": ("bridge.offsets",),
    "no_bridge": ("bridge.",),
    "no_lstm": ("lstm",),
}


def weights_of(variant="paper"):
    """Only the tensors that this variant has."""
    return {
        name: value
        for name, value in load_file(ORACLE / "weights.safetensors").items()
        if not name.startswith(UNUSED.get(variant, ()))
        and (variant == "deep_neck" or not (".main.3." in name or ".main.4." in name))
    }


def detect(evloom, *arguments, events=None, size=(96, 64), weights=None, **options):
    write_dat(evloom.folder / "in.dat", in_a_row(WINDOWS) if events is None else events, *size)
    save_file(weights or weights_of(), evloom.folder / "w.safetensors")
    return evloom("run", DETECT, "input=in.dat", "weights=w.safetensors", *arguments, **options)


def taps(nodes):
    return [word for node in nodes for word in ("--tap", f"{PORTS.get(node, node)}={node}.npy")]


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_matches_the_oracle(evloom, isa, variant):
    """The neck's depth and the absence of LSTMs are not told: they follow from the tensors."""
    expected = {
        name.removeprefix(f"{variant}."): value
        for name, value in VALUES.items()
        if name.startswith(f"{variant}.") and ".grad." not in name and ".loss" not in name
    }
    told = [f"{k}={v}" for k, v in VARIANTS[variant].items() if k in ("bridge", "neuron")]
    detect(evloom, *told, *taps(expected), weights=weights_of(variant))
    for node, value in expected.items():
        actual = np.load(evloom.folder / f"{node}.npy")
        if node.startswith("snn"):
            assert np.array_equal(np.packbits(actual), value), node
        else:
            assert_close(actual, value, 1e-4, node)


def test_every_node_matches_the_golden_values(evloom, isa, shared_data):
    golden = load_file(shared_data / "golden/hybrid/inference.safetensors")
    weights = load_file(shared_data / "golden/hybrid/weights.safetensors")
    events = in_a_row([golden["w0.events"], golden["w1.events"]])
    nodes = [*PORTS, "bridge", *(f"{kind}{i}" for kind in ("snn", "ann") for i in range(1, 5))]
    detect(evloom, *taps(nodes), events=events, weights=weights)
    for node in nodes:
        expected = np.stack([golden[f"w0.{node}"], golden[f"w1.{node}"]])
        share = 0 if expected.dtype == np.uint8 else 1e-4
        assert_close(np.load(evloom.folder / f"{node}.npy"), expected, share, node)

    for window, (_, boxes) in enumerate(read_boxes(evloom.folder / "boxes.jsonl")):
        x1, y1, x2, y2, objectness, probability, kind = golden[f"w{window}.detections"].T
        expected = np.stack([x1, y1, x2 - x1, y2 - y1, kind, objectness * probability], 1)
        assert len(boxes) == len(expected)
        assert np.abs(boxes[:, None] - expected).max(2).min(0).max() < 0.02

    detect(evloom, "neuron=per_bin", *taps(["snn4"]), events=events, weights=weights)
    expected = np.stack([golden["per_bin.w0.snn4"], golden["per_bin.w1.snn4"]])
    assert np.array_equal(np.load(evloom.folder / "snn4.npy"), expected)


@pytest.mark.parametrize("node", ["snn2", "lstm1"])
def test_what_remembers_has_replicas_only_if_each_window_resets_it(evloom, node):
    call = ["neuron=per_bin", "output=-"]
    events = in_a_row(WINDOWS * 3)
    alone = detect(evloom, *call, "memory=reset", events=events).stdout
    assert "score" in alone
    call.append(f"{node}.replicas=2")
    assert detect(evloom, *call, "memory=reset", events=events).stdout == alone
    refusal = detect(evloom, *call, "memory=carry", events=events, status=1)
    assert "replicas only with memory=reset" in refusal.stderr
    assert len(refusal.stdout.splitlines()) <= 1


def test_reset_makes_each_window_as_the_first(evloom):
    events = in_a_row([WINDOWS[0]] * 2)
    for memory in ("reset", "carry"):
        detect(evloom, f"memory={memory}", "neuron=per_bin", *taps(["head.1"]), events=events)
        first, second = np.load(evloom.folder / "head.1.npy")
        assert np.array_equal(first, second) == (memory == "reset")


@pytest.mark.parametrize(
    "how",
    [
        ["--threads", "1"],
        ["--threads", "5"],
        ["--place", "processes"],
        ["camera.batch=1"],
        [f"{node}.replicas=2" for node in ("snn1", "snn2", "ann1", "neck")] + ["bridge.replicas=3"],
        ["camera.batch=333", "--place", "processes", "--threads", "1"],
    ],
)
def test_results_are_the_same_to_the_byte(evloom, how):
    results = []
    for arguments in ([], how):
        detect(evloom, *arguments, *taps(["head.0"]), events=in_a_row(WINDOWS * 2), size=(200, 150))
        results.append([(evloom.folder / f).read_bytes() for f in ("boxes.jsonl", "head.0.npy")])
    assert b"score" in results[0][0]
    assert results[0] == results[1]


def test_the_head_can_have_replicas_and_the_histogram_cannot(evloom):
    events = in_a_row(WINDOWS * 2)
    events[len(events) // 2 :, 0] += 1000 * WINDOW_US
    alone = detect(evloom, "output=-", events=events).stdout
    replicas = ["neck.replicas=2", "head.replicas=2", "decode.replicas=3"]
    assert "score" in alone
    assert detect(evloom, "output=-", *replicas, events=events).stdout == alone
    refusal = evloom("check", DETECT, "voxels.replicas=2", status=2).stderr
    assert "voxels cannot have replicas: a stacked_histogram keeps state" in refusal


@pytest.mark.parametrize("size", [(1, 1), (33, 200), (346, 260), (1280, 720)])
def test_any_sensor_size(evloom, size):
    events = in_a_row(WINDOWS) % [2**31, *size, 2]
    detect(evloom, *taps(["head.0"]), events=events, size=size)
    cell = 64 if size == (1280, 720) else 32
    rows, columns = (-(-side // cell) * 4 for side in reversed(size))
    predictions = np.load(evloom.folder / "head.0.npy")
    assert predictions.shape == (2, 1, 7, rows, columns)
    assert np.isfinite(predictions).all()


@pytest.mark.parametrize("memory", ["carry", "reset"])
def test_an_hour_of_silence_has_no_boxes_and_is_forgotten(evloom, memory):
    silent = 72_000
    events = in_a_row([WINDOWS[0]] * 2)
    events[len(WINDOWS[0]) :, 0] += silent * WINDOW_US
    detect(evloom, f"memory={memory}", events=events)
    lines = read_boxes(evloom.folder / "boxes.jsonl")
    assert [t for t, _ in lines] == [(i + 1) * WINDOW_US for i in range(silent + 2)]
    assert not any(len(boxes) for _, boxes in lines[1:-1])
    assert len(lines[0][1])
    assert np.array_equal(lines[0][1], lines[-1][1])


def test_events_outside_the_sensor_change_nothing(evloom):
    detect(evloom)
    clean = (evloom.folder / "boxes.jsonl").read_bytes()
    events = in_a_row(WINDOWS)
    strays = [[events[9, 0], 96, 5, 1], [events[9, 0], 5, 16_000, 0]]
    assert "outside" in detect(evloom, events=np.insert(events, 10, strays, 0)).stderr
    assert (evloom.folder / "boxes.jsonl").read_bytes() == clean


@pytest.mark.parametrize(
    "name",
    [
        "snn2.conv.weight",
        "snn3.norm.weight",
        "snn4.leak",
        "bridge.query.weight",
        "bridge.readout.weight",
        "ann3.conv.bias",
        "lstm2.gates.weight",
        "neck.out16.main.2.norm.running_var",
        "head.0.classes.bias",
        "head.2.box_tower.1.conv.weight",
    ],
)
@pytest.mark.parametrize("damage", ["missing", "shape", "nan"])
def test_damaged_weights_are_refused_by_name(evloom, name, damage):
    weights = weights_of()
    tensor = weights.pop(name)
    if damage == "shape":
        weights[name] = np.ones((3, *tensor.shape[1:]), np.float32)
    elif damage == "nan":
        weights[name] = np.full_like(tensor, np.nan)
    assert name in detect(evloom, weights=weights, status=1).stderr
    assert not (evloom.folder / "boxes.jsonl").exists()


def test_weights_with_only_one_lstm_are_refused(evloom):
    weights = {name: value for name, value in weights_of().items() if "lstm1" not in name}
    assert "lstm1." in detect(evloom, weights=weights, status=1).stderr


@pytest.mark.parametrize(("name", "windows"), [("evt2/gen3.raw", 2), ("evt3/gen41.raw", 1)])
def test_real_recordings_run_through(evloom, shared_data, name, windows):
    recording = shared_data / "recordings" / name
    evloom("run", DETECT, f"input={recording}", f"weights={ORACLE / 'weights.safetensors'}")
    assert len(read_boxes(evloom.folder / "boxes.jsonl")) == windows
