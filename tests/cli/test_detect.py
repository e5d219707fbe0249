"""The command `detect`, its shipped models, and the nodes that prepare their input."""

import json
from collections import Counter

import numpy as np
import pytest
from labelled import EVENT, write_dat
from program import ROOT

MODELS = ["dense", "spiking"]


def detect(evloom, source, *settings):
    """Each window's boxes."""
    lines = evloom("detect", source, "-", *settings).stdout.splitlines()
    return [json.loads(line)["boxes"] for line in lines]


def overlap(a, b):
    across = min(a["x"] + a["w"], b["x"] + b["w"]) - max(a["x"], b["x"])
    down = min(a["y"] + a["h"], b["y"] + b["h"]) - max(a["y"], b["y"])
    shared = max(across, 0) * max(down, 0)
    return shared / (a["w"] * a["h"] + b["w"] * b["h"] - shared)


def street(evloom, size="320x240", duration="0.5s"):
    """Writes street.raw, and returns each window's car and person."""
    settings = [f"camera.size={size}", f"camera.duration={duration}", "camera.clutter=0.5"]
    evloom("run", "simulate", "output=street.raw", "labels=truth.jsonl", *settings)
    lines = (evloom.folder / "truth.jsonl").read_text().splitlines()
    names = {0: "vehicle", 1: "person"}
    return [
        {names[box["class"]]: box for box in json.loads(line)["boxes"] if box["class"] in names}
        for line in lines
    ]


def random_events(rng, count, size, span_us):
    events = np.zeros(count, EVENT)
    events["t"] = np.sort(rng.integers(0, span_us, count))
    events["x"], events["y"] = rng.integers(0, size[0], count), rng.integers(0, size[1], count)
    events["p"] = rng.integers(0, 2, count)
    return events


@pytest.mark.parametrize("size", ["128x128", "346x260", "640x480", "1280x720"])
def test_it_tracks_a_car_and_a_person_on_any_sensor(evloom, size):
    truth = street(evloom, size, "1.2s")
    windows = detect(evloom, "street.raw")
    assert len(windows) == len(truth)
    for class_id, name in enumerate(["person", "vehicle"]):
        hits = Counter(
            (box["track"], box["class"], box["name"])
            for boxes, objects in zip(windows, truth, strict=True)
            for box in boxes
            if overlap(box, objects[name]) > 0.5
        )
        (((_, *kind), count),) = hits.items()
        assert kind == [class_id, name] and count >= 0.8 * len(truth)


def test_the_spiking_model_finds_them_too(evloom):
    truth = street(evloom)
    windows = detect(evloom, "street.raw", "model=spiking", "track=false", "confidence=0.01")
    for name in ("person", "vehicle"):
        best = [next(box for box in boxes if box["name"] == name) for boxes in windows]
        assert np.median([overlap(b, t[name]) for b, t in zip(best, truth, strict=True)]) > 0.5


def test_its_settings(evloom):
    street(evloom, duration="0.3s")
    raw = detect(evloom, "street.raw", "track=false", "confidence=0.01")
    assert all("track" not in box for boxes in raw for box in boxes)
    assert 0.01 < min(box["score"] for boxes in raw for box in boxes) < 0.1
    assert all(b["x"] >= 0 and b["x"] + b["w"] <= 320.001 for boxes in raw for b in boxes)
    strong = detect(evloom, "street.raw", "track=false", "confidence=0.4", "classes=Person")
    assert any(strong)
    assert strong == [[b for b in boxes if b["score"] > 0.4 and b["class"] == 0] for boxes in raw]
    assert 'no class "cat"' in evloom("detect", "street.raw", "-", "classes=cat", status=1).stderr
    copy = evloom.folder / "mine.safetensors"
    copy.write_bytes((ROOT / "models/detect_dense.safetensors").read_bytes())
    own = ("track=false", "confidence=0.01", f"weights={copy}")
    assert raw == detect(evloom, "street.raw", *own, "precision=int8")
    assert raw != detect(evloom, "street.raw", *own), "other weights run in float32"


