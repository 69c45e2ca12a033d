"""`empathy_logs`: conversations that a bot has held, to be audited with no references."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from parlai_empathy.core.samples import Answer, Record
from parlai_empathy.core.task import Episode
from parlai_empathy.corpora import user_files
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.pairs import Pair, PairColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.tasks.user_file import UserFile


class Logs(UserFile):
    """Scoring takes the logged replies as the answers. An evaluation has a model answer anew."""

    name = "empathy_logs"
    metrics = ("distinct", "length")
    scoring = "parlai_empathy.scoring.logged:LogScheme"
    has_references = False

    def conversations(self) -> Iterable[Conversation]:
        if self.split == "train":
            raise EmpathyError(f"-t {self.name} has no gold replies; train on -t {UserFile.name}")
        columns = PairColumns(self.settings.context_column, self.settings.reply_column)
        path = user_files.split_file(self.path, self.split)
        conversations = list(_exchanges_joined(user_files.read(path, columns)))
        if not any(conversation.listener_turns for conversation in conversations):
            raise EmpathyError(
                f"{path}: holds no reply by the assistant; to have a model answer its messages, "
                f"run empathy eval -t {UserFile.name} --file {path}"
            )
        return conversations

    def logged(self) -> Iterator[Record]:
        """Each of the bot's turns, with what it said."""
        for side in self.episodes():
            for turn in side.turns:
                yield Record(self.sample(side, turn), Answer(side.conversation.example(turn).reply))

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
        return super().data_signature() | {"corpus_hash": fingerprint(sorted(openings.items()))}


def _exchanges_joined(conversations: Sequence[Conversation]) -> Iterator[Conversation]:
    """Make one conversation of the rows that share an id and hold a message and its reply each."""
    by_id = defaultdict(list)
    for conversation in conversations:
        by_id[conversation.id].append(conversation)
    for conv_id, rows in by_id.items():
        pairs = [row for row in rows if isinstance(row, Pair) and len(row.utterances) == 2]
        if len(pairs) < max(2, len(rows)):
            yield from rows
        elif conv_id == fingerprint(pairs[0].utterances[0]):
            yield from rows  # The file has no ids: these rows only open alike.
        else:
            pairs.sort(key=lambda pair: pair.turn)
            said = tuple(itertools.chain.from_iterable(pair.utterances for pair in pairs))
            yield Conversation(conv_id, said, pairs[0].emotion)
