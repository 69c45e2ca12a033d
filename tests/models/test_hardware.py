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
choose_device(allow_cuda=False)
layer = torch.nn.Linear(64, 64).requires_grad_(False)
for rows in (*range(20, 80), 20):
    print("product", flush=True)
    layer(torch.randn(rows, 64).to_mkldnn())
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


# It stops at torch's import, which is when OpenMP reads its settings.
POLICY_AS_TORCH_LOADS = """
import os, sys

def stop_at_torch(event, arguments):
    if event == "import" and arguments[0] == "torch":
        print(os.environ.get("OMP_WAIT_POLICY"), flush=True)
        os._exit(0)

sys.addaudithook(stop_at_torch)
import {module}
"""


@pytest.mark.parametrize(
    ("module", "users", "expected"),
    [
        ("parlai.__main__", {}, "PASSIVE"),
        ("parlai_empathy.models.hardware", {}, "PASSIVE"),
        ("parlai.__main__", {"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE"),
        ("parlai.__main__", {"EMPATHY_CPU_TUNING": "0"}, "None"),
        ("parlai.__main__", {"EMPATHY_CPU_TUNING": "of"}, "None"),
    ],
)
def test_waiting_threads_sleep_unless_the_user_says_otherwise(module, users, expected):
    environment = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"}
    command = [sys.executable, "-c", POLICY_AS_TORCH_LOADS.format(module=module)]
    output = subprocess.check_output(command, env=environment | users, text=True)
    assert output.strip() == expected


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
