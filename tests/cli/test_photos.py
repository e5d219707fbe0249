"""Labelled photos as a data set of simulated events."""

import json
import shutil

import numpy as np
import pytest
from coco_files import HEIGHT, WIDTH, draw_photo, write_album, write_photos
from labelled import EVENT, write_dat
from paired_files import write_video

SIDE = 96
NODES = {
    "data": {"type": "data_set", "path": "set", "sensor": f"{SIDE}x{SIDE}", "batch": 40},
    "image": {"type": "count_image"},
    "batch": {"type": "batch"},
    "net": {"type": "network", "model": "tiny.json", "role": "train"},
    "loss": {"type": "anchor_loss", "model": "tiny.json"},
}
EDGES = [
    "data.events -> image",
    "image.tensor -> batch.samples",
    "data.labels -> batch.labels",
    "batch.samples -> net.features",
    "net -> loss",
    "batch.labels -> loss.labels",
]
TINY = [
    {"type": "convolution", "name": "only", "channels": 4, "size": 1, "stride": 16},
    {"type": "yolo", "name": "head", "classes": 2, "anchors": [30, 30]},
]


def film(evloom, *settings, steps=1, status=0):
    """Leaves the training windows as counts.npy and labels.npy, and returns the messages."""
    model = {"width": SIDE, "height": SIDE, "channels": 2, "layers": TINY}
    (evloom.folder / "tiny.json").write_text(json.dumps(model))
    train = {"steps": steps, "output": "out.safetensors", "overwrite": True}
    graph = evloom.graph({"train": train, "nodes": NODES, "edges": EDGES})
    taps = ["--tap", "batch.samples=counts.npy", "--tap", "batch.labels=labels.npy"]
    return evloom("run", graph, *settings, *taps, status=status).stderr


def filmed(evloom):
    """The first step's counts [window, polarity, y, x], and the labels."""
    return np.load(evloom.folder / "counts.npy")[0], np.load(evloom.folder / "labels.npy")


def trained_classes(evloom):
    data = (evloom.folder / "out.safetensors").read_bytes()
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"][
        "net.classes"
    ]


def test_a_repeated_annotation_counts_once(evloom):
    path = write_album(evloom.folder / "set") / "train/_annotations.coco.json"
    film(evloom)
    expected = filmed(evloom)[1]
    coco = json.loads(path.read_text())
    path.write_text(json.dumps(coco | {"annotations": coco["annotations"] * 2}))
    assert "repeat another: 12" in film(evloom)
    assert np.array_equal(filmed(evloom)[1], expected)


@pytest.mark.parametrize("outlines", [True, False])
def test_boxes_lie_on_the_events_of_their_objects(evloom, outlines):
    write_album(evloom.folder / "set", outlines=outlines)
    film(evloom, "data.batch=200")
    counts, labels = filmed(evloom)
    assert trained_classes(evloom) == "bar,disc"
    assert (labels["x"] >= 0).all() and (labels["x"] + labels["w"] <= SIDE).all()
    assert (labels["y"] >= 0).all() and (labels["y"] + labels["h"] <= SIDE).all()
    assert 100 < len(set(labels["sample"])) < 190
    busy = counts.sum(1) > 0
    inside, mirrored = [], []
    for box in labels:
        x, y, w, h = (int(box[side]) for side in "xywh")
        inside.append(busy[box["sample"], y : y + h, x : x + w].mean())
        mirrored.append(busy[box["sample"], ::-1, ::-1][y : y + h, x : x + w].mean())
    assert min(inside) > 0
    assert np.median(inside) > 1.5 * np.median(mirrored)
    tall = labels["h"] / labels["w"]
    assert np.median(tall[labels["class"] == 0]) > 2
    assert 0.8 < np.median(tall[labels["class"] == 1]) < 1.3


def test_the_seed_alone_decides_the_windows(evloom):
    write_album(evloom.folder / "set")
    runs = []
    for settings in (["--threads=1"], ["--place=processes"], ["seed=1"]):
        film(evloom, *settings)
        runs.append(filmed(evloom)[0])
    assert (runs[0] == runs[1]).all() and (runs[0] != runs[2]).any()
    assert len({window.tobytes() for window in runs[0]}) == len(runs[0])


