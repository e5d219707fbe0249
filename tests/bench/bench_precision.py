"""`evloom detect` in each precision: processor time on one core, and the whole run on two.

`bench_detect_accuracy.py test precision=int8` gives the accuracy.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))
from program import Evloom

WINDOWS = 100
TARGET = 1.5


def user_seconds() -> float:
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime


def main() -> bool:
    ahead = []
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        camera = ["camera.size=346x260", f"camera.duration={50 * WINDOWS}ms"]
        evloom("run", "simulate", "output=in.raw", *camera)
        for threads, clock in ((1, user_seconds), (2, time.perf_counter)):
            best = dict.fromkeys(("float32", "bfloat16", "int8"), float("inf"))
            for precision in [*best] * 2:
                start = clock()
                evloom("detect", "in.raw", "-", f"precision={precision}", f"--threads={threads}")
                best[precision] = min(best[precision], 1000 * (clock() - start) / WINDOWS)
            ahead.append(best["float32"] / best["int8"])
            times = ", ".join(f"{name} {ms:.2f} ms" for name, ms in best.items())
            print(
                f"{threads} core(s): {times}; int8 {ahead[-1]:.2f}x, target {TARGET}x", flush=True
            )
    return ahead[-1] >= TARGET


if __name__ == "__main__":
    sys.exit(not main())
