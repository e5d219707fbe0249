"""Data sets, alone and in PyTorch's DataLoader."""

import os
import pickle
from pathlib import Path

import evloom as package
import labelled
import numpy as np
import pytest
from peers import need
from recording_files import make_events, nmnist


@pytest.fixture
def digits():
    """In N-MNIST's layout. Each sample has a number of events of its own."""
    for index in range(24):
        path = Path(f"digits/{'Train' if index < 20 else 'Test'}/{index % 2 * 7}/{index}.bin")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(nmnist(make_events(200 + index, size=(34, 34))))
    return "digits"


def test_classes(digits, tidy):
    train, val, test = (package.ClassDataset(digits, split) for split in ("train", "val", "test"))
    assert (train.classes, train.sensor) == (("0", "7"), (34, 34))
    assert "4 items on a 34x34 sensor, with 2 classes: test of" in repr(test)
    found = [(len(events) - 200, label) for part in (train, val, test) for events, label in part]
    assert sorted(found) == [(index, index % 2) for index in range(24)]
    assert min(found[-len(test) :]) == (20, 0)
    events, expected = test[-1][0], make_events(223, size=(34, 34))
    assert np.array_equal(events.t, expected["t"] - expected["t"][0])
    assert np.array_equal(events.x, expected["x"])
    assert pickle.loads(pickle.dumps(test))[-1][0] == events
    with pytest.raises(package.EvloomError, match="absent"):
        package.ClassDataset("absent")


def test_boxes(tidy):
    labelled.write_blocks(Path("blocks"), scenes=5)
    expected = labelled.random_labels(2, range(100_000, 600_000, 100_000))
    data = package.BoxDataset("blocks", "test")
    assert len(data) == 5
    for index in (3, 0, 4, 1, 2):
        events, boxes = data[index]
        assert boxes.tolist() == [list(expected[index][1:])]
        assert len(events) == boxes[0, 2] * boxes[0, 3]
    data.transform = package.Pipeline("random_flip", "random_crop:size=80x50", "count_image")
    for counts, boxes in data:
        x, y, w, h = boxes[0, :4].astype(int)
        assert counts.sum() == counts[:, y : y + h, x : x + w].sum() == w * h


def test_photos_and_simulated_scenes():
    need("cv2")
    from coco_files import write_album

    for path in (write_album(Path("album")), "simulated"):
        data = package.BoxDataset(path)
        events, boxes = data[1]
        assert len(events) and len(boxes) and len(data) >= 1e5
        assert events.sensor == data.sensor
        assert boxes[:, 4].max() < len(data.classes)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_draw_anew_in_each_epoch(digits, method):
    torch = need("torch")
    data = package.ClassDataset(
        digits, "test", package.Pipeline("subsample_random:keep=0.5", "count_image")
    )
    data[0]  # what the parent has begun must not harm a fork
    loader = torch.utils.data.DataLoader(
        torch.utils.data.Subset(data, [0] * 4),
        num_workers=2,
        multiprocessing_context=method,
        persistent_workers=method == "spawn",
    )
    drawn = [counts.numpy() for _ in range(2) for counts, _ in loader]
    assert {counts.shape for counts in drawn} == {(1, 2, 34, 34)}
    assert len({counts.tobytes() for counts in drawn}) == 8


def test_a_worker_s_batches_stay_as_they_came(digits):
    """Workers stack batches in memory that they use again, but only once it has been let go."""
    torch = need("torch")
    data = package.ClassDataset(digits, "all", package.Pipeline("voxel_grid:bins=2"))
    batches = [[*range(first, first + 2 + first % 3)] for first in range(20)] * 3
    expected = [*torch.utils.data.DataLoader(data, batch_sampler=batches)]
    kept, files = {}, set()
    for index, (grids, labels) in enumerate(
        torch.utils.data.DataLoader(data, batch_sampler=batches, num_workers=1)
    ):
        assert grids.is_contiguous() and torch.equal(grids, expected[index][0])
        assert torch.equal(labels, expected[index][1])
        files.add(os.fstat(grids.untyped_storage()._get_shared_fd()).st_ino)
        if index % 5 == 0:
            kept[index] = grids[1:].numpy()
    assert all(np.array_equal(part, expected[index][0][1:]) for index, part in kept.items())
    assert len(files) < len(batches) / 2
