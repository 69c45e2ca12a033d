"""What this CPU is fast at, which only torch's private functions tell."""

import platform
from pathlib import Path

import torch

from parlai_empathy.models.cpu.switch import is_tuning_on

_CPU_INFO = Path("/proc/cpuinfo")


def has_fast_bfloat16() -> bool:
    """Say whether the CPU is known to multiply faster in bfloat16 than in float32."""
    if not is_tuning_on() or not _cpu_has("avx512_bf16"):
        return False
    # Intel's avx512_bf16 has half the rate of its float32, and virtual machines may hide AMX.
    return _cpu_has("amx_tile") or not _is_intel()


def _cpu_has(feature: str) -> bool:
    return bool(getattr(torch.cpu, f"_is_{feature}_supported", lambda: False)())


def _is_intel() -> bool:
    try:
        description = _CPU_INFO.read_text(encoding="ascii", errors="replace")
    except OSError:
        description = platform.processor()
    return "GenuineIntel" in description
