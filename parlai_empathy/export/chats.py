"""A task's conversations as JSON lines, in the two conversational formats of TRL's SFTTrainer."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.samples import ASSISTANT, SYSTEM, USER, Sample, Turn, alternating
from parlai_empathy.core.simulation import Simulation
from parlai_empathy.core.task import Task
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path
from parlai_empathy.models.llm.chat import SILENCE
from parlai_empathy.tasks.replies import ReplyTask, Side

LINE_FORMAT = 1

Line = dict[str, Any]


def messages(turns: Sequence[Turn], system_prompt: str = "") -> list[dict[str, str]]:
    """Give chat messages that alternate and open with the user's, as many templates demand."""
    spoken = alternating(turns)
    if not spoken or spoken[0].role != USER:
        spoken.insert(0, Turn(USER, SILENCE))
    opening = [{"role": SYSTEM, "content": system_prompt}] if system_prompt else []
    return opening + [{"role": turn.role, "content": turn.text} for turn in spoken]


def chat_lines(task: Task, by_reply: bool, system_prompt: str = "") -> Iterator[Line]:
    """Give `messages` for each conversation or, `by_reply`, a `prompt` and its `completion`."""
    is_users_own = task.name not in registry.TASKS.ours and not task.kind
    if isinstance(task, Simulation) or not (isinstance(task, ReplyTask) or is_users_own):
        raise EmpathyError(f"-t {task.name}: is no reply task, so it has no chats to export")
    for episode in task.picked_episodes():
        answered = [sample for sample in episode if sample.references[0].strip()]
        chats = [messages(_turns(sample, episode), system_prompt) for sample in answered]
        if chats and not by_reply:
            yield {"messages": chats[-1], "id": answered[-1].cluster}
        elif chats:
            # Replies in a row make one message, which the last of them completes.
            whole = {
                len(chat): (sample, chat) for sample, chat in zip(answered, chats, strict=True)
            }
            for sample, chat in whole.values():
                yield {"prompt": chat[:-1], "completion": chat[-1:], "id": sample.id}


def _turns(sample: Sample, episode: Sequence[Sample]) -> list[Turn]:
    """Give the context and its reply, with any line breaks that they had in the user's file."""
    turns = [*sample.prompt.turns, Turn(ASSISTANT, sample.references[0])]
    if not isinstance(episode, Side):
        return turns
    for index, turn in enumerate(turns):
        written = episode.conversation.multiline.get(episode.unheard + index + 1)
        if written and one_line(written) == turn.text:  # Unless the task has changed the text.
            turns[index] = replace(turn, text=written)
    return turns


def unspoken_messages(task: Task) -> int:
    """Count the system's and the tools' messages that the task's chats had in their file."""
    sides = (episode for episode in task.picked_episodes() if isinstance(episode, Side))
    return sum(side.conversation.unspoken for side in sides)


def write_lines(target: Path, lines: Iterable[Line], if_none: str) -> int:
    """Write JSON lines, and count them. With none, `if_none` is raised and no file is left."""
    count = 0
    with (
        atomic_path(target) as scratch,
        # A text can hold half of an emoji, which neither UTF-8 nor Arrow's reader can.
        scratch.open("w", encoding="utf-8", errors="replace", newline="") as stream,
    ):
        for line in lines:
            text = json.dumps(line | {"format": LINE_FORMAT}, ensure_ascii=False)
            stream.write(text.translate(_LINE_BREAKS) + "\n")
            count += 1
        if not count:
            raise EmpathyError(if_none)
    return count


#: JSON may hold these as they are, and `str.splitlines` would break a line at them.
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
