"""Keep runs that were not measured alike from sharing a column unremarked."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.supplied import PPL_FIELD, UNKNOWN_TOKENISER, ppl_settings
from parlai_empathy.metrics.tokens import Form
from parlai_empathy.report.groups import Entry
from parlai_empathy.report.tables import coverage_of
from parlai_empathy.scoring.comparing.comparability import conflict, conflict_text
from parlai_empathy.scoring.comparing.named_runs import NamedRun


def refuse_other_data(entries: Sequence[Entry]) -> None:
    """Refuse runs that differ in something that every figure rests on, such as the split."""
    if reason := _difference(entries, []):
        raise EmpathyError(f"{reason[1]}; give each a table of its own, or score them alike")


def as_seeds(row: str, runs: Sequence[NamedRun]) -> list[NamedRun]:
    """Check the runs that one row averages, and let them share a tokeniser that none names."""
    forms = {_form_read(given.run.signature): given.name for given in reversed(runs)}
    if len(forms) > 1:
        readings = ", ".join(f"{name} as {form}" for form, name in sorted(forms.items()))
        raise EmpathyError(
            f"{row}: its runs cannot be averaged, as their replies were read in different forms: "
            f"{readings}; score each again with the same --reply-form and --retokenize"
        )
    shared, seeds = "", []
    for given in runs:
        mean, tokeniser = ppl_settings(given.run.signature)
        if tokeniser.startswith(UNKNOWN_TOKENISER):
            shared = shared or tokeniser
            signature = {**given.run.signature, PPL_FIELD: f"mean:{mean}|tok:{shared}"}
            given = replace(given, run=replace(given.run, signature=signature))
        seeds.append(given)
    return seeds


def _form_read(signature: Mapping[str, Any]) -> str:
    """Name the form that decided how the replies were prepared. Case alone decides nothing."""
    form = signature.get("reply_form")
    is_mended = signature.get("retokenize") and form in (Form.TOKENISED, Form.EXPANDED)
    return str(form) if is_mended else "ordinary text"


def mixed_setting(entries: Sequence[Entry], key: str) -> tuple[str, str] | None:
    """Give the field in which the runs that have this figure differ, and a sentence on it."""
    return _difference(entries, [key])


def _difference(entries: Sequence[Entry], keys: Sequence[str]) -> tuple[str, str] | None:
    saved_metrics = [metric for entry in entries for metric in entry.run.saved_metrics]
    for first, second in itertools.combinations(entries, 2):
        ours, theirs = _fields(first), _fields(second)
        if field := conflict(ours, theirs, keys, saved_metrics):
            return field, conflict_text(field, (first.name, ours), (second.name, theirs))
    return None


def _fields(entry: Entry) -> Mapping[str, Any]:
    """A run that names no language is in English, and so differs from one that names another."""
    return {**entry.signature, "language": entry.signature.get("language") or "en"}


def _have_same_examples(entries: Sequence[Entry]) -> bool:
    """Whether the runs' saved figures are known to be of the same examples."""
    # In a simulation each system has its own replies, and as many as its conversations came to.
    is_simulated = entries[0].signature.get("simulated")
    logged = [
        frozenset(key[0] if is_simulated else key for key in entry.answers.examples)
        for entry in entries
        if entry.answers
    ]
    if len(logged) == len(entries) or len(entries) == 1:
        return len(set(logged)) <= 1
    signatures = [entry.signature for entry in entries]
    # Equal counts say nothing of two files that each lack other examples.
    if any(s.get("examples") != s.get("split_examples") and "subset" not in s for s in signatures):
        return False
    fields = ("corpus_hash", "conversations" if is_simulated else "examples")
    extents = {(*map(e.signature.get, fields), *coverage_of(e)) for e in entries}
    return len(extents) == 1


def unlike_as_saved(entries: Sequence[Entry]) -> str | None:
    """Name what sets apart the runs' saved figures, and what logs let a comparison make alike."""
    if not _have_same_examples(entries):
        return "examples"
    forms = {entry.signature.get("reference_form") == Form.EXPANDED for entry in entries}
    return "reference_form" if len(forms) > 1 else None


def refuse_unlike_without_logs(entries: Sequence[Entry]) -> None:
    bare = [entry.name for entry in entries if not entry.answers]
    if bare and (field := unlike_as_saved(entries)):
        raise EmpathyError(
            f"{bare[0]}: has no logs, and may differ from the other runs in {field}; "
            "save it again with its replies"
        )
