"""Points of light that the rig of calibrations.py films."""

import calibrations as rig
import cv2
import dv_processing as dv
import numpy as np
from program import Evloom
from subsampling import EVENT, Events

STEP_US = 100


def film(count: int = 2000) -> tuple[list[Events], rig.Array]:
    """Each point gives one event in both cameras, at a time of its own. Also returns the points."""
    random = np.random.default_rng(0)
    points = random.uniform((-0.3, -0.25, 1), (0.3, 0.25, 1), (count, 3))
    points *= random.uniform(1, 3, (count, 1))
    poses = [(np.eye(3), np.zeros(3)), (rig.ROTATION, rig.TRANSLATION)]
    streams = []
    for lens, (rotation, shift) in zip(rig.RADTAN, poses, strict=True):
        pixels = cv2.projectPoints(points, rotation, shift, lens.matrix, lens.distortion)[0]
        x, y = pixels[:, 0].round().T
        times = 1001 + STEP_US * np.arange(count)
        streams.append(np.rec.fromarrays([times, x, y, np.arange(count) % 2], EVENT))
    return streams, points


def write_pair(evloom: Evloom) -> None:
    """As left.raw and right.raw, and as pair.aedat4, with camchain.yaml."""
    rig.write_kalibr(evloom.folder / "camchain.yaml", *rig.RADTAN)
    configs = [dv.io.MonoCameraWriter.EventOnlyConfig(name, rig.SIZE) for name in ("one", "two")]
    writer = dv.io.StereoCameraWriter(str(evloom.folder / "pair.aedat4"), *configs)
    for side, events in zip(("left", "right"), film()[0], strict=True):
        store = dv.EventStore()
        for t, x, y, p in events.tolist():
            store.push_back(t, x, y, bool(p))
        getattr(writer, side).writeEvents(store)
    del writer
    for side, name in (("left", "one"), ("right", "two")):
        evloom("convert", "pair.aedat4", f"{side}.raw", f"stream={name}")
