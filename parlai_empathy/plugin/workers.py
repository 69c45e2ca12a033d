"""Make a stock script one rank of a torchrun job."""

import os
import sys
from typing import Any

from parlai.utils import distributed, logging

from parlai_empathy.models import ranks


def join_job(script: Any, opt: Any) -> None:
    ranks.join(allow_cuda=not opt.get("no_cuda"))
    if ranks.size() == 1:
        return
    # ParlAI's own way needs CUDA.
    distributed.all_gather_list = script.all_gather_list = ranks.gather
    if ranks.rank() > 0:
        logging.disable()
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