@pytest.mark.parametrize(
    ("labels", "images"),
    [
        ("annotations/instances_{}2017.json", "{}2017"),
        ("annotations/instances_{}.json", "images/{}"),
        ("{}/labels.json", "{}/data"),
        ("{}.json", "{}"),
        ("{}/annotations/instances_default.json", "{}/images"),
    ],
)
def test_the_usual_layouts_give_the_same_windows(evloom, labels, images):
    folder = write_album(evloom.folder / "set")
    film(evloom)
    expected = filmed(evloom)[0]
    shutil.rmtree(folder)
    for seed, split in enumerate(["train", "val"]):
        write_photos(folder / labels.format(split), folder / images.format(split), seed=seed)
    (folder / labels.format("train")).with_name("captions_train.json").write_text('{"images": 1}')
    (folder / "notes.json").write_text('{"categories": []}')
    film(evloom)
    assert (filmed(evloom)[0] == expected).all()


@pytest.mark.parametrize("prefix", ["images\\", "../../label-studio/media/", "/home/me/"])
def test_photos_are_found_under_the_names_that_tools_write(evloom, prefix):
    path = evloom.folder / "set/result.json"
    coco = write_photos(path, evloom.folder / "set/images")
    film(evloom)
    expected = filmed(evloom)[0]
    for image in coco["images"]:
        image["file_name"] = prefix + image["file_name"]
    path.write_text(json.dumps(coco))
    film(evloom)
    assert (filmed(evloom)[0] == expected).all()


def test_photos_with_the_same_box_are_not_all_held_out(evloom):
    path = evloom.folder / "set/result.json"
    coco = write_photos(path, evloom.folder / "set/images", outlines=False)
    spoil_boxes(lambda *_: [10, 10, 100, 90])(coco)
    path.write_text(json.dumps(coco))
    film(evloom)
    assert trained_classes(evloom) == "bar,disc"


def test_a_spoilt_photo_is_found_before_training(evloom):
    photo = write_album(evloom.folder / "set") / "valid/7.bmp"
    photo.write_bytes(photo.read_bytes()[:20])
    assert "7.bmp is not a whole" in film(evloom, "data.batch=1", status=1)


def test_held_out_photos_are_never_trained_on(evloom):
    """Painting one over changes the training windows, unless it is held out."""
    folder = evloom.folder / "set"
    write_photos(folder / "instances.json", folder / "images", count=6, seed=2)
    settings = ("data.sensor=32x32", "data.batch=100")
    film(evloom, *settings)
    expected, held = filmed(evloom)[0], 0
    for photo in sorted((folder / "images").iterdir()):
        whole = photo.read_bytes()
        photo.write_bytes(whole[:54] + bytes(len(whole) - 54))
        film(evloom, *settings)
        held += np.array_equal(filmed(evloom)[0], expected)
        photo.write_bytes(whole)
    assert 1 <= held <= 2


@pytest.mark.parametrize("splits", [("train", "val", "test"), ("val", "test")])
def test_a_file_of_all_labels_adds_no_photo_of_another_split(evloom, splits):
    folder = evloom.folder / "set"
    coco = write_photos(folder / "all.json", folder / "images")
    (folder / "all.json").rename(evloom.folder / "all.json")
    for first, split in zip((0, 4, 8), ("train", "val", "test"), strict=True):
        part = {key: coco[key][first : first + 4] for key in ("images", "annotations")}
        (folder / f"{split}.json").write_text(json.dumps(coco | part))
    film(evloom)
    expected = filmed(evloom)[0]
    (evloom.folder / "all.json").rename(folder / "all.json")
    if "train" not in splits:
        (folder / "train.json").unlink()
    assert f"named for a split: {4 * len(splits)}," in film(evloom)
    assert (filmed(evloom)[0] == expected).all()


def test_categories_become_classes_or_other_things(evloom):
    write_album(evloom.folder / "set")
    film(evloom, "data.rename=Disc:thing, bar:thing")
    assert trained_classes(evloom) == "thing"
    film(evloom, "data.classes=disc")
    labels = filmed(evloom)[1]
    assert trained_classes(evloom) == "disc" and np.median(labels["h"] / labels["w"]) < 1.3
    assert 'class "cat"' in film(evloom, "data.classes=cat,disc", status=1)
    assert "CATEGORY:CLASS" in film(evloom, "data.rename=disc", status=1)


