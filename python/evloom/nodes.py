"""Nodes written in Python."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from evloom.messages import Message, Stream

if TYPE_CHECKING:
    from evloom._native import Handle, NodeType

OptionKind = Literal["switch", "integer", "number", "duration", "size", "text", "input", "output"]


class Option(NamedTuple):
    default: object
    about: str
    kind: str
    limits: tuple[float, float]
    choices: Sequence[str]
    unbound: bool


def option(
    default: object,
    about: str = "",
    *,
    kind: OptionKind | None = None,
    limits: tuple[float, float] = (0, 0),
    choices: Sequence[str] = (),
    unbound: bool = False,
) -> Any:
    """Declares an option, as a class attribute of a Node. Each node then has its value there.

    Its kind is the default's: a switch, an integer, a number or a text. Name the others: a
    "duration" is given as "5ms" and read as microseconds, a "size" is read as (width, height), and
    "input" and "output" are paths. A default of None makes it required. Weights record the options
    that they were trained with, but for paths and `unbound` ones.
    """
    by_type = {bool: "switch", int: "integer", float: "number"}
    chosen = "choice" if choices else kind or by_type.get(type(default), "text")
    default = os.fspath(default) if isinstance(default, os.PathLike) else default
    return Option(default, about, chosen, limits, choices, unbound)


class Node:
    """A node type: subclass it, and name its file among a graph's plugins.

    The class `MyBlur` is the type `my_blur`, and its docstring is its help. `inputs` and `outputs`
    map each port's name to its kind: events, tensor, frame, boxes, counts, spikes, imu or triggers.
    An input may be "tensor|frame", and "boxes?" may be left unconnected. Without inputs the node is
    a source and defines `produce`; any other defines `process`.
    """

    inputs: ClassVar[dict[str, str]] = {}
    outputs: ClassVar[dict[str, str]] = {}
    is_loss: ClassVar[bool] = False  # gradients begin here: `process` calls add_loss

    live: bool = False  # of a source: its data cannot wait. It may be set in `start`.
    message: Message  # in `process`: the first input, with its times and flags
    _handle: "Handle"

    def start(self, *inputs: Any) -> Stream | Sequence[Stream] | None:
        """Gets each input's Stream, and returns each output's. None means like the first input."""
        return None

    def produce(self) -> Iterable[Any]:
        """A source yields what `process` would return, or None while it has nothing yet.

        Events bring their times. Give other data theirs as Message(data=..., t_start=, t_end=).
        In a graph that trains, each item is the batch of one `step`, or of one validation while
        `validating` is set. A resumed run begins at a later step.
        """
        raise NotImplementedError("a node without inputs must define produce()")

    def process(self, *inputs: Any) -> Any:
        """Gets each input's data, as a Message has it, and returns the output's, or a tuple.

        None for an output drops this window. Long silences pass by without a call.
        """
        raise NotImplementedError("a node with inputs must define process()")

    def backward(self, *gradients: Any) -> Any:
        """Follows each `process` that had `training` set, the latest first.

        Gets each output's gradient or None, and returns each input's or None.
        """
        raise NotImplementedError

    def save(self) -> bytes | None:
        """What a checkpoint must hold of this node. A resumed run has it in `saved`."""
        return None

    def finish(self) -> None:
        """The stream has ended well: complete any file."""

    def stop(self) -> None:
        """Always called last, even after a failure."""

    @property
    def seed(self) -> int:
        """Made from the run's seed and this node's name."""
        return self._handle.facts()[0]

    @property
    def training(self) -> bool:
        """Whether `backward` will follow this call of `process`."""
        return bool(self._handle.facts()[2])

    @property
    def step(self) -> int:
        """The training steps that are finished."""
        return self._handle.facts()[1]

    @property
    def validating(self) -> bool:
        return bool(self._handle.facts()[5])

    @property
    def saved(self) -> bytes | None:
        return self._handle.saved()

    def warn(self, text: str) -> None:
        self._handle.warn(text)

    def metric(self, name: str, value: float) -> None:
        """Sets a metric of the run. The last value counts."""
        self._handle.metric(name, value)

    def add_loss(self, value: float) -> None:
        self._handle.metric(None, value)

    @classmethod
    def type_name(cls) -> str:
        return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def _node_type(cls) -> "NodeType":
        return _described(cls)  # type: ignore[arg-type]  # mypy takes no class for hashable


@cache
def _described(node_class: type[Node]) -> "NodeType":
    from evloom.node_host import describe

    return describe(node_class)
