"""What is broken in ParlAI 1.7.2 on current torch, mended in memory."""

import functools
import pickle
from collections.abc import Sequence
from typing import Any

from parlai_empathy.plugin.keywords import accept_all_keywords
from parlai_empathy.plugin.parse_errors import shorten_parse_errors

# All that ParlAI's own checkpoints hold: tensors, optimiser state and options.
_PICKLED_NAMES = {
    "_codecs": {"encode"},
    "argparse": {"Namespace"},
    "builtins": {"dict", "list", "set", "frozenset", "int", "float", "bytearray"},
    "__builtin__": {"dict", "list", "set", "frozenset", "int", "long", "float", "bytearray"},
    "collections": {"OrderedDict", "defaultdict", "Counter"},
    "numpy": {"dtype", "ndarray"},
    "numpy.core.multiarray": {"scalar", "_reconstruct"},
    "numpy._core.multiarray": {"scalar", "_reconstruct"},
    "parlai.core.opt": {"Opt"},
    "parlai.core.utils": {"Opt"},
    "parlai.utils.misc": {"Opt"},
    "torch": {"Size", "device", "float16", "bfloat16", "float32", "float64", "int64"},
    "torch._utils": {"_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter"},
}


@functools.cache
def repair_parlai() -> None:
    _drop_plateau_verbosity()
    _restrict_unpickling()
    _honour_equals_flags()
    accept_all_keywords()
    shorten_parse_errors()


def _drop_plateau_verbosity() -> None:
    """torch has dropped ReduceLROnPlateau's `verbose`, which stops every `train_model`."""
    from parlai.nn import lr_scheduler
    from torch.optim.lr_scheduler import ReduceLROnPlateau

    def initialise(
        self: Any,
        optimizer: Any,
        patience: int,
        decay: float,
        warmup_updates: int,
        warmup_rate: float,
    ) -> None:
        lr_scheduler.ParlAILRScheduler.__init__(self, warmup_updates, warmup_rate)
        self.scheduler = ReduceLROnPlateau(optimizer, "min", factor=decay, patience=patience)

    lr_scheduler.ReduceOnPlateauLRScheduler.__init__ = initialise


def _restrict_unpickling() -> None:
    """ParlAI hands torch.load its own unpickler, which switches `weights_only` off."""
    import parlai.core.opt
    import parlai.utils.pickle
    import torch

    from parlai_empathy.errors import EmpathyError

    class Unpickler(parlai.utils.pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if module.startswith("apex."):
                return parlai.utils.pickle.FakeAPEXClass
            if name in _PICKLED_NAMES.get(module, ()):
                return super().find_class(module, name)
            for allowed in torch.serialization.get_safe_globals():
                if not isinstance(allowed, tuple) and (module, name) == (
                    getattr(allowed, "__module__", None),
                    getattr(allowed, "__qualname__", None),
                ):
                    return allowed
            raise _Refused(
                f"the checkpoint asks to run {module}.{name}, which is not plain data; "
                "if you trust it, allow that with torch.serialization.add_safe_globals"
            )

    class _Refused(EmpathyError, pickle.UnpicklingError):
        pass

    parlai.utils.pickle.Unpickler = Unpickler
    parlai.core.opt.pickle = parlai.utils.pickle  # Its fallback for old .opt files.


def _honour_equals_flags() -> None:
    """ParlAI turns the `_` in `--flag=a_b` into `-`, and lets a checkpoint beat the flag."""
    from parlai.core import params

    fix_underscores = params.fix_underscores

    def split_then_fix(args: Sequence[Any] | None) -> Any:
        fixed: list[Any] = []
        for arg in args or ():
            if not (isinstance(arg, str) and arg.startswith("-") and "=" in arg):
                fixed += fix_underscores([arg])
                continue
            flag, value = arg.split("=", 1)
            [flag] = fix_underscores([flag])
            # Apart from its flag, a value such as `-x` would be taken for another flag.
            is_flag_like = value.startswith("-") and not value[1:].replace(".", "", 1).isdigit()
            fixed += [f"{flag}={value}"] if is_flag_like else [flag, value]
        return fixed if args else args

    params.fix_underscores = split_then_fix
