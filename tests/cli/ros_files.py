"""Bags that rosbags writes, with event_camera_msgs' encodings made from their descriptions."""

import struct
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from recording_files import HEIGHT, WIDTH, Array, columns, evt3_words, make_events, records
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

PACKET = "event_camera_msgs/msg/EventPacket"
ARRAY = "dvs_msgs/msg/EventArray"
DEFINITIONS = {
    PACKET: "std_msgs/Header header\nuint32 height\nuint32 width\nuint64 seq\nuint64 time_base\n"
    "string encoding\nbool is_bigendian\nuint8[] events",
    "dvs_msgs/msg/Event": "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity",
    ARRAY: "std_msgs/Header header\nuint32 height\nuint32 width\ndvs_msgs/Event[] events",
}

# A topic, the time of recording in microseconds, and the message.
Entry = tuple[str, int, Any]


class Messages:
    """Those of one version of ROS. Times are in microseconds."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.store: Any = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_JAZZY)
        for name, definition in DEFINITIONS.items():
            self.store.register(get_types_from_msg(definition, name))

    def make(self, name: str, *fields: Any) -> Any:
        return self.store.types[name](*fields)

    def time(self, t: int) -> Any:
        return self.make("builtin_interfaces/msg/Time", t // 10**6, t % 10**6 * 1000)

    def stamped(self, name: str, t: int, *fields: Any) -> Any:
        sequence = [0] * (self.version == 1)
        header = self.make("std_msgs/msg/Header", *sequence, self.time(t), "cam")
        return self.make(name, header, *fields)

    def packet(self, t: int, base: int, encoding: str, words: bytes) -> Any:
        body = np.frombuffer(words, np.uint8)
        return self.stamped(PACKET, t, HEIGHT, WIDTH, 0, base * 1000, encoding, False, body)

    def array(self, events: Array) -> Any:
        event = self.store.types["dvs_msgs/msg/Event"]
        listed = [event(x, y, self.time(t), p) for t, x, y, p in events.tolist()]
        return self.stamped(ARRAY, int(events["t"][0]), HEIGHT, WIDTH, listed)

    def events(
        self,
        events: Array,
        encoding: str,
        topic: str = "/cam/events",
        lead: int = 0,
        size: int = 999,
    ) -> Iterator[Entry]:
        """The stamps run ahead of the events' own clock by `lead`."""
        for first in range(0, len(events), size):
            part = events[first : first + size]
            t = int(part["t"][0])
            if encoding == "array":
                yield topic, t, self.array(part)
            else:
                base = 0 if encoding == "evt3" else t
                words = WORDS[encoding](part, base)
                yield topic, t + lead, self.packet(t + lead, base, encoding, words)

    def imu(self, t: int, acceleration: Iterable[float], rotation: Iterable[float]) -> Any:
        spread, vector = np.zeros(9), "geometry_msgs/msg/Vector3"
        fields = [self.make("geometry_msgs/msg/Quaternion", 0, 0, 0, 1), spread]
        fields += [self.make(vector, *rotation), spread, self.make(vector, *acceleration), spread]
        return self.stamped("sensor_msgs/msg/Imu", t, *fields)

    def image(self, t: int, pixels: Array, encoding: str = "mono8") -> Any:
        fields = *pixels.shape[:2], encoding, 0, pixels[0].nbytes, pixels.ravel().view(np.uint8)
        return self.stamped("sensor_msgs/msg/Image", t, *fields)

    def camera_info(self, t: int, d: Array, k: Array) -> Any:
        region = self.make("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
        fields = HEIGHT, WIDTH, "plumb_bob", d, k, np.eye(3).ravel(), np.arange(12.0), 0, 0, region
        return self.stamped("sensor_msgs/msg/CameraInfo", t, *fields)


messages = cache(Messages)


def mono(events: Array, base: int) -> bytes:
    t, x, y, p = columns(events)
    return records("<u4,<u2,<u2", (t - base) * 1000, x, p << 15 | y)


def libcaer(events: Array, base: int) -> bytes:
    t, x, y, p = columns(events)
    return records("<u4,<u4", x << 17 | y << 2 | p << 1 | 1, t - base)


def libcaer_cmp(events: Array, base: int) -> bytes:
    """Every fifth event goes as a base and two masks."""
    t, x, y, p = columns(events)
    t, vector = t - base, np.arange(len(t)) % 5 == 1
    slots = [
        (t >> 12, np.diff(t >> 12, prepend=0) != 0),
        (0x1000 | t & 4095, np.diff(t, prepend=0) != 0),
        (0x2000 | x, np.diff(x, prepend=-1) != 0),
        (np.where(vector, 0x4000 | y // 16 * 16, 0x3000 | y) | p << 11, np.ones_like(vector)),
        (0x5000 | 1 << y % 16 & 255, vector),
        (0x5000 | 1 << y % 16 >> 8, vector),
    ]
    words = np.stack([word.astype("<u2") for word, _ in slots], axis=1)
    return words[np.stack([sent for _, sent in slots], axis=1)].tobytes()


def trigger_word(rising: bool) -> bytes:
    return struct.pack("<Q", rising << 63)


WORDS: dict[str, Callable[[Array, int], bytes]] = {
    "mono": mono,
    "libcaer": libcaer,
    "libcaer_cmp": libcaer_cmp,
    "evt3": lambda events, _: evt3_words(events),
}


def new_writer(path: Path, container: str) -> Any:
    if container == "rosbag":
        return rosbag1.Writer(path)
    plugin = rosbag2.StoragePlugin["MCAP" if container == "mcap" else "SQLITE3"]
    return rosbag2.Writer(path, version=9, storage_plugin=plugin)


def write(path: Path, entries: Iterable[Entry], container: str, compression: str = "") -> Path:
    """A ROS 1 file, or a ROS 2 folder. `compression` is FILE, MESSAGE or STORAGE."""
    store = messages(1 if container == "rosbag" else 2).store
    writer = new_writer(path, container)
    serialize = store.serialize_ros1 if container == "rosbag" else store.serialize_cdr
    if compression:
        writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for topic, t, message in entries:
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], t * 1000, serialize(message, kind))
    return path


def write_drive(path: Path) -> None:
    """A camera's first events, and a second later some more, with its other topics."""
    ros, entries = messages(2), list[Entry]()
    for start in (1000, 1_100_000):
        t = start + 9000
        entries += ros.events(make_events(5000, start), "evt3")
        entries.append(("/cam/imu", t, ros.imu(t, [0, 0, 9.8], [0, 0, 1])))
        entries.append(("/cam/image_raw", t, ros.image(t, np.zeros((HEIGHT, WIDTH), np.uint8))))
        entries.append(("/cam/trigger", t, ros.packet(t, t, "trigger", trigger_word(True))))
    write(path, entries, "mcap")


def data_file(bag: Path) -> Path:
    return bag if bag.is_file() else next(path for path in bag.iterdir() if path.suffix != ".yaml")


def as_bytes(entries: Iterable[Entry], container: str, compression: str = "") -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        return data_file(write(Path(folder, "bag"), entries, container, compression)).read_bytes()


def encoder(container: str, encoding: str, compression: str = "") -> Callable[[Array], bytes]:
    version = 1 if container == "rosbag" else 2
    return lambda events: as_bytes(
        messages(version).events(events, encoding), container, compression
    )


ENCODERS = {
    "mcap-array": encoder("mcap", "array"),
    "mcap-evt3": encoder("mcap", "evt3", "STORAGE"),
    "mcap-libcaer_cmp": encoder("mcap", "libcaer_cmp", "MESSAGE"),
    "db3-mono": encoder("db3", "mono"),
    "db3-libcaer": encoder("db3", "libcaer", "FILE"),
    "rosbag-libcaer_cmp": encoder("rosbag", "libcaer_cmp"),
}
