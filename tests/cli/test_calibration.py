"""Undistortion and stereo rectification, against OpenCV."""

import json

import calibrations as rig
import numpy as np
import pytest
import ros_files
from event_samples import through
from subsampling import EVENT
from test_robots import D as BAG_D
from test_robots import K as BAG_K
from test_robots import robot

SENSOR = "sensor={}x{}".format(*rig.SIZE)
PIXELS = np.indices(rig.SIZE).reshape(2, -1).T
FIVE = rig.camera([-0.3, 0.12, 0.002, -0.003, -0.01])
TWELVE = rig.camera([0.4, -0.1, 0.002, -0.003, 0.01, 0.6, -0.05, 0.02, 0.004, -0.002, 0.003, 0.001])


def check(evloom, stage, expected):
    """Every pixel goes to within half a pixel of its place, unless that is off the sensor."""
    events = np.zeros(len(PIXELS), EVENT)
    events["t"], (events["x"], events["y"]) = np.arange(len(events)), PIXELS.T
    moved = through(evloom, events, stage, "time_unit=us", sensor=SENSOR)
    assert np.abs(np.c_[moved["x"], moved["y"]] - expected[moved["t"]]).max() <= 0.501
    inside = ((expected > -0.499) & (expected < np.array(rig.SIZE) - 0.501)).all(1)
    assert inside.mean() > 0.5
    assert np.isin(np.flatnonzero(inside), moved["t"]).all()


@pytest.mark.parametrize(
    ("name", "keys", "lens"),
    [
        ("a.yml", ("camera_matrix", "distortion_coefficients"), FIVE),
        ("a.xml", ("cameraMatrix", "distCoeffs"), TWELVE),
        ("a.json", ("K", "D"), rig.FISHEYE[0]),
    ],
)
def test_opencv_files(evloom, tmp_path, name, keys, lens):
    entries = dict(zip(keys, (lens.matrix, lens.distortion), strict=True))
    rig.write_opencv(tmp_path / name, **entries, fisheye_model=int(lens.fisheye), note="a: b")
    check(evloom, f"undistort:calibration={name}", lens.undistorted(PIXELS))


@pytest.mark.parametrize("key", ["model", "camera_model"])
def test_a_fisheye_under_other_names(evloom, tmp_path, key):
    lens = rig.FISHEYE[0]
    entries = {"intrinsic": lens.matrix, "dist_coef": np.append(lens.distortion, 0), key: "fisheye"}
    rig.write_opencv(tmp_path / "a.yml", **entries)
    check(evloom, "undistort:calibration=a.yml", lens.undistorted(PIXELS))


def test_one_line_of_numbers_and_a_zoom(evloom, tmp_path):
    np.savetxt(tmp_path / "calib.txt", [[*FIVE.intrinsics, *FIVE.distortion]])
    wider = FIVE.matrix @ np.diag([0.7, 0.7, 1])
    check(evloom, "undistort:calibration=calib.txt,zoom=0.7", FIVE.undistorted(PIXELS, None, wider))


def test_a_file_that_an_editor_on_windows_saved(evloom, tmp_path):
    path = rig.write_opencv(tmp_path / "a.yml", K=FIVE.matrix, D=FIVE.distortion)
    path.write_text("\ufeff" + path.read_text(), newline="\r\n")
    check(evloom, "undistort:calibration=a.yml", FIVE.undistorted(PIXELS))


@pytest.mark.parametrize("pair", [rig.RADTAN, rig.FISHEYE], ids=["radtan", "fisheye"])
def test_kalibr_and_ros_files(evloom, tmp_path, pair):
    rig.write_kalibr(tmp_path / "chain.yaml", *pair)
    check(evloom, "undistort:calibration=chain.yaml,camera=cam1", pair[1].undistorted(PIXELS))
    matrices = rig.rectification(pair)
    for index, lens in enumerate(pair):
        ideal = matrices[index::2]
        rig.write_ros(tmp_path / "info.yaml", lens, *ideal)
        check(evloom, "rectify:calibration=info.yaml", lens.undistorted(PIXELS, *ideal))


