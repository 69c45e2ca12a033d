"""The models in a simulation: the bot, the seeker and a judge, each asked in the same way."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.model import AnswerFailed, FunctionModel, Model, ask
from parlai_empathy.core.samples import Answer, Prompt
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.seeker.journal import Journal
from parlai_empathy.tasks.seeker.settings import ConversationSettings

BOT, SEEKER, JUDGE = "bot", "seeker", "judge"

#: What in an LLM's signature has no bearing on a seeker's or a judge's answers.
_UNSIGNED = (
    *("llm_url", "dry_run", "history_size", "shots", "definitions", "likelihood"),
    *("prompts_hash", "chat_roles", "chat_turns"),
)
_FLAGS = {
    "--llm": "",
    "--llm-url": "-url",
    "--llm-options": "-options",
    "--label-truncate": "-tokens",
}


@dataclass
class Player:
    #: BOT, SEEKER or JUDGE.
    part: str
    model: Model
    is_dry: bool = False
    journal: Journal | None = None

    def keep_journal(self, run: Any, may_resume: bool) -> None:
        """A server's answers are cached already. A local LLM is signed by its very weights."""
        signature = self.model.signature()
        if "llm_url" not in signature and not self.is_dry:
            may_read = may_resume or (signature.get("agent") == "empathy/llm")
            self.journal = Journal(repr([run, self.part, signature]), may_read)

    def answer(self, names: Sequence[str], prompts: Sequence[Prompt]) -> list[Answer]:
        """Answer a prompt for each named conversation."""
        if self.is_dry and not getattr(self.model.settings, "llm_dry_run", False):
            return [Answer() for _ in prompts]
        journal, answers = self.journal, {}
        for row, (name, prompt) in enumerate(zip(names, prompts, strict=True)):
            if journal and (kept := journal.get(name, prompt)):
                answers[row] = kept
        rows = [row for row in range(len(prompts)) if row not in answers]
        # A function answers one prompt after another, so each can be kept as it comes.
        is_function = self.model.name == FunctionModel.name
        for batch in [[row] for row in rows] if is_function else filter(None, [rows]):
            try:
                with _in_flags_of(self.part):
                    given = ask(self.model, [prompts[row] for row in batch])
            except AnswerFailed as failure:
                error = failure.naming(names[batch[failure.index]])
                raise EmpathyError(reworded(str(error), self.part)) from None
            for row, answer in zip(batch, given, strict=True):
                answers[row] = answer
                if journal:
                    journal.put(names[row], prompts[row], answer)
        return [self._with_own_tallies(answers[row]) for row in range(len(prompts))]

    def _with_own_tallies(self, answer: Answer) -> Answer:
        """Models differ in price, so the seeker's `llm_requests` is `llm_seeker_requests`."""
        if self.part == BOT:
            return answer
        tallies = {
            key.replace("llm_", f"llm_{self.part}_", 1): tally
            for key, tally in answer.tallies.items()
            if key.startswith("llm_")
        }
        return replace(answer, tallies=tallies)

    def signature(self) -> dict[str, Any]:
        return {key: value for key, value in self.model.signature().items() if key not in _UNSIGNED}


def open_player(part: str, settings: ConversationSettings, batchsize: int, is_dry: bool) -> Player:
    """Load the seeker or the judge, from the settings whose names start with `part`."""
    player, name = settings.players.get(part), getattr(settings, part)
    if player is None and name.endswith(".py"):
        player = registry.MODELS.find(name)
    if isinstance(player, type) and issubclass(player, Model):
        player = player.with_settings(player.Settings())
    if player is not None:
        model = player if isinstance(player, Model) else FunctionModel(player)
        return Player(part, model, is_dry)
    from parlai_empathy.models.llm.model import LanguageModel  # Reading a run needs no LLM.

    key_variable = f"EMPATHY_{part.upper()}_KEY"
    with _in_flags_of(part):
        llm = LanguageModel(
            llm=name,
            llm_url=getattr(settings, f"{part}_url"),
            llm_options=getattr(settings, f"{part}_options"),
            label_truncate=getattr(settings, f"{part}_tokens"),
            llm_key_variable=key_variable if key_variable in os.environ else None,
            llm_chat=True,
            llm_dry_run=is_dry,
            llm_timeout=settings.llm_timeout,
            no_cuda=settings.no_cuda,
            batchsize=batchsize,
        )
        if "seed" in llm.settings.for_back_end().request_fields and part == SEEKER:
            raise EmpathyError("--llm-options: each message has its own seed; give --seeker-seed")
    llm.warns_of_troubles = False  # The warnings speak of the bot's figures.
    return Player(part, llm, is_dry)


def reworded(message: str, part: str) -> str:
    """An LLM's messages name the bot's flags."""
    if part == BOT:
        return message
    message = message.partition(". If this example always fails")[0]
    return re.sub(
        r"--[a-z-]+", lambda m: f"--{part}{_FLAGS[m[0]]}" if m[0] in _FLAGS else m[0], message
    )


@contextmanager
def _in_flags_of(part: str) -> Iterator[None]:
    try:
        yield
    except EmpathyError as error:
        if part != BOT:
            error.args = (f"the {part}: {reworded(str(error), part)}",)
        raise
