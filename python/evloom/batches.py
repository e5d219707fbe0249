"""Batches that a DataLoader's worker stacks in shared memory which it uses again.

PyTorch takes new shared memory for each batch, and faulting that in costs several times as much as
making the samples. Here each batch holds a lock on its file. The descriptor that PyTorch sends to
the main process carries the lock, so the kernel lifts it when the batch's last user lets go.
"""

import fcntl
import mmap
import os
import tempfile
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

MOST_SLOTS = 8  # enough for the batches on their way, unless the caller keeps them all


class _Slot:
    def __init__(self, size: int) -> None:
        self.file = tempfile.TemporaryFile(dir="/dev/shm")  # noqa: SIM115
        weakref.finalize(self, self.file.close)
        os.posix_fallocate(self.file.fileno(), 0, size)
        self.memory = mmap.mmap(self.file.fileno(), size)

    def lend(self, size: int) -> "torch.UntypedStorage | None":
        """None while an earlier batch is alive, in any process."""
        with open(f"/proc/self/fd/{self.file.fileno()}", "r+b", buffering=0) as loan:
            try:
                fcntl.flock(loan, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            return torch.UntypedStorage._new_shared_fd_cpu(loan.fileno(), size)


_slots: deque[_Slot] = deque(maxlen=MOST_SLOTS)


def _stack_shared(arrays: Sequence[NDArray[Any]]) -> "torch.Tensor":
    first = torch.as_tensor(arrays[0])
    shape, size = (len(arrays), *first.shape), len(arrays) * arrays[0].nbytes
    for slot in list(_slots):
        if len(slot.memory) < size:
            _slots.remove(slot)
        elif (storage := slot.lend(size)) is not None:
            _slots.remove(slot)
            break
    else:
        slot = _Slot(max([size, *(len(other.memory) for other in _slots)]))
        storage = slot.lend(size)
    _slots.append(slot)  # so that the one which has been out for longest is given up first
    # The storage is a new mapping, whose pages would all fault.
    np.stack(arrays, out=np.ndarray(shape, arrays[0].dtype, slot.memory))
    return first.new_empty(0).set_(storage, 0, shape)


def stack(items: Sequence[Any]) -> Any:
    """Gives what default_collate gives."""
    forms = {(item.shape, item.dtype) if type(item) is np.ndarray else None for item in items}
    alike = len(forms) == 1 and None not in forms and items[0].size
    if alike and get_worker_info() and hasattr(torch.UntypedStorage, "_new_shared_fd_cpu"):
        try:
            return _stack_shared(items)
        except OSError:  # no /dev/shm, or no room there
            _slots.clear()
    return default_collate(items)


def register(sample_type: type) -> None:
    """Has default_collate stack each field of this kind of tuple."""
    default_collate_fn_map[sample_type] = lambda batch, collate_fn_map: [
        stack(field) for field in zip(*batch, strict=True)
    ]
