"""What int8, and spiking weights of few bits, cost the hybrid detector in mAP on the street scenes.

It trains the short recipe for each seed, which takes most of a minute. Arguments give other seeds
than 0, 1 and 2.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "cli"))

from bench_recipe import CARS, evaluate, make_scenes, train
from program import Evloom

ROUNDINGS = ["precision=int8", "bits=8", "bits=6", "bits=4", "bits=2"]
MOST_LOST_IN_INT8 = 0.01


def main(seeds: list[str]) -> bool:
    if not CARS.exists():
        print("skipped: EVLOOM_DATA names a folder with datasets/n-cars-small")
        return True
    met = True
    with tempfile.TemporaryDirectory() as folder:
        evloom = Evloom(Path(folder))
        make_scenes(evloom, "test")
        for seed in seeds:
            train(evloom, "test", f"seed={seed}")
            exact = evaluate(evloom, "test")["map"]
            scores = {each: evaluate(evloom, "test", each)["map"] for each in ROUNDINGS}
            told = ", ".join(f"{each} {score:.3f}" for each, score in scores.items())
            print(f"seed {seed}: mAP {exact:.3f}; {told}", flush=True)
            met &= exact - scores["precision=int8"] <= MOST_LOST_IN_INT8
    print(f"int8 loses at most {MOST_LOST_IN_INT8}: {'met' if met else 'MISSED'}")
    return met


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:] or ["0", "1", "2"]))