def test_people_are_drawn_too(evloom):
    write_album(evloom.folder / "set")
    tall = []
    for name in ("person", "ball"):
        film(evloom, f"data.rename=disc:{name}", f"data.classes={name}", "data.batch=200")
        labels = filmed(evloom)[1]
        tall.append(
            ((labels["h"] > 2.2 * labels["w"]) & (labels["x"] > 5) & (labels["x"] < 60)).mean()
        )
    assert tall[0] > 2 * tall[1] and tall[0] > 0


def test_a_labelled_video_is_mixed_in(evloom):
    folder = write_album(evloom.folder / "set")
    grey, (x, y, w, h), _ = draw_photo(np.random.default_rng(0), 7)
    write_video(folder / "clip.y4m", np.stack([np.roll(grey, -i, 0) for i in range(4)]))
    assert "no labels clip.jsonl" in film(evloom, status=1)
    box = {"x": x, "w": w, "h": h, "class": "ball"}
    lines = [{"t": 40_000 * i, "boxes": [box | {"y": y - i}]} for i in range(4)]
    (folder / "clip.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    film(evloom, "data.batch=200")
    assert trained_classes(evloom) == "ball,bar,disc"
    assert 5 < (filmed(evloom)[1]["class"] == 0).sum() < 40
    (folder / "clip.jsonl").write_text(json.dumps({"t": 60_000, "boxes": []}))
    assert "no frame at 60000 us" in film(evloom, status=1)


def test_an_empty_recording_is_mixed_in_without_boxes(evloom):
    folder = write_album(evloom.folder / "set")
    events = np.array([(10**6 + 100 * i, 33, 44, 1) for i in range(20_000)], EVENT)
    write_dat(folder / "empty/lamp.dat", events, SIDE, SIDE)
    film(evloom, "data.batch=100")
    counts, labels = filmed(evloom)
    real = np.flatnonzero(counts[:, 1, 44, 33] >= 500)
    assert 4 < len(real) < 25 and not set(real) & set(labels["sample"])


def spoil_boxes(change):
    def spoil(coco):
        for mark in coco["annotations"]:
            mark["bbox"] = change(*mark["bbox"])

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            spoil_boxes(lambda x, y, w, h: [x / WIDTH, y / HEIGHT, w / WIDTH, h / HEIGHT]),
            "fractions",
        ),
        (spoil_boxes(lambda x, y, w, h: [x, y, x + w, y + h]), "not two corners"),
        (spoil_boxes(lambda x, y, w, h: [x, y, w]), "not four numbers"),
        (spoil_boxes(lambda x, y, w, h: [x, y, w, None]), "not four numbers"),
        (lambda coco: coco["images"].pop(), "is not among the images"),
        (lambda coco: coco["images"][1].update(id=100), "two images have the id 100"),
        (lambda coco: coco["images"][1].update(file_name="gone.bmp"), "there is no photo"),
        (lambda coco: coco["images"][1].pop("width"), "needs a file_name, a width and a height"),
        (lambda coco: coco["images"][1].update(height=WIDTH), "its labels are for 160x160"),
        (lambda coco: coco.pop("annotations"), 'no list "annotations"'),
    ],
)
def test_labels_that_cannot_be_right_are_refused(evloom, spoil, cause):
    path = write_album(evloom.folder / "set") / "train/_annotations.coco.json"
    coco = json.loads(path.read_text())
    spoil(coco)
    path.write_text(json.dumps(coco))
    assert cause in film(evloom, status=1)


def test_labels_as_other_tools_save_them(evloom):
    path = write_album(evloom.folder / "set", outlines=False) / "train/_annotations.coco.json"
    film(evloom)
    expected, coco = filmed(evloom)[0], json.loads(path.read_text())
    for mark in coco["annotations"]:
        mark["segmentation"] = {"counts": "PPYo0", "size": [HEIGHT, WIDTH]}
        mark["image_id"], mark["bbox"] = str(mark["image_id"]), [f"{n}.0" for n in mark["bbox"]]
    path.write_text(json.dumps(coco, indent=2).replace("\n", "\r\n"), encoding="utf-8-sig")
    film(evloom)
    assert (filmed(evloom)[0] == expected).all()
