"""Which runs may stand side by side, and the examples that they share."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.ranking import RANKING_KEYS
from parlai_empathy.metrics.replies import REPLY_KEYS
from parlai_empathy.metrics.tokens import Form, text_key
from parlai_empathy.scoring.answers import BERTSCORE_KEYS, Answers

#: Fields that say who answered, or how many examples, and not what was measured.
_FREE = {
    "format",
    "model",
    "versions",
    "seconds",
    "examples",
    "split_examples",
    "coverage",
    "skipped",
    "stripped",
    "subset",
    "resamples",
    "resample_seed",
    "reply_form",
    "reference_form",
    "retokenize",
    # What a robot was shown is what an ablation compares. Its tables name it.
    *("sight", "frames", "videos_hash", "gold_scenario", "constant", "constant_chosen_on"),
}
#: Fields whose absence is a value. Any other must agree only where both runs have it.
_REQUIRED = ("task", "kind", "split", "corpus_hash", "roles", "mutators", "references", "protocol")
#: Fields that bear on some figures only.
_BEARS_ON = {
    "candidates": RANKING_KEYS,
    "candidate_seed": RANKING_KEYS,
    "lists_without_gold": RANKING_KEYS,
    "gold_on_offer": (*REPLY_KEYS, *BERTSCORE_KEYS),
    "bertscore": (*BERTSCORE_KEYS, "bertscore_f_mean", "bertscore_f_best"),
    "language": (*REPLY_KEYS, *BERTSCORE_KEYS),
    "spice": ("spice", "spice_mean", "spice_best"),
}
GOLD_SENSITIVE = _BEARS_ON["gold_on_offer"]


def conflict(
    first: Mapping[str, Any], second: Mapping[str, Any], keys: Collection[str] | None = None
) -> str | None:
    """The first field that makes two signatures incomparable on `keys` (by default, all)."""
    others = [field for field in first if field in second and field not in _FREE]
    for field in dict.fromkeys([*_REQUIRED, *others]):
        if first.get(field) == second.get(field):
            continue
        if keys is None or field not in _BEARS_ON or set(keys).intersection(_BEARS_ON[field]):
            return field
    return None


def refuse_conflicts(
    named: Sequence[tuple[str, Mapping[str, Any]]], keys: Collection[str] | None
) -> None:
    for index, (name, signature) in enumerate(named):
        for earlier_name, earlier in named[:index]:
            if field := conflict(earlier, signature, keys):
                hint = "; --metrics can name figures it does not touch" * (field in _BEARS_ON)
                raise EmpathyError(
                    f"{earlier_name} and {name} are not comparable: {field} is "
                    f"{earlier.get(field)} in one and {signature.get(field)} in the other{hint}"
                )


def run_names(paths: Sequence[Path]) -> list[str]:
    """File stems, with the folder or a number where two would be the same."""
    stems = Counter(path.stem for path in set(paths))
    names, seen = [], Counter[str]()
    for path in paths:
        name = path.stem if stems[path.stem] == 1 else f"{path.resolve().parent.name}/{path.stem}"
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def on_shared_examples(systems: Sequence[Answers]) -> list[Answers]:
    """Each system cut to the examples that all have, in one order, with the same references."""
    keys = sorted(set.intersection(*(set(system.examples) for system in systems)))
    if not keys:
        raise EmpathyError(f"{', '.join(s.name for s in systems)}: share no example")
    # A result file's own tokenised references are what its published figures rest on.
    judge = max(systems, key=lambda system: system.signature.get("reference_form") == Form.EXPANDED)
    shared = []
    for system in systems:
        differing = [
            k for k in keys if system.examples[k].references != judge.examples[k].references
        ]
        for key in differing:
            mine, theirs = (s.examples[key].references for s in (system, judge))
            if list(map(text_key, mine)) != list(map(text_key, theirs)):
                raise EmpathyError(
                    f"{judge.name} and {system.name} are not comparable: references differ "
                    f"at turn {key[1]} of {key[0]}"
                )
        if not differing:
            shared.append(system.subset(keys))
            continue
        examples = {
            key: replace(
                system.examples[key],
                references=judge.examples[key].references,
                metrics=_without_bertscore(system.examples[key].metrics),
            )
            for key in keys
        }
        form = judge.signature.get("reference_form", Form.RAW)
        shared.append(Answers(system.name, {**system.signature, "reference_form": form}, examples))
    return shared


def _without_bertscore(metrics: Mapping[str, float]) -> dict[str, float]:
    return {key: value for key, value in metrics.items() if key not in BERTSCORE_KEYS}


def fairness_note(systems: Sequence[Answers]) -> str:
    """No protocol but `moel` makes "i am" and "I'm" alike."""
    expanded = [s.name for s in systems if s.signature.get("reply_form") == Form.EXPANDED]
    if 0 < len(expanded) < len(systems) and systems[0].protocol.native is not Form.EXPANDED:
        return (
            f'{", ".join(expanded)}: contractions are written out ("i am"), so they cannot match '
            "those of the references. Score all with --protocol moel to treat them alike."
        )
    return ""
