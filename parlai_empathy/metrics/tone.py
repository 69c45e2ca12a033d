"""Whether a reply cheers or commiserates, from its stock phrases."""

import re

from parlai_empathy.metrics.tokens import rejoin

POSITIVE, NEGATIVE, MIXED = "positive", "negative", "mixed"

#: Our grouping of ED's 32 emotions. The mixed ones go with good news and bad alike.
VALENCE = {
    emotion: valence
    for valence, emotions in {
        POSITIVE: "anticipating confident content excited faithful grateful hopeful impressed "
        "joyful prepared proud trusting",
        NEGATIVE: "afraid angry annoyed anxious apprehensive ashamed devastated disappointed "
        "disgusted embarrassed furious guilty jealous lonely sad terrified",
        MIXED: "caring nostalgic sentimental surprised",
    }.items()
    for emotion in emotions.split()
}

_SUBJECT = r"(?:(?:that|this|it) ?(?:'?s|is|was|sounds?|must (?:be|have been))|sounds?|how|what)"
_FILLER = (
    r"(?: (?:so|really|very|pretty|just|such|quite|truly|absolutely|super|always|like|an?"
    r"|a lot of|lots of))*"
)
_GOOD = (
    "great|awesome|amazing|wonderful|fantastic|excellent|exciting|cool|nice|lovely|sweet|fun"
    "|impressive|terrific|fabulous|brilliant|incredible|neat|beautiful|blessing|good news"
)
_BAD = (
    "terrible|horrible|awful|sad|scary|terrifying|frightening|annoying|frustrating|disgusting"
    "|gross|rough|tough|unfortunate|embarrassing|heartbreaking|devastating|disappointing"
    "|upsetting|rude|shame|bummer|pity|nightmare|too bad|not good|no good|the worst"
)
_CUES = {
    POSITIVE: re.compile(
        rf"\b(?:congrat\w*|good for you|well done|way to go|good job|yay|hooray|lucky you"
        rf"|(?<!not )(?:happy|excited) for you|must be (?:so |very |really )?(?:proud|excited)"
        rf"|{_SUBJECT}{_FILLER} (?:{_GOOD}))\b"
        rf"|^(?:(?:oh|wow|very|so)\W+)*(?:{_GOOD}) ?[!.,]"
    ),
    NEGATIVE: re.compile(
        rf"\b(?:sorry (?:to hear|for your|about (?:that|your)|that|you)|so sorry|condolences"
        rf"|oh no+|oh dear|uh oh|yikes|ugh+|ew+|ouch|(?:that|this|it) (?:really )?(?:sucks|stinks)"
        rf"|poor (?:you|thing)|{_SUBJECT}{_FILLER} (?:{_BAD}))\b"
        r"|\bi ?(?:'?m|am) sorry ?(?:[.!]|$)"
    ),
}


def reply_tone(reply: str) -> str | None:
    """None for a reply with no such phrase, or with both kinds."""
    text = " ".join(rejoin(reply).lower().replace("’", "'").split())
    heard = [tone for tone, cue in _CUES.items() if cue.search(text)]
    return heard[0] if len(heard) == 1 else None


def clashes(reply: str, emotion: str) -> bool:
    return {reply_tone(reply), VALENCE.get(emotion)} == {POSITIVE, NEGATIVE}
