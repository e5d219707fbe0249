"""What the library calls for a Python node: its description, and each call's conversions."""

import inspect
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from evloom._native import Handle, NodeType, Packet
from evloom.messages import (
    EVENTS,
    FLOAT,
    RECORDS,
    SPIKES,
    Kind,
    Message,
    Stream,
    dense_view,
    stream_from,
)
from evloom.nodes import Node, Option
from evloom.packets import data_of, floats_packet, message_of, packet_of
from evloom.settings import setting

# As node.h and data/handover.h number them.
OPTION_KINDS = ["", "switch", "integer", "number", "duration", "size", "choice", "text"]
OPTION_KINDS += ["input", "output"]
SEES_BLANKS, LOSS, OUTPUTS_IN_STEP, TAKES_OVER = 1 << 2, 1 << 3, 1 << 4, 1 << 16
ANY_KIND = sum(Kind)


def _ports(ports: dict[str, str]) -> list[tuple[str, int, bool]]:
    described: list[tuple[str, int, bool]] = []
    for name, text in ports.items():
        try:
            kinds = {Kind[word.strip().upper()] for word in text.removesuffix("?").split("|")}
        except KeyError:
            known = ", ".join(kind.name.lower() for kind in Kind)
            raise ValueError(f'the port {name} is "{text}"; the kinds are {known}') from None
        described.append((name, sum(kinds), text.endswith("?")))
    return described


def describe(node_class: type[Node]) -> NodeType:
    options = {
        name: value
        for base in reversed(node_class.__mro__)
        for name in vars(base)
        if isinstance(value := getattr(node_class, name, None), Option)
    }
    rows = []
    for name, (default, about, kind, (low, high), choices, unbound) in options.items():
        if hasattr(Node, name) or name == "message":
            raise ValueError(f"{node_class.__name__}: an option cannot be named {name}")
        label = "size" if kind == "size" else ""
        text = None if default is None else setting(label, default).partition("=")[2]
        number, listed = OPTION_KINDS.index(kind), "|".join(choices) or None
        rows.append((name, number, text, about, low, high, listed, unbound))
    inputs, outputs = _ports(node_class.inputs), _ports(node_class.outputs)
    if inputs and inputs[0][2]:
        raise ValueError(f"{node_class.__name__}: the first input cannot be optional")
    return NodeType(
        node_class.type_name(),
        inspect.cleandoc(node_class.__doc__ or "A Python node.").partition("\n")[0],
        inputs,
        outputs,
        rows,
        (TAKES_OVER if inputs else OUTPUTS_IN_STEP) | (LOSS if node_class.is_loss else 0),
        node_class.backward is not Node.backward,
        partial(Host, node_class, options),
    )


def _each(result: Any, count: int, what: str) -> Sequence[Any]:
    """One value for each of so many ports."""
    if result is None or count == 0:
        return [None] * count
    if count == 1:
        return [result]
    if not isinstance(result, tuple | list) or isinstance(result, Stream) or len(result) != count:
        raise ValueError(f"expected a tuple with a value for each of {count} {what}")
    return result


def fields_of(stream: Stream) -> tuple[Any, ...]:
    return (*stream[:7], ",".join(stream.classes), stream.sensor)


