"""Work shared between the processes of a torchrun job. With one process, all is done in place."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.hardware import has_usable_gpu

_DEFAULT_TIMEOUT_SECONDS = 600

Item = TypeVar("Item")


def size() -> int:
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


def rank() -> int:
    return dist.get_rank() if size() > 1 else 0


def join(allow_cuda: bool = True) -> None:
    """Meet the other ranks, if torchrun started any."""
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ or size() > 1:
        return
    seconds = os.environ.get("EMPATHY_RANK_TIMEOUT", str(_DEFAULT_TIMEOUT_SECONDS))
    if not seconds.isdecimal() or not int(seconds):
        raise EmpathyError(f"EMPATHY_RANK_TIMEOUT={seconds}: expected seconds, above 0")
    has_gpu = allow_cuda and has_usable_gpu()
    if has_gpu:
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    with _minding_losses():
        dist.init_process_group(
            "nccl" if has_gpu else "gloo", timeout=timedelta(seconds=int(seconds))
        )


@contextmanager
def _minding_losses() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # gloo begins with its own source file, and ends with advice.
        cause = re.sub(r"^\[.*?\] ", "", first_line(error)).split(". ")[0]
        raise EmpathyError(
            f"rank {os.environ.get('RANK', rank())} lost touch with another rank; "
            f"start the job again to resume it ({cause})"
        ) from error


def gather(value: Item) -> list[Item]:
    """Each rank's value, on every rank."""
    values = [value] * size()
    if size() > 1:
        with _minding_losses():
            dist.all_gather_object(values, value)
    return values


def first(value: Item) -> Item:
    """Rank 0's value, on every rank."""
    box = [value]
    if size() > 1:
        with _minding_losses():
            dist.broadcast_object_list(box, src=0)
    return box[0]


def spread(function: Callable[[Sequence[Item]], Tensor], items: Sequence[Item]) -> Tensor:
    """`function(items)`, a row for each item, of which each rank computes its share.

    Every rank then has the whole batch's loss, all its negatives included, and after
    `average_gradients` the gradient that one process would have.
    """
    if (count := size()) == 1:
        return function(items)
    rows = -(-len(items) // count)
    # Ranks must send equal shapes, so the last items are repeated, and dropped again below.
    this_ranks = function([items[min(row * count + rank(), len(items) - 1)] for row in range(rows)])
    if this_ranks.requires_grad:
        this_ranks.register_hook(lambda gradient: gradient * count)
    shares = [torch.empty_like(this_ranks) for _ in range(count)]
    with _minding_losses():
        dist.all_gather(shares, this_ranks.detach().contiguous())
    shares[rank()] = this_ranks
    return torch.stack(shares, dim=1).flatten(0, 1)[: len(items)]


def average_gradients(parameters: Iterable[Tensor]) -> None:
    if size() == 1:
        return
    gradients = [
        parameter.grad.div_(size()) for parameter in parameters if parameter.grad is not None
    ]
    with _minding_losses():
        started: list[Any] = [dist.all_reduce(gradient, async_op=True) for gradient in gradients]
        for work in started:
            work.wait()
