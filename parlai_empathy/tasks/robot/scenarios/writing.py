"""Keep drafts on disk as they come, and write those that pass in the benchmark's format."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from parlai_empathy import progress
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_json
from parlai_empathy.models.llm.base import LLM
from parlai_empathy.models.llm.templates import Templates
from parlai_empathy.outputs import check_outputs
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.actions import as_phrase, parse_actions
from parlai_empathy.tasks.robot.house.household import Household
from parlai_empathy.tasks.robot.scenarios.drafting import SCENARIOS_A_CHARACTER, Draft, Drafter

DRAFT_FORMAT = 1
ITEMS = "train.json"


@dataclass(frozen=True)
class Tally:
    kept: int
    attempts: int
    #: By step and kind.
    faults: Counter[str]


def write_scenarios(
    folder: Path,
    benchmark: robot.RobotSplit,
    llm: LLM,
    templates: Templates,
    count: int,
    max_attempts: int,
    seed: int = 0,
    household: Household | None = None,
) -> Tally:
    """Go on until `count` items have passed. `benchmark` is the test split: no prompt shows it.

    With `household`, both responses must run there. The saved drafts do not depend on it.
    """
    scripts = robot.read_scripts(benchmark.path.with_name(robot.SCRIPTS))
    checked_in = {}
    if household:
        checked_in = {"simulation": household.signature}
        for script in scripts.values():  # A house that does not fit must cost no prompt.
            household.scene(script)
    writer = {"llm": llm.signature()["llm"], "seed": seed, "benchmark_hash": benchmark.hash}
    drafts = _earlier_drafts(folder, writer)
    if not household:
        _refuse_unchecked_resume(folder)
    drafter = Drafter(llm, templates, scripts, benchmark.actions, seed)
    test_marks = {mark for item in benchmark.items for mark in robot.identity(item)}
    kept: list[Draft] = []
    seen: set[tuple[str, ...]] = set()
    faults = Counter[str]()

    def more() -> Iterator[Draft]:
        start = len(drafts)
        while (size := min(llm.settings.batch_size, count - len(kept), max_attempts - start)) > 0:
            batch = drafter.draft(range(start, start + size))
            for draft in batch:
                content = {"format": DRAFT_FORMAT, "writer": writer, "draft": asdict(draft)}
                write_json(_draft_path(folder, draft.number), content)
            yield from batch
            start += size

    try:
        with progress.step("Writing", count, "items") as step:
            for draft in itertools.chain(drafts, more()):
                marks = robot.identity(draft.as_item(scripts))
                if draft.fault or marks & test_marks or marks & seen:
                    faults[draft.fault or ("test_item" if marks & test_marks else "repeat")] += 1
                    continue
                if household and (cause := _failure(draft, scripts[draft.script_id], household)):
                    faults[f"simulation: {cause}"] += 1
                    continue
                kept.append(draft)
                seen |= marks
                step.advance()
    finally:
        if kept:
            # The items come last: each file is whole, and they never name a missing character.
            write_json(folder / robot.SCRIPTS, scripts)
            write_json(folder / robot.CHARACTERS, {d.character_id: d.character for d in kept})
            write_json(folder / ITEMS, [_record(d, writer["llm"]) | checked_in for d in kept])
    return Tally(len(kept), len(kept) + faults.total(), faults)


def _refuse_unchecked_resume(folder: Path) -> None:
    items = read_json(path) if (path := folder / ITEMS).exists() else []
    if isinstance(items, list) and any("simulation" in item for item in items):
        raise EmpathyError(
            f"{folder}: was written with --simulate; repeat that, or delete {ITEMS} to take the "
            "drafts that do not run back in"
        )


def _failure(draft: Draft, script: Sequence[str], household: Household) -> str:
    causes = (household.act(script, response).cause for response in draft.responses)
    return next(filter(None, causes), "")


def _draft_path(folder: Path, number: int) -> Path:
    return folder / "drafts" / f"{number:06}.json"


def check_folder(folder: Path) -> None:
    """Refuse a folder that holds anything but earlier drafts, or where none can be saved."""
    is_taken = any(folder.iterdir()) if folder.is_dir() else folder.exists()
    if is_taken and not (folder / "drafts").is_dir():
        raise EmpathyError(f"{folder}: holds something else; write to a new or empty folder")
    # No draft has these names, so that only the two folders are tried.
    check_outputs([folder / "trial", folder / "drafts" / "trial"])


def _earlier_drafts(folder: Path, writer: dict[str, Any]) -> Sequence[Draft]:
    check_folder(folder)
    drafts: list[Draft] = []
    while (path := _draft_path(folder, len(drafts))).exists():
        content = read_json(path)
        if not isinstance(content, dict) or content.get("format") != DRAFT_FORMAT:
            raise EmpathyError(f"{path}: an unknown format; upgrade parlai_empathy")
        try:
            earlier = {key: content["writer"][key] for key in writer}
            drafts.append(Draft(**content["draft"]))
        except (KeyError, TypeError) as error:
            raise EmpathyError(f"{path}: is damaged; delete it to draft it again") from error
        for key, value in writer.items():
            if earlier[key] != value:
                raise EmpathyError(
                    f"{folder}: was begun with {key} {earlier[key]}; repeat that to go on, or "
                    "write to another folder"
                )
    return drafts


def _record(draft: Draft, llm_name: str) -> dict[str, Any]:
    def in_phrases(response: str) -> list[str]:
        said = re.split(r"<dialogue>\s*:\s*", response)[1]
        return [", ".join([*map(as_phrase, parse_actions(response)), f"say:{said}"])]

    return {
        "character_id": draft.character_id,
        "action_id": int(draft.script_id) if draft.script_id.isdecimal() else draft.script_id,
        "scenario_id": draft.number % SCENARIOS_A_CHARACTER,
        "scenario": draft.scenario,
        "dialogue": draft.dialogue,
        "empathy_goal": dict(enumerate(draft.responses)),
        "rank": [1 if n == draft.preferred else -1 for n in range(len(draft.responses))],
        "explanation": draft.explanation,
        "empathy_goal_nl": dict(enumerate(map(in_phrases, draft.responses))),
        "high_level_plan": dict(enumerate(draft.plans)),
        "origin": robot.MODEL_WRITTEN,
        "written_by": llm_name,
        "format": robot.WRITTEN_FORMAT,
    }
