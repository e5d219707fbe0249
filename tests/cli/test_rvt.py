"""RVT's preprocessed archives as a data set."""

from pathlib import Path

import hdf5plugin
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from program import ROOT, Evloom
from recording_files import Array, hdf5

BOX = [("t", "<u8"), *[(name, "<f4") for name in "xywh"], ("class_id", "u1")]
ENDS = np.array([100_000, 150_000, 199_700, 249_400, 375_000, 500_600])  # Gen1 may be so uneven
LABELLED = [1, 3, 5]


def write_sequence(folder: Path, halved: bool) -> Array:
    rng = np.random.default_rng(list(folder.name.encode()))
    shape = (len(ENDS), 20, 64, 96)
    counts = (rng.integers(0, 11, shape) * (rng.random(shape) < 0.02)).astype(np.uint8)
    counts[2] = 0
    counts[3, ::10] *= not halved
    windows = folder / "event_representations_v2" / "stacked_histogram_dt=50_nbins=10"
    windows.mkdir(parents=True)
    storage = {"chunks": (1, *shape[1:]), **hdf5plugin.Blosc(cname="zstd")}
    name = f"event_representations{'_ds2_nearest' * halved}.h5"
    (windows / name).write_bytes(hdf5({"data": counts}, **storage))
    np.save(windows / "timestamps_us.npy", ENDS)
    (folder / "labels_v2").mkdir()
    labels = np.array([(t, 10, 12, 40, 30, 1) for t in ENDS[LABELLED]], BOX)
    np.savez(folder / "labels_v2" / "labels.npz", labels=labels, objframe_idx_2_label_idx=[0, 1, 2])
    return counts


@pytest.mark.parametrize("halved", [False, True])
def test_the_stored_histograms_reach_the_model(evloom: Evloom, halved: bool) -> None:
    counts = write_sequence(evloom.folder / "archive" / "test" / "drive", halved)
    halving = {"halve": "always" if halved else "never", "halving": "odd"}
    nodes = {
        "data": {"type": "data_set", "path": "archive"},
        "voxels": {"type": "stacked_histogram", **halving},
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["data.events -> voxels"]})
    evloom("run", graph, "--tap", "voxels=counts.npy")
    tapped = np.load(evloom.folder / "counts.npy").reshape(-1, 10, 2, 64, 96)
    assert_array_equal(tapped.swapaxes(1, 2).reshape(-1, *counts.shape[1:]), counts)


def test_an_archive_trains_and_a_broken_one_is_named(evloom: Evloom) -> None:
    for sequence in ("train/a", "train/b", "val/c"):
        write_sequence(evloom.folder / "archive" / sequence, halved=False)
    graph = ROOT / "graphs" / "hybrid_train.json"
    settings = ["data=archive", "steps=2", "width=16", "batch=2", "sequence=2"]
    evloom("run", graph, *settings, "output=trained.safetensors")
    assert (evloom.folder / "trained.safetensors").exists()
    (evloom.folder / "archive/train/b/labels_v2/labels.npz").write_bytes(b"PK")
    refused = evloom("run", graph, *settings, "output=other.safetensors", status=1)
    assert "train/b/labels_v2/labels.npz" in refused.stderr
