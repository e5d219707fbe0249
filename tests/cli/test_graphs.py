"""Graph files: what they may say, and how their mistakes are reported."""

import re
from pathlib import Path
from typing import Any

import pytest
from program import ROOT, Evloom

GRAPH = """{
  "parameters": {
    "output": {"about": "a picture", "default": "out.png"}
  },
  "nodes": {
    "camera": {"type": "simulated_camera", "duration": "100ms"},
    "thin": {"type": "subsample_random", "keep": 0.5},
    "show": {"type": "picture_writer", "path": "${output}"}
  },
  "edges": [
    "camera -> thin -> show"
  ]
}
"""

# What to replace, with what, the start of the message, and words in it.
MISTAKES = [
    ("0.5},", "0.5}", "g.json:8:5", "a comma"),
    ("0.5}", "0.5,}", "g.json:7:54", "remove the comma"),
    ('show"\n  ]', 'show",\n  ]', "g.json:12:3", "remove the comma"),
    ('"thin": {', '// less\n"thin": {', "g.json:7:5", "no comments"),
    ('"keep"', "'keep'", "g.json:7:42", "double quotes"),
    ('"keep"', "“keep”", "g.json:7:42", "double quotes"),
    ('"keep"', "keep", "g.json:7:42", "double quote"),
    ('"100ms"', "100ms", "g.json:6:", "needs double quotes"),
    ("]\n}\n", "]\n", "g.json:13", "ends early"),
    ('"keep"', '"kep"', "g.json:7: nodes.thin.kep", 'no option "kep"; did you mean "keep"?'),
    ('"keep": 0.5', '"proces": "a"', "g.json:7: nodes.thin.proces", 'mean "process"?'),
    ('"edges"', '"egdes"', "g.json:10: egdes", 'did you mean "edges"?'),
    ('"default"', '"Default"', "g.json:3: parameters.output.Default", 'mean "default"?'),
    ('"type": "sub', '"typ": "sub', "g.json:7: nodes.thin.typ", 'did you mean "type"?'),
    ("0.5}", '0.5,\n"keep": 1}', "g.json:8: nodes.thin.keep", "first given on line 7"),
    ('"thin": {', '"camera": {', "g.json:7: nodes.camera", "repeated"),
    ("subsample_random", "subsample_rnadom", "g.json:7: nodes.thin.type", '"subsample_random"?'),
    ("0.5", "1.5", "g.json:7: nodes.thin.keep", 'to 1, not "1.5"'),
    ("0.5", "[0.5]", "g.json:7: nodes.thin.keep", "expected text, a number"),
    ('"100ms"', "100", "g.json:6: nodes.camera.duration", "with its unit"),
    ("out.png", "out.bmp", "g.json:8: nodes.show.path", ".png"),
    ("out.png", "out.png\\u0000", "g.json:3: parameters.output.default", "\\u0000"),
    (', "path": "${output}"', "", "g.json:8: nodes.show", 'needs the option "path"'),
    ("${output}", "${outptu}", "g.json:8: nodes.show.path", 'did you mean "output"?'),
    ("${output}", "$output", "g.json:8: nodes.show.path", 'did you mean "${output}"?'),
    ("${output}", "${output", "g.json:8: nodes.show.path", "no closing"),
    ("out.png", "${output}", "g.json:3: parameters.output.default", "earlier parameters"),
    ('"keep": 0.5', '"when": {"out": "*"}', "g.json:7: nodes.thin.when.out", '"output"?'),
    ('"thin": {', '"a b": {', "g.json:7: nodes.a b", "cannot be a name"),
    ("-> thin ->", "-> thn ->", "g.json:11: edges[0]", 'did you mean "thin"?'),
    ("-> thin ->", "=> thin ->", "g.json:11: edges[0]", 'on each side of "->"'),
    ("camera ->", "camera.event ->", "g.json:11: edges[0]", 'did you mean "events"?'),
    ("camera ->", "camera.boxes ->", "g.json:11: edges[0]", "gives boxes, but thin.events takes"),
    ("-> show", "-> show -> thin", "g.json:11: edges[0]", "show has no outputs"),
    ("camera -> thin", "thin", "g.json:7: nodes.thin", "could come from: camera.events"),
    ("camera -> thin", "thin -> thin", "g.json:11: edges[0]", "cycle: thin -> thin"),
    ('-> show"', '-> show",\n"camera -> show"', "g.json:12: edges[1]", "already fed by thin"),
    ('"nodes"', '"seed": -1, "nodes"', "g.json:5: seed", "a whole number"),
    (
        '"nodes"',
        '"train": {"steps": 1, "output": "w.safetensors"}, "nodes"',
        "g.json:5: train",
        "needs a loss node",
    ),
]


