"""The clock of every trial."""

import os
import time
from collections.abc import Callable
from typing import Any

CPU_TIME_VARIABLE = "SPEED_CPU_TIME"


def seconds(work: Callable[[], Any]) -> float:
    now = time.process_time if os.environ.get(CPU_TIME_VARIABLE) else time.perf_counter
    start = now()
    work()
    return now() - start
