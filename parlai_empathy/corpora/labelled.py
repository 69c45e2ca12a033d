"""The examples of each label task, as plain lists. A new task is one function and one line."""

import functools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parlai_empathy import progress
from parlai_empathy.corpora import (
    catalog,
    dailydialog,
    emorynlp,
    empathetic_dialogues,
    esconv,
    iemocap,
    meld,
    newsgroups,
    reccon,
)
from parlai_empathy.corpora.annotated import Dialogue, checked_label, spellings
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.location import DataLocation, Source
from parlai_empathy.corpora.files.remote import locate
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint

ED_EMOTIONS = empathetic_dialogues.EMOTIONS
ERC_CORPORA = ("meld", "emorynlp", "dailydialog", "iemocap")

# In words, because bag-of-words models drop single digits.
_DISTANCES = ("the same turn", "one turn earlier") + tuple(
    f"{number} turns earlier" for number in ("two", "three", "four", "five", "many")
)
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class LabelledText:
    #: Lines of context, and last the line to be labelled.
    text: str
    label: str
    conv_id: str = ""
    #: With `conv_id`, it tells the example from all others in its split.
    turn: int = 1


@dataclass(frozen=True)
class LabelSet:
    #: As given to `-t`.
    task: str
    labels: tuple[str, ...]
    source: Source
    reader: Callable[[list[Path], str], Iterable[LabelledText]]
    licence: str
    #: The sizes that a whole split has. A file cut at a line's end shows only here.
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    #: A label that the literature leaves out of micro F1.
    micro_without: str | None = None

    def files(self, split: str, location: DataLocation) -> list[Path]:
        return locate(self.source, split, location)

    def load(self, split: str, location: DataLocation) -> list[LabelledText]:
        with progress.step(f"Reading {self.source.folder}, {split}"):
            files = self.files(split, location)
            examples = list(self.reader(files, split))
        if not examples:
            raise EmpathyError(f"{files[0]}: holds no labelled example for {split}")
        if sum(example.text[-2:] in ("", ": ") for example in examples) > len(examples) / 2:
            raise EmpathyError(f"{files[0]}: most utterances are blank; is a column empty?")
        if (sizes := self.sizes.get(split)) and len(examples) not in sizes:
            _log.warning(
                f"{files[0]} gives {counted(len(examples), 'example')} and the whole split "
                f"{sizes[0]:,}: figures are not comparable. Is it cut off, or another edition?"
            )
        return examples


def load(name: str, split: str, location: DataLocation | None = None) -> list[LabelledText]:
    """Read one split of a label set: `load("meld", "test")`."""
    if name not in LABEL_SETS:
        raise EmpathyError(f"unknown label set {name!r}; choose from {', '.join(LABEL_SETS)}")
    return LABEL_SETS[name].load(split, location or DataLocation.of())


def situations(
    split: str,
    location: DataLocation | None = None,
    *,
    utterances: bool = False,
    cut: bool = False,
    corpus: str = "ed",
) -> list[LabelledText]:
    """ED's emotions: of each situation, or of each of the speaker's turns in its context.

    `cut` gives ED-CUT, which leaves out texts that hold their label as a whole word.
    `corpus` may also be `sample`.
    """
    name, location = "utterances" if utterances else "situations", location or DataLocation.of()
    if corpus == "ed":
        examples = load(name, split, location)
    else:
        files = catalog.CORPORA[corpus].files(split, location)
        examples = list(LABEL_SETS[name].reader(files, split))
    if cut:
        return [e for e in examples if not re.search(rf"\b{e.label}\b", e.text, re.IGNORECASE)]
    return examples


def topics(split: str, location: DataLocation | None = None) -> list[LabelledText]:
    """20 Newsgroups. `valid` is a fixed tenth of the official train split, `train` the rest."""
    return load("topics", split, location)


def examples_hash(examples: Iterable[LabelledText]) -> str:
    return fingerprint([(e.conv_id, e.turn, e.text, e.label) for e in examples])


def _read_ed(files: list[Path], split: str, utterances: bool) -> Iterator[LabelledText]:
    known = spellings(ED_EMOTIONS)
    for conversation in empathetic_dialogues.read(files[0]):
        place = f"{files[0]}, conversation {conversation.id}"
        label = checked_label(conversation.emotion, known, place)
        if utterances:
            lines = [one_line(utterance) for utterance in conversation.utterances]
            for turn in (1, *conversation.speaker_turns):
                yield LabelledText("\n".join(lines[:turn]), label, conversation.id, turn)
        elif situation := one_line(conversation.situation):
            yield LabelledText(situation, label, conversation.id)
        else:
            raise EmpathyError(f"{place}: has no situation in the column prompt")