@pytest.mark.parametrize(
    ("pair", "translation"),
    [(rig.RADTAN, rig.TRANSLATION), (rig.FISHEYE, rig.TRANSLATION), (rig.RADTAN, [0.01, 0.2, 0])],
    ids=["radtan", "fisheye", "upright"],
)
def test_a_computed_rectification_is_opencvs(evloom, tmp_path, pair, translation):
    translation = np.array(translation)
    rig.write_kalibr(tmp_path / "chain.yaml", *pair, translation=translation)
    matrices = rig.rectification(pair, translation)
    for index, lens in enumerate(pair):
        stage = f"rectify:calibration=chain.yaml,camera={index}"
        through(evloom, np.zeros(1, EVENT), stage, "--stats", "stats.json", sensor=SENSOR)
        stats = json.loads((tmp_path / "stats.json").read_text())["metrics"]
        assert stats["baseline"] == pytest.approx(np.linalg.norm(translation))
        # OpenCV finds its centre from corners that have not converged.
        ours = np.array([[stats["fx"], 0, stats["cx"]], [0, stats["fy"], stats["cy"]], [0, 0, 1]])
        assert ours == pytest.approx(matrices[2 + index][:, :3], abs=0.02)
        check(evloom, stage, lens.undistorted(PIXELS, matrices[index], ours))


def test_the_two_files_of_opencvs_stereo_sample(evloom, tmp_path):
    left, right = rig.RADTAN
    lenses = {"M1": left.matrix, "D1": left.distortion, "M2": right.matrix, "D2": right.distortion}
    matrices = dict(zip(("R1", "R2", "P1", "P2"), rig.rectification(rig.RADTAN), strict=True))
    matrices["P2"][0, 2] += 5
    rig.write_opencv(tmp_path / "in.yml", **lenses)
    rig.write_opencv(tmp_path / "ex.yml", R=rig.ROTATION, T=rig.TRANSLATION, **matrices)
    stage = "rectify:calibration=in.yml,extrinsics=ex.yml,camera=1,model=radtan"
    check(evloom, stage, right.undistorted(PIXELS, matrices["R2"], matrices["P2"]))


def test_pixels_that_no_ray_reaches_are_dropped(evloom, tmp_path):
    rig.write_opencv(tmp_path / "a.yml", K=FIVE.matrix, D=np.array([-0.6, 0, 0, 0, 0]))
    events = np.array([(0, 0, 0, 1), (1, 82, 57, 1)], EVENT)
    moved = through(evloom, events, "undistort:calibration=a.yml,zoom=0.1", sensor=SENSOR)
    assert moved.tolist() == [(1, 82, 57, 1)]


K = "K: [100, 100, 80, 60]\n"
D = "D: [0, 0, 0, 0, 0]\n"


@pytest.mark.parametrize(
    ("text", "stages", "message"),
    [
        (K + "D: [0.1, 0, 0, 0]", "undistort", "give model=radtan or model=fisheye"),
        (K + "first: &d [0.1, 0, 0, 0, 0]\nD: *d", "undistort", "must be 4 to 12 numbers"),
        (K + "D: {data: !!binary MWQg}", "undistort", "Base64"),
        (K, "undistort", "no distortion coefficients"),
        (K + "D: [0, .nan, 0, 0, 0]", "undistort", "must be 4 to 12 numbers"),
        ("K: [0, 0, 0, 0, 0, 0, 0, 0, 0]\n" + D, "undistort", "focal lengths above 0"),
        (K + D + "resolution: [640, 480]", "undistort", "for 640x480 pixels"),
        (K + D + "camera_model: omni", "undistort", "omni"),
        (K + D + "distortion_model: fov", "undistort", "fov"),
        ("a: {K: [1, 1, 0, 0]}\nb: {K: [1, 1, 0, 0]}", "undistort", "0 or a, 1 or b"),
        (K + D, "rectify", "needs a second camera"),
        (K + D, "flip undistort", "before any that crops"),
        (K + D, "downscale undistort", "before any that crops"),
        ("hello", "undistort", "no camera matrix"),
        ("", "undistort", "it is empty"),
        ("a: 1\nb: [1, 2\nc: 3", "undistort", "a.yml:3"),
        ("<a><b></a>", "undistort", "mismatched tag"),
        ("[" * 100_000, "undistort", "32 levels"),
        ("<a>" * 100_000, "undistort", "32 levels"),
        (" " * 2_000_000, "undistort", "too large"),
    ],
    ids=lambda value: value[:24],
)
def test_refusals(evloom, tmp_path, text, stages, message):
    (tmp_path / "a.yml").write_text(text)
    np.save(tmp_path / "in.npy", np.zeros(1, EVENT))
    stages = f"{stages}:calibration=a.yml".split()
    assert message in evloom("convert", "in.npy", "out.npy", *stages, SENSOR, status=1).stderr


