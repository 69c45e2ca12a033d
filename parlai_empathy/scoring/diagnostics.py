"""What BLEU hides: stock replies, questions, copies, clashes of tone, and weak spots."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from typing import Any

from parlai_empathy.core.intervals import (
    Estimate,
    Figure,
    Fixed,
    Jackknifed,
    Resampler,
    mean_figure,
)
from parlai_empathy.core.metric import minor_column
from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.errors import counted
from parlai_empathy.metrics.languages import could_be_english, is_mostly_latin
from parlai_empathy.metrics.tokens import text_key
from parlai_empathy.metrics.tone import NEGATIVE, POSITIVE, VALENCE, clashes, reply_tone
from parlai_empathy.scoring.answers import AnswerSet, Key
from parlai_empathy.scoring.benchmark import corpus_name

_LAST_TURN = 8
#: Latin, East Asian, Arabic, Armenian and Ethiopic.
_QUESTION_MARKS = frozenset("?\uff1f\u061f\u055e\u1367")
#: A smaller group gets no interval, as it would be far too narrow.
_FEWEST_CONVERSATIONS = 10

#: The columns of `shares`.
SHARES = (
    minor_column("top10_share", "Ten commonest"),
    minor_column("question_share", "Questions"),
    minor_column("copy_share", "Copies of training text"),
    minor_column("tone_clash_share", "Tone clashes"),
)
#: By group: its number of examples, and their figures.
Breakdown = dict[str, tuple[int, dict[str, Estimate]]]


def _turn_group(example: LoggedReply) -> str | None:
    if not any(example.context):
        return None
    return f"{_LAST_TURN}+" if example.turn >= _LAST_TURN else str(example.turn)


#: Each example's group; None leaves it out.
GROUPINGS: dict[str, Callable[[LoggedReply], str | None]] = {
    "valence": lambda example: VALENCE.get(example.emotion),
    "turn": _turn_group,
    "emotion": lambda example: example.emotion or None,
}


def training_keys(signature: Mapping[str, Any], location: DataLocation) -> Set[str] | None:
    """The task's training utterances, where they are on this machine."""
    name = corpus_name(signature.get("task"))
    if name is None or signature.get("split") == "train":
        return None
    try:
        location = replace(location, may_download=False)
        files = catalog.CORPORA[name].files("train", location)
    except CorpusMissing:
        return None
    return _training_keys(name, location, tuple(file.stat().st_mtime_ns for file in files))


@functools.lru_cache(maxsize=1)
def _training_keys(name: str, location: DataLocation, _changed: tuple[int, ...]) -> Set[str]:
    conversations = catalog.load(name, "train", location)
    return {text_key(text) for c in conversations for text in c.utterances} - {""}


def is_english(answers: AnswerSet) -> bool:
    """As the user said, or else as far as the text shows."""
    if language := answers.signature.get("language"):
        return bool(language == "en")
    references = [example.references[0] for example in answers.examples.values()]
    return could_be_english(references) and is_mostly_latin(answers.replies)


def commonest(answers: AnswerSet, count: int) -> list[tuple[str, int]]:
    """Replies and how often each was given, whatever its case and punctuation."""
    variants = defaultdict(list)
    for reply in answers.replies:
        variants[text_key(reply) or reply.strip()].append(reply)
    ranked = sorted(variants.items(), key=lambda item: (-len(item[1]), item[0]))
    return [(Counter(sorted(same)).most_common(1)[0][0], len(same)) for _, same in ranked[:count]]


def shares(
    answers: AnswerSet, resampler: Resampler, training: Set[str] | None
) -> dict[str, Estimate]:
    """In percent of all replies."""
    replies = answers.replies
    flags = {"question_share": [not _QUESTION_MARKS.isdisjoint(reply) for reply in replies]}
    if training is not None:
        flags["copy_share"] = [text_key(reply) in training for reply in replies]
    emotions = [example.emotion for example in answers.examples.values()]
    has_emotions = any(emotion in VALENCE for emotion in emotions)
    if has_emotions and is_english(answers) and not _has_misfits(answers):
        flags["tone_clash_share"] = list(map(clashes, replies, emotions))
    # The ten are chosen from these very replies, so resampling would misstate their spread.
    top = Estimate(100 * sum(count for _, count in commonest(answers, 10)) / len(replies))
    return {"top10_share": top} | {
        key: mean_figure([100.0 * flag for flag in of_replies], resampler, whole=100).estimate()
        for key, of_replies in flags.items()
    }


def _has_misfits(answers: AnswerSet) -> bool:
    """The profile's figure takes the place of the tone detector's, which needs no model."""
    return "misfit_share" in answers.columns


def detector_note(answers: AnswerSet) -> str:
    """How the tone detector does on the references of these examples."""
    if _has_misfits(answers):
        return ""
    examples = answers.examples.values()
    if any(example.emotion in VALENCE for example in examples) and not is_english(answers):
        return "tone_clash_share is left out: its detector knows English only."
    judged = [(reply_tone(e.references[0]), VALENCE.get(e.emotion)) for e in examples]
    heard = [
        tone == valence for tone, valence in judged if tone and valence in (POSITIVE, NEGATIVE)
    ]
    if not heard:
        return ""
    return (
        f"The tone detector hears a tone in {counted(len(heard), 'reference')} to a positive or "
        f"negative emotion, and {100 * sum(heard) / len(heard):.1f}% of them match it: the "
        f"references' own clash share is {100 * heard.count(False) / len(examples):.2f}. It "
        "misses most clashes; --profile replaces it with misfit_share."
    )


def breakdown(answers: AnswerSet, by: str, resamples: int, seed: int) -> Breakdown:
    """Score each group alone. Counts of distinct things are left out: they fall as it grows."""
    groups: defaultdict[str, list[Key]] = defaultdict(list)
    for key, example in answers.examples.items():
        if (group := GROUPINGS[by](example)) is not None:
            groups[group].append(key)
    by_group = {}
    for group, keys in sorted(groups.items()):
        part = answers.subset(keys)
        figures = part.figures(part.resampler(resamples, seed))
        estimates = {
            key: _estimate(figure)
            for key, figure in figures.items()
            if not isinstance(figure, Jackknifed | Fixed)
        }
        by_group[group] = len(keys), estimates
    return by_group


def _estimate(figure: Figure) -> Estimate:
    has_enough = figure.conversations >= _FEWEST_CONVERSATIONS
    return figure.estimate() if has_enough else Estimate(figure.value)
