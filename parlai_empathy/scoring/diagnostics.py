"""What BLEU hides: stock replies, questions, copies, clashes of tone, and weak spots."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from typing import Any

from parlai_empathy.core.intervals import Estimate, Resampler, mean_figure
from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.metrics.languages import could_be_english, is_mostly_latin
from parlai_empathy.metrics.tokens import text_key
from parlai_empathy.metrics.tone import NEGATIVE, POSITIVE, VALENCE, clashes, reply_tone
from parlai_empathy.scoring.answers import Answers, Key
from parlai_empathy.scoring.benchmark import corpus_name

_LAST_TURN = 8
#: Latin, East Asian, Arabic, Armenian and Ethiopic.
_QUESTION_MARKS = frozenset("?\uff1f\u061f\u055e\u1367")
#: A smaller group gets no interval, as it would be far too narrow.
_FEWEST_CONVERSATIONS = 10

#: Each example's group; None leaves it out.
GROUPINGS: dict[str, Callable[[LoggedReply], str | None]] = {
    "valence": lambda example: VALENCE.get(example.emotion),
    "turn": lambda example: (
        None
        if not any(example.context)
        else f"{_LAST_TURN}+"
        if example.turn >= _LAST_TURN
        else str(example.turn)
    ),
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


def is_english(answers: Answers) -> bool:
    """As the user said, or else as far as the text shows."""
    if language := answers.signature.get("language"):
        return bool(language == "en")
    references = [example.references[0] for example in answers.examples.values()]
    return could_be_english(references) and is_mostly_latin(answers.replies)


def commonest(answers: Answers, count: int) -> list[tuple[str, int]]:
    """Replies and how often each was given, whatever its case and punctuation."""
    variants = defaultdict(list)
    for reply in answers.replies:
        variants[text_key(reply) or reply.strip()].append(reply)
    ranked = sorted(variants.items(), key=lambda item: (-len(item[1]), item[0]))
    return [(Counter(sorted(same)).most_common(1)[0][0], len(same)) for _, same in ranked[:count]]


def shares(
    answers: Answers, resampler: Resampler, training: Set[str] | None
) -> dict[str, Estimate]:
    """In percent of all replies."""
    replies = answers.replies
    flags = {"question_share": [not _QUESTION_MARKS.isdisjoint(reply) for reply in replies]}
    if training is not None:
        flags["copy_share"] = [text_key(reply) in training for reply in replies]
    emotions = [example.emotion for example in answers.examples.values()]
    if any(emotion in VALENCE for emotion in emotions) and is_english(answers):
        flags["tone_clash_share"] = list(map(clashes, replies, emotions))
    # The ten are chosen from these very replies, so resampling would misstate their spread.
    top = Estimate(100 * sum(count for _, count in commonest(answers, 10)) / len(replies))
    return {"top10_share": top} | {
        key: mean_figure([100.0 * flag for flag in found], resampler, whole=100).estimate()
        for key, found in flags.items()
    }


def detector_note(answers: Answers) -> str:
    """How the tone detector does on the references of these examples."""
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
        f"The tone detector hears a tone in {len(heard):,} references to a positive or negative "
        f"emotion, and {100 * sum(heard) / len(heard):.1f}% of them match it: the references' own "
        f"clash share is {100 * heard.count(False) / len(examples):.2f}."
    )


def breakdown(
    answers: Answers, by: str, resamples: int, seed: int
) -> dict[str, tuple[int, dict[str, Estimate]]]:
    """For each group, its size and figures. Dist is left out: it falls as a group grows."""
    groups: defaultdict[str, list[Key]] = defaultdict(list)
    for key, example in answers.examples.items():
        if (group := GROUPINGS[by](example)) is not None:
            groups[group].append(key)
    found = {}
    for group, keys in sorted(groups.items()):
        part = answers.subset(keys)
        kept = {
            key: f.estimate() if f.conversations >= _FEWEST_CONVERSATIONS else Estimate(f.value)
            for key, f in part.figures(part.resampler(resamples, seed)).items()
            if not key.startswith("dist_")
        }
        found[group] = len(keys), kept
    return found
