"""Events over UDP, as faery and AEStream send them."""

import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import faery
import numpy as np
import pytest
import recording_files as files
from cameras import PATIENCE, running
from numpy.testing import assert_array_equal
from program import Evloom
from recording_files import Array, make_events

EVENTS = make_events(3000, start=2**32 - 4000)
Address = tuple[str, int]


def free_address() -> Address:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return "127.0.0.1", probe.getsockname()[1]


def await_listener(address: Address) -> None:
    deadline = time.monotonic() + PATIENCE
    while f"0100007F:{address[1]:04X} " not in Path("/proc/net/udp").read_text():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def send(address: Address, *datagrams: bytes) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, address)


def aestream(events: Array, timed: bool = True) -> list[bytes]:
    t, x, y, p = files.columns(events)
    place = x << 16 | p << 15 | y
    data = files.records("<u4,<u4", place, t) if timed else files.records("<u4,", place | 1 << 31)
    return [data[first : first + 512] for first in range(0, len(data), 512)]


def by_faery(layout: str) -> Callable[[Address], None]:
    stream = faery.events_stream_from_array(EVENTS.astype(faery.EVENTS_DTYPE), (128, 128))
    return lambda address: stream.to_udp(address, format=layout)


SENDERS: dict[str, Callable[[Address], None]] = {
    "faery": by_faery("t64_x16_y16_on8"),
    "faery32": by_faery("t32_x16_y15_on1"),
    "aestream": lambda address: send(address, *aestream(EVENTS)),
    "aestream_untimed": lambda address: send(address, *aestream(EVENTS, timed=False)),
    "with a stranger": lambda address: send(
        address, *aestream(EVENTS[:640]), b"hello", b"", *aestream(EVENTS[640:])
    ),
}


@pytest.mark.parametrize("sender", SENDERS)
def test_the_layout_is_found_and_every_event_comes(evloom: Evloom, sender: str) -> None:
    address = free_address()
    call = ["convert", f"udp://127.0.0.1:{address[1]}", "-", "sensor=128x128"]
    says = "1 datagrams were not events" if sender == "with a stranger" else ""
    with running(evloom, *call, says=says, stdout=subprocess.PIPE) as process:
        await_listener(address)
        SENDERS[sender](address)
        assert process.stdout
        lines = [process.stdout.readline() for _ in range(len(EVENTS) + 1)]
        process.send_signal(signal.SIGINT)
    got = np.loadtxt(lines[1:], files.EVENT, delimiter=",")
    fields = list("xyp" if sender == "aestream_untimed" else "txyp")
    assert_array_equal(got[fields], EVENTS[fields])
    assert (np.diff(got["t"]) >= 0).all()


def test_a_sender_that_is_not_understood_is_named(evloom: Evloom) -> None:
    address = free_address()
    call = ["convert", f"udp://127.0.0.1:{address[1]}", "a.npy"]
    assert "sensor=WxH" in evloom(*call, status=1).stderr
    with running(evloom, *call, "sensor=16x16", status=1, says="give the right sensor"):
        await_listener(address)
        send(address, *aestream(EVENTS[:64]))
