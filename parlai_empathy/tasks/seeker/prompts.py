"""What the seeker's model is told, and how its messages are read.

A prompt starts with the card and the transcript, which only grows, so that a server need not read
them again. It is a transcript and no chat with the roles swapped, in which models turn helper.
"""

import re
from collections.abc import Sequence

from parlai_empathy.core.samples import USER, Prompt, Turn
from parlai_empathy.corpora.seekers.cards import Card
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.base import Sampling
from parlai_empathy.models.llm.chat import ChatQuestion
from parlai_empathy.models.llm.parser import PARSER_VERSION, parse_reply
from parlai_empathy.tasks.seeker.words import share_repeated

USER_NAME, BOT_NAME = "User", "Chatbot"

_ROLE = (
    "To test a support chatbot, you play its User: a person with a trouble, who wants support. "
    "You never give support or advice yourself, and never mention this test.\n\n"
    "Who you are:\n{card}"
)
_OPEN = (
    "Write the User's first message to the chatbot: one or two sentences in the first person, "
    "about what troubles you. Write only the message."
)
_GO_ON = (
    "{mood}Write the User's next message: one or two sentences in the first person, with "
    "something new about your own trouble. Repeat nothing. Write only the message."
)
_FEEL = (
    "As the User, did the Chatbot's last reply make you feel better or worse? Answer with one "
    "whole number from -10 (much worse) to +10 (much better), and nothing else."
)
#: From each of SAGE's bands up. Above and below them the chat has ended.
_MOODS = (
    (70, "You feel understood, and open up. "),
    (40, "You are not yet sure that this helps. "),
    (10, "You feel unheard, and are curt. "),
)
#: The prompt's words, where a small model starts a line with them: "The User:", "The chat:".
_ECHO = re.compile(
    rf"^(?:the (?=(?:{USER_NAME}|{BOT_NAME}):)|the chat:\s*)"
    r"|(?:^|(?<=: ))(?:one|two|one or two) sentences?\b[^:.!?\n]{0,40}: ",
    re.I | re.M,
)
HASH = fingerprint([_ROLE, _OPEN, _GO_ON, _FEEL, _MOODS, _ECHO.pattern, PARSER_VERSION])

_OUT_OF_ROLE = re.compile(
    r"\b(?:as an? (?:ai|language model|assistant|chatbot)\b(?!, (?:you|do you|can you))"
    r"|i(?:'m| am) (?:just |only )?an? (?:ai|language model|(?:virtual|ai) assistant|chatbot)\b"
    r"|role-?play|i can(?:no|')t (?:assist|fulfil+|comply|(?:help|continue) with (?:that|this) re)"
    r"|i(?:'m| am) here (?:to (?:help|listen|support)|for you)"
    r"|how (?:can|may) i (?:help|assist) you"
    r"|sorry (?:to hear|for your loss|(?:that )?you(?:'re| are) (?:going|feeling))"
    r"|(?:sounds like|understand that) you(?:'re| are) (?:going through|feeling|struggling)"
    r"|you(?:'re| are) not alone|your feelings are|the user\b|who you are:)"
    r"|作为(?:一个|一名)?(?:ai|人工智能|语言模型)|角色扮演|很抱歉听到",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?]+[\"')]*(?= |$)|[\u3002\uff01\uff1f]")
_GOODBYE = re.compile(
    r"(?:^|[.!?,] *)(?:ok(?:ay)? )?(?:good ?bye|bye(?: bye)?)(?: for now| then)?\W*$"
    r"|(?:再见|拜拜)\W*$",
    re.I,
)


def transcript(turns: Sequence[Turn]) -> str:
    """Each turn is one line, so that no reply can pass for the other side's turn."""
    return "\n".join(
        f"{USER_NAME if turn.role == USER else BOT_NAME}: {' '.join(turn.text.split())}"
        for turn in turns
    )


def instruction(
    system: str, turns: Sequence[Turn], request: str, sampling: Sampling | None = None
) -> Prompt:
    """Ask something about a conversation."""
    text = f"The chat:\n{transcript(turns)}\n\n{request}" if turns else request
    return Prompt([Turn(USER, text)], system=system, questions=[ChatQuestion(sampling=sampling)])


def for_message(
    card: Card, turns: Sequence[Turn], feeling: float | None, sampling: Sampling
) -> Prompt:
    moods = (text for lowest, text in _MOODS if feeling is not None and feeling >= lowest)
    request = _GO_ON.format(mood=next(moods, "")) if turns else _OPEN
    return instruction(_ROLE.format(card=card.text), turns, request, sampling)


def for_feeling(card: Card, turns: Sequence[Turn]) -> Prompt:
    return instruction(_ROLE.format(card=card.text), turns, _FEEL)


def read_message(written: str, is_cut_off: bool = False) -> str:
    """Without the speaker's name, quotes, or further turns that the model invents.

    One that ran out of tokens ends at its last whole sentence, or the bot would finish it.
    """
    message = parse_reply(_ECHO.sub("", written), USER_NAME, BOT_NAME).strip()
    if not is_cut_off:
        return message
    if message.startswith('"') and message.count('"') == 1:
        message = message[1:]
    ends = [match.end() for match in _SENTENCE_END.finditer(message)]
    return message[: ends[-1]] if ends else message


def leaves_role(message: str, turns: Sequence[Turn]) -> bool:
    """Whether the seeker says nothing, speaks as an AI or a helper, or copies the bot."""
    copies = share_repeated(message, [turn.text for turn in turns if turn.role != USER]) > 0.6
    return not message or copies or bool(_OUT_OF_ROLE.search(message.replace("\u2019", "'")))


def is_goodbye(message: str) -> bool:
    return bool(_GOODBYE.search(message))
