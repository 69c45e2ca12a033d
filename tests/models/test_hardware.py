import os
import subprocess
import sys

import pytest
import torch

from parlai_empathy.models import hardware

LIMITS = ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY")
FIRST_SHAPE_AGAIN = """
import torch
from parlai_empathy.models.hardware import choose_device
from parlai_empathy.models.cpu.int8 import Int8Linear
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


@pytest.mark.parametrize("has_proc", [True, False])
@pytest.mark.parametrize(
    ("vendor", "features", "expected"),
    [
        ("AuthenticAMD", (), "float32"),
        ("AuthenticAMD", ("avx512_bf16",), "bfloat16"),
        ("GenuineIntel", ("avx512_bf16",), "float32"),
        ("GenuineIntel", ("avx512_bf16", "amx_tile"), "bfloat16"),
    ],
)
def test_auto_is_bfloat16_only_where_that_is_faster(
    monkeypatch, tmp_path, has_proc, vendor, features, expected
):
    monkeypatch.setattr("parlai_empathy.models.cpu.features._CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr("platform.processor", lambda: "" if has_proc else f"Family 6, {vendor}")
    if has_proc:
        (tmp_path / "cpuinfo").write_text(f"vendor_id\t: {vendor}\n")
    for name in ("avx512_bf16", "amx_tile"):
        monkeypatch.setattr(f"torch.cpu._is_{name}_supported", lambda name=name: name in features)
    assert hardware.choose_precision("auto", torch.device("cpu")) == expected
