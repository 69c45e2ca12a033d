"""`empathy_logs`: conversations that a bot has held, to be audited with no references."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from parlai_empathy.core.display import Grid
from parlai_empathy.core.samples import Answer, Record
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import Episode
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.corpora.user_data.pairs import Pair, PairColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.tasks import logs_at_risk
from parlai_empathy.tasks.user_file import FileSettings, UserFile


class LogSettings(FileSettings):
    id_column: str | None = setting(None, "The column of the conversations' ids.", metavar="NAME")


class Logs(UserFile):
    """Scoring takes the logged replies as the answers. An evaluation has a model answer anew."""

    name = "empathy_logs"
    metrics = ("distinct", "length")
    scoring = "parlai_empathy.tasks.logs_at_risk:AtRiskScheme"
    has_references = False
    Settings = LogSettings
    settings: LogSettings
    #: Two logs compare on the conversations that they share.
    free_fields = ("corpus_hash", logs_at_risk.UNANSWERED)

    @classmethod
    def of_rows(cls, name: str, rows: Sequence[Mapping[str, Any]], **settings: Any) -> Self:
        """Make the task of logs that are in memory."""
        task = cls("test", **{**settings, "file": name})
        task.corpus_split = _with_replies(Path(name), user_files.of_rows(name, rows, task._columns))
        return task

    @property
    def _columns(self) -> PairColumns:
        chosen = self.settings
        return PairColumns(
            chosen.context_column, chosen.reply_column, are_logs=True, id=chosen.id_column
        )

    def conversations(self) -> Iterable[Conversation]:
        if self.split == "train":
            raise EmpathyError(f"-t {self.name} has no gold replies; train on -t {UserFile.name}")
        path = user_files.split_file(self.path, self.split)
        return _with_replies(path, user_files.read(path, self._columns))

    def logged(self) -> Iterator[Record]:
        """Each of the bot's turns, with what it said, as typed."""
        for side in self.episodes():
            for turn in side.turns:
                reply = side.conversation.typed.get(turn, side.conversation.example(turn).reply)
                yield Record(self.sample(side, turn), Answer(reply))

    def picked_episodes(self) -> Iterator[Episode]:
        """Each turn alone. In an episode, ParlAI would put the blank reference in the history."""
        return ((sample,) for episode in super().picked_episodes() for sample in episode)

    def describe_split(self) -> str:
        return "logs"  # Not the file's name: two bots' logs of the same openings can be compared.

    def data_signature(self) -> dict[str, Any]:
        """Hash how the conversations open. The rest is the bot's doing, and is what is measured."""
        openings: dict[str, str] = {}
        for side in self.episodes():
            first_message = side.conversation.utterances[side.turns[0] - 2]
            openings.setdefault(side.conversation.id, first_message)
        fields = super().data_signature() | {"corpus_hash": fingerprint(sorted(openings.items()))}
        if unanswered := logs_at_risk.unanswered(self.corpus_split):
            fields[logs_at_risk.UNANSWERED] = unanswered
        return fields

    @classmethod
    def flagged(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> Grid | None:
        return logs_at_risk.grid(signature, records)


def _with_replies(path: Path, read: Sequence[Conversation]) -> list[Conversation]:
    if not any(c.utterances[turn - 1] for c in read for turn in c.listener_turns):
        raise EmpathyError(
            f"{path}: holds no reply by the assistant; to have a model answer its messages, "
            f"run empathy eval -t {UserFile.name} --file {path}"
        )
    return list(_exchanges_joined(read))


def _numbered_as_chats(rows: Sequence[Conversation]) -> Sequence[Conversation]:
    """Give a pair the turn that its reply has in a chat, if that tells the rows apart."""
    if len({len(row.utterances) for row in rows}) < len(rows):
        return rows
    return [replace(r, turn=len(r.utterances)) if isinstance(r, Pair) else r for r in rows]


def _exchanges_joined(conversations: Sequence[Conversation]) -> Iterator[Conversation]:
    """Make one conversation of the rows that share an id and hold a message and its reply each."""
    by_id = defaultdict(list)
    for conversation in conversations:
        by_id[conversation.id].append(conversation)
    for conv_id, rows in by_id.items():
        pairs = [row for row in rows if isinstance(row, Pair) and len(row.utterances) == 2]
        if len(pairs) < max(2, len(rows)):
            yield from _numbered_as_chats(rows)
        elif conv_id == fingerprint(pairs[0].utterances[0]):
            yield from rows  # The file has no ids: these rows only open alike.
        else:
            pairs.sort(key=lambda pair: pair.turn)
            said = tuple(itertools.chain.from_iterable(pair.utterances for pair in pairs))
            typed = {2 * number: pair.typed[2] for number, pair in enumerate(pairs, start=1)}
            yield Conversation(conv_id, said, pairs[0].emotion, typed=typed)
