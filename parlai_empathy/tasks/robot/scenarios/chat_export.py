"""Training items as chat JSONL, with the prompts that `empathy/llm` will test a model on."""

from collections.abc import Sequence
from pathlib import Path

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_json_lines
from parlai_empathy.models.llm.templates import Templates
from parlai_empathy.tasks.robot.corpus import RobotSplit
from parlai_empathy.tasks.robot.prompts import stage_prompt
from parlai_empathy.tasks.robot.stages import Setting, stage_examples

CHAT_FORMAT = 1


def export_chat(
    target: Path, split: RobotSplit, settings: Sequence[Setting], templates: Templates
) -> int:
    """Give the number of chats written."""
    if split.name == "test":
        raise EmpathyError("test items never enter training; export train or valid")
    if target.suffix.lower() != ".jsonl":
        raise EmpathyError(f"{target}: chats are written as plain JSON lines; name it .jsonl")
    is_written = {item.id: item.is_model_written for item in split.items}
    lines = []
    for setting in settings:
        for example in stage_examples(split, setting):
            prompt = stage_prompt(templates, setting.stage, example.lines, split.actions)
            messages = [
                {"role": "user", "content": next(prompt())},
                {"role": "assistant", "content": example.references[0]},
            ]
            marks = {"stage": setting.stage, "model_written": is_written[example.id]}
            lines.append({"messages": messages, **marks, "format": CHAT_FORMAT})
    write_json_lines(target, lines)
    return len(lines)
