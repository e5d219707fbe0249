"""Reading what `--trace trace.json` wrote."""

import json
from pathlib import Path
from typing import Any


def spans_by_node(folder: Path) -> dict[str, list[dict[str, Any]]]:
    spans = json.loads((folder / "trace.json").read_text())["traceEvents"]
    names = {span["args"]["name"]: span["tid"] for span in spans if span["name"] == "thread_name"}
    return {name: [span for span in spans if span["tid"] == tid] for name, tid in names.items()}
