"""Usage: same_boxes.py A.jsonl B.jsonl. Fails unless they have the same boxes, but for rounding."""

import json
import sys
from pathlib import Path

TOLERANCES = {"x": 0.05, "y": 0.05, "w": 0.05, "h": 0.05, "score": 1e-3, "class": 0}


def main() -> None:
    first, second = (
        [*map(json.loads, Path(name).read_text().splitlines())] for name in sys.argv[1:]
    )
    count = 0
    for one, other in zip(first, second, strict=True):
        for box, twin in zip(one["boxes"], other["boxes"], strict=True):
            count += 1
            if any(abs(box[key] - twin[key]) > most for key, most in TOLERANCES.items()):
                sys.exit(f"{box} differs from {twin}")
    if not count:
        sys.exit("there are no boxes to compare")
    print(f"The same {count} boxes in {len(first)} windows.")


if __name__ == "__main__":
    main()
