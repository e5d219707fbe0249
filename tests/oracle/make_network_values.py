"""Write what PyTorch gives for the described networks, which the tests compare evloom with.

    python tests/oracle/make_network_values.py yolov3.cfg

All is computed in float64.
"""

import json
import sys
from pathlib import Path

import numpy as np
import seeded_networks as seeded
import torch
import torchvision
from classifying import Classifier
from darknet import Darknet, detections, read_cfg
from grafting import total_loss
from safetensors.numpy import save_file
from safetensors.torch import load_file
from torch import Tensor, nn

values: dict[str, seeded.Array] = {}
metadata: dict[str, str] = {}


def batch(*arguments: int) -> Tensor:
    return torch.tensor(seeded.batch(*arguments)).double()


def seed(name: str, network: nn.Module) -> dict[str, seeded.Array]:
    state = network.state_dict()
    shapes = {key: list(value.shape) for key, value in state.items() if value.is_floating_point()}
    shapes = network.shapes() if isinstance(network, Darknet) else shapes
    metadata[name] = json.dumps(shapes, separators=(",", ":"))
    start = seeded.tensors(shapes)
    network.load_state_dict({key: torch.tensor(value) for key, value in start.items()}, False)
    network.double()
    return start


def step(name: str, network: nn.Module, start: dict[str, seeded.Array], loss: Tensor) -> None:
    loss.backward()
    torch.optim.SGD(network.parameters(), 1).step()
    after = {key: value.numpy() for key, value in network.state_dict().items()}
    values[f"{name}.changes"] = seeded.changes(start, after)
    values[f"{name}.loss"] = np.array([loss.item()], np.float32)


def detector(name: str, cfg: Path, width: int, height: int) -> Darknet:
    network = Darknet(read_cfg(cfg)[1:]).eval().requires_grad_(False)
    seed(name, network)
    outputs = network(batch(1, 2, 3, width, height))
    for index, section in enumerate(network.sections):
        if section["type"] == "yolo":
            values[f"{name}.{index}"] = seeded.thinned(outputs[index].numpy(), 400)
    return network


def every_layer() -> None:
    teacher = detector("every_layer", seeded.EVERY_LAYER, 64, 48)
    padded = nn.functional.pad(batch(1, 1, 3, 50, 35), (0, 14, 0, 13))
    rows = teacher.decode(teacher(padded), 64, 48)[0]
    values["every_layer.boxes"] = detections(rows, 0.3).float().numpy()
    graft = Darknet(teacher.sections[:7], 5)
    start = seed("graft", graft)
    loss = total_loss(
        teacher,
        graft,
        batch(1, 3, 3, 64, 48),
        batch(2, 3, 5, 64, 48),
        18,
        torch.nn.functional.mse_loss,
    )
    step("graft", graft, start, loss)


def resnet34() -> None:
    network = torchvision.models.resnet34(num_classes=5)
    network.conv1 = nn.Conv2d(18, 64, 7, 2, 3, bias=False)
    start = seed("resnet34", network)
    inputs = batch(1, 2, 18, 64, 64)
    values["resnet34.logits"] = network.eval()(inputs).float().detach().numpy()
    logits = network.train()(inputs)
    step("resnet34", network, start, (logits - batch(2, 2, 5, 1, 1).flatten(1)).square().mean())


def classifier() -> None:
    network = Classifier(*seeded.SENSOR, 2)
    start = seed("classifier", network)
    samples = [torch.tensor(seeded.sample(key)) for key in (0, 1)]
    values["classifier.logits"] = network.eval()(samples).float().detach().numpy()
    loss = nn.functional.cross_entropy(network.train()(samples), torch.tensor([0, 1]))
    step("classifier", network, start, loss)


def timm_resnet18() -> None:
    network = torchvision.models.resnet18().double().eval().requires_grad_(False)
    network.load_state_dict(load_file(seeded.timm_resnet18()))
    photo = torch.tensor(seeded.photo()).permute(2, 0, 1)[None].double() / 255
    normalise = torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    values["resnet18.logits"] = network(normalise(photo)).float().numpy()


if __name__ == "__main__":
    every_layer()
    detector("yolov3", Path(sys.argv[1]), 192, 160)
    resnet34()
    classifier()
    timm_resnet18()
    save_file(values, seeded.VALUES, metadata)