@pytest.mark.parametrize(("old", "new", "place", "words"), MISTAKES)
def test_a_mistake_is_placed_and_explained(
    evloom: Evloom, old: str, new: str, place: str, words: str
) -> None:
    assert old in GRAPH
    (evloom.folder / "g.json").write_text(GRAPH.replace(old, new))
    message = evloom("run", "g.json", status=2).stderr
    assert message.startswith(f"evloom: {place}"), message
    assert words in message
    assert [path.name for path in evloom.folder.iterdir()] == ["g.json"]


def test_a_file_saved_on_windows_reads_the_same(evloom: Evloom) -> None:
    (evloom.folder / "plain.json").write_text(GRAPH)
    windows = evloom.folder / "windows.json"
    windows.write_text(GRAPH, encoding="utf-8-sig", newline="\r\n")
    assert evloom("draw", windows).stdout == evloom("draw", "plain.json").stdout
    windows.write_text(GRAPH.replace("keep", "kep"), encoding="utf-8-sig", newline="\r\n")
    assert "windows.json:7:" in evloom("check", windows, status=2).stderr
    windows.write_text(GRAPH, encoding="utf-16")
    assert "UTF-8" in evloom("check", windows, status=2).stderr


def edges(evloom: Evloom, *arguments: object) -> list[str]:
    dot = evloom("draw", *arguments).stdout
    return sorted(f"{a}>{b}" for a, b in re.findall(r'"([\w-]+)" -> "([\w-]+)"', dot))


CAMERA = {"type": "simulated_camera", "duration": "100ms"}
THIN = {"type": "subsample_random", "keep": 0.5}
SHOW = {"type": "picture_writer", "path": "out.png"}
PART = {
    "parameters": {"keep": {}, "twice": {"default": "no", "choices": ["yes", "no"]}},
    "inputs": {"events": "first"},
    "outputs": {"thinned": "second"},
    "nodes": {
        "first": {**THIN, "keep": "${keep}"},
        "second": {**THIN, "when": {"twice": "yes"}},
    },
    "edges": ["first -> second"],
}


def test_parts_take_parameters_prefixes_and_conditions(evloom: Evloom) -> None:
    evloom.graph(PART, "graphs/parts/thin.json")
    use = {"include": "parts/thin.json", "with": {"keep": 0.125, "twice": "${twice}"}}
    graph = evloom.graph(
        {
            "parameters": {"twice": {"default": None}},
            "nodes": {
                "camera": CAMERA,
                "a": use,
                "b": {**use, "prefix": "b_", "process": "far"},
                "show": SHOW,
                "cut": {"type": "window"},
            },
            "edges": ["camera -> a -> b -> show", "b_first -> cut"],
        },
        "graphs/main.json",
    )
    assert edges(evloom, graph) == ["b_first>cut", "b_first>show", "camera>first", "first>b_first"]
    assert {"second>b_first", "b_second>show"} <= set(edges(evloom, graph, "twice=YES"))
    dot = evloom("draw", graph, "b_first.keep=0.75").stdout
    assert re.search(r'"first" .*keep = 0.125', dot)
    assert re.search(r'"b_first" .*keep = 0.75', dot)
    assert re.search(r'cluster_far.*"b_first"', dot)
    assert 'did you mean "yes"?' in evloom("check", graph, "twice=yse", status=2).stderr
    (evloom.folder / "link.json").symlink_to(graph)
    assert edges(evloom, "link.json") == edges(evloom, graph)


