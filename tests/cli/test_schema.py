"""The shipped graphs, and the schema under an independent validator."""

import json
from pathlib import Path
from typing import Any

import jsonschema
import pytest
from program import ROOT, Evloom, build_plugin

SCHEMA = json.loads((ROOT / "schemas/graph.schema.json").read_text())
SHIPPED = sorted(
    path
    for path in [*ROOT.glob("graphs/**/*.json"), *ROOT.glob("examples/**/*.json")]
    if "nodes" in json.loads(path.read_text())
)


def is_valid(graph: Any) -> bool:
    return jsonschema.Draft7Validator(SCHEMA).is_valid(graph)


def test_the_schema_is_one() -> None:
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    assert SHIPPED


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_shipped_graph_is_valid_and_passes_check(path: Path, tmp_path: Path) -> None:
    evloom = Evloom(ROOT)
    graph = json.loads(path.read_text())
    if "$schema" in graph:
        assert (path.parent / graph["$schema"]).samefile(ROOT / "schemas/graph.schema.json")
    schema, flags = SCHEMA, []
    if sources := list(path.parent.glob("*.c")):
        flags = ["--plugin", build_plugin(tmp_path / "example.so", *sources)]
        schema = json.loads(evloom("nodes", "--schema", *flags).stdout)
    jsonschema.Draft7Validator(schema).validate(graph)
    if "plugins" not in graph:
        assert "valid" in evloom("check", path, *flags).stdout


@pytest.mark.parametrize(
    "node",
    [
        {},
        {"type": "simulated_kamera"},
        {"type": "simulated_camera", "object": 1},
        {"type": "simulated_camera", "objects": 1000},
        {"type": "simulated_camera", "objects": 1.5},
        {"type": "simulated_camera", "duration": 5},
        {"type": "simulated_camera", "duration": "5"},
        {"type": "simulated_camera", "size": "640"},
        {"type": "stacked_histogram", "memory": "keep"},
        {"include": "part.json", "width": 3},
    ],
    ids=str,
)
def test_the_schema_and_the_program_refuse_the_same(evloom: Evloom, node: dict[str, Any]) -> None:
    camera = {"type": "simulated_camera", "objects": 1, "duration": "5s", "size": "64x48"}
    assert is_valid({"nodes": {"camera": camera}})
    edges = ["camera -> wrong"] if "memory" in node else []
    graph = {"nodes": {"camera": camera, "wrong": node}, "edges": edges}
    assert not is_valid(graph)
    assert "nodes.wrong" in evloom("check", evloom.graph(graph), status=2).stderr


def test_a_graph_with_plugins_may_use_their_types() -> None:
    assert is_valid({"plugins": ["mine.so"], "nodes": {"a": {"type": "mine", "knob": 1}}})
    assert not is_valid({"nodes": {}, "edge": []})
