"""The augmentations of events, against their definitions in NumPy."""

import numpy as np
import pytest
from event_samples import HEIGHT, SENSOR, WIDTH, mask_of, moving_blob, through
from program import ROOT, build_plugin
from subsampling import EVENT


def numbered(count=20_000):
    """Events whose times tell them apart."""
    events = moving_blob(count)
    events["t"] = 5000 + 7 * np.arange(count)
    return events


def changed(evloom, events, *stages, sensor=SENSOR):
    return through(evloom, events, *stages, "time_unit=us", "batch=3000", sensor=sensor)


def shifted(events, dx, dy, width=WIDTH, height=HEIGHT):
    x, y = events["x"].astype(int) + dx, events["y"].astype(int) + dy
    moved = events.copy()
    moved["x"], moved["y"] = x, y
    return moved[(x >= 0) & (x < width) & (y >= 0) & (y < height)]


def shift_between(events, moved):
    origin = events[events["t"] == moved["t"][0]][0]
    return tuple(int(moved[0][axis]) - int(origin[axis]) for axis in "xy")


def test_flips(evloom):
    events = numbered()
    for axis, most in {"x": WIDTH - 1, "y": HEIGHT - 1, "polarity": 1}.items():
        expected = events.copy()
        expected[axis[0]] = most - events[axis[0]]
        assert np.array_equal(changed(evloom, events, f"random_flip:{axis}=1"), expected)


@pytest.mark.usefixtures("isa")
def test_shifts_and_crops(evloom):
    events, shifts = numbered(), set()
    for seed in range(4):
        moved = changed(evloom, events, "random_shift:x=9,y=3", f"seed={seed}")
        dx, dy = shift_between(events, moved)
        assert abs(dx) <= 9 and abs(dy) <= 3
        assert np.array_equal(moved, shifted(events, dx, dy))
        moved = changed(evloom, events, "random_crop:size=30x20", f"seed={seed}")
        left, top = shift_between(events, moved)
        assert 30 - WIDTH <= left <= 0 and 20 - HEIGHT <= top <= 0
        assert np.array_equal(moved, shifted(events, left, top, 30, 20))
        shifts |= {(dx, dy), (left, top)}
    assert len(shifts) > 5
    central = changed(evloom, events, "random_crop:size=30x20,p=0")
    assert np.array_equal(central, shifted(events, -5, -4, 30, 20))


def test_spatial_jitter_is_normal(evloom):
    events = numbered()
    events["x"] = events["y"] = 50
    moved = changed(evloom, events, "spatial_jitter:sigma=5,sigma_y=2", sensor="sensor=100x100")
    offsets = np.array([moved["x"], moved["y"]]) - 50.0
    assert offsets.mean(1) == pytest.approx([0, 0], abs=0.1)
    assert offsets.var(1) == pytest.approx(np.array([25, 4]) + 1 / 12, rel=0.04)
    assert (np.abs(offsets[0]) <= 5).mean() == pytest.approx(0.729, abs=0.01)
    assert abs(np.corrcoef(offsets)[0, 1]) < 0.03
    events["x"] = 0
    assert len(changed(evloom, events, "spatial_jitter", sensor="sensor=100x100")) == pytest.approx(
        0.691 * len(events), rel=0.02
    )


@pytest.mark.parametrize("gap", [1, 50, 40_000])
def test_time_jitter_is_normal_and_sorted(evloom, gap):
    events = numbered()
    events["y"], events["x"] = np.divmod(np.arange(len(events)), 200)
    events["t"] = 1 + gap * np.arange(len(events))
    moved = changed(evloom, events, "time_jitter:sigma=100us", sensor="sensor=200x100")
    assert (np.diff(moved["t"]) >= 0).all()
    assert events["t"][0] <= moved["t"][0] and moved["t"][-1] <= events["t"][-1]
    moved = moved[np.lexsort((moved["x"], moved["y"]))]
    assert (moved[["x", "y", "p"]] == events[["x", "y", "p"]]).all()
    offsets = moved["t"] - events["t"]
    assert abs(offsets.mean()) < 3 and offsets.std() == pytest.approx(100, rel=0.02)