def test_mistakes_with_parts(evloom: Evloom) -> None:
    evloom.graph(PART, "thin.json")
    use = {"include": "thin.json", "with": {"keep": 0.5}}

    def refusal(**nodes: Any) -> str:
        return evloom("check", evloom.graph({"nodes": nodes}), status=2).stderr

    assert '"prefix"' in refusal(a=use, b=use)
    assert "nodes.a: give keep=" in refusal(a={"include": "thin.json"})
    assert 'did you mean "keep"?' in refusal(a={**use, "with": {"kepe": 1}})
    assert re.search(r"graph.json:4: nodes.a.include: .*absent", refusal(a={"include": "absent"}))
    evloom.graph({"nodes": {"back": {"include": "../graph.json"}}}, "sub/loop.json")
    assert re.search(
        r"an include loop: \S*graph.json includes \S*loop.json includes \S*graph.json",
        refusal(a={"include": "sub/loop.json"}),
    )
    assert "this is a part" in evloom("run", "thin.json", "keep=1", status=2).stderr


def test_only_streams_cut_by_one_node_are_joined(evloom: Evloom) -> None:
    nodes = {"camera": CAMERA, "voxels": {"type": "stacked_histogram"}, "show": SHOW}
    through = ["camera -> voxels -> show", "camera.boxes -> show"]
    evloom("check", evloom.graph({"nodes": nodes, "edges": through}))
    crossed = [through[0], "other.boxes -> show"]
    graph = evloom.graph({"nodes": {**nodes, "other": CAMERA}, "edges": crossed})
    message = evloom("check", graph, status=2).stderr
    assert '"events" is cut by camera and "boxes" by other' in message

    detect = (ROOT / "graphs/hybrid_detect.json").read_text()
    graph.write_text(
        detect.replace('"voxels -> show"', '"camera.events -> show"').replace(
            '"parts/', f'"{ROOT}/graphs/parts/'
        )
    )
    message = evloom("check", graph, "output=a.png", status=2).stderr
    assert '"events" is cut by camera and "boxes" by voxels' in message


def test_a_cycle_is_listed_in_its_order(evloom: Evloom) -> None:
    nodes = {"show": SHOW, "a": THIN, "b": THIN, "c": THIN}
    graph = evloom.graph({"nodes": nodes, "edges": ["a -> b -> c -> show", "c -> a"]})
    message = evloom("check", graph, status=2).stderr
    assert "edges[1]" in message
    assert re.search("a -> b -> c -> a|b -> c -> a -> b|c -> a -> b -> c", message)


def test_a_graph_anywhere_finds_the_shipped_parts_unless_it_has_its_own(evloom: Evloom) -> None:
    nodes = {
        "camera": {"type": "simulated_camera"},
        "voxels": {"type": "stacked_histogram"},
        "model": {"include": "parts/hybrid.json"},
    }
    graph = evloom.graph({"nodes": nodes, "edges": ["camera -> voxels -> model"]})
    assert '"voxels" -> "snn1"' in evloom("draw", graph).stdout
    own = {"inputs": {"counts": "mine"}, "nodes": {"mine": {"type": "snn_block"}}}
    evloom.graph(own, "parts/hybrid.json")
    assert '"voxels" -> "mine"' in evloom("draw", graph).stdout


def doubling_includes(folder: Path) -> None:
    for depth in range(15):
        inner = f'{{"include": "{depth + 1}.json"}}'
        (folder / f"{depth or 'g'}.json").write_text(f'{{"nodes": {{"a": {inner}, "b": {inner}}}}}')
    (folder / "15.json").write_text('{"nodes": {}}')


def test_limits_are_refused_by_name(evloom: Evloom) -> None:
    def refusal(text: str | None = None) -> str:
        if text is not None:
            (evloom.folder / "g.json").write_text(text)
        return evloom("check", "g.json", status=2).stderr

    assert "too large" in refusal(GRAPH + " " * 2**20)
    assert "nested more than 16" in refusal("[" * 100 + "]" * 100)
    assert "g.json:1" in refusal("[" * 500_000)
    assert "more than 1024 members" in refusal(str([0] * 1025))
    evloom.graph({"nodes": {f"n{i}": CAMERA for i in range(257)}}, "g.json")
    assert "more than 256 nodes" in refusal()
    doubling = {f"p{i + 1}": {"default": f"${{p{i}}}" * 2} for i in range(60)}
    evloom.graph({"parameters": {"p0": {"default": "x"}, **doubling}, "nodes": {}}, "g.json")
    assert "8192 bytes" in refusal()
    doubling_includes(evloom.folder)
    assert "more than 512 nodes and includes" in refusal()
    for depth in range(18):
        evloom.graph({"nodes": {"a": {"include": f"{depth + 1}.json"}}}, f"{depth or 'g'}.json")
    assert "nested more than 16" in refusal()
