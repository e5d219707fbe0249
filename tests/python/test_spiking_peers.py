"""Neurons beside SpikingJelly, counts beside PyTorch, and exported NIR in snnTorch."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from peers import need
from program import ROOT, build_plugin
from safetensors.numpy import load_file

torch = need("torch")
RATE = 64


def peer_neuron(options):
    neuron = need("spikingjelly.activation_based.neuron")
    surrogate = need("spikingjelly.activation_based.surrogate")
    slopes = {
        "atan": surrogate.ATan,
        "sigmoid": surrogate.Sigmoid,
        "fast_sigmoid": surrogate.SoftSign,  # the same at a sharpness of 2
        "triangle": surrogate.PiecewiseQuadratic,
    }
    shared = {
        "v_threshold": options["threshold"],
        "v_reset": None if options["reset"] == "soft" else 0.0,
        "surrogate_function": slopes[options["surrogate"]](float(options["sharpness"])),
        "detach_reset": True,
    }
    if options["dynamics"] == "if":
        return neuron.IFNode(**shared)
    if options["dynamics"] == "plif":
        return neuron.ParametricLIFNode(**shared)
    return neuron.LIFNode(tau=options["tau"], **shared)


def peer_spikes(peer, options, currents):
    """SpikingJelly lacks this adaptation, so it is added here between its charge and its reset."""
    if options["dynamics"] != "alif":
        return torch.stack([peer(current) for current in currents])
    spikes, trace = [], 0
    for current in currents:
        trace = trace * math.exp(-1 / options["adaptation_tau"]) + (spikes[-1] if spikes else 0)
        volts = peer.v if spikes else 0
        volts = volts + (current - volts) / options["tau"]
        limit = options["threshold"] + options["adaptation"] * trace
        spikes.append(peer.surrogate_function(volts - limit))
        lost = options["threshold"] if options["reset"] == "soft" else volts
        peer.v = volts - lost * spikes[-1].detach()
    return torch.stack(spikes)


@pytest.fixture(scope="module")
def batches(tmp_path_factory):
    sources = [ROOT / "tests/runtime/batch_probes.c", ROOT / "tests/plugins/network_probes.c"]
    return build_plugin(tmp_path_factory.mktemp("probes") / "probes.so", *sources)


@pytest.mark.parametrize("reset", ["hard", "soft"])
@pytest.mark.parametrize(
    ("dynamics", "surrogate", "sharpness", "kernel"),
    [
        ("if", "triangle", 1.5, 3),
        ("lif", "sigmoid", 3, 5),
        ("plif", "fast_sigmoid", 2, 1),
        ("alif", "atan", 2.5, 3),
    ],
)
def test_neurons_and_gradients_match_spikingjelly(
    evloom, batches, dynamics, surrogate, sharpness, kernel, reset
):
    options = {"dynamics": dynamics, "surrogate": surrogate, "sharpness": sharpness, "reset": reset}
    options |= {"threshold": 0.6, "tau": 3.0, "adaptation": 0.3, "adaptation_tau": 4}
    counts = np.random.default_rng(0).poisson(0.7, (2, 64, 96, 10, 2)).astype(np.uint8)
    counts.tofile("counts")
    nodes = {
        "data": {"type": "probe_batches", "counts": "counts", "labels": "counts"},
        "snn": {"type": "snn_block", "channels": 5, "kernel": kernel, "stride": 2} | options,
        "sum": {"type": "bridge", "variant": "none"},
        "loss": {"type": "squared_error"},
    }
    train = {"steps": 1, "optimiser": "sgd", "schedule": "constant", "rate": RATE}
    edges = ["data.counts -> snn -> sum -> loss.features"]
    train["output"] = "after.safetensors"
    graph = evloom.graph({"nodes": nodes, "edges": edges, "train": train})
    still = ["train.rate=1e-30", "train.output=before.safetensors", "--tap=snn=spikes.npy"]
    evloom("run", graph, "--plugin", batches, *still)
    evloom("run", graph, "--plugin", batches)
    before, after = load_file("before.safetensors"), load_file("after.safetensors")

    convolution = torch.nn.Conv2d(2, 5, kernel, 2, kernel // 2, bias=False)
    convolution.weight.data = torch.from_numpy(before["snn.conv.weight"])
    norm, peer = torch.nn.BatchNorm2d(5), peer_neuron(options)
    frames = torch.from_numpy(counts).float().permute(3, 0, 4, 1, 2).flatten(0, 1)
    spikes = peer_spikes(peer, options, norm(convolution(frames)).unflatten(0, (10, 2)))
    ours = np.load("spikes.npy")[0]
    assert ours.mean() > 0.02
    assert (ours != spikes.detach().numpy()).mean() < 2e-5  # rounding may tip one at the threshold
    (spikes.sum(0) - 1).square().mean().backward()
    learned = {"conv.weight": convolution.weight, "norm.weight": norm.weight}
    learned |= {"norm.bias": norm.bias} | ({"leak": peer.w} if dynamics == "plif" else {})
    for name, tensor in learned.items():
        gradient = (before[f"snn.{name}"] - after[f"snn.{name}"]) / RATE
        expected = tensor.grad.numpy()
        assert np.abs(gradient - expected).max() < 1e-3 * np.abs(expected).max(), name


def simulate(evloom):
    evloom("run", "simulate", "output=scene.dat", "camera.size=192x128", "camera.duration=0.1s")
    return ["input=scene.dat", "weights=demo"]


def test_counts_match_pytorch(evloom):
    from evloom.models import hybrid
    from torch.utils.flop_counter import FlopCounterMode

    evloom("run", "hybrid_detect", *simulate(evloom), "--stats", "stats.json")
    ours = json.loads(Path("stats.json").read_text())["cost"]["nodes"]
    model = hybrid.Hybrid(32, classes=3).eval()
    # PyTorch does not count torchvision's operator; a plain convolution has the same products.
    model.bridge.deform_conv2d = lambda x, *_, **__: model.bridge.deform(x)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(torch.zeros(10, 1, 2, 64, 96))
    flops = {name: sum(counts.values()) for name, counts in counter.get_flop_counts().items()}
    flops["Hybrid.head"] = sum(flops[f"Hybrid.head.{level}"] for level in range(3))
    assert set(ours) == {name for name, _ in model.named_children()}
    for name, module in model.named_children():
        assert ours[name]["parameters"] == sum(tensor.numel() for tensor in module.parameters())
        assert ours[name]["dense_multiply_adds"] == flops[f"Hybrid.{name}"] / 2, name


@pytest.mark.parametrize("graph", ["hybrid_detect", "detect"])
def test_snntorch_gets_the_same_spikes_from_nir(evloom, graph):
    nir, importer = need("nir"), need("snntorch.import_nir")
    scene, weights = simulate(evloom)
    settings = [scene, "model=spiking" if graph == "detect" else weights]
    evloom("export", graph, "model.nir", *settings)
    evloom("run", graph, *settings, "--tap=voxels=counts.npy", "--tap=snn4=spikes.npy")
    for counts, ours in zip(np.load("counts.npy"), np.load("spikes.npy"), strict=True):
        network = importer.import_from_nir(nir.read("model.nir"))
        with torch.no_grad():
            theirs = [network(step)[0].numpy() for step in torch.from_numpy(counts).float()]
        assert ours.mean() > 0.01
        assert (np.stack(theirs) != ours).mean() < 1e-4
