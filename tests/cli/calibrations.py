"""A stereo rig, and its calibration as each tool writes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

Array = NDArray[Any]
SIZE = (160, 120)
ROTATION = cv2.Rodrigues(np.array([0.02, -0.05, 0.03]))[0]
TRANSLATION = np.array([-0.1, 0.004, 0.007])


@dataclass(frozen=True)
class Camera:
    matrix: Array
    distortion: Array
    fisheye: bool = False

    @property
    def intrinsics(self) -> list[float]:
        return [float(self.matrix[place]) for place in ((0, 0), (1, 1), (0, 2), (1, 2))]

    def undistorted(self, points: Array, rotation: Any = None, projection: Any = None) -> Array:
        """By OpenCV, which is told to iterate until it has converged."""
        given = (points.astype(float)[:, None], self.matrix, self.distortion)
        ideal = (rotation, self.matrix if projection is None else projection)
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 200, 1e-9)
        if self.fisheye:
            return cv2.fisheye.undistortPoints(*given, None, *ideal, criteria=until)[:, 0]
        return cv2.undistortPointsIter(*given, *ideal, until)[:, 0]


def camera(distortion: list[float], fisheye: bool = False, offset: float = 0) -> Camera:
    matrix = np.array([[131 + offset, 0, 82.3 - offset], [0, 129.5, 57.1 + offset], [0, 0, 1]])
    return Camera(matrix, np.array(distortion), fisheye)


RADTAN = (camera([-0.3, 0.12, 0.002, -0.003]), camera([-0.2, 0.06, -0.001, 0.002], offset=3))
FISHEYE = (camera([-0.05, 0.02, -0.01, 0.003], True), camera([0.03, -0.02, 0.01, 0], True, 3))


def rectification(pair: tuple[Camera, Camera], translation: Array = TRANSLATION) -> list[Array]:
    """OpenCV's R1, R2, P1 and P2."""
    lenses = [part for one in pair for part in (one.matrix, one.distortion)]
    rectify: Any = cv2.fisheye.stereoRectify if pair[0].fisheye else cv2.stereoRectify
    return list(rectify(*lenses, SIZE, ROTATION, translation, flags=cv2.CALIB_ZERO_DISPARITY)[:4])


def write_opencv(path: Path, **entries: Any) -> Path:
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in entries.items():
        storage.write(name, value)
    storage.release()
    return path


def write_kalibr(path: Path, *cameras: Camera, translation: Array = TRANSLATION) -> Path:
    pose = np.block([[ROTATION, translation[:, None]], [np.eye(4)[3:]]])
    chain = {
        f"cam{index}": {
            "cam_overlaps": [1 - index],
            "camera_model": "pinhole",
            "distortion_coeffs": one.distortion.tolist(),
            "distortion_model": "equidistant" if one.fisheye else "radtan",
            "intrinsics": one.intrinsics,
            "resolution": list(SIZE),
            "rostopic": f"/cam{index}/image_raw",
        }
        | ({"T_cn_cnm1": pose.tolist()} if index else {})
        for index, one in enumerate(cameras)
    }
    path.write_text(yaml.safe_dump(chain, default_flow_style=None))
    return path


def write_ros(path: Path, one: Camera, rotation: Array, projection: Array) -> Path:
    matrices = {
        "camera_matrix": one.matrix,
        "distortion_coefficients": one.distortion[None],
        "rectification_matrix": rotation,
        "projection_matrix": projection,
    }
    info: dict[str, Any] = {
        name: {"rows": len(matrix), "cols": matrix.shape[1], "data": matrix.ravel().tolist()}
        for name, matrix in matrices.items()
    }
    info |= {"image_width": SIZE[0], "image_height": SIZE[1], "camera_name": "narrow_stereo"}
    info["distortion_model"] = "equidistant" if one.fisheye else "plumb_bob"
    path.write_text(yaml.safe_dump(info, default_flow_style=None))
    return path
