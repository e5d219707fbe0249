"""One run of a graph on threads of its own, which the caller's thread feeds and reads."""

import os
import threading
import weakref
from collections.abc import Generator, Iterator
from functools import partial
from queue import SimpleQueue
from typing import Any

from evloom._native import EvloomError, Graph, Handle, NodeType, Packet
from evloom.failures import listen, raise_with_cause
from evloom.feeding import Feed, packets_of, size_of
from evloom.messages import EVENTS, Message, Stream, stream_from
from evloom.node_host import ANY_KIND, SEES_BLANKS, TAKES_OVER, fields_of
from evloom.packets import message_of
from evloom.settings import Request

AHEAD = 2  # messages that may wait for the caller, and batches that may wait for the graph

# What the graph's threads leave for the caller's: a word, and what goes with it.
Inbox = SimpleQueue[tuple[str, Any, Any]]


class _End:
    """A node at the graph's edge, as python/native/python_node.c calls it. One serves one run."""

    def __init__(self, inbox: Inbox) -> None:
        self.inbox = inbox
        self.waiting: SimpleQueue[Any] = SimpleQueue()
        self.released = False

    def __call__(self, handle: Handle, values: list[Any]) -> "_End":
        return self

    def release(self) -> None:
        """The run is stopping, and the node must no longer wait for the caller."""
        self.released = True
        self.waiting.put(None)

    def save(self) -> None: ...
    def finish(self) -> None: ...
    def stop(self) -> None: ...


class _Feeder(_End):
    def __init__(self, inbox: Inbox, feed: Feed) -> None:
        super().__init__(inbox)
        self.sensor, self.packets = size_of(feed), packets_of(feed)

    def start(self, inputs: list[Any], outputs: list[Any]) -> list[Any]:
        for _ in range(AHEAD):
            self.inbox.put(("feed", self, None))
        return [fields_of(Stream(EVENTS, *self.sensor, sensor=self.sensor))]

    def process(self, inputs: list[Packet]) -> Any:
        # It may be called again before the run has noticed that it is stopping.
        packet = None if self.released else self.waiting.get()
        if self.released:
            return None  # rather than the stream's end, which would complete the outputs
        if packet is None:
            return False
        self.inbox.put(("feed", self, None))
        return [packet], *packet.header[:2]


class _Reader(_End):
    def __init__(self, inbox: Inbox, node: str) -> None:
        super().__init__(inbox)
        self.node = node
        for _ in range(AHEAD):
            self.waiting.put(None)

    def start(self, inputs: list[Any], outputs: list[Any]) -> list[Any]:
        self.classes = stream_from(inputs[0]).classes
        return []

    def process(self, inputs: list[Packet]) -> None:
        if not self.released:
            self.waiting.get()
            self.inbox.put(("message", self, inputs[0]))


def _execute(graph: Graph, inbox: Inbox) -> None:
    try:
        graph.execute()
        inbox.put(("end", None, None))
    except BaseException as error:
        inbox.put(("end", error, None))


def _tell(inbox: Inbox, what: str, text: str, value: float) -> None:
    inbox.put((what, text, value))


def _stop(graph: Graph, thread: threading.Thread, ends: list[_End], process: int) -> None:
    if process != os.getpid():  # a fork has none of the run's threads
        return
    graph.stop(0)
    for end in ends:
        end.release()
    if thread.ident and thread is not threading.current_thread():
        thread.join()


class Run:
    """Add its feeds and readers, load it, and iterate over `messages` once."""

    def __init__(self) -> None:
        self.inbox: Inbox = SimpleQueue()
        self.ends: list[_End] = []
        self.types: list[NodeType] = []
        self.metrics: dict[str, float] = {}

    def add_feed(self, feed: Feed) -> str:
        """Gives the name of a node type that sends the feed."""
        name, end = f"python_feed{len(self.ends) or ''}", _Feeder(self.inbox, feed)
        self.types.append(NodeType(name, "", [], [("events", EVENTS, False)], [], 0, False, end))
        self.ends.append(end)
        return name

    def add_reader(self, node: str) -> str:
        """Gives the name of a node type whose input is yielded as this node's."""
        name, end = f"python_reader{len(self.ends) or ''}", _Reader(self.inbox, node)
        inputs, traits = [("result", ANY_KIND, False)], SEES_BLANKS | TAKES_OVER
        self.types.append(NodeType(name, "", inputs, [], [], traits, False, end))
        self.ends.append(end)
        return name

    def messages(
        self, words: list[str], text: str | None, request: Request, threads: int | None
    ) -> Generator[Message, None, None]:
        request.types.extend(self.types)
        try:
            graph = Graph(words, text, request, threads or 0, partial(_tell, self.inbox))
        except EvloomError as error:
            raise_with_cause(error)
        thread = threading.Thread(target=_execute, args=(graph, self.inbox), daemon=True)
        # This also runs when the interpreter exits, before which no node may be left in Python.
        stop = weakref.finalize(self, _stop, graph, thread, self.ends, os.getpid())
        try:
            thread.start()
            yield from self._serve()
        finally:
            stop()
            while not self.inbox.empty():  # its entries refer to it
                self.inbox.get()

    def _serve(self) -> Iterator[Message]:
        while True:
            what, subject, detail = self.inbox.get()
            if what == "message":
                subject.waiting.put(None)
                yield message_of(detail, subject.node, subject.classes)
            elif what == "feed":
                subject.waiting.put(next(subject.packets, None))
            elif what == "metric":
                self.metrics[subject] = detail
            elif what == "failure":
                for end in self.ends:
                    end.release()
            elif what != "end":
                listen(what, subject, detail)
            elif subject:
                raise_with_cause(subject)
            else:
                return
