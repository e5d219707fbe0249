"""Networks from ONNX, beside ONNX Runtime."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx_graphs
import onnxruntime
import pytest
from event_samples import moving_blob
from onnx_graphs import END, Graph
from program import Evloom

Array = Any
CHANNELS, HEIGHT, WIDTH = 12, 10, 14
onnxruntime.disable_telemetry_events()


def by_runtime(model: Path, samples: Array, sequence: bool = False, result: int = 0) -> Array:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options)
    names, outputs = [port.name for port in session.get_inputs()], []
    states = [np.zeros(port.shape, np.float32) for port in session.get_inputs()[1:]]
    for sample in samples:
        results = session.run(None, dict(zip(names, [sample[None], *states], strict=True)))
        outputs.append(results[result])
        states = results[len(results) - len(states) :] if sequence else states
    return np.concatenate(outputs)


def by_evloom(evloom: Evloom, model: Path, samples: Array, *settings: str) -> Array:
    np.save(evloom.folder / "x.npy", samples)
    evloom("run", "run_network", f"model={model}", "input=x.npy", "output=y.npy", *settings)
    return np.load(evloom.folder / "y.npy")


def noise(*shape: int) -> Array:
    return np.random.default_rng(1).normal(size=shape).astype(np.float32)


def assert_close(ours: Array, theirs: Array, share: float = 1e-4) -> None:
    assert ours.shape == theirs.shape
    assert np.abs(ours - theirs).max() <= share * np.abs(theirs).max()


def joined(net: Graph, *parts: str) -> Any:
    return net.Concat(*[net.Flatten(part) for part in parts], axis=1)


def windows(net: Graph, x: str) -> Any:
    odd = {"strides": [2, 1], "dilations": [1, 3], "pads": [0, 4, 2, 1]}
    return joined(
        net,
        net.Conv(x, net.weights(9, 4, 2, 3), group=3, **odd),
        net.Conv(x, net.weights(24, 1, 4, 4), group=12, strides=[2, 2], auto_pad="SAME_LOWER"),
        net.HardSwish(net.conv(x, 12, 12, 5, group=12, strides=[2, 2])),
        net.Conv(net.Reshape(x, [0, 12, -1]), net.weights(5, 12, 3), pads=[1, 1]),
        net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1),
        net.AveragePool(x, kernel_shape=[3, 2], pads=[1, 1, 1, 0], count_include_pad=1),
        net.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
        net.GlobalMaxPool(x),
    )


def transposed_convolutions(net: Graph, x: str) -> Any:
    odd = {"strides": [2, 3], "pads": [1, 0, 0, 1], "output_padding": [1, 2], "dilations": [2, 1]}
    return joined(
        net,
        net.ConvTranspose(x, net.weights(12, 5, 2, 2), net.weights(5), strides=[2, 2]),
        net.ConvTranspose(x, net.weights(12, 2, 3, 4), net.weights(6), group=3, **odd),
    )


def activations(net: Graph, x: str) -> Any:
    plain = "Relu Sigmoid Tanh HardSwish HardSigmoid LeakyRelu Elu Selu Softplus Erf Abs Neg Exp"
    other = net.conv(x, 12, 12)
    return joined(
        net,
        *[getattr(net, name)(x) for name in plain.split()],
        net.Mul(other, net.Tanh(net.Softplus(other))),
        net.Mul(x, net.HardSigmoid(x, alpha=1 / 6)),
        net.Clip(net.Mul(x, 5.0), 0.0, 6.0),
        net.Clip(x, "", 0.5),
        net.PRelu(x, net.weights(12, 1, 1)),
        net.Reciprocal(net.Sqrt(net.Add(net.Pow(x, 2.0), 1.0))),
        net.Max(x, other, 0.3),
        net.Celu(x, alpha=0.5),
    )


def squeeze_and_excite(net: Graph, x: str) -> Any:
    gate = net.Sigmoid(net.conv(net.Relu(net.conv(net.GlobalAveragePool(x), 12, 4)), 4, 12))
    x = net.Mul(gate, x)
    both = net.Concat(net.ReduceMean(x, axes=[1]), net.ReduceMax(x, axes=[1]), axis=1)
    return net.Mul(x, net.Sigmoid(net.conv(both, 2, 1, 7)))


def shuffle_by_shape_arithmetic(net: Graph, x: str) -> Any:
    n, c, h, w = (net.Unsqueeze(net.Gather(net.Shape(x), axis), [0]) for axis in range(4))
    half = net.Cast(net.Floor(net.Div(net.Cast(c, to=1), 2.0)), to=7)
    x = net.Transpose(net.Reshape(x, net.Concat(n, [2], half, h, w, axis=0)), perm=[0, 2, 1, 3, 4])
    kept, other = net.Split(net.Reshape(x, net.Concat(n, [-1], h, w, axis=0)), axis=1, outputs=2)
    return net.Concat(kept, net.conv(other, 6, 7, 3), axis=1)


def movements(net: Graph, x: str) -> Any:
    pads = [0, 0, 1, 3, 0, 0, 2, -1]
    ones = net.ConstantOfShape([4], value=onnx_graphs.numpy_helper.from_array(np.array([1])))
    shape = net.Where(net.Equal([1, -1, 3, 5], [-1]), ones, [1, -1, 3, 5])
    return joined(
        net,
        *[net.Pad(x, pads, mode=mode) for mode in ("constant", "reflect", "edge")],
        net.Pad(x, [0, 2, 0, 0, 0, 1, 0, 1], 0.5),
        net.Slice(x, [-2, 1], [-END, 9], [3, 1], [-3, 2]),
        net.Gather(x, [[0, -1], [4, 4]], axis=2),
        net.Gather(x, net.Range(1, 9, 3), axis=1),
        *[net.DepthToSpace(x, blocksize=2, mode=mode) for mode in ("DCR", "CRD")],
        net.SpaceToDepth(x, blocksize=2),
        net.Tile(net.Squeeze(net.GlobalAveragePool(x), [3]), [1, 2, 3]),
        net.Expand(net.GlobalAveragePool(x), shape),
        net.Transpose(net.Reshape(x, [1, 7, 5, 48]), perm=[0, 3, 1, 2]),
        net.Concat(x, net.weights(1, 12, 2, WIDTH), x, axis=2),
    )


def resizings(net: Graph, x: str) -> Any:
    parts = []
    for how in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"):
        for mode in ("nearest", "linear", "cubic"):
            options = {"mode": mode, "coordinate_transformation_mode": how}
            parts += [net.Resize(x, "", [1.0, 1, 2, 2], **options)] * (mode != "cubic")
            parts += [net.Resize(x, "", "", [1, 12, 4, 15], nearest_mode="floor", **options)]
    return joined(net, *parts)


def norms(net: Graph, x: str) -> Any:
    scale, shift, mean = (net.weights(12) for _ in range(3))
    weights = net.weights(4, 12, 2, 3)
    statistics = (scale, shift, mean, np.abs(scale) + 0.1)
    groups = net.InstanceNormalization(net.Reshape(x, [0, 3, -1]), np.ones(3), np.zeros(3))
    return joined(
        net,
        net.Relu(
            net.BatchNormalization(
                net.conv(net.Relu(net.conv(x, 12, 12)), 12, 12, 3), *statistics, epsilon=0.01
            )
        ),
        net.BatchNormalization(x, *statistics),
        net.InstanceNormalization(x, scale, shift),
        net.Reshape(groups, net.Shape(x)),
        net.LayerNormalization(net.Transpose(x, perm=[0, 2, 3, 1]), scale, shift),
        net.Div(x, net.ReduceL2(x, axes=[1])),
        net.ReduceSum(x, [-1], keepdims=0),
        net.ReduceMin(x, axes=[2]),
        net.Div(x, net.ReduceL1(x, axes=[1, 3])),
        net.Conv(x, net.Div(weights, net.ReduceL2(weights, axes=[1, 3]))),
        net.Conv(x, net.Sub(net.Sin(weights), net.ReduceMax(net.Cos(weights), axes=[0]))),
        net.LogSoftmax(x, axis=1),
    )


def linear_layers(net: Graph, x: str) -> Any:
    mixed = net.MatMul(net.Transpose(x, perm=[0, 2, 3, 1]), net.weights(12, 12))
    x = net.Add(x, net.Transpose(net.Add(net.weights(12), mixed), perm=[0, 3, 1, 2]))
    x = net.Gemm(
        net.Flatten(net.MaxPool(x, kernel_shape=[9, 13])),
        net.weights(20, 48),
        net.weights(20),
        transB=1,
    )
    return net.Softmax(net.Gemm(net.Relu(x), net.weights(20, 7), net.weights(7), alpha=0.5))


def attention(net: Graph, x: str) -> Any:
    """As in YOLO11."""
    heads = net.Reshape(net.conv(x, 12, 24), [1, 2, 12, -1])
    query, key, value = net.Split(heads, [3, 3, 6], axis=2, outputs=3)
    scores = net.Softmax(net.Mul(net.MatMul(net.Transpose(query, perm=[0, 1, 3, 2]), key), 0.5))
    mixed = net.MatMul(value, net.Transpose(scores, perm=[0, 1, 3, 2]))
    return net.Add(net.Reshape(mixed, [1, 12, HEIGHT, WIDTH]), x)


def choices(net: Graph, x: str) -> Any:
    """As in a spiking neuron, CenterNet's peaks and a segmenter's classes. ReLU makes ties."""
    a, b = net.Relu(x), net.Relu(net.conv(x, 12, 1))
    names = ["Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"]
    truths = [getattr(net, name)(a, b) for name in names]
    truths += [net.And(truths[1], truths[3]), net.Or(truths[0], truths[2]), net.Not(truths[0])]
    truths += [net.Cast(a, to=9), net.Cast(truths[0], to=7)]
    truths += [net.ArgMax(a, axis=1, keepdims=0), net.ArgMax(net.Neg(a), axis=-2)]
    return joined(
        net,
        *[net.Cast(truth, to=1) for truth in truths],
        net.Where(net.Greater(x, 0.0), net.Log(x), b),
        net.Sign(net.Sub(a, b)),
    )


def indexing(net: Graph, x: str) -> Any:
    places = np.stack(np.meshgrid([0], [1, -2], range(HEIGHT), [3, 4], indexing="ij"), -1)
    return joined(
        net,
        net.ScatterND(x, places, net.Sigmoid(net.GatherND(x, places))),
        net.ScatterND(x, [[0, 5]], np.ones((1, HEIGHT, WIDTH))),
        net.GatherND(x, [[[0, 2, 1], [0, 7, 9]]]),
    )


CASES = [windows, transposed_convolutions, activations, resizings, movements, squeeze_and_excite]
CASES += [shuffle_by_shape_arithmetic, norms, linear_layers, attention, choices, indexing]


def saved(folder: Path, case: Callable[[Graph, str], str], *shape: Any, **options: Any) -> Path:
    net = Graph(*shape or (1, CHANNELS, HEIGHT, WIDTH))
    return net.save(folder / "net.onnx", case(net, net.conv(net.x, 12, 12, 3)), **options)


@pytest.mark.parametrize("case", CASES)
def test_operators_match_onnx_runtime(evloom: Evloom, tmp_path: Path, case: Any) -> None:
    model, x = saved(tmp_path, case), noise(2, CHANNELS, HEIGHT, WIDTH)
    assert_close(by_evloom(evloom, model, x), by_runtime(model, x))


@pytest.mark.parametrize("seed", range(6))
def test_any_chain_of_movements_matches(evloom: Evloom, tmp_path: Path, seed: int) -> None:
    random = np.random.default_rng(seed)

    def chain(net: Graph, x: str) -> Any:
        shape = [CHANNELS, HEIGHT, WIDTH]
        for step in random.integers(0, 7, 25):
            axis = int(random.integers(3))
            if step == 0:
                order = random.permutation(3)
                x, shape = net.Transpose(x, perm=[0, *order + 1]), [shape[i] for i in order]
            elif step == 1:
                shape = [int(size) for size in random.permutation(shape)]
                x = net.Reshape(x, [1, *shape])
            elif step == 2 and shape[axis] > 3:
                x, shape[axis] = net.Slice(x, [-1], [0], [axis + 1], [-2]), shape[axis] // 2
            elif step == 3:
                x = net.Pad(x, [int(i % 4 == axis + 1) for i in range(8)])
                shape[axis] += 2
            elif step == 4 and shape[axis] < 20:
                x = net.Concat(x, net.Tanh(x) if random.integers(2) else x, axis=axis + 1)
                shape[axis] *= 2
            else:
                x = net.Add(
                    x,
                    net.ReduceMax(x, axes=[axis + 1]) if step == 5 else net.weights(*shape[axis:]),
                )
        return x

    model, x = saved(tmp_path, chain), noise(1, CHANNELS, HEIGHT, WIDTH)
    assert_close(by_evloom(evloom, model, x), by_runtime(model, x))


def test_open_sizes_are_the_inputs_and_weights_may_lie_beside(
    evloom: Evloom, tmp_path: Path
) -> None:
    beside = {"save_as_external_data": True, "location": "net.data", "size_threshold": 100}
    x = noise(1, 12, 20, 7)
    model = saved(tmp_path, shuffle_by_shape_arithmetic, "n", 12, "h", "w", **beside)
    assert_close(by_evloom(evloom, model, x), by_runtime(model, x))
    (tmp_path / "net.data").unlink()
    assert "net.data, which is missing" in evloom("layers", model, status=1).stderr


def test_a_fixed_size_is_needed_only_where_it_matters(evloom: Evloom, tmp_path: Path) -> None:
    x = noise(1, 12, 6, 9)
    expected = by_runtime(saved(tmp_path, shuffle_by_shape_arithmetic, 1, 12, 6, 9), x)
    assert_close(by_evloom(evloom, saved(tmp_path, shuffle_by_shape_arithmetic), x), expected)
    for case in (attention, lambda net, x: net.ReduceSum(x, [2, 3])):
        arguments = [f"model={saved(tmp_path, case)}", "input=x.npy", "output=y.npy"]
        assert "exported for, 14x10" in evloom("run", "run_network", *arguments, status=1).stderr


@pytest.mark.parametrize("sequence", [False, True])
def test_state_passes_on_in_a_sequence(evloom: Evloom, tmp_path: Path, sequence: bool) -> None:
    net, x = Graph(1, 5, 9, 11), noise(4, 5, 9, 11)
    model = net.save(tmp_path / "net.onnx", *onnx_graphs.recurrent(net, 5, 9, 11))
    ours = by_evloom(evloom, model, x, f"sequence={str(sequence).lower()}")
    assert_close(ours, by_runtime(model, x, sequence))


def test_any_output_is_chosen_by_name_or_number(evloom: Evloom, tmp_path: Path) -> None:
    net, x = Graph(1, 5, 9, 11), noise(2, 5, 9, 11)
    features = net.conv(net.x, 5, 7, 3)
    outputs = [net.Round(features), net.Relu(features), net.Flatten(net.conv(features, 7, 2))]
    model = net.save(tmp_path / "net.onnx", *outputs)
    for number, choice in ((1, outputs[1]), (2, 2)):
        ours = by_evloom(evloom, model, x, f"result={choice}")
        assert_close(ours, by_runtime(model, x, result=number))
    arguments = ["run", "run_network", "input=x.npy", "output=y.npy", "result=3"]
    assert outputs[2] in evloom(*arguments, "model=net.onnx", status=1).stderr
    assert "only an ONNX model" in evloom(*arguments, "model=lenet", status=1).stderr


def test_a_model_is_a_stage_behind_a_representation(evloom: Evloom, tmp_path: Path) -> None:
    net = Graph(1, 4, "h", "w")
    model = net.save(tmp_path / "net.onnx", net.conv(net.x, 4, 3, 3))
    np.save(tmp_path / "in.npy", moving_blob(20_000))
    stages = ["voxel_grid:bins=2", "network:model=net.onnx", "--tap", "voxel_grid=grids.npy"]
    evloom("convert", "in.npy", "y.npy", *stages)
    grids, ours = (np.load(tmp_path / name)[:, 0] for name in ("grids.npy", "y.npy"))
    assert_close(ours, by_runtime(model, grids))


def test_video_is_reconstructed_at_the_sensors_size(evloom: Evloom, tmp_path: Path) -> None:
    net = Graph(1, 5, 9, 11)
    net.save(tmp_path / "net.onnx", *onnx_graphs.recurrent(net, 5, 9, 11))
    np.save(tmp_path / "in.npy", moving_blob(20_000))
    taps = ["--tap", "voxels.tensor=voxels.npy", "--tap", "frames=frames.npy"]
    evloom("run", "reconstruct", "input=in.npy", "model=net.onnx", "output=out.png", *taps)
    voxels = np.load(tmp_path / "voxels.npy")[:, 0]
    net = Graph(1, *voxels.shape[1:])
    model = net.save(tmp_path / "peer.onnx", *onnx_graphs.recurrent(net, *voxels.shape[1:]))
    expected = 255 * by_runtime(model, voxels, sequence=True)
    assert len(expected) > 1
    assert np.abs(np.load(tmp_path / "frames.npy").reshape(expected.shape) - expected).max() < 0.51


def test_nodes_may_come_in_any_order(evloom: Evloom, tmp_path: Path) -> None:
    net, x = Graph(1, 3, 64, 64), noise(1, 3, 64, 64)
    output = onnx_graphs.yolox(net, 2)
    expected = by_runtime(net.save(tmp_path / "net.onnx", output), x)
    net.random.shuffle(net.nodes)
    assert_close(by_evloom(evloom, net.save(tmp_path / "net.onnx", output), x), expected, 1e-4)


def test_int8_is_near_float32_and_the_same_on_every_processor(
    evloom: Evloom, tmp_path: Path
) -> None:
    """With one layer, so that no last bit of a float can tip a later rounding."""
    net, x = Graph(1, 30, 21, 17), noise(2, 30, 21, 17)
    model = net.save(tmp_path / "net.onnx", net.Relu(net.conv(net.x, 30, 70, 3)))
    first, exact = by_evloom(evloom, model, x, "precision=int8"), by_runtime(model, x)
    assert 1e-3 < np.abs(first - exact).max() / exact.max() < 0.02
    for isa in ("baseline", "avx2"):
        arguments = ["model=net.onnx", "input=x.npy", "output=y.npy", "precision=int8"]
        evloom("run", "run_network", *arguments, env={"EVLOOM_ISA": isa})
        assert_close(np.load(tmp_path / "y.npy"), first, 1e-6)


def test_int8_sums_do_not_saturate(evloom: Evloom, tmp_path: Path) -> None:
    """All weights and inputs are the largest of their kind."""
    net = Graph(1, 32, 8, 8)
    weights = net.constant(np.ones((16, 32, 1, 1), np.float32))
    model = net.save(tmp_path / "net.onnx", net.Conv(net.x, weights))
    x = np.ones((1, 32, 8, 8), np.float32)
    assert_close(by_evloom(evloom, model, x, "precision=int8"), by_runtime(model, x), 0.01)


@pytest.mark.parametrize("size", [1, 3])
def test_calibration_takes_out_the_bias_of_rounded_weights(
    evloom: Evloom, tmp_path: Path, size: int
) -> None:
    """It begins with empty and faulty windows. The larger filter is mostly on padding."""
    net, x = Graph(1, 30, 1, 81), 1 + np.abs(noise(80, 30, 1, 81))
    x[:2], x[3, 0, 0, 0], x[5, 1, 0, 0] = 0, np.nan, 1e6
    model = net.save(tmp_path / "net.onnx", net.conv(net.x, 30, 40, size))
    plain, calibrated = (
        by_evloom(evloom, model, x, f"precision={name}") - by_runtime(model, x)
        for name in ("int8", "int8_calibrated")
    )
    assert np.isnan(plain[3]).any() and np.isfinite(calibrated[4:]).all()
    assert calibrated[40:].std() < 0.7 * plain[40:].std()
    assert calibrated[40:].mean((0, 2, 3)).std() < 0.1 * plain[40:].mean((0, 2, 3)).std()
    arguments = ["model=net.onnx", "input=x.npy", "output=y.npy", "precision=int8_calibrated"]
    refused = evloom("run", "run_network", *arguments, "network.replicas=2", status=1)
    assert "each replica" in refused.stderr


@pytest.mark.parametrize("family", ["yolox", "yolov5", "yolov8"])
def test_a_detector_gets_its_own_preprocessing_and_head(
    evloom: Evloom, tmp_path: Path, family: str
) -> None:
    """One leaves its size to the metadata, as Ultralytics' dynamic exports do."""
    net = Graph(1, 3, *("height", "width") if family == "yolov8" else (96, 64))
    is_yolox, metadata = family == "yolox", {"names": "{0: 'ant', 1: 'bee'}", "imgsz": "[96, 64]"}
    output = getattr(onnx_graphs, family)(net, 2, *() if is_yolox else (64, 96))
    model = net.save(tmp_path / "net.onnx", output, metadata=metadata)
    photo = np.random.default_rng(0).integers(0, 256, (100, 128, 3), np.uint8)
    cv2.imwrite(str(tmp_path / "in.png"), photo)
    top, padded = 0 if is_yolox else 23, np.full((96, 64, 3), 114, np.float32)
    padded[top : top + 50] = cv2.resize(photo, (64, 50))
    padded = padded if is_yolox else padded[..., ::-1] / 255
    rows = by_runtime(model, np.ascontiguousarray(padded.transpose(2, 0, 1))[None])[0]
    if is_yolox:
        cells = onnx_graphs.cells(64, 96)
        rows[:, :4] = np.hstack([rows[:, :2] + cells[:, :2], np.exp(rows[:, 2:4])]) * cells[:, 2:]
    rows = np.insert(rows.T, 4, 1, axis=1) if family == "yolov8" else rows
    scores = rows[:, 4:5] * rows[:, 5:]
    corners = rows[:, :2] - rows[:, 2:4] / 2 - [0, top]
    expected = np.column_stack([2 * corners, 2 * rows[:, 2:4], scores.max(1), scores.argmax(1)])
    expected = expected[expected[:, 4] > 0.25]

    settings = ["input=in.png", "model=net.onnx", "output=-", "decode.overlap=1"]
    run = evloom("run", "frame_detect", *settings)
    boxes = json.loads(run.stdout)["boxes"]
    ours = np.array([[box[key] for key in (*"xywh", "score", "class")] for box in boxes])
    assert len(ours) == len(expected) > 20
    assert np.isclose(ours[:, None], expected, 1e-3, 0.005).all(2).any(0).all()
    assert all(box["name"] == ("ant", "bee")[box["class"]] for box in boxes)
    run = evloom("run", "frame_detect", *settings, "decode.multi_label=true")
    assert len(json.loads(run.stdout)["boxes"]) == (scores > 0.25).sum()


