"""A torch.nn.Module as a node that trains inside a graph."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch

from evloom.messages import BINNED, SPIKES, TENSOR, Kind, Stream
from evloom.nodes import Node, option
from evloom.packets import floats_packet

DENSE = (Kind.TENSOR, Kind.FRAME, Kind.COUNTS, Kind.SPIKES)

_generator_lock = threading.Lock()  # PyTorch has one default generator for each device


class TorchNode(Node):
    """A node that calls the module which `build` returns, on the option `device`.

    The module gets a float32 tensor for each dense input, and events and boxes as they are. It
    returns a tensor for each output, and a node without outputs returns its loss. The graph's
    optimiser trains it. Its state is in the weights as NODE.NAME, and in the checkpoint.
    """

    inputs: ClassVar[dict[str, str]] = {"features": "tensor"}
    outputs: ClassVar[dict[str, str]] = {"features": "tensor"}
    device: str = option("cpu", "where PyTorch runs the module, such as cuda:0", unbound=True)

    module: torch.nn.Module

    def __init_subclass__(cls) -> None:
        cls.is_loss = not cls.outputs

    def build(self, *inputs: Any) -> torch.nn.Module:
        """Gets each input's Stream, and returns the module."""
        raise NotImplementedError("a TorchNode must define build()")

    def describe(self, *inputs: Any) -> list[Stream]:
        """Each output's Stream. By default the module is tried on zeros to find the shapes."""
        zeros = [stream and self._zeros(stream) for stream in inputs]
        with torch.no_grad():
            results = self._listed(self.module.eval()(*zeros))
        streams = []
        for result in results:
            if result.ndim not in (2, 4, 5):
                raise ValueError(f"expected [N, C, H, W] or [N, C], not {list(result.shape)}")
            bins = result.shape[0] if result.ndim == 5 else 0
            channels, height, width = _spatial(result).shape[-3:]
            stride = max(inputs[0].stride, 1) * max(round(inputs[0].width / width), 1)
            sizes = {"channels": channels, "height": height, "width": width, "bins": bins}
            streams.append(inputs[0]._replace(stride=stride, **sizes))
        return streams

    def start(self, *inputs: Any) -> Any:
        self._streams = inputs
        with self._seeded(self.seed):
            self.module = self.build(*inputs).to(self.device)
        streams = self.describe(*inputs) if self.outputs else []
        self._declare()
        self._version = -1
        self._calls: list[tuple[list[Any], list[torch.Tensor]]] = []
        return streams[0] if len(streams) == 1 else streams

    def _zeros(self, stream: Stream) -> torch.Tensor:
        if stream.kind not in DENSE:
            raise ValueError("a TorchNode with outputs that takes events or boxes needs describe()")
        bins = (stream.bins,) if stream.kind in BINNED else ()
        shape = (*bins, 1, stream.channels, stream.height, stream.width)
        return torch.zeros(shape, device=self.device)

    def _listed(self, result: Any) -> list[torch.Tensor]:
        results = list(result) if isinstance(result, tuple | list) else [result]
        if len(results) != max(len(self.outputs), 1):
            raise ValueError(
                f"the module gave {len(results)} results for {len(self.outputs)} ports"
            )
        return results

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """So that initial values and dropout follow the run's seed, also when it resumes."""
        device = torch.device(self.device)
        devices = [] if device.type == "cpu" else [device]
        kind = "cuda" if device.type == "cpu" else device.type
        with _generator_lock, torch.random.fork_rng(devices, device_type=kind):
            torch.default_generator.manual_seed(seed % 2**63)
            if devices:
                state = torch.Generator(device).manual_seed(seed % 2**63).get_state()
                torch.get_device_module(device).set_rng_state(state, device)
            yield

    def _declare(self) -> None:
        """The library holds the values, and the module copies. Counters go in the checkpoint."""
        self._trained: list[tuple[int, str]] = []
        self._statistics: list[tuple[int, str]] = []
        self._counters = {}
        unique = dict(self.module.named_parameters()) | dict(self.module.named_buffers())
        for name in filter(unique.__contains__, self.module.state_dict()):
            tensor = unique[name]
            if not tensor.is_floating_point():
                self._counters[name] = tensor
                continue
            fixed = not tensor.requires_grad
            index = self._handle.declare(name, tuple(tensor.shape), _packet(tensor), fixed)
            (self._statistics if fixed else self._trained).append((index, name))
        for name, values in json.loads(self.saved or "{}").items():
            self._counters[name].copy_(torch.tensor(values))

    def _tensor(self, name: str) -> torch.Tensor:
        """Looked up anew, since a module may replace a buffer."""
        owner, _, own_name = name.rpartition(".")
        return getattr(self.module.get_submodule(owner), own_name)

    def _refresh(self, entries: list[tuple[int, str]]) -> None:
        for index, name in entries:
            values = torch.from_numpy(np.asarray(self._handle.read(index)).view(np.float32))
            # Through `data`, so that autograd does not take it for a change to what it has saved.
            self._tensor(name).data.copy_(values.view(self._tensor(name).shape))

    def process(self, *inputs: Any) -> Any:
        seed, step, training, learns, version, _ = self._handle.facts()
        if version != self._version:
            self._refresh(self._trained)
        if version != self._version or (training and not self._calls):
            self._refresh(self._statistics)  # which the library averages over batches and ranks
        self._version = version
        arguments = []
        for data, stream in zip(inputs, self._streams, strict=True):
            if isinstance(data, np.ndarray) and stream.kind in DENSE:
                # In PyTorch's usual layout, which modules that call `view` rely on.
                room = torch.empty(data.shape, dtype=torch.float32, device=self.device)
                data = room.copy_(torch.from_numpy(data))
                data.requires_grad_(bool(training) and stream.kind in (TENSOR, SPIKES))
            arguments.append(data)
        self.module.train(bool(training and learns))
        if training:
            # A copy, since a module may work in place, which autograd refuses on a leaf.
            copies = [a.clone() if isinstance(a, torch.Tensor) else a for a in arguments]
            with self._seeded(hash((seed, step, self.message.window, self.message.sample))):
                results = self._listed(self.module(*copies))
            self._calls.append((arguments, results))
            for index, name in self._statistics if learns else ():
                self._handle.update(index, _packet(self._tensor(name)), True)
        else:
            with torch.no_grad():
                results = self._listed(self.module(*arguments))
        if self.is_loss:
            return self.add_loss(results[0].item())
        arrays = tuple(_array(_spatial(result)) for result in results)
        return arrays[0] if len(arrays) == 1 else arrays

    def backward(self, *gradients: Any) -> Any:
        arguments, results = self._calls.pop()
        given = [np.ones((), np.float32)] if self.is_loss else gradients
        pairs = [
            (result, torch.from_numpy(gradient).to(result).reshape(result.shape))
            for result, gradient in zip(results, given, strict=True)
            if gradient is not None and result.requires_grad
        ]
        if pairs:
            torch.autograd.backward(*map(list, zip(*pairs, strict=True)))
        for index, name in self._trained if not self._calls else ():
            parameter = self._tensor(name)
            if parameter.grad is not None:
                self._handle.update(index, _packet(parameter.grad), False)
                parameter.grad = None
        found = [getattr(argument, "grad", None) for argument in arguments]
        arrays = tuple(None if gradient is None else _array(gradient) for gradient in found)
        return arrays[0] if len(arrays) == 1 else arrays

    def save(self) -> bytes | None:
        counters = {name: self._tensor(name).tolist() for name in self._counters}
        return json.dumps(counters).encode() if counters else None


def _spatial(tensor: torch.Tensor) -> torch.Tensor:
    """Logits [N, C] are a tensor of one cell."""
    return tensor[:, :, None, None] if tensor.ndim == 2 else tensor


def _array(tensor: torch.Tensor) -> Any:
    return tensor.detach().to("cpu", torch.float32).numpy()


def _packet(tensor: torch.Tensor) -> Any:
    return floats_packet(_array(tensor))
