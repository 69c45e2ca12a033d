"""Choose the device and the precision."""

import logging
import re

import torch

from parlai_empathy.models.cpu.features import has_fast_bfloat16
from parlai_empathy.models.cpu.process import tune_process

PRECISION_CHOICES = ("auto", "float32", "bfloat16")

_log = logging.getLogger(__name__)


def choose_device(allow_cuda: bool = True) -> torch.device:
    if allow_cuda and has_usable_gpu():
        return torch.device("cuda")
    tune_process()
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
    return has_fast_bfloat16()
