"""Nothing of the user's is lost, and nothing is run unasked."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from program import ROOT, Evloom, build_plugin

NOISY = """
#include <evloom/node.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void *idle(void *nothing) { return nothing; }
__attribute__((constructor)) static void loaded(void)
{
    pthread_t thread;
    fclose(fopen("ran", "w"));
    puts("noise on loading");
    if (getenv("THREADED") && !pthread_create(&thread, NULL, idle, NULL))
        pthread_join(thread, NULL);
}
typedef struct { int64_t quiet; } State;
static const LoomOption options[] = {LOOM_DURATION(State, quiet, "quiet", "7ms", "a rest"), {0}};
static void mark(void *state, const LoomEvents *events, bool *keep)
{
    printf("noise\\n");
    (void)!write(1, "raw noise\\n", 10);
    for (size_t i = 0; i < events->count; i++)
        keep[i] = state;
}
LOOM_SUBSAMPLER(noisy, State, .options = options, .mark = mark);
"""
DETECT = ["run", "hybrid_detect", "weights=demo"]


@pytest.fixture(scope="module")
def noisy(tmp_path_factory: pytest.TempPathFactory) -> Path:
    source = tmp_path_factory.mktemp("noisy") / "noisy.c"
    source.write_text(NOISY)
    return build_plugin(source.with_suffix(".so"), source)


def record(evloom: Evloom, name: str, *settings: str) -> None:
    evloom("run", "simulate", f"output={name}", "camera.duration=100ms", *settings)


def assert_kept(evloom: Evloom, name: str, words: str, *command: str, status: int = 2) -> None:
    before = (evloom.folder / name).read_bytes()
    assert words in evloom(*command, status=status).stderr
    assert (evloom.folder / name).read_bytes() == before


def test_a_write_protected_file_is_kept(evloom: Evloom) -> None:
    record(evloom, "a.dat")
    for name in ("b.dat", "b.json", "b.dot"):
        (evloom.folder / name).write_text("mine")
        (evloom.folder / name).chmod(0o444)
    (evloom.folder / "link.dat").symlink_to("b.dat")
    words = "write-protected"
    assert_kept(evloom, "b.dat", words, "convert", "a.dat", "b.dat")
    assert_kept(evloom, "b.dat", words, "convert", "a.dat", "link.dat")
    assert_kept(evloom, "b.json", words, "convert", "a.dat", "a.csv", "--stats=b.json")
    assert_kept(evloom, "b.dot", words, "draw", "demo", "-o", "b.dot", status=1)


@pytest.mark.parametrize(("name", "labels"), [("a.dat", "a.jsonl"), ("a_td.dat", "a_bbox.npy")])
def test_labels_are_kept_and_detections_are_not(evloom: Evloom, name: str, labels: str) -> None:
    record(evloom, name, f"labels={labels}")
    command = [*DETECT, f"input={name}", f"output=./{labels}"]
    assert_kept(evloom, labels, "the labels of a recording", *command)
    (link := evloom.folder / f"latest_{name}").symlink_to(name)
    assert_kept(evloom, labels, "the labels of a", *DETECT, f"input={link}", f"output={labels}")
    (evloom.folder / labels).unlink()
    evloom(*command)
    evloom(*command)
    if labels.endswith(".npy"):
        np.save(evloom.folder / labels, np.load(evloom.folder / labels))
        assert_kept(evloom, labels, "the labels of a recording", *command)


def test_gesture_labels_are_kept(evloom: Evloom) -> None:
    record(evloom, "a.dat")
    (evloom.folder / "a_labels.csv").write_text("mine")
    assert_kept(evloom, "a_labels.csv", "labels of a recording", "convert", "a.dat", "a_labels.csv")


def test_stats_traces_and_taps_replace_only_their_own_kind(evloom: Evloom) -> None:
    record(evloom, "a.dat")
    record(evloom, "b.npy")
    np.save(evloom.folder / "table.npy", np.ones((5, 4)))
    copy = ["convert", "a.dat", "a.csv"]
    for flag in ("--stats=", "--trace=", "--tap=reader="):
        for name in ("b.npy", "table.npy"):
            assert_kept(evloom, name, "would replace", *copy, flag + name)
    assert_kept(evloom, "b.npy", "would replace", "convert", "a.dat", "b.npy", "voxel_grid")
    (evloom.folder / "coco.json").write_text('{"annotations": []}')
    assert_kept(evloom, "coco.json", "would replace", *copy, "--stats=coco.json")
    for _ in range(2):
        evloom(*copy, "--stats=stats", "--trace=trace", "--tap=reader=tapped.npy")
    evloom("convert", "tapped.npy", "again.npy")
    for name in ("tapped.npy", "again.npy"):
        assert np.array_equal(np.load(evloom.folder / name), np.load(evloom.folder / "b.npy"))


def test_a_log_replaces_only_a_log(evloom: Evloom) -> None:
    record(evloom, "a.csv")
    train = ["check", "classify_train", "data=simulated", "log=a.csv"]
    assert_kept(evloom, "a.csv", "no training's log", *train)
    (evloom.folder / "a.csv").write_text("step,loss\n1,2.5\n")
    evloom(*train)


def test_looking_at_a_graph_runs_none_of_its_code(evloom: Evloom, noisy: Path) -> None:
    nodes = {"camera": {"type": "simulated_camera"}, "thin": {"type": "noisy", "quiet": "1ms"}}
    evloom.graph({"plugins": [str(noisy)], "nodes": nodes, "edges": ["camera -> thin"]})
    evloom.graph({"graph": "graph.json", "grid": {"thin.keep": [0.5]}}, "s.json")
    assert "noisy" in evloom("draw", "graph.json").stdout
    assert "noisy" in evloom("run", "graph.json", "--help").stdout
    assert "by default 7ms" in evloom("nodes", "noisy", "--plugin", noisy).stdout
    assert "pending" in evloom("sweep", "s.json", "--list").stdout
    assert '"quiet"' in evloom("draw", "graph.json", "thin.quit=1", status=2).stderr
    assert not (evloom.folder / "ran").exists()
    checked = evloom("check", "graph.json")
    assert checked.stderr.startswith(f"evloom: loading the plugin {noisy}")
    assert checked.stdout == "graph.json: the graph is valid, and every node starts\n"


@pytest.mark.parametrize("flags", [["-s"], ["-Wl,-z,pack-relative-relocs"], ["-O0", "-g"]])
def test_a_plugins_tables_are_read_however_it_was_linked(
    evloom: Evloom, probes: Path, flags: list[str]
) -> None:
    sources = [*ROOT.glob("tests/runtime/*probes.c"), *ROOT.glob("examples/trainable/*.c")]
    command = ["gcc", "-shared", "-fPIC", f"-I{ROOT}/core/include", *flags, *sources]
    subprocess.run([*command, "-o", evloom.folder / "p.so", "-lm"], check=True)
    usual = evloom("nodes", "--json", "--plugin", probes).stdout
    assert evloom("nodes", "--json", "--plugin=p.so").stdout == usual != evloom("nodes", "--json")


def test_a_damaged_plugin_is_refused_or_read(evloom: Evloom, noisy: Path) -> None:
    whole = np.fromfile(noisy, np.uint8)
    random = np.random.default_rng(0)
    for trial in range(40):
        damaged = whole[: random.integers(len(whole))] if trial < 8 else whole.copy()
        damaged[random.integers(len(damaged), size=40)] = random.integers(256, size=40)
        damaged.tofile(evloom.folder / "p.so")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        assert evloom.start("nodes", "--plugin=p.so", **quiet).wait() in (0, 2)


def test_check_names_a_program_before_it_starts_it(evloom: Evloom) -> None:
    (evloom.folder / "any").write_text("#!/bin/sh\necho started >&2\n")
    (evloom.folder / "any").chmod(0o700)
    thin = {"type": "subsample_python", "script": "s.py", "interpreter": "./any"}
    nodes = {"camera": {"type": "simulated_camera"}, "thin": thin}
    evloom.graph({"nodes": nodes, "edges": ["camera -> thin"]})
    assert not evloom("draw", "graph.json").stderr
    said = evloom("check", "graph.json", status=1).stderr
    assert said.startswith("evloom: thin: starting ./any, which runs s.py\nstarted\n")


@pytest.mark.parametrize("output", ["-", "stdout.csv"])
@pytest.mark.parametrize("env", [{}, {"THREADED": "1"}])
@pytest.mark.parametrize("place", ["threads", "processes"])
def test_a_plugins_printing_stays_out_of_the_results(
    evloom: Evloom, noisy: Path, place: str, env: dict[str, str], output: str
) -> None:
    record(evloom, "a.dat")
    (evloom.folder / "stdout.csv").symlink_to("/dev/stdout")
    run = evloom("convert", "a.dat", output, "noisy", "--plugin", noisy, "--place", place, env=env)
    assert run.stdout == evloom("convert", "a.dat", "-").stdout
    assert {"noise on loading", "noise", "raw noise"} <= set(run.stderr.splitlines())


def copy_head(evloom: Evloom, name: str) -> None:
    head = json.loads((ROOT / "graphs/parts/hybrid_head.json").read_text())
    head["nodes"]["edited"] = {"type": "simulated_camera"}
    evloom.graph(head, name)


@pytest.mark.parametrize("also", [None, "hybrid.json"])
def test_an_edited_part_beside_the_graph_is_used(evloom: Evloom, also: str | None) -> None:
    copy_head(evloom, "mine/parts/hybrid_head.json")
    shutil.copy(ROOT / "graphs/hybrid_detect.json", evloom.folder / "mine")
    if also:
        shutil.copy(ROOT / "graphs/parts" / also, evloom.folder / "mine/parts")
    assert "edited" in evloom("draw", "mine/hybrid_detect.json").stdout
    assert not evloom("check", "mine/hybrid_detect.json").stderr


def test_check_says_why_a_copy_is_not_used(evloom: Evloom) -> None:
    copy_head(evloom, "hybrid_head.json")
    assert "hybrid_head.json is not used" in evloom("check", "hybrid_detect").stderr
    shutil.copy(ROOT / "graphs/hybrid_detect.json", evloom.folder)
    said = evloom("check", "hybrid_detect.json").stderr
    assert "beside the graph as parts/hybrid_head.json" in said
    assert "hybrid_detect.json is not used" in evloom("check", "hybrid_detect").stderr


def test_a_sweep_uses_the_copies_beside_it(evloom: Evloom) -> None:
    train = json.loads((ROOT / "graphs/classify_train.json").read_text())
    train["nodes"]["edited"] = {"type": "absent"}
    evloom.graph({"extends": "quick"}, "quick.json")
    evloom("sweep", "quick.json", "--list")
    evloom.graph(train, "classify_train.json")
    assert "nodes.edited" in evloom("sweep", "quick.json", "--list", status=2).stderr


@pytest.mark.parametrize(
    ("stage", "note"),
    [
        ("subsample_spatial:keep=0.25", "takes rx="),
        ("subsample_count:keep=0.25", "takes cells"),
        ("subsample_density:rule=normalised,theta=0.25", "whole recording"),
    ],
)
def test_a_routine_note_is_no_warning(evloom: Evloom, stage: str, note: str) -> None:
    record(evloom, "a.dat")
    lines = evloom("convert", "a.dat", "b.dat", stage).stderr.splitlines()
    assert ["warning" in line for line in lines if note in line] == [False]
