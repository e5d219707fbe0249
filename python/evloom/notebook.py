"""How events show themselves in a notebook."""

import base64
import html
import tempfile
from pathlib import Path

from evloom.events import Events
from evloom.recordings import write

PICTURE_US = 50_000


def html_of(events: Events) -> str:
    """Their summary over a picture of 50 ms from their middle, as `evloom convert` draws it."""
    summary = f"<code>{html.escape(repr(events))}</code>"
    if not len(events):
        return summary
    t = events._views()[0]
    middle = int(t[len(t) // 2])
    shown = events.between(middle - PICTURE_US // 2, middle + PICTURE_US // 2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.png")
        write(shown, {"type": "picture_writer", "path": path}, None)
        picture = base64.b64encode(path.read_bytes()).decode()
    return f'{summary}<br><img alt="the events" src="data:image/png;base64,{picture}">'
