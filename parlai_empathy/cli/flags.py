"""Flags that several commands share."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.core.options import positive_int

#: A command's parsed flags, by name.
Options = Mapping[str, Any]


def add_datapath_flag(group: Any) -> None:
    group.add_argument(
        "-dp",
        "--datapath",
        metavar="DIR",
        help="Where corpora are downloaded to. Defaults to PARLAI_DATAPATH, if that is set.",
    )


def add_resampling_flags(group: Any) -> None:
    group.add_argument(
        "--resamples", type=positive_int, default=1000, help="How many bootstrap resamples."
    )
    group.add_argument("--seed", type=int, default=0, help="Seed of the bootstrap.")