def test_blocks_become_single_layers_with_cuts(evloom: Evloom, tmp_path: Path) -> None:
    net = Graph(1, 3, 64, 64)
    listing = evloom("layers", net.save(tmp_path / "net.onnx", onnx_graphs.yolox(net, 2))).stdout
    rows = [line.split() for line in listing.splitlines()[1:]]
    assert [row[1] for row in rows[:7]] == ["blocks", *["convolution"] * 5, "upsampling"]
    assert [row[3] for row in rows if row[4] in ("front", "middle")] == ["8", "16"]


def test_a_middle_ends_where_the_neck_feeds_the_finest_head(evloom: Evloom, tmp_path: Path) -> None:
    net = Graph(1, 3, 64, 64)
    fine, middling, _ = onnx_graphs.pyramid(net, 1)
    enlarged = net.Resize(middling, "", [1.0, 1, 2, 2], mode="nearest")
    turn = net.conv(net.Concat(enlarged, fine, axis=1), 32, 11)
    output = joined(net, net.conv(turn, 11, 4, 3, strides=[2, 2]), net.conv(turn, 11, 4))
    rows = map(
        str.split, evloom("layers", net.save(tmp_path / "n.onnx", output)).stdout.split("\n")
    )
    assert [row[2:4] for row in rows if "middle" in row] == [["11", "8"]]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (lambda net, x: net.Round(x), ['"Round_1" (Round)', "no such operator", "Python node"]),
        (lambda net, x: net.Reshape(x, [1, 11, -1]), ["Reshape_1", "do not fit"]),
        (lambda net, x: net.conv(x, 5, 5), ["do not fit its input of 12 channels"]),
        (lambda net, x: net.Resize(x, "", [1.0, 2, 2, 2], mode="cubic"), ["only images"]),
        (lambda net, x: net.Div(net.ArgMax(x, axis=1), [2]), ["divides integers"]),
        (lambda net, x: net.GatherND(x, [[0, 12]]), ["has no place 12"]),
        (lambda net, x: net.Expand(x, [9999, 9999, 1, 1, 1, 1]), ["at most"]),
        (lambda net, x: net.Gather(x, net.Relu(x)), ["needs a constant"]),
        (lambda net, x: net.Add(x, "nothing"), ['the value "nothing"']),
    ],
)
def test_what_cannot_run_is_refused(
    evloom: Evloom, tmp_path: Path, case: Any, words: list[str]
) -> None:
    said = evloom("layers", saved(tmp_path, case), status=1).stderr
    assert all(word in said for word in ["net.onnx", *words]), said


def test_damaged_files_are_refused(evloom: Evloom, tmp_path: Path) -> None:
    model = saved(tmp_path, attention)
    np.save(tmp_path / "x.npy", noise(CHANNELS, HEIGHT, WIDTH))
    arguments = ["run", "run_network", "model=net.onnx", "input=x.npy", "output=y.npy"]
    assert "[N, C, H, W]" in evloom(*arguments, status=1).stderr
    model.write_bytes(model.read_bytes()[:-200])
    assert "damaged" in evloom("layers", model, status=1).stderr


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("yolox_nano", (3, 416, 416)),
        ("nanodet_m_320", (3, 320, 320)),
        ("firenet-346x260", (5, 260, 346)),
    ],
)
def test_published_models_match(evloom: Evloom, shared_data: Path, name: str, shape: Any) -> None:
    model, x = shared_data / "models/onnx" / f"{name}.onnx", noise(1, *shape)
    assert_close(by_evloom(evloom, model, x), by_runtime(model, x), 1e-3)