class Host:
    def __init__(
        self, node_class: type[Node], options: dict[str, Option], handle: Handle, values: list[Any]
    ) -> None:
        self.node = node_class()
        self.node._handle = handle
        for (name, option), value in zip(options.items(), values, strict=True):
            setattr(self.node, name, option.choices[value] if option.choices else value)
        self.items: Iterator[Any] | None = None
        self.t_end = 0

    def start(self, inputs: list[Any], defaults: list[Any]) -> list[tuple[Any, ...]]:
        self.inputs = [stream_from(fields) for fields in inputs]
        result = self.node.start(*(stream if stream.kind else None for stream in self.inputs))
        self.outputs = []
        given = _each(result, len(defaults), "outputs")
        for name, stream, fields in zip(self.node.outputs, given, defaults, strict=True):
            default = stream_from(fields)
            stream = default if stream is None else stream
            if not isinstance(stream, Stream):
                raise TypeError(f"start() must return a Stream for {name}, not {stream!r}")
            several = "|" in self.node.outputs[name]
            kind = (several and stream.kind) or default.kind
            if kind not in RECORDS and min(stream.width, stream.height) < 1:
                raise ValueError(f"start() must return a Stream with the size of {name}")
            if kind not in RECORDS and kind != EVENTS and stream.channels < 1:
                raise ValueError(f"start() must return a Stream with the channels of {name}")
            sensor = stream.sensor if all(stream.sensor) else default.sensor
            self.outputs.append(
                stream._replace(
                    kind=kind,
                    sensor=sensor if all(sensor) else (stream.width, stream.height),
                    stride=stream.stride or int(kind != EVENTS),
                    window_us=stream.window_us or default.window_us,
                )
            )
        if self.node.live and not inputs:
            self.node._handle.go_live()
        return [fields_of(stream) for stream in self.outputs]

    def _packets(self, result: Any) -> list[Packet | None]:
        packets = []
        values = _each(result, len(self.outputs), "outputs")
        for name, data, stream in zip(self.node.outputs, values, self.outputs, strict=True):
            try:
                packets.append(None if data is None else packet_of(data, stream))
            except ValueError as error:
                raise ValueError(f"output {name}: {error}") from None
        return packets

    def _produce(self) -> tuple[list[Packet | None], int, int] | bool | None:
        self.items = self.items or iter(self.node.produce())
        item = next(self.items, False)
        if item is None or item is False:
            return item
        if isinstance(item, Message):
            return self._packets(item.data), item.t_start, item.t_end
        packets = self._packets(item)
        timed = [p.header[:2] for p in packets if p and p.layout[0] == EVENTS and p.layout[1]]
        if timed:
            self.t_end = timed[0][1]
            return packets, *timed[0]
        if self.outputs[0].kind != EVENTS:
            raise ValueError("this data has no times; yield Message(data=..., t_start=, t_end=)")
        return (packets, self.t_end, self.t_end) if len(packets) > 1 else None

    def process(self, inputs: list[Packet | None]) -> Any:
        """Gives the packets and their span. A source gives None to wait, and False at its end."""
        if not inputs:
            return self._produce()
        first, *rest = inputs
        assert first
        message = self.node.message = message_of(first, "", self.inputs[0].classes)
        result = self.node.process(message.data, *(packet and data_of(packet) for packet in rest))
        del self.node.message
        return self._packets(result), 0, 0

    def backward(self, given: list[Packet | None], counts: list[int]) -> list[Packet | None]:
        """`counts` has the size of the batch for each input that wants a gradient, and else 0."""
        gradients = []
        for packet, stream in zip(given, self.outputs, strict=True):
            memory, bins = np.asarray(packet), stream.bins if stream.kind == SPIKES else 0
            sample_bytes = 4 * stream.width * stream.height * stream.channels * (bins or 1)
            count = memory.size // max(sample_bytes, 1)
            gradients.append(packet and dense_view(memory, FLOAT, count, *stream[1:4], bins))
        results = _each(self.node.backward(*gradients), len(counts), "inputs")
        return [
            _gradient_packet(gradient, stream, count) if count and gradient is not None else None
            for gradient, stream, count in zip(results, self.inputs, counts, strict=True)
        ]

    def save(self) -> bytes | None:
        return self.node.save()

    def finish(self) -> None:
        self.node.finish()

    def stop(self) -> None:
        try:
            getattr(self.items, "close", lambda: None)()
        finally:
            self.node.stop()


def _gradient_packet(gradient: Any, stream: Stream, count: int) -> Packet:
    array, bins = np.asarray(gradient), (stream.bins,) if stream.kind == SPIKES else ()
    shape = (*bins, count, stream.channels, stream.height, stream.width)
    if array.shape != shape:
        raise ValueError(f"expected a gradient of shape {list(shape)}, not {list(array.shape)}")
    return floats_packet(array.transpose((1, 3, 4, 0, 2) if bins else (0, 2, 3, 1)))