def test_the_camera_info_of_a_bag(evloom, tmp_path):
    ros_files.write(tmp_path / "drive", robot(2), "mcap")
    np.savetxt(tmp_path / "calib.txt", [[*BAG_K[[0, 4, 2, 5]], *BAG_D]])
    said = evloom("convert", "drive", "a.aedat4", "undistort:calibration=drive").stderr
    assert "2 frames are left out" in said
    evloom("convert", "drive", "b.aedat4", "undistort:calibration=calib.txt")
    assert (tmp_path / "a.aedat4").read_bytes() == (tmp_path / "b.aedat4").read_bytes()
    evloom("convert", "a.aedat4", "a.mcap")
    refusal = evloom("convert", "drive", "c.npy", "undistort:calibration=a.mcap", status=1)
    assert "has no camera info" in refusal.stderr


def test_a_compressed_bag_and_another_topic(evloom, tmp_path):
    path = ros_files.data_file(ros_files.write(tmp_path / "drive", robot(2), "db3", "FILE"))
    for camera, scale in ("", 1), (",camera=/depth/camera_info", 2):
        stage = f"undistort:calibration={path}{camera}"
        through(evloom, np.zeros(1, EVENT), stage, "--stats", "stats.json", sensor="sensor=128x128")
        assert (
            json.loads((tmp_path / "stats.json").read_text())["metrics"]["fx"] == scale * BAG_K[0]
        )


def test_a_stereo_bag_rectifies_itself(evloom, tmp_path):
    ros, matrices, entries = ros_files.messages(2), rig.rectification(rig.RADTAN), []
    events = np.zeros(len(PIXELS), EVENT)
    events["t"], (events["x"], events["y"]) = np.arange(len(events)), PIXELS.T
    for index, side in enumerate(("left", "right")):
        lens, (r, p) = rig.RADTAN[index], matrices[index::2]
        info = ros.camera_info(0, np.append(lens.distortion, 0), lens.matrix.ravel())
        packet = ros.packet(0, 0, "mono", ros_files.mono(events, 0))
        info.width, info.height = packet.width, packet.height = rig.SIZE
        info.r, info.p = r.ravel(), p.ravel()
        entries += [(f"/{side}/events", 0, packet), (f"/{side}/camera_info", 0, info)]
    ros_files.write(tmp_path / "pair", entries, "mcap")
    evloom("run", "stereo", "left=pair", "calibration=pair", "output=both.npy")
    both = np.load(tmp_path / "both.npy")
    for index, lens in enumerate(rig.RADTAN):
        half = both[both["x"] // rig.SIZE[0] == index]
        expected = lens.undistorted(PIXELS, *matrices[index::2])[half["t"]]
        assert len(half) > len(events) / 2
        assert np.abs(np.c_[half["x"] % rig.SIZE[0], half["y"]] - expected).max() <= 0.501


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_the_npz_of_opencvs_python_tutorial(evloom, tmp_path, save):
    rest = {"rvecs": np.ones((300, 3, 1)), "note": "a text", "ret": 0.3}
    save(tmp_path / "B.npz", mtx=np.asfortranarray(FIVE.matrix), dist=[FIVE.distortion], **rest)
    check(evloom, "undistort:calibration=B.npz", FIVE.undistorted(PIXELS))
