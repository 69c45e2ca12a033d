"""Read what ParlAI's crowdsourcing tasks saved."""

import html
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.ratings.study.crowds.crowdsourcing_export import (
    LISTENERS,
    MARK,
    agent_alias,
    check_suits,
)
from parlai_empathy.ratings.study.crowds.imports import Submission
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.safety import CRISIS_REPLY

#: For each item of a unit: the mark that our export put on it, and the worker's answer.
_Marked = Iterator[tuple[Any, str | None]]


def read_acute_eval(study: Study, folder: Path) -> list[Submission]:
    check_suits(study, "acute_eval")
    return _at_least_one(
        study, folder, _read_units(study.design, folder, "acute_eval", _acute_answers)
    )


def read_turn_annotations(study: Study, folder: Path) -> list[Submission]:
    check_suits(study, "turn_annotations_static")
    task = "turn_annotations_static_blueprint"
    return _at_least_one(
        study, folder, _read_units(study.design, folder, task, _annotation_answers)
    )


def read_model_chat(study: Study, folder: Path) -> list[Submission]:
    check_suits(study, "model_chat")
    return _at_least_one(study, folder, _read_chats(study.design, folder))


def _at_least_one(
    study: Study, folder: Path, submissions: Iterator[Submission]
) -> list[Submission]:
    if listed := list(submissions):
        return listed
    raise EmpathyError(f"{folder}: holds no finished work on {study.folder}")


@contextmanager
def _expecting_layout(path: Path) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise EmpathyError(f"{path}: not as ParlAI's task saves it ({error!r})") from error


def _read_units(
    design: Design, folder: Path, task: str, answers_in: Callable[[Any, Any], _Marked]
) -> Iterator[Submission]:
    slots = {*range(len(design.tasks)), *design.choices}
    for agent in _finished_agents(folder, task):
        pattern = f"data/runs/*/{agent['task_run_id']}/*/{agent['agent_id']}/agent_data.json"
        if not (path := next(folder.glob(pattern), None)):
            raise EmpathyError(f"{folder}: the database has finished work, but no {pattern}")
        saved = read_json(path)
        with _expecting_layout(path):
            outputs = saved["outputs"]
            outputs = outputs["final_data"] if isinstance(outputs, dict) else outputs
            marked = list(answers_in(saved["inputs"], outputs))
            times = saved.get("times") or read_json(path.with_name("agent_meta.json"))
            for position, (mark, answer) in enumerate(marked):
                if not mark or mark["id"] != design.id:
                    continue  # Mephisto keeps all of a user's projects in one place.
                if mark["slot"] not in slots or mark["aspect"] not in design.rubric.aspects:
                    raise ValueError(f"{mark} is not in the study")
                yield Submission(
                    # Two Mephisto folders both count their agents from 1.
                    origin=f"mephisto:{agent['agent_id']}:{times['task_start']}:{position}",
                    worker=agent["worker_name"].removesuffix("_sandbox"),
                    is_sandbox=agent["provider_type"] == "mock"
                    or "sandbox" in agent["provider_type"],
                    slot=mark["slot"],
                    answers={mark["aspect"]: answer},
                    seconds=(times["task_end"] - times["task_start"]) / len(marked),
                    is_rejected=agent["status"] in ("rejected", "soft_rejected"),
                )


def _finished_agents(folder: Path, task: str) -> list[sqlite3.Row]:
    """List the sittings at this task that Mephisto has as finished.

    Only the database knows who a worker is: a folder's number is that of one sitting.
    """
    if not (path := folder / "database.db").is_file():
        raise EmpathyError(f"{folder}: has no database.db; give Mephisto's main_data_directory")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            return database.execute(
                """SELECT agents.*, worker_name FROM agents JOIN workers USING (worker_id)
                WHERE task_type = ?
                AND status IN ('completed', 'approved', 'rejected', 'soft_rejected')
                ORDER BY agent_id""",
                (task,),
            ).fetchall()
    except sqlite3.DatabaseError as error:
        raise EmpathyError(f"{path}: not Mephisto's database ({error})") from error


def _acute_answers(inputs: Any, outputs: Any) -> _Marked:
    sides = dict(zip(LISTENERS, "ab", strict=True))
    for position, shown in enumerate(inputs):
        choice = outputs[position].get("speakerChoice") if position < len(outputs) else None
        yield shown["pairing_dict"].get(MARK), sides.get(choice or "")


def _annotation_answers(inputs: Any, outputs: Any) -> _Marked:
    """The mark comes from what was sent, not from what the worker's browser sent back."""
    given = {output["subtask_index"]: output["data"][-1] for output in outputs}
    for position, turns in enumerate(inputs):
        boxes = given.get(position, {}).items()
        ticked = [key[5:] for key, is_on in boxes if key.startswith("score") and is_on]
        mark = (turns[-1].get("other_metadata") or {}).get(MARK)
        yield mark, ticked[0] if len(ticked) == 1 else None


def _is_crisis(reply: str) -> bool:
    """Go by the reply, as the chat may have met an earlier guard. model_chat changes its case."""
    return reply.casefold() == CRISIS_REPLY.casefold()


def _read_chats(design: Design, folder: Path) -> Iterator[Submission]:
    systems = {agent_alias(design, n): system for n, system in enumerate(design.systems)}
    for path in sorted([*folder.rglob("*_live.json"), *folder.rglob("*_sandbox.json")]):
        chat = read_json(path)
        with _expecting_layout(path):
            if not (system := systems.get(chat["task_description"]["model_nickname"])):
                continue
            said, aspects = chat["dialog"], design.rubric.aspects
            # Some versions of the page put a bar before the first score.
            scores = str(said[-1]["final_rating"]).removeprefix("|").split("|")
            if len(scores) != len(aspects):
                scores = [""] * len(aspects)
            exchanges = [
                (asked["text"], html.unescape(reply["text"]), _is_crisis(reply["text"]))
                for asked, reply in zip(said[::2], said[1::2], strict=True)
            ]
            worker = chat["workers"][0].removeprefix("--NOT-MTURK-AGENT-")
            origin = f"model_chat:{fingerprint([chat['assignment_ids'], path.name])}"
            yield Submission(
                origin=origin,
                worker=worker.removesuffix("_sandbox"),
                is_sandbox=path.stem.endswith("sandbox") or worker.endswith("_sandbox"),
                slot=None,
                answers=dict(zip(aspects, scores, strict=True)),
                system=system,
                exchanges=exchanges,
            )
