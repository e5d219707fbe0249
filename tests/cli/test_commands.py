"""The command line: arguments, help, convert, draw, plugins, clashing files and signals."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from program import ROOT, Evloom, build_plugin, unfinished_sizes

EVENTS = "t,x,y,p\n10,0,0,1\n20,3,1,0\n60010,2,2,1\n"
COPY = {
    "about": "Copies events.",
    "parameters": {"input": {"about": "a recording"}, "output": {"default": "out.csv"}},
    "nodes": {
        "camera": {"type": "event_reader", "path": "${input}"},
        "save": {"type": "event_writer", "path": "${output}"},
    },
    "edges": ["camera -> save"],
}
ENDLESS = {
    "parameters": {"output": {"default": "boxes.jsonl"}},
    "nodes": {
        "camera": {"type": "simulated_camera", "duration": "24h"},
        "save": {"type": "box_writer", "path": "${output}"},
    },
    "edges": ["camera -> save"],
}


@pytest.fixture
def folder(evloom: Evloom) -> Path:
    (evloom.folder / "in.csv").write_text(EVENTS)
    evloom.graph(COPY, "copy.json")
    return evloom.folder


def contents(folder: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_command_has_help(evloom: Evloom, folder: Path) -> None:
    commands = re.findall(r"^  (\w+) ", evloom("--help").stdout, re.MULTILINE)
    assert {"run", "check", "draw", "nodes", "info", "convert"} <= set(commands)
    for command in commands:
        text = evloom(command, "--help").stdout
        assert text.startswith(f"usage: evloom {command} ")
        assert "--plugin" in text
        assert text == evloom("help", command).stdout
    text = evloom("run", "copy.json", "--help").stdout
    assert re.search(r"input +a recording \(required\)", text)
    assert "by default out.csv" in text
    assert "usage" in evloom(status=2).stderr


def test_shipped_graphs_are_listed_and_a_copy_runs(evloom: Evloom) -> None:
    listed = re.findall(r"^  (\w+) +\w[^$\n]*$", evloom("graphs").stdout, re.MULTILINE)
    shipped = [*ROOT.glob("graphs/*.json"), *ROOT.glob("sweeps/*.json")]
    assert sorted(listed) == sorted(path.stem for path in shipped)
    path = Path(evloom("graphs", "demo").stdout.strip())
    (evloom.folder / "mine.json").write_text(path.read_text())
    evloom("run", "mine.json", "output=a.png", "camera.duration=50ms")


def test_a_video_is_not_taken_for_a_damaged_recording(evloom: Evloom, folder: Path) -> None:
    evloom("convert", "in.csv", "in.mp4")
    assert "`evloom convert`" in evloom("run", "copy.json", "input=in.mp4", status=1).stderr


def test_a_large_count_is_printed_whole(evloom: Evloom) -> None:
    said = evloom("run", "subsample_measure", "data=simulated", "--stats", "s.json").stderr
    count = json.loads((evloom.folder / "s.json").read_text())["metrics"]["events_read"]
    assert count > 1e6 and f"events_read: {count}\n" in said


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rnu", 'did you mean "run"?'),
        ("run", "usage: evloom run GRAPH"),
        ("run absent.json", "cannot read absent.json"),
        ("run hybrid_detct", 'shipped graph "hybrid_detct"; did you mean "hybrid_detect"?'),
        ("graphs absent.json", 'no file or shipped graph "absent.json"'),
        ("sweep quik", 'did you mean "quick"?'),
        ("run quick", "is a sweep"),
        ("convert in.csv out.csv subsample_random keep=0.5", "write subsample_random:keep="),
        ("run copy.json", "give input=... (a recording)"),
        ("run copy.json input=", "give input="),
        ("run copy.json in.csv", '"in.csv" is not expected'),
        ("run copy.json --input in.csv", "as input=VALUE"),
        ("run copy.json inptu=in.csv", 'did you mean "input"?'),
        ("run copy.json input=in.csv input=b.csv", "repeated"),
        ("run copy.json input=in.csv camrea.sensor=4x4", 'did you mean "camera"?'),
        ("run copy.json input=in.csv camera.sensr=4x4", 'did you mean "sensor"?'),
        ("run copy.json input=in.csv camera.sensor=4", "WIDTHxHEIGHT"),
        ("run copy.json input=in.csv seed=x", "a seed"),
        ("run copy.json input=in.csv --thread 2", 'did you mean "--threads"?'),
        ("run copy.json input=in.csv --threads 0", "from 1 to"),
        ("run copy.json input=in.csv --threads", "needs a value"),
        ("run copy.json input=in.csv --place=process", 'did you mean "processes"?'),
        ("run copy.json input=in.csv --tap camera", "NODE=FILE.npy"),
        ("run copy.json input=in.csv --tap save=a.npy", "no output"),
        ("run copy.json input=in.csv --tap camera.evnts=a.npy", 'did you mean "events"?'),
        ("run copy.json input=in.csv --tap camera=a.csv", "ending in .npy"),
        ("convert in.csv out.xyz", ".csv"),
        ("convert in.csv out.csv stacked_histogram", "gives counts, so expected"),
        ("convert in.csv out.csv density", 'did you mean "subsample_density"?'),
        ("convert in.csv out.csv window:50ms", "TYPE:OPTION=VALUE"),
        ("convert in.csv out.csv window:forget=1s,forget=2s", "repeated"),
        ("convert in.csv out.csv ann_block", "takes features (tensor)"),
        ("convert in.csv out.csv sensr=4x4", 'did you mean "sensor"?'),
        ("info in.csv sensor=4x4 sensor=5x5", "repeated"),
        ("draw copy.json -o a.bmp", ".svg"),
        ("nodes windw", 'did you mean "window"?'),
        ("nodes --plugin absent.so", "absent.so"),
    ],
)
def test_a_wrong_call_exits_2(evloom: Evloom, folder: Path, line: str, words: str) -> None:
    before = contents(folder)
    result = evloom(*line.split(), status=2)
    assert words in result.stderr
    assert not result.stdout
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("convert in.csv in.csv", "overwrite an input"),
        ("convert in.csv sub/../in.csv", "overwrite an input"),
        ("convert in.csv soft.csv", "overwrite an input"),
        ("convert soft.csv in.csv", "overwrite an input"),
        ("convert in.csv hard.csv", "overwrite an input"),
        ("convert in.csv out.csv --stats in.csv", "overwrite an input"),
        ("convert in.csv out.csv --stats w --trace ./w", "two outputs"),
        ("convert in.csv out.npy --tap reader=here/out.npy", "two outputs"),
        ("convert in.csv - --stats -", "two outputs"),
        ("convert in.csv - --stats /dev/stdout", "two outputs"),
        ("convert in.csv out.csv weights=w --stats w", "overwrite an input"),
        ("run copy.json input=in.csv --trace copy.json", "overwrite an input"),
        ("convert in.csv out.csv --stats dangling.json", "two outputs"),
        ("convert in.csv out.csv --tap reader=a.npy --tap reader.events=b.npy", "goes to a.npy"),
        ("convert in.csv a.npy count_image --tap count_image=b.npy", "goes to b.npy"),
        ("run copy.json input=net.cfg --stats net.weights", "weights or names of a model"),
        ("run outer.json --stats copy.json", "overwrite an input"),
        ("run copy.json input=sub output=sub/data.csv", "in an input folder"),
    ],
)
def test_no_output_overwrites_an_input(evloom: Evloom, folder: Path, line: str, words: str) -> None:
    (folder / "sub").mkdir()
    (folder / "sub/data.csv").write_text(EVENTS)
    (folder / "soft.csv").symlink_to("in.csv")
    (folder / "dangling.json").symlink_to("out.csv")
    (folder / "net.weights").write_text("trained")
    (folder / "here").symlink_to(".")
    os.link(folder / "in.csv", folder / "hard.csv")
    include = {"include": "copy.json", "with": {"input": "in.csv"}}
    evloom.graph({"nodes": {"all": include}}, "outer.json")
    before = contents(folder)
    assert words in evloom(*line.split(), status=2).stderr
    assert contents(folder) == before


def test_redirection_does_not_hide_a_clash(evloom: Evloom, folder: Path) -> None:
    with (folder / "in.csv").open("rb") as source, (folder / "in.csv").open("ab") as sink:
        assert evloom.start("convert", "-", "in.csv", "sensor=4x4", stdin=source).wait() == 2
        assert evloom.start("convert", "in.csv", "-", stdout=sink).wait() == 2
    assert (folder / "in.csv").read_text() == EVENTS


def test_a_link_to_a_file_that_is_yet_to_be_is_followed(evloom: Evloom, folder: Path) -> None:
    (folder / "sub").mkdir()
    (folder / "out.csv").symlink_to("sub/latest.csv")
    (folder / "sub/latest.csv").symlink_to("first.csv")
    evloom("convert", "in.csv", "out.csv")
    assert (folder / "sub/first.csv").read_text() == EVENTS
    (folder / "loop.csv").symlink_to("loop.csv")
    assert "symbolic links" in evloom("convert", "in.csv", "loop.csv", status=1).stderr


@pytest.mark.parametrize("path", ["/dev/stderr", "/dev/fd/2"])
def test_a_log_behind_a_descriptor_is_added_to(evloom: Evloom, folder: Path, path: str) -> None:
    (folder / "log").write_text("earlier\n")
    with (folder / "log").open("ab") as log:
        assert evloom.start("convert", "in.csv", "out.csv", "--stats", path, stderr=log).wait() == 0
    earlier, stats = (folder / "log").read_text().split("\n", 1)
    assert (earlier, list(json.loads(stats)["nodes"])) == ("earlier", ["reader", "writer"])


def test_a_warning_with_nowhere_to_go_stays_out_of_the_files(evloom: Evloom, folder: Path) -> None:
    line = ["convert", "in.csv", "out.csv", "sensor=2x2", "--stats", "stats.json"]
    assert evloom.start(*line, preexec_fn=lambda: os.closerange(0, 3)).wait() == 0
    assert list(json.loads((folder / "stats.json").read_text())["nodes"]) == ["reader", "writer"]
    assert (folder / "out.csv").read_text() == EVENTS


def test_hours_of_silence_take_no_room_in_a_tap(evloom: Evloom, folder: Path) -> None:
    (folder / "in.csv").write_text(f"t,x,y,p\n0,1,2,1\n{3 * 3600 * 10**6},4,3,0\n")
    evloom("convert", "in.csv", "counts.npy", "stacked_histogram:memory=reset", "sensor=8x8")
    counts = np.load(folder / "counts.npy", mmap_mode="r")
    assert counts.shape == (3 * 3600 * 20 + 1, 10, 1, 2, 32, 32)
    assert np.argwhere(counts[[0, 1, -2, -1]]).tolist() == [[0, 0, 0, 1, 2, 1], [3, 0, 0, 0, 3, 4]]
    assert (folder / "counts.npy").stat().st_blocks * 512 < 10**6


def test_a_file_in_shared_memory_goes_by_its_extension(evloom: Evloom, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as memory:
        evloom("convert", "in.csv", f"{memory}/events.png")
        assert Path(memory, "events.png").read_bytes().startswith(b"\x89PNG")
        evloom("convert", "in.csv", f"{memory}/events.unknown", status=2)


def test_a_tap_to_a_pipe_is_refused_before_the_run(evloom: Evloom, folder: Path) -> None:
    result = evloom("convert", "in.csv", "out.csv", "--tap", "reader=-", status=1)
    assert "needs a file" in result.stderr
    assert not result.stdout_bytes
    assert not (folder / "out.csv").exists()


def test_check_starts_the_nodes_and_leaves_nothing(evloom: Evloom, folder: Path) -> None:
    before = contents(folder)
    assert "not started, since it lacks: input" in evloom("check", "copy.json").stdout
    assert "every node starts" in evloom("check", "copy.json", "input=in.csv").stdout
    assert "absent.csv" in evloom("check", "copy.json", "input=absent.csv", status=1).stderr
    assert contents(folder) == before


def test_convert_picks_its_sink(evloom: Evloom, folder: Path) -> None:
    assert evloom("convert", "-", "-", "sensor=4x4", stdin=EVENTS.encode()).stdout == EVENTS
    evloom("convert", "in.csv", "a=b.CSV", "polarity", "polarity:", "seed=3")
    assert len((folder / "a=b.CSV").read_text().splitlines()) == 3
    evloom("convert", "in.csv", "counts.npy", "stacked_histogram:bins=2,window=40ms", "sensor=8x4")
    counts = np.load(folder / "counts.npy")
    assert counts.reshape(len(counts), -1).sum(axis=1).tolist() == [2, 1]
    evloom("convert", "in.csv", "events.png", "window=20ms")
    assert (folder / "events.png").read_bytes().startswith(b"\x89PNG")


def test_the_seed_decides_a_run(evloom: Evloom) -> None:
    def boxes(*arguments: str) -> str:
        graph = evloom.graph({**ENDLESS, "seed": 7})
        return evloom("run", graph, "output=-", "camera.duration=100ms", *arguments).stdout

    assert boxes() == boxes("seed=7") == boxes("save.process=far") != boxes("seed=8")


def test_a_drawing_keeps_text_as_text(evloom: Evloom, folder: Path) -> None:
    hostile = "\"];x->y<b>&amp;\\N\\l[é]'"
    evloom("draw", "copy.json", f"input={hostile}", "-o", "graph.SVG")
    drawing = ElementTree.parse(folder / "graph.SVG")
    assert f"path = {hostile}" in [text.text for text in drawing.findall(".//{*}text")]
    assert len(drawing.findall(".//{*}g[@class='node']")) == 2
    failure = evloom("draw", "copy.json", "-o", "a.png", env={"PATH": "/absent"}, status=1)
    assert "Graphviz" in failure.stderr
    assert not list(folder.glob("*a.png*"))


def test_nodes_describes_options(evloom: Evloom) -> None:
    types = {entry["name"]: entry for entry in json.loads(evloom("nodes", "--json").stdout)}
    assert list(types) == [line.split()[0] for line in evloom("nodes").stdout.splitlines()]
    histogram = json.loads(evloom("nodes", "stacked_histogram", "--json").stdout)
    assert histogram == types["stacked_histogram"]
    assert histogram["inputs"][0]["kinds"] == ["events"]
    window = next(option for option in histogram["options"] if option["name"] == "window")
    assert (window["type"], window["default"], window["recorded"]) == ("duration", "50ms", True)
    assert "by default 50ms" in evloom("nodes", "stacked_histogram").stdout


PLUGIN = """
#include <evloom/node.h>
typedef struct { const char *words; } Shout;
static const LoomOption options[] = {LOOM_TEXT(Shout, words, "words", NULL, "what to say"), {0}};
static const LoomPort ports[] = {{"events", LOOM_EVENTS, "a stream", false}, {0}};
static bool process(void *state, LoomNode *node, const LoomMessage *inputs, LoomError *error)
{
    loom_warn(node, "<%s>", ((Shout *)state)->words);
    loom_note(node, "as usual");
    LoomMessage message = loom_message_keep(inputs);
    return loom_send(node, 0, &message, error);
}
LOOM_NODE(shout, Shout, .about = "Shouts.", .inputs = ports, .outputs = ports, .options = options,
          .process = process);
