"""The flags of a simulated conversation: its cards, its length, and who plays the seeker."""

import math
from typing import Any

from parlai_empathy.core.options import SWITCH, positive_int
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import TaskSettings
from parlai_empathy.errors import EmpathyError

#: As `--seeker`, it has the seeker say the card's lines, whatever the bot replies.
SCRIPT = "script"
#: A record's turn is its utterance's number, plus this for each earlier repeat of the card.
REPEAT_STRIDE = 1000


class ConversationSettings(TaskSettings):
    turns: int = setting(10, "The most replies of the bot in one conversation.", type=positive_int)
    repeats: int = setting(1, "Conversations for each card.", type=positive_int)
    seeker: str = setting(
        SCRIPT,
        "Who plays the seeker: a Hugging Face model, the model at --seeker-url, your own "
        "FILE.py, or `script` for each card's fixed lines.",
        metavar="NAME",
    )
    seeker_url: str | None = setting(
        None,
        "The seeker's OpenAI-compatible server. Its key is read from EMPATHY_SEEKER_KEY, or else "
        "OPENAI_API_KEY.",
    )
    seeker_options: str | None = setting(None, "As --llm-options, for the seeker.", metavar="JSON")
    seeker_tokens: int = setting(150, "Tokens of a seeker's answer.", type=positive_int)
    seeker_temperature: float = setting(0.7, "For the seeker's messages.")
    seeker_seed: int = setting(0, "With the card, repeat and turn, it seeds each of them.")
    llm_dry_run: bool = setting(
        False, "Count requests and tokens; send and score nothing.", **SWITCH
    )
    llm_timeout: float = setting(120.0, "Seconds to wait for a server's answer.")
    no_cuda: bool = setting(False, "Keep a local model on the CPU.", action="store_true")
    resume: bool = setting(
        False,
        "Use the answers that a function or an agent gave before the run was stopped. Give it "
        "only if its code is unchanged. LLMs resume without it.",
        **SWITCH,
    )
    #: In Python, a function or a `Model` may be given as `seeker` or `judge`. It is kept here.
    players: Any = None

    def __post_init__(self) -> None:
        players = dict(self.players or {})
        for part in ("seeker", "judge"):
            player = getattr(self, part, None)
            if callable(player) or hasattr(player, "pool_texts"):
                players[part] = player
                object.__setattr__(self, part, getattr(player, "__name__", type(player).__name__))
        object.__setattr__(self, "players", players)
        super().__post_init__()
        if 2 * self.turns >= REPEAT_STRIDE:
            raise EmpathyError(f"--turns {self.turns}: give fewer than {REPEAT_STRIDE // 2}")
        if not 0 <= self.seeker_temperature < math.inf:
            raise EmpathyError(f"--seeker-temperature {self.seeker_temperature}: give 0 or more")
        if self.is_scripted and self.seeker_url:
            raise EmpathyError("--seeker-url: also give --seeker, the server's name for its model")

    @property
    def is_scripted(self) -> bool:
        return self.seeker == SCRIPT and "seeker" not in self.players
