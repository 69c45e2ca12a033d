"""Settings of the whole process, which keep a CPU's time out of the kernel."""

import ctypes
import functools
import os
import platform
from contextlib import suppress

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.cpu.switch import is_tuning_on

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4
#: The shapes of one pass, forward and backward, with some to spare.
_KEPT_KERNELS = 16


def let_waiting_threads_sleep() -> None:
    """Keep torch's idle threads from spinning, which starves them when another program runs.

    OpenMP reads this once, as torch is imported.
    """
    with suppress(EmpathyError):  # A mistyped switch is reported when a model is loaded.
        if is_tuning_on():
            os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def tune_process() -> None:
    """Get the process ready to run a model on the CPU."""
    if is_tuning_on():
        _keep_freed_memory()
        _keep_few_kernels()


def _keep_few_kernels() -> None:
    """oneDNN compiles a kernel for each shape, and keeps 1,024. Nearly every batch has new shapes,
    so they take gigabytes and are seldom used again. It reads these at its first product."""
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, str(_KEPT_KERNELS))


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel, and every step faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)  # A threshold stops at 32 MB, below a vocabulary's gradient.
        mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
        mallopt(_M_TOP_PAD, 64 << 20)
