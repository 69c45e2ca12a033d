"""Choose the device and the precision, and keep the CPU's time out of the kernel."""

import ctypes
import functools
import logging
import os
import platform
import re
from pathlib import Path

import torch

PRECISION_CHOICES = ("auto", "float32", "bfloat16")
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_MAX = -1, -2, -4
#: The shapes of one pass, forward and backward, with some to spare.
_KEPT_KERNELS = 16
_CPU_INFO = Path("/proc/cpuinfo")

_log = logging.getLogger(__name__)


def choose_device(allow_cuda: bool = True) -> torch.device:
    if allow_cuda and has_usable_gpu():
        return torch.device("cuda")
    _keep_freed_memory()
    _keep_few_kernels()
    return torch.device("cpu")


def has_usable_gpu() -> bool:
    """torch calls a GPU available even if it is older than all that torch was compiled for."""
    if not torch.cuda.is_available():
        return False
    if not torch.version.cuda:  # AMD's GPUs are not numbered this way.
        return True
    compiled_for = [int(number) for number in re.findall(r"\d+", str(torch.cuda.get_arch_list()))]
    major, minor = torch.cuda.get_device_capability()
    if 10 * major + minor < min(compiled_for, default=0):
        _log.warning("This torch has no kernels for so old a GPU, so the CPU is used.")
        return False
    return True


def choose_precision(choice: str, device: torch.device) -> str:
    """`auto` is bfloat16 where the hardware multiplies faster in it. Where the hardware cannot
    use bfloat16 at all, the answer is float32, with a warning."""
    if choice == "auto":
        return "bfloat16" if _is_faster_in_bfloat16(device) else "float32"
    if choice != "bfloat16" or _is_faster_in_bfloat16(device):
        return choice
    if device.type == "cuda" and not torch.cuda.is_bf16_supported():
        _log.warning("This GPU has no bfloat16, so float32 is used.")
        return "float32"
    _log.warning("bfloat16 is used as asked, but on this hardware float32 is likely to be faster.")
    return choice


def _is_faster_in_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    # Intel's avx512_bf16 has half the rate of its float32, and virtual machines may hide AMX.
    return _cpu_has("avx512_bf16") and (_cpu_has("amx_tile") or not _is_intel())


def _cpu_has(feature: str) -> bool:
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", lambda: False)())


def _is_intel() -> bool:
    try:
        description = _CPU_INFO.read_text(encoding="ascii", errors="replace")
    except OSError:
        description = platform.processor()
    return "GenuineIntel" in description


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
