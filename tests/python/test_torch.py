"""PyTorch modules inside graphs, and the hybrid detector trained outside them."""

import runpy
import sys
from pathlib import Path

import evloom as package
import labelled
import numpy as np
from peers import need
from program import ROOT, build_plugin
from safetensors.numpy import load_file

torch = need("torch")
EXAMPLES = ROOT / "examples/python"
RATE = 0.1


def small_network():
    nn = torch.nn
    return nn.Sequential(nn.Conv2d(4, 6, 1), nn.BatchNorm2d(6), nn.Tanh(), nn.Conv2d(6, 4, 1))


class Middle(package.TorchNode):
    def build(self, stream):
        return small_network()


def test_gradients_cross_a_torch_node_both_ways(evloom):
    """Nodes in C with parameters lie before and behind it. One step of SGD shows the gradients."""
    plugins = [build_plugin(Path("c.so").resolve(), *ROOT.glob("examples/trainable/*.c")), Middle]
    kinds = {"data": "noisy_views", "first": "blend", "middle": "middle", "last": "blend"}
    nodes = {name: {"type": kind} for name, kind in (kinds | {"loss": "squared_error"}).items()}
    edges = ["data.a -> first.a", "data.b -> first.b", "first -> middle -> last.a"]
    edges += ["data.b -> last.b", "last -> loss.guess", "data.truth -> loss.truth"]
    train = {"steps": 1, "optimiser": "sgd", "rate": RATE, "schedule": "constant"}
    graph = evloom.graph(
        {"nodes": nodes, "edges": edges, "train": train | {"output": "w.safetensors"}}
    )
    still = {"train.rate": 1e-30, "train.output": "start.safetensors"}
    package.run(graph, plugins=plugins, **still)
    seen = {}
    for message in package.stream(graph, read=["data.a", "data.b", "data.truth"], plugins=plugins):
        seen.setdefault(message.node, torch.from_numpy(message.data))

    start = {
        name: torch.from_numpy(values) for name, values in load_file("start.safetensors").items()
    }
    network = small_network()
    parameters = {f"middle.{name}": tensor for name, tensor in network.named_parameters()}
    for name, tensor in parameters.items():
        tensor.data = start[name]
    parameters |= {name: start[name].requires_grad_() for name in ("first.share", "last.share")}

    def blend(name, a, b):
        return torch.lerp(b, a, parameters[f"{name}.share"].view(1, 4, 1, 1))

    a, b, truth = (seen[f"data.{port}"] for port in ("a", "b", "truth"))
    (blend("last", network(blend("first", a, b)), b) - truth).square().mean().backward()
    trained = load_file("w.safetensors")
    assert parameters["first.share"].grad.abs().max() > 1e-3
    for name, tensor in parameters.items():
        gradient = (tensor.detach().numpy() - trained[name]) / RATE
        np.testing.assert_allclose(gradient, tensor.grad, rtol=1e-4, atol=2e-6, err_msg=name)
    np.testing.assert_allclose(trained["middle.1.running_var"], network[1].running_var, rtol=1e-5)


class Rows(torch.nn.Module):
    def forward(self, counts):
        return counts.view(len(counts), -1)


class Flat(package.TorchNode):
    def build(self, stream):
        return Rows()


def test_a_module_may_view_its_input():
    events = package.Events([0, 1, 2], [0, 1, 2], [1, 0, 1], [1, 0, 1], (3, 2))
    counts = package.Pipeline("count_image")(events)
    assert np.array_equal(package.Pipeline("count_image", Flat)(events).ravel(), counts.ravel())


def test_a_new_torch_node_learns_and_resumes(evloom):
    evloom("new", "mine", "torch", "--python")

    def train(output, steps, **more):
        settings = {"train.steps": steps, "train.schedule": "constant", "data.batch": 16} | more
        return package.run("mine/graph.json", data="simulated", output=output, **settings)

    assert train("whole.safetensors", 50)["accuracy"] > 0.5
    train("parts.safetensors", 47)
    train("parts.safetensors", 50, **{"train.resume": True})
    whole, parts = load_file("whole.safetensors"), load_file("parts.safetensors")
    assert "net.1.running_mean" in whole
    assert all(np.array_equal(whole[name], parts[name]) for name in whole)


def test_the_hybrid_example_s_weights_run_in_evloom(monkeypatch):
    from evloom.models import hybrid
    from safetensors.torch import load_file

    labelled.write_blocks(Path("blocks"), scenes=3)
    words = "train blocks w.safetensors --width 16 --steps 3 --batch 2 --workers 0 --device cpu"
    monkeypatch.setattr(sys, "argv", words.split())
    runpy.run_path(EXAMPLES / "train_hybrid.py", run_name="__main__")
    model = hybrid.Hybrid(16).eval()
    assert not model.load_state_dict(load_file("w.safetensors"), strict=False).unexpected_keys
    settings = {"input": "blocks/test/c_td.dat", "weights": "w.safetensors"}
    seen = {}
    for message in package.stream("hybrid_detect", read=["voxels", "head"], **settings):
        seen.setdefault(message.node, torch.from_numpy(message.data))
    with torch.no_grad():
        levels, _ = model(seen["voxels"].float())
    torch.testing.assert_close(seen["head"], levels[0], atol=1e-4, rtol=1e-4)
