"""Every released value that was changed on purpose. A failing pin prints the path and the value."""

import copy
from typing import NamedTuple

from pins.comparison import Correction, Resigning

_SMOOTHING = "corpus-smooth:none|sent-smooth:exp|rouge-stem:no"
_ANY_SCRIPT = "text:nfc,unspaced-split"
_STANDARD = f"case:lower|tok:13a|{_SMOOTHING}"
_MOEL = f"case:lower|tok:moel|{_SMOOTHING}|rouge-tok:same"
_PAPER = f"tok:ed-paper|{_SMOOTHING}|rouge-tok:same"
_CASE = "The paper's code keeps case."
_OVERLAP = "An answer's action matches once, so Overlap cannot pass 100."
_PARSER = "Answers that were misread are read rightly or counted as unparsed."
_PRIVACY = "Results name raters by pseudonyms, as the consent text promises."


class Pseudonyms(NamedTuple):
    """The stored studies' raters, script-0 and so on, renamed everywhere but the owner's list."""

    reason: str

    def applied(self, pins):
        pins = copy.deepcopy(pins)
        for study in pins["stored"]["studies"].values():
            for part in study.keys() & {"ratings", "chats", "ratings read", "preferences read"}:
                for row in (row for key, row in study[part].items() if key != "count"):
                    number = int(row["rater"].removeprefix("script-")) + 1
                    row["rater"] = f"rater-{study['design']['id'][:6]}-{number}"
        return pins


CORRECTIONS = (
    Pseudonyms(_PRIVACY),
    Correction(
        ("stored", "studies", "analysis", "signature"),
        {"ratings_hash": "c581d58289ab569f"},
        f"{_PRIVACY} The hash covers the raters' names.",
    ),
    Resigning(_STANDARD, f"{_STANDARD}|rouge-tok:unicode|{_ANY_SCRIPT}", "Every script is scored."),
    Resigning(_MOEL, f"{_MOEL}|{_ANY_SCRIPT}", "Every script is scored."),
    Resigning(f"case:lower|{_PAPER}", f"case:mixed|{_PAPER}|{_ANY_SCRIPT}", _CASE),
    Correction(("runs", "paper_cased", "report"), {"avg_bleu": 37.669014}, _CASE),
    Correction(("runs", "paper_cased", "intervals"), {"avg_bleu": [36.079347, 39.084359]}, _CASE),
    Correction(
        ("stored", "runs", "scored_paper, reported"),
        {"AVG BLEU": 2.33528, "AVG BLEU low": 2.023632, "AVG BLEU high": 2.474371}
        | {"ROUGE-L": 12.385482, "ROUGE-L low": 8.19398},
        f"{_CASE} A report scores an older run again, and says so.",
    ),
    Resigning("utterance:unscored|idf", "utterance:unscored|overlap:clipped|idf", _OVERLAP),
    Correction(
        ("runs", "robot_repeating_references", "report"),
        {"overlap": 5 * 40 / 6, "constant_overlap": 5 * 50 / 6},
        _OVERLAP,
    ),
    Correction(("llm", "label", "model"), {"parser": 2}, _PARSER),
    Correction(("llm", "judge", "model"), {"parser": 2}, _PARSER),
)