"""


def write_plugin(path: Path, source: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".c").write_text(source)
    build_plugin(path, path.with_suffix(".c"))


def test_a_plugin_adds_types(evloom: Evloom, folder: Path) -> None:
    write_plugin(folder / "mine/shout.so", PLUGIN)
    line = ["convert", "in.csv", "-", "shout:words=a,b", "--plugin", "mine/shout.so"]
    result = evloom(*line, "--place", "processes")
    assert result.stdout == EVENTS
    assert "evloom: warning: shout: <a,b>" in result.stderr.splitlines()
    assert "shout: as usual" in result.stderr.splitlines()
    nodes = {"camera": {"type": "simulated_camera"}, "loud": {"type": "shout", "words": "x"}}
    graph = {"plugins": ["shout.so"], "nodes": nodes, "edges": ["camera -> loud"]}
    evloom("check", evloom.graph(graph, "mine/graph.json"), "--plugin", "mine/shout.so")


def test_a_plugin_is_refused_by_name(evloom: Evloom) -> None:
    header = (ROOT / "core/include/evloom/node.h").read_text()
    later = re.sub(r"#define LOOM_INTERFACE \d+", "#define LOOM_INTERFACE 999", header)
    for source, words in [
        (later + PLUGIN.replace("loom_warn(", "loom_since_added("), "built for interface 999"),
        (PLUGIN.replace("(shout,", "(window,"), "node type window: another type"),
        (PLUGIN.replace('"words", NULL', '"type", NULL'), "already in use"),
        ("int nothing;", "not an evloom plugin"),
    ]:
        write_plugin(evloom.folder / "old.so", "void loom_since_added();\n" + source)
        message = evloom("nodes", "--plugin", "old.so", status=2).stderr
        assert "plugin old.so" in message
        assert words in message


def test_a_terminal_shows_progress_and_ctrl_c_leaves_no_part(evloom: Evloom) -> None:
    screen, terminal = pty.openpty()
    with evloom.start("run", evloom.graph(ENDLESS), stderr=terminal) as run:
        os.close(terminal)
        shown = b""
        while b"left" not in shown and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 1000)
        run.send_signal(signal.SIGINT)
    os.close(screen)
    assert re.search(rb"\r +\d+% \[", shown)
    assert run.returncode == 130
    assert not (evloom.folder / "boxes.jsonl").exists()


def test_a_second_ctrl_c_abandons_a_run_that_cannot_drain(evloom: Evloom) -> None:
    graph = evloom.graph(ENDLESS)
    # A pipe that is already full, and that nobody reads.
    unread, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
    with evloom.start("run", graph, "output=-", "--tap", "camera=tap.npy", stdout=full) as run:
        while run.poll() is None and not any(unfinished_sizes(evloom.folder)):
            time.sleep(0.05)
        for _ in range(300):
            if run.poll() is None:
                run.send_signal(signal.SIGINT)
                time.sleep(0.1)
        run.kill()
    os.close(unread)
    os.close(full)
    assert run.returncode == 130
    # The camera may have ended before the writer stuck, and then its tap is whole.
    tap = evloom.folder / "tap.npy"
    assert set(evloom.folder.iterdir()) - {tap} == {graph}
    assert not tap.exists() or len(np.load(tap))


def test_a_closed_pipe_ends_the_run_and_leaves_no_part_file(evloom: Evloom) -> None:
    graph = evloom.graph(ENDLESS)
    line = ["run", graph, "output=-", "--tap", "camera=tap.npy"]
    with evloom.start(*line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        assert run.stdout
        assert run.stderr
        run.stdout.readline()
        run.stdout.close()
        assert b"Broken pipe" in run.stderr.read()
    assert run.returncode == 1
    assert list(evloom.folder.iterdir()) == [graph]


def test_a_recording_that_is_shortened_under_a_run_is_an_error(evloom: Evloom) -> None:
    np.save(evloom.folder / "in.npy", np.zeros(1 << 21, [(name, "<i4") for name in "txyp"]))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with evloom.start("convert", "in.npy", "-", "sensor=4x4", "batch=1000", **pipes) as run:
        assert run.stdout
        run.stdout.read(5 << 20)  # by now the reader has mapped the file
        os.truncate(evloom.folder / "in.npy", 4096)
        assert b"shortened while" in run.communicate()[1]
    assert run.returncode == 1


def test_a_failing_ffmpeg_is_noticed_where_the_caller_ignores_its_children(
    evloom: Evloom, folder: Path
) -> None:
    (folder / "ffmpeg").write_text("#!/bin/sh\n/bin/cat > /dev/null\nexit 3\n")
    (folder / "ffmpeg").chmod(0o755)
    run = evloom.start(
        *["convert", "in.csv", "out.mp4"],
        env={**os.environ, "PATH": str(folder)},
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        stderr=subprocess.PIPE,
    )
    assert b"ffmpeg failed with status 3" in run.communicate()[1]
    assert not (folder / "out.mp4").exists()


def test_no_output_overwrites_the_placement(evloom: Evloom, folder: Path) -> None:
    (folder / "p.json").write_text("{}")
    flags = ["--placement", "p.json", "--stats", "p.json"]
    assert "would overwrite" in evloom("run", "copy.json", "input=in.csv", *flags, status=2).stderr
