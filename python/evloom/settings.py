"""From Python's values to the stages and NAME=VALUE settings that the library reads."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from evloom._native import NodeType
from evloom.events import sensor_of

if TYPE_CHECKING:
    from evloom.nodes import Node

PathLike = str | os.PathLike[str]
Stage = Mapping[str, object] | str | type["Node"]
Plugin = PathLike | type["Node"]
SIZES = ("sensor", "size")


class Request(NamedTuple):
    settings: list[str]
    plugins: list[str]
    types: list[NodeType]


def setting(name: str, value: object) -> str:
    """A size may be (W, H) or tonic's (W, H, 2), and any other list goes between commas."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, bool):
        value = str(value).lower()
    elif isinstance(value, tuple | list) and name.rpartition(".")[2] in SIZES:
        value = "{}x{}".format(*sensor_of(value) or ())
    elif isinstance(value, tuple | list):
        value = ",".join(map(str, value))
    elif isinstance(value, os.PathLike | bytes):
        value = os.fsdecode(value)
    return f"{name}={value}"


def request_of(settings: Mapping[str, object], plugins: Iterable[Plugin] = ()) -> Request:
    """A setting of None is left out."""
    texts = [setting(name, value) for name, value in settings.items() if value is not None]
    request = Request(texts, [], [])
    for plugin in dict.fromkeys(plugins):
        if isinstance(plugin, type):
            request.types.append(plugin._node_type())
        else:
            request.plugins.append(os.fspath(plugin))
    return request


class Stages(NamedTuple):
    words: list[str]
    names: list[str]
    request: Request


def stages_of(
    stages: Sequence[Stage], settings: Mapping[str, object], plugins: Iterable[Plugin] = ()
) -> Stages:
    """The nodes get the names that `evloom convert` gives them, and so the same random draws."""
    words, names, settings, plugins = [], [], dict(settings), list(plugins)
    seen = Counter[str]()
    for stage in stages:
        options = dict(stage) if isinstance(stage, Mapping) else {"type": stage}
        word = options.pop("type", None)
        if isinstance(word, type) and hasattr(word, "_node_type"):
            plugins.append(word)
            word = word.type_name()  # type: ignore[attr-defined]
        if not isinstance(word, str):
            raise TypeError(f'a stage is a node type, or a dict with a "type", not {stage!r}')
        kind = word.partition(":")[0]
        seen[kind] += 1
        words.append(word)
        names.append(kind if seen[kind] == 1 else f"{kind}_{seen[kind]}")
        settings |= {f"{names[-1]}.{key}": value for key, value in options.items()}
    return Stages(words, names, request_of(settings, plugins))
