"""The shipped graph for a stereo pair."""

import json

import calibrations as rig
import cv2
import numpy as np
import pytest
import ros_files
import stereo
from program import Evloom

WIDTH, HEIGHT = rig.SIZE
STREAMS, POINTS = stereo.film()


def write_ros(evloom: Evloom) -> None:
    """A bag with both cameras, the right one first, and their info, also as two files."""
    ros, matrices, entries = ros_files.messages(2), rig.rectification(rig.RADTAN), []
    for index in (1, 0):
        side, lens = ("left", "right")[index], rig.RADTAN[index]
        r, p = matrices[index::2]
        rig.write_ros(evloom.folder / f"{side}.yaml", lens, r, p)
        info = ros.camera_info(1000, lens.distortion, lens.matrix.ravel())
        info.r, info.p = r.ravel(), p.ravel()
        entries.append((f"/cam{index}/camera_info", 1000, info))
        entries += ros.events(STREAMS[index], "mono", f"/cam{index}/events")
    for _, _, message in entries:
        message.width, message.height = rig.SIZE
    ros_files.write(evloom.folder / "drive", entries, "mcap")


@pytest.mark.parametrize(
    "settings",
    [
        "left=pair.aedat4 calibration=camchain.yaml",
        "left=left.raw right=right.raw calibration=left.yaml right_calibration=right.yaml",
        "left=drive calibration=drive",
    ],
)
def test_a_rectified_pair_shares_its_rows_and_gives_depth(evloom: Evloom, settings: str) -> None:
    stereo.write_pair(evloom)
    write_ros(evloom)
    evloom("run", "stereo", *settings.split(), "output=both.npy", "--stats", "stats.json")
    both = np.load(evloom.folder / "both.npy")
    left, right = both[0::2], both[1::2]
    assert np.array_equal(left["t"], STREAMS[0]["t"]) and np.array_equal(left["t"], right["t"])
    assert np.abs(left["y"].astype(int) - right["y"]).max() <= 2
    metrics = json.loads((evloom.folder / "stats.json").read_text())["metrics"]
    depth = (POINTS @ rig.rectification(rig.RADTAN)[0].T)[:, 2]
    disparity = (
        metrics["left_lens.fx"]
        * metrics.get("baseline", metrics.get("right_lens.baseline"))
        / depth
    )
    error = left["x"] + WIDTH - right["x"] - disparity
    assert abs(error.mean()) < 0.05 and error.std() < 0.7


def test_the_same_windows_of_each(evloom: Evloom) -> None:
    stereo.write_pair(evloom)
    taps = ["--tap", "left_tensor=left.npy", "--tap", "right_tensor=right.npy"]
    evloom("run", "stereo", "left=pair.aedat4", "representation=count_image", "window=30ms", *taps)
    for side, events in zip(("left", "right"), STREAMS, strict=True):
        expected = np.zeros((7, 1, 2, HEIGHT, WIDTH))
        where = ((events["t"] - 1001) // 30_000, 0, events["p"], events["y"], events["x"])
        np.add.at(expected, where, 1)
        assert np.array_equal(np.load(evloom.folder / f"{side}.npy"), expected)


def test_cameras_of_two_sizes_are_drawn_side_by_side(evloom: Evloom) -> None:
    for side, x in (("left", 10), ("right", 100)):
        (evloom.folder / f"{side}.csv").write_text(f"t,x,y,p\n1,{x},20,1\n")
    sizes = ["left_camera.sensor=160x120", "right_camera.sensor=240x90"]
    evloom("run", "stereo", "left=left.csv", "right=right.csv", *sizes)
    picture = cv2.imread(str(evloom.folder / "stereo.png"))
    assert picture.shape[1] == 2 * 480 + 3 * 6
    lit = np.argwhere(picture[:150].min(2) > 100)
    assert np.unique(lit[:, 1]).tolist() == [36, 37, 38, 692, 693]
    told = evloom("run", "stereo", "left=left.csv", status=1).stderr
    assert 'no stream "left"' in told or 'no stream "right"' in told  # both readers fail
