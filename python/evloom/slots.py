"""Memory that is shared with one node, to spare messages the socket."""

import fcntl
import mmap
import os


class Slots:
    """Only the pages that messages touch take memory. The caller closes `descriptor`."""

    COUNT = 4  # one for each credit
    BYTES = 64 << 20

    def __init__(self) -> None:
        self.descriptor = os.memfd_create("evloom", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
        os.ftruncate(self.descriptor, self.COUNT * self.BYTES)
        fcntl.fcntl(self.descriptor, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK)
        self._memory = memoryview(mmap.mmap(self.descriptor, 0))

    def __getitem__(self, sequence: int) -> memoryview:
        """The slot of the packet with this number."""
        return self._memory[sequence % self.COUNT * self.BYTES :][: self.BYTES]
