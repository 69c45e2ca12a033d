import os
import subprocess
import sys

import pytest

LIMITS = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
FIRST_SHAPE_AGAIN = """
import torch
from parlai_empathy.models.hardware import choose_device
from parlai_empathy.models.int8 import Int8Linear
choose_device(allow_cuda=False)
layer = Int8Linear(torch.nn.Linear(64, 64), torch.randn(9, 64))
for rows in (*range(20, 80), 20):
    print("product", flush=True)
    layer(torch.randn(rows, 64))
"""


@pytest.mark.parametrize(("users_limit", "is_kept"), [(None, False), ("1024", True)])
def test_kernels_of_old_shapes_are_dropped_unless_the_user_keeps_them(users_limit, is_kept):
    environment = {name: value for name, value in os.environ.items() if name not in LIMITS}
    environment |= dict.fromkeys(LIMITS if users_limit else (), users_limit)
    done = subprocess.run(
        [sys.executable, "-c", FIRST_SHAPE_AGAIN],
        env=environment | {"ONEDNN_VERBOSE": "profile_create"},
        capture_output=True,
        text=True,
        check=True,
    )
    _, first, *_, again = done.stdout.split("product\n")
    assert "cache_miss" in first
    assert ("cache_miss" not in again) == is_kept