@pytest.mark.parametrize("model", MODELS)
def test_it_ends_with_the_tracks_and_no_warning(evloom, model):
    street(evloom, duration="0.15s")
    told = evloom("detect", "street.raw", "out.png", f"model={model}").stderr
    assert "tracks/person: " in told and "tracks/vehicle: " in told and "warning" not in told
    assert (evloom.folder / "out.png").read_bytes().startswith(b"\x89PNG")
    assert (ROOT / f"models/detect_{model}.safetensors").stat().st_size <= 6e6


@pytest.mark.parametrize(("model", "other"), [MODELS, MODELS[::-1]])
def test_the_other_models_weights_are_refused_with_the_cure(evloom, model, other):
    street(evloom, "96x64", "0.1s")
    mixed = [f"model={model}", f"weights=detect_{other}"]
    told = evloom("detect", "street.raw", "-", *mixed, status=1).stderr
    assert f"which model={model} leaves out; give model as in their training" in told
    assert "needs a value" not in told


def test_a_setting_without_effect_is_pointed_out(evloom):
    street(evloom, "96x64", "0.1s")
    line = ["detect", "street.raw", "out.jsonl", "line=0,9,96,9"]
    assert "warning" not in evloom(*line, "seed=1", "fps=").stderr
    assert "line has no effect (X1" in evloom(*line, "track=false").stderr
    assert "fps has no effect" in evloom(*line, "fps=5").stderr


@pytest.mark.parametrize(
    ("output", "setting", "words"),
    [
        ("-", "confidence=60", "evloom: confidence=60: expected a number"),
        ("-", "keep=0.1", "evloom: keep=0.1: this has no use"),
        ("-", "time_unit=ms", 'did you mean "camera.time_unit"?'),
        ("-", "subsampler=random", 'did you mean "subsample_random"?'),
        ("out.avi", "seed=0", "evloom: output=out.avi: expected a path ending in .png"),
    ],
)
def test_a_mistake_is_named_as_it_was_typed(evloom, output, setting, words):
    assert words in evloom("detect", "street.raw", output, setting, status=2).stderr


