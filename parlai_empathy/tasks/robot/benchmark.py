"""What a run's signature says of its items, and of what its model was shown."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot import corpus as robot


def check_same_items(split: robot.RobotSplit, signature: Mapping[str, Any], run: Path) -> None:
    if signature.get("corpus_hash") != split.hash:
        raise EmpathyError(
            f"{run}: was made on other items than those of {split.path}; give the same "
            "--empathy-data and --scenarios"
        )


def input_name(signature: Mapping[str, Any]) -> str:
    """What a run's agent was shown of the scene, for a table."""
    sight = signature.get("sight")
    name = f"{signature.get('frames')} frames" if sight == "frames" else str(sight)
    return f"{name}, true scenario" if signature.get("gold_scenario") else name