def _each_turn(dialogues: Iterable[Dialogue]) -> Iterator[LabelledText]:
    for dialogue in dialogues:
        lines = [turn.line for turn in dialogue.turns]
        for number, turn in enumerate(dialogue.turns, start=1):
            if turn.label:
                yield LabelledText("\n".join(lines[:number]), turn.label, dialogue.id, number)


def _read_causes(files: list[Path], split: str) -> Iterator[LabelledText]:
    """TSAM's pairs. The pair comes last, so that a model with a short history still sees it."""
    for dialogue in reccon.read(files[0]):
        lines = [f"{turn.speaker} ({turn.label}): {turn.text}" for turn in dialogue.turns]
        pairs = [(target, turn) for target in dialogue.causes for turn in range(1, target + 1)]
        for number, (target, turn) in enumerate(pairs, start=1):
            distance = _DISTANCES[min(target - turn, len(_DISTANCES) - 1)]
            text = "\n".join([*lines[:target], f"Candidate, {distance}: {lines[turn - 1]}"])
            label = "yes" if turn in dialogue.causes[target] else "no"
            yield LabelledText(text, label, dialogue.id, number)


def _read_strategies(files: list[Path], split: str) -> Iterator[LabelledText]:
    """The label is that of the next turn, which the text does not hold."""
    for conversation in esconv.read(files[0], split):
        lines = [
            f"{conversation.speaker(turn)}: {text}"
            for turn, text in enumerate(conversation.utterances, start=1)
        ]
        for turn in conversation.listener_turns:
            label = str(conversation.strategies[turn - 1])
            yield LabelledText("\n".join(lines[: turn - 1]), label, conversation.id, turn)


def _sizes(train: int, valid: int, test: int) -> dict[str, Sequence[int]]:
    return {"train": [train], "valid": [valid], "test": [test]}


LABEL_SETS = {
    "situations": LabelSet(
        "empathy_situations",
        ED_EMOTIONS,
        empathetic_dialogues.SOURCE,
        functools.partial(_read_ed, utterances=False),
        "CC BY-NC 4.0",
        _sizes(19_533, 2_770, 2_547),
    ),
    "utterances": LabelSet(
        "empathy_situations:text_source=utterances",
        ED_EMOTIONS,
        empathetic_dialogues.SOURCE,
        functools.partial(_read_ed, utterances=True),
        "CC BY-NC 4.0",
        _sizes(43_915, 6_340, 5_714),
    ),
    "topics": LabelSet(
        "empathy_topics",
        newsgroups.GROUPS,
        newsgroups.SOURCE,
        lambda files, split: _each_turn(newsgroups.read(files, split)),
        "none; the posts belong to their writers",
        _sizes(10_138, 1_176, 7_532),
    ),
    "meld": LabelSet(
        "empathy_erc:corpus=meld",
        meld.EMOTIONS,
        meld.SOURCE,
        lambda files, split: _each_turn(meld.read(files[0], split)),
        "GPL-3.0",
        _sizes(9_989, 1_109, 2_610),
    ),
    "emorynlp": LabelSet(
        "empathy_erc:corpus=emorynlp",
        emorynlp.EMOTIONS,
        emorynlp.SOURCE,
        lambda files, split: _each_turn(emorynlp.read(files[0], split)),
        "Apache-2.0",
        _sizes(9_934, 1_344, 1_328),
    ),
    "dailydialog": LabelSet(
        "empathy_erc:corpus=dailydialog",
        dailydialog.EMOTIONS,
        dailydialog.SOURCE,
        lambda files, split: _each_turn(dailydialog.read_labelled(files[0], split, "emotion")),
        "CC BY-NC-SA 4.0",
        _sizes(87_170, 8_069, 7_740),
        micro_without="neutral",
    ),
    "iemocap": LabelSet(
        "empathy_erc:corpus=iemocap",
        iemocap.EMOTIONS,
        iemocap.SOURCE,
        lambda files, split: _each_turn(iemocap.read(files, split)),
        "USC SAIL's own agreement",
        {"test": [1_622, 1_623]},
    ),
    "cause": LabelSet(
        "empathy_cause",
        ("no", "yes"),
        reccon.SOURCE,
        _read_causes,
        "none stated; DailyDialog's is CC BY-NC-SA 4.0",
        _sizes(27_673, 1_166, 7_097),
    ),
    "acts": LabelSet(
        "empathy_acts",
        dailydialog.ACTS,
        dailydialog.SOURCE,
        lambda files, split: _each_turn(dailydialog.read_labelled(files[0], split, "act")),
        "CC BY-NC-SA 4.0",
        _sizes(87_170, 8_069, 7_740),
    ),
    "strategies": LabelSet(
        "empathy_strategies",
        esconv.STRATEGIES,
        esconv.SOURCE,
        _read_strategies,
        "CC BY-NC 4.0",
        _sizes(12_271, 2_621, 2_801),
    ),
}