def test_a_picture_is_sent_to_the_frame_detector(evloom):
    (evloom.folder / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0" + bytes(99))
    assert "frame_detect" in evloom("detect", "photo.jpg", "-", status=1).stderr
    assert "No such file" in evloom("detect", "gone.jpg", "-", status=1).stderr


def test_the_boxes_do_not_depend_on_the_way_it_is_run(evloom):
    street(evloom, "640x480", "0.2s")
    (evloom.folder / "detect.json").write_text("{}")
    (evloom.folder / "a=b.raw").symlink_to("street.raw")
    expected = detect(evloom, "street.raw")
    assert any(expected)
    for way in (["--threads=1"], ["--place=processes"], ["camera.batch=1000"]):
        assert detect(evloom, "a=b.raw", *way) == expected
    piped = evloom("detect", "-", "-", stdin=(evloom.folder / "street.raw").read_bytes())
    assert [json.loads(line)["boxes"] for line in piped.stdout.splitlines()] == expected


def lamp(rng, size, hertz):
    """A rectangle whose pixels mostly fire once in each half of a cycle."""
    y, x = np.mgrid[size[1] // 4 : size[1] // 2, size[0] // 3 : size[0] * 2 // 3]
    parts = []
    for half in range(hertz):
        part = random_events(rng, x.size, size, 3000)
        part["t"] += half * 500_000 // hertz
        part["x"], part["y"], part["p"] = x.ravel(), y.ravel(), half % 2
        parts.append(part[rng.random(x.size) < 0.8])
    return np.concatenate(parts)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("size", "rate"), [((128, 128), 1), ((346, 260), 10), ((640, 480), 0.1)])
def test_noise_flicker_and_hot_pixels_give_no_box(evloom, model, size, rate):
    rng = np.random.default_rng(1)
    noise = random_events(rng, int(rate * size[0] * size[1] / 2), size, 500_000)
    hot = random_events(rng, 20_000, size, 500_000)
    places = random_events(rng, 30, size, 1)[rng.integers(30, size=len(hot))]
    for column in "xyp":
        hot[column] = places[column]
    for parts in ([noise], [noise, hot], [noise, lamp(rng, size, 100 if rate < 5 else 120)]):
        events = np.concatenate(parts)
        write_dat(evloom.folder / "in.dat", events[np.argsort(events["t"], kind="stable")], *size)
        assert not any(detect(evloom, "in.dat", f"model={model}"))


def test_the_demo_weights_say_what_they_know(evloom):
    street(evloom, "96x64", "0.1s")
    told = evloom("run", "hybrid_detect", "input=street.raw", "weights=demo").stderr
    assert told.count("only simulated scenes") == 1 and "evloom detect" in told


def plain_edge_image(events, size):
    signed = np.zeros(size[::-1])
    np.add.at(signed, (events["y"], events["x"]), 2.0 * events["p"] - 1)
    padded = np.pad(abs(signed), 2)
    around = [padded[y : y + size[1], x : x + size[0]] for y in (0, 2, 4) for x in (0, 2, 4)]
    limit = 1 + 2 * np.max(around[:4] + around[5:], 0)
    signed, most = np.clip(signed, -limit, limit), 100
    for _ in range(2):
        counts = np.minimum(abs(signed), most)
        edge = (counts**2).sum() / counts.sum() if counts.any() else 1
        most = np.ceil(2 * np.float32(edge))
    return signed / np.hypot(signed, edge)


@pytest.mark.parametrize("seed", range(3))
def test_the_edge_image_matches_numpy(evloom, isa, seed):
    rng = np.random.default_rng(seed)
    size = tuple(int(side) for side in rng.integers(3, 70, 2))
    events = random_events(rng, 10 ** (seed + 2), size, 150_000)
    events["t"][0] = 0
    events["x"][::5], events["y"][::5], events["p"][::5] = 1, 2, seed % 2
    write_dat(evloom.folder / "in.dat", events, *size)
    evloom("convert", "in.dat", "out.npy", "edge_image")
    expected = [plain_edge_image(events[events["t"] // 50_000 == i], size) for i in range(3)]
    np.testing.assert_allclose(np.load(evloom.folder / "out.npy")[:, 0, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("size", "zoom", "scale"),
    [
        ((128, 128), 1, 2),
        ((240, 180), 1, 1),
        ((640, 480), 1, 1 / 2),
        ((1280, 720), 1, 1 / 3),
        ((1280, 720), 2, 1 / 2),
        ((8191, 8192), 1, 1 / 27),
    ],
)
def test_rescaling_moves_every_event(evloom, isa, size, zoom, scale):
    events = random_events(np.random.default_rng(0), 5000, size, 10**6)
    events["x"][:2] = [0, size[0] - 1]
    write_dat(evloom.folder / "in.dat", events, *size)
    evloom("convert", "in.dat", "out.npy", f"rescale_events:zoom={zoom}")
    moved, copies = np.load(evloom.folder / "out.npy"), 4 if scale == 2 else 1
    assert (moved["t"] == events["t"].repeat(copies)).all()
    for side, within in (("x", [0, 1, 0, 1]), ("y", [0, 0, 1, 1])):
        given = events[side].astype(int)
        expected = 2 * given[:, None] + within if scale == 2 else given // round(1 / scale)
        assert (moved[side] == expected.ravel()).all()


def test_real_scenes(evloom, shared_data):
    highway = detect(evloom, shared_data / "scenes/highway.aedat4")
    tracks = Counter((box["track"], box["name"]) for boxes in highway for box in boxes)
    assert {name for _, name in tracks} == {"vehicle"}
    assert len(tracks) == 3 and sum(count >= 15 for count in tracks.values()) >= 2
    portrait = detect(evloom, shared_data / "recordings/aedat4/dvxplorer_lite.aedat4")
    assert {(box["track"], box["name"]) for boxes in portrait for box in boxes} == {(1, "person")}
    pendulum = detect(evloom, shared_data / "recordings/aedat4/davis346_emlb.aedat4")
    assert not any(pendulum)
