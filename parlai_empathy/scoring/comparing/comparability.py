"""Which runs may stand side by side, and the examples that they share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.metric import Column, SavedMetric, columns_of
from parlai_empathy.core.runs import run_metrics
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.metrics.gold_on_offer import GOLD_ON_OFFER
from parlai_empathy.metrics.meteor import Meteor, WordNetMissing
from parlai_empathy.metrics.supplied import PPL_FIELD, Supplied, ppl_advice
from parlai_empathy.metrics.tokens import Form, text_key
from parlai_empathy.scoring.answers import AnswerSet, Key
from parlai_empathy.scoring.comparing.openings import may_overlap, refuse_mismatch

#: Fields that say who answered, or how many examples, and not what was measured.
_FREE = {
    *("format", "model", "versions", "seconds"),
    *("examples", "split_examples", "coverage", "skipped", "subset"),
    *("resamples", "resample_seed", "task_settings"),
    *("stripped", "reply_form", "declared_form", "reference_form", "retokenize"),
}
#: Fields whose absence is a value. Any other must agree only where both runs have it.
_REQUIRED = (
    *("task", "kind", "task_version", "split", "corpus_hash"),
    *("roles", "mutators", "references", "protocol"),
)


def conflict(
    first: Mapping[str, Any],
    second: Mapping[str, Any],
    keys: Collection[str] | None = None,
    saved_metrics: Sequence[SavedMetric] = (),
) -> str | None:
    """Give the first field that makes two signatures incomparable on `keys` (by default, all).

    By default the task's `side_fields` make no conflict, nor does the tokeniser of a supplied
    perplexity: `keys_apart` names what they bar.
    `saved_metrics` are those of the two runs.
    """
    task_type = registry.task_of(first)
    side_fields = (*task_type.side_fields, PPL_FIELD) if keys is None else ()
    free = {*_FREE, *task_type.free_fields, *side_fields}
    others = [field for field in first if field in second and field not in free]
    for field in dict.fromkeys([*_REQUIRED, *others]):
        if first.get(field) == second.get(field) or (field == "corpus_hash" and may_overlap(first)):
            continue
        if keys is None:
            return field
        barred = _barred_keys(field, first, saved_metrics)
        if not barred or not barred.isdisjoint(keys):
            return field
    return None


def keys_apart(first: AnswerSet, second: AnswerSet) -> dict[str, str]:
    """Give the figures that rest on a side field in which the two differ, each with that field."""
    both_supply_ppl = PPL_FIELD in first.signature and PPL_FIELD in second.signature
    return {
        key: field
        for field in (*first.task_type.side_fields, *([PPL_FIELD] if both_supply_ppl else []))
        if first.signature.get(field) != second.signature.get(field)
        for key, column in (first.columns | second.columns).items()
        if field in column.barred_by
    }


def _barred_keys(
    field: str, signature: Mapping[str, Any], saved_metrics: Sequence[SavedMetric]
) -> set[str]:
    """The figures that a field bears on. There are none if it bears on all."""
    metrics = [*run_metrics(signature), *saved_metrics]
    return {c.key for metric in metrics for c in metric.columns if field in c.barred_by}


def conflict_text(field: str, *both: tuple[str, Mapping[str, Any]]) -> str:
    """Say how two runs, each a name with a signature, differ in the field."""
    (name, ours), (other, theirs) = both
    text = (
        f"{name} and {other} are not comparable: {field} is {ours.get(field)} in one and "
        f"{theirs.get(field)} in the other"
    )
    return f"{text}; {ppl_advice(ours, theirs)}" if field == PPL_FIELD else text


def refuse_conflicts(
    named: Sequence[tuple[str, Mapping[str, Any]]],
    keys: Collection[str] | None,
    saved_metrics: Sequence[SavedMetric] = (),
) -> None:
    for index, (name, signature) in enumerate(named):
        if "tasks" in signature:
            raise EmpathyError(f"{name}: holds several tasks; to compare, evaluate one at a time")
        for earlier_name, earlier in named[:index]:
            if not (field := conflict(earlier, signature, keys, saved_metrics)):
                continue
            message = conflict_text(field, (earlier_name, earlier), (name, signature))
            if _barred_keys(field, earlier, saved_metrics):
                message += "; --metrics can name figures it does not touch"
            raise EmpathyError(message)


def voided_keys(signature: Mapping[str, Any], columns: Iterable[Column]) -> set[str]:
    """Give the figures that mean nothing in a run whose model was offered the gold replies."""
    if not signature.get(GOLD_ON_OFFER):
        return set()
    return {column.key for column in columns if GOLD_ON_OFFER in column.barred_by}


def hold_own_conversations(systems: Sequence[AnswerSet]) -> bool:
    """Whether the conversations went their own ways after a common start, as simulated ones do."""
    if any(system.has_references for system in systems):
        return False
    first, *others = systems
    return bool(first.signature.get("simulated")) or any(
        example.context != other.examples[key].context
        for other in others
        for key, example in first.examples.items()
        if key in other.examples
    )


def _on_shared_conversations(systems: Sequence[AnswerSet]) -> list[AnswerSet]:
    """Keep every turn: cutting to the shorter of two conversations would hide how each ended."""
    shared = set.intersection(*({key[0] for key in system.examples} for system in systems))
    return [s.subset(sorted(key for key in s.examples if key[0] in shared)) for s in systems]


def shared_conversations_note(ids: Mapping[str, Collection[str]]) -> str:
    """Say so if the runs, whose conversations `ids` has by name, do not all have the same."""
    count = len(set.intersection(*map(set, ids.values())))
    cut = [f"{name} has {len(of_run):,}" for name, of_run in ids.items() if len(of_run) > count]
    shared = counted(count, "shared conversation counts", "shared conversations count")
    return f"Only the {shared}; {', '.join(cut)}." if cut else ""


def on_shared_examples(systems: Sequence[AnswerSet]) -> list[AnswerSet]:
    """Cut each system to the examples that all have, in one order, with the same references."""
    if may_overlap(systems[0].signature):
        refuse_mismatch({system.name: system.examples.values() for system in systems})
    if hold_own_conversations(systems):
        return _on_shared_conversations(systems)
    keys = sorted(set.intersection(*(set(system.examples) for system in systems)))
    if not keys:
        raise EmpathyError(f"{', '.join(s.name for s in systems)}: share no example")
    # A result file's own tokenised references are what its published figures rest on.
    leader = max(systems, key=lambda s: s.signature.get("reference_form") == Form.EXPANDED)
    return [_with_references_of(leader, system, keys) for system in systems]


def _with_references_of(leader: AnswerSet, system: AnswerSet, keys: Sequence[Key]) -> AnswerSet:
    references = {key: leader.examples[key].references for key in keys}
    differing = [key for key in keys if system.examples[key].references != references[key]]
    if not differing:
        return system.subset(keys)
    for key in differing:
        spellings = map(text_key, system.examples[key].references)
        if list(spellings) != list(map(text_key, references[key])):
            raise EmpathyError(
                f"{leader.name} and {system.name} are not comparable: references differ "
                f"at turn {key[1]} of {key[0]}"
            )
    # A score that was logged against another spelling of the references no longer holds.
    lasting = {*columns_of(metric for metric in system.metrics if metric.needs_model)}
    for metric in system.metrics:
        if isinstance(metric, Supplied):
            lasting.update(metric.logged_keys)
        # A profile's still does, as it reads words however they are spelt.
        if any(column.human_key for column in metric.columns):
            lasting.update(key for c in metric.columns for key in (c.key, c.evidence_key))
    examples = {}
    for key in keys:
        example = system.examples[key]
        scores = {name: score for name, score in example.metrics.items() if name in lasting}
        examples[key] = replace(example, references=references[key], metrics=scores)
    form = leader.signature.get("reference_form", Form.RAW)
    signature = {**system.signature, "reference_form": form}
    respelt = replace(system, signature=signature, examples=examples, scorers=None)
    with suppress(WordNetMissing):  # The comparison then says that METEOR is left out.
        return _with_meteor_of(system, respelt)
    return respelt


def _with_meteor_of(system: AnswerSet, respelt: AnswerSet) -> AnswerSet:
    """Carry METEOR over to the new references, scoring again where their tokens are others."""
    before, after = Meteor(system.text_settings), Meteor(respelt.text_settings)
    if before.signature_field not in system.signature:
        return respelt
    examples = {}
    for key, example in respelt.examples.items():
        logged = system.examples[key]
        scores = {name: logged.metrics[name] for name in logged.metrics.keys() & {Meteor.name}}
        if scores and before.tokens(logged.record) != after.tokens(example.record):
            [scores] = after.score([example.record])
        examples[key] = replace(example, metrics={**example.metrics, **scores})
    return replace(respelt, examples=examples)


def fairness_note(systems: Sequence[AnswerSet]) -> str:
    """Warn if only some systems write "i am" for "I'm". No protocol but `moel` makes them alike."""
    expanded = [s.name for s in systems if s.signature.get("reply_form") == Form.EXPANDED]
    if 0 < len(expanded) < len(systems) and systems[0].protocol.native is not Form.EXPANDED:
        return (
            f'{", ".join(expanded)}: contractions are written out ("i am"), so they cannot match '
            "those of the references. Score all with --protocol moel to treat them alike."
        )
    return ""