def test_drops(evloom):
    events = numbered()
    gone = ~mask_of(changed(evloom, events, "drop_events:ratio=0.3"), events)
    assert gone.mean() == pytest.approx(0.3, abs=0.01)

    gone = ~mask_of(changed(evloom, events, "drop_by_time:ratio=0.3"), events)
    assert gone.sum() == np.ptp(np.flatnonzero(gone)) + 1 == pytest.approx(0.3 * len(gone), abs=1)
    assert len(changed(evloom, events, "drop_by_time:ratio=0")) == len(events)

    for stage in ("drop_pixels:ratio=0.3", "drop_by_area:ratio=0.5"):
        gone = ~mask_of(changed(evloom, events, stage), events)
        pixels = np.zeros((HEIGHT, WIDTH), bool)
        pixels[events["y"][gone], events["x"][gone]] = True
        assert (pixels[events["y"], events["x"]] == gone).all()
        assert pixels.mean() == pytest.approx(0.3 if "pixels" in stage else 0.235, abs=0.04)
    assert (pixels.any(0).sum(), pixels.any(1).sum()) == (WIDTH // 2, HEIGHT // 2)


def test_noise(evloom):
    events = numbered()
    noisy = changed(evloom, events, "uniform_noise:count=9000")
    noise = noisy[~mask_of(events, noisy)]
    assert len(noise) == 9000 and (np.diff(noisy["t"]) >= 0).all()
    for name, low, high in (("t", 5000, 145_000), ("x", 0, WIDTH), ("y", 0, HEIGHT), ("p", 0, 2)):
        assert low <= noise[name].min() and noise[name].max() < high
        assert noise[name].mean() == pytest.approx((low + high - 1) / 2, rel=0.04)
    added = len(changed(evloom, events, "uniform_noise:rate=10")) - len(events)
    assert added == pytest.approx(10 * WIDTH * HEIGHT * 0.14, abs=1)


def test_reversal(evloom):
    events = numbered()
    expected = events[::-1].copy()
    expected["t"], expected["p"] = events["t"].max() - expected["t"], 1 - expected["p"]
    assert np.array_equal(changed(evloom, events, "time_reversal:p=1"), expected)
    twice = ["time_reversal:p=1,flip_polarity=false"] * 2
    assert np.array_equal(changed(evloom, events, "window", *twice), events)


def test_no_result_depends_on_the_size_of_messages(evloom):
    events = numbered()
    stages = [
        "spatial_jitter",
        "drop_events",
        "time_jitter",
        "uniform_noise:count=9",
        "drop_by_time",
    ]
    assert np.array_equal(
        changed(evloom, events, *stages), through(evloom, events, *stages, "time_unit=us")
    )


@pytest.mark.parametrize("before", [{"type": "polarity"}, {"type": "rotate"}], ids=str)
@pytest.mark.parametrize(
    "stage",
    [
        {"type": "random_flip", "x": 1, "y": 1},
        {"type": "random_shift", "x": 15},
        {"type": "random_crop", "size": "20x20"},
    ],
    ids=str,
)
def test_boxes_move_with_their_events(evloom, tmp_path, before, stage):
    """A box is full of events, so it must still bound them."""
    x, y = np.mgrid[6:33, 3:22].reshape(2, -1)
    events = np.zeros(len(x), EVENT)
    events["t"], events["x"], events["y"], events["p"] = 1000 + np.arange(len(x)), x, y, 1
    np.save(tmp_path / "in.npy", events)
    plugin = build_plugin(tmp_path / "blob.so", ROOT / "tests/plugins/blob_detector.c")
    nodes = {
        "camera": {"type": "event_reader", "path": "in.npy", "sensor": "41x29", "time_unit": "us"},
        "cut": {"type": "window"},
        "before": before,
        "stage": stage,
        "truth": {"type": "blob_detector"},
    }
    edges = ["camera -> cut -> before -> stage", "cut -> truth -> stage.labels"]
    taps = ["--tap", "stage.events=events.npy", "--tap", "stage.labels=boxes.npy"]
    evloom("run", evloom.graph({"nodes": nodes, "edges": edges}), "--plugin", plugin, *taps)
    moved, [box] = np.load(tmp_path / "events.npy"), np.load(tmp_path / "boxes.npy")
    # The box is in the sensor's pixels, where a crop counts as the central one.
    x, y = moved["x"].astype(int), moved["y"].astype(int)
    if "size" in stage:
        x, y = (x + 4, y + 10) if before["type"] == "rotate" else (x + 10, y + 4)
    if before["type"] == "rotate":
        x, y = y, HEIGHT - 1 - x
    assert [box[key] for key in "xywh"] == [x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1]


def training(evloom, edges):
    for kind in range(2):
        for split in ("train", "val"):
            folder = evloom.folder / "data" / split / f"class{kind}"
            folder.mkdir(parents=True)
            np.save(folder / "one.npy", np.array([(1, 10 + kind, 3, 1), (90_001, 10, 3, 0)], EVENT))
    nodes = {
        "data": {"type": "class_samples", "path": "data", "batch": 2, "sensor": "41x29"},
        "shift": {"type": "random_shift", "x": 9, "y": 0},
        "jitter": {"type": "time_jitter"},
        "probe": {"type": "sample_probe", "path": "seen.txt"},
    }
    train = {"steps": 12, "output": "w.safetensors", "validate_every": 6}
    plugin = build_plugin(evloom.folder / "probe.so", ROOT / "tests/plugins/sample_probe.c")
    return "run", evloom.graph({"nodes": nodes, "edges": edges, "train": train}), "--plugin", plugin


def test_each_epoch_draws_anew_and_validation_is_left_alone(evloom, tmp_path):
    evloom(*training(evloom, ["data -> shift -> jitter -> probe"]))
    trains, _, kinds, sums = np.loadtxt(tmp_path / "seen.txt", int).T
    assert (sums[trains == 0] == 20 + kinds[trains == 0]).all() and (trains == 0).sum() == 4
    assert (sums % 2 == kinds).all()
    assert len(set(sums[(trains == 1) & (kinds == 0)])) > 5


def test_labels_may_not_go_round_a_move(evloom):
    edges = ["data.events -> shift -> jitter", "jitter.events -> probe", "data.labels -> probe"]
    assert "labels must pass through" in evloom(*training(evloom, edges), status=1).stderr
