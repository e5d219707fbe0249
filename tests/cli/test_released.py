"""What users stored with 0.1.0 still opens, and gives the results that 0.1.0 gave."""

import csv
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import ROOT, Evloom
from released_runs import FORMATS, HYBRID_TRAINING, RUNS, write_graft_inputs

STORED = ROOT / "tests/released/0.1.0"


@pytest.fixture(autouse=True)
def bring_files(tmp_path: Path) -> None:
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("extension", FORMATS)
def test_recordings(evloom: Evloom, extension: str) -> None:
    evloom("convert", f"short.{extension}", "now.npy")
    assert np.load(evloom.folder / "now.npy").tolist() == np.load(STORED / "short.npy").tolist()


@pytest.mark.parametrize("name", ["scene.jsonl", "boxes_bbox.npy"])
def test_box_files(evloom: Evloom, name: str) -> None:
    evloom("run", "track", f"input={name}", "sensor=64x48", "output=now.jsonl", "track=false")

    def sides(path: Path) -> list[list[float]]:
        windows = map(json.loads, path.read_text().splitlines())
        keys = ("x", "y", "w", "h", "class")
        return [
            [line["t"], *(box[key] for key in keys)] for line in windows for box in line["boxes"]
        ]

    then = sides(STORED / "scene.jsonl")
    assert then
    np.testing.assert_allclose(sides(evloom.folder / "now.jsonl"), then, atol=2e-3)


@pytest.mark.parametrize("name", ["detector", "classifier", "graft"])
def test_weights(evloom: Evloom, name: str) -> None:
    write_graft_inputs(evloom.folder)
    assert "warning" not in evloom(*RUNS[name].format("now.npy").split()).stderr
    then = np.load(STORED / f"{name}.npy")
    np.testing.assert_allclose(
        np.load(evloom.folder / "now.npy"), then, atol=1e-4 * abs(then).max()
    )


def test_a_checkpoint(evloom: Evloom) -> None:
    evloom(*HYBRID_TRAINING, "steps=32", "resume=true")
    then, now = (
        [float(row["loss"]) for row in csv.DictReader(path.read_text().splitlines())]
        for path in (STORED / "resumed.csv", evloom.folder / "hybrid.safetensors.log.csv")
    )
    assert len(then) == 32
    np.testing.assert_allclose(now, then, rtol=1e-3)


def test_a_plugins_source(evloom: Evloom) -> None:
    (evloom.folder / "mine/evloom").mkdir()
    evloom("new", "mine", "--header")
    subprocess.run(["make", "-s", "-C", evloom.folder / "mine"], check=True)
    evloom(*RUNS["plugin"].format("now.npy").split())
    assert np.load(evloom.folder / "now.npy").tolist() == np.load(STORED / "plugin.npy").tolist()
    evloom("run", "mine/graph.json", "input=short.raw")
