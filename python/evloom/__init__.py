"""Run evloom's graphs from Python: feed them events, and read what they make as NumPy arrays."""

from evloom.feeding import Feed
from evloom.graphs import read, stream
from evloom.running import EvloomError, Message
from evloom.wire import BOX, Events

__all__ = ["BOX", "Events", "EvloomError", "Feed", "Message", "read", "stream"]
