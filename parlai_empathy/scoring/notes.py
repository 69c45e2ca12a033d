"""What a reader of the figures must be told of the replies behind them."""

import statistics

from parlai_empathy.core.intervals import FEW_CONVERSATIONS
from parlai_empathy.errors import counted
from parlai_empathy.metrics.languages import spaced
from parlai_empathy.metrics.replies import ORDERS
from parlai_empathy.metrics.tokens import Form, kept_contractions, rejoin
from parlai_empathy.scoring import diagnostics
from parlai_empathy.scoring.answers import AnswerSet, outdated_note
from parlai_empathy.scoring.reading.markers import markers_in
from parlai_empathy.scoring.sources import Source, repeats_a_reference


def notes_on(answers: AnswerSet, source: Source) -> list[str]:
    notes = [*source.notes, *_marker_notes(answers)]
    if answers.is_prose:
        notes += [*_form_notes(answers), *_language_notes(answers)]
    notes += _data_notes(answers, source)
    notes += _label_notes(answers) if answers.is_labels else _reply_notes(answers)
    if answers.is_prose:
        notes += [_length_note(answers), diagnostics.detector_note(answers)]
    return [note for note in notes if note]


def _marker_notes(answers: AnswerSet) -> list[str]:
    if stripped := answers.signature.get("stripped"):
        return [f"Markers were stripped, such as {stripped}."]
    if answers.is_labels:
        return []  # A label such as None would be taken for a marker.
    references = [text for example in answers.examples.values() for text in example.references]
    reply_form = answers.text_settings.form("reply_form")
    is_mended = reply_form is not None and reply_form.is_tokenised
    replies = list(map(rejoin, answers.replies)) if is_mended else answers.replies
    return [
        f"{count:,} of the {side} hold a marker such as {marker}, which is scored as text; "
        "--strip-markers takes it out."
        for side, texts in (("replies", replies), ("references", references))
        for marker, count in markers_in(texts).items()
    ]


def _language_notes(answers: AnswerSet) -> list[str]:
    notes = []
    protocol = answers.protocol
    texts = [text for e in answers.examples.values() for text in (e.reply or "", *e.references)]
    if protocol.language is None and any(spaced(text) != text for text in texts):
        notes.append(
            "Text in a script without spaces was cut into characters; "
            "--language picks sacrebleu's tokeniser for it."
        )
    if not diagnostics.is_english(answers):
        if protocol.splitter:
            notes.append(f"--protocol {protocol.name} is for English only, and this text is not.")
        if "bertscore" in answers.signature:
            notes.append("The text is not English: BERTScore needs an encoder of its language.")
    return notes


def _data_notes(answers: AnswerSet, source: Source) -> list[str]:
    signature = answers.signature
    count = signature["examples"]
    notes = []
    if source.run and (outdated := outdated_note(source.run)):
        notes.append(f"{outdated} The figures here follow today's.")
    notes += (source.task or answers.task_type).caveats(signature)
    if signature.get("gold_on_offer"):
        notes.append("The agent was offered the gold replies: BLEU, ROUGE and Dist do not compare.")
    if source.run and count != (evaluated := source.run.signature.get("examples", count)):
        notes.append(f"The run has {evaluated} examples, but ParlAI logs only whole episodes.")
    if count < signature["split_examples"]:
        notes.append("Only part of the data is covered; empathy compare uses the shared examples.")
    if (size := answers.resampler().size) < FEW_CONVERSATIONS:
        notes.append(f"Conversations: only {size}, so intervals are likely to be too narrow.")
    return notes


def _reply_notes(answers: AnswerSet) -> list[str]:
    notes = []
    if empty := [n for n, reply in enumerate(answers.replies, start=1) if not reply.strip()]:
        notes.append(
            f"Empty replies count. There are {len(empty):,}; the first is reply {empty[0]}."
        )
    if all(map(repeats_a_reference, answers.examples.values())):
        notes.append("Every reply equals its reference, case and punctuation aside.")
    return notes


def _label_notes(answers: AnswerSet) -> list[str]:
    pairs = zip(answers.replies, answers.predictions(), strict=True)
    if not (unknown := [answer for answer, label in pairs if label is None]):
        return []
    return [
        f"Answers that name no label count as wrong. There are {len(unknown):,}; the first is "
        f"{unknown[0][:40]!r}, and the labels are {', '.join(answers.labels):.200}."
    ]


def _length_note(answers: AnswerSet) -> str:
    longest = max(len(stats.tokens) for stats in answers.text_settings.stats(answers.records))
    if not 0 < longest < max(ORDERS):
        return ""
    return (
        f"No reply has {longest + 1} tokens, so corpus BLEU is 0 from that order on, "
        "as in sacrebleu."
    )


def _detection_note(answers: AnswerSet, form: Form) -> str:
    if "declared_form" in answers.signature:
        return f"The replies' form was declared as {form}."
    if form is Form.RAW and not answers.protocol.splitter:
        return ""  # Ordinary text, scored as it stands.
    return f"The replies' form was detected as {form}; --reply-form declares it."


def _form_notes(answers: AnswerSet) -> list[str]:
    replies, references = (Form(answers.signature[f"{x}_form"]) for x in ("reply", "reference"))
    protocol, retokenize = answers.protocol, answers.signature["retokenize"]
    notes = [_detection_note(answers, replies)]
    if protocol.native and retokenize:
        odd = [
            n for n, f in (("replies", replies), ("references", references)) if f != protocol.native
        ]
        if replies is protocol.native and (kept := kept_contractions(answers.replies)):
            notes.append(
                f"The replies were left as they are, with {counted(len(kept), 'contraction')} that "
                f'MoEL\'s code writes out, such as "{statistics.mode(kept)}". --reply-form '
                "tokenised has them written out, as they are in the references."
            )
        if odd:
            notes.append(f"The {' and '.join(odd)} were tokenised as MoEL's code does it.")
    elif replies.is_tokenised and retokenize:
        notes.append('The replies are tokenised. Split words ("do n\'t") were rejoined.')
    elif replies.is_tokenised != references.is_tokenised:
        side = "replies" if replies.is_tokenised else "references"
        fix = "--retokenize true" if replies.is_tokenised else "--protocol moel"
        notes.append(f"Only the {side} are tokenised, and were left so; {fix} makes them alike.")
    has_contractions = diagnostics.is_english(answers) and any(
        "'" in example.references[0] for example in answers.examples.values()
    )
    only_replies_expand = replies is Form.EXPANDED and references is not Form.EXPANDED
    if only_replies_expand and has_contractions and not protocol.native:
        notes.append(
            'The replies have "i am" where references have "I\'m", which costs them matches. '
            "--protocol moel treats the two alike."
        )
    curly = sum(
        "\u2019" in (e.reply or "") and "'" in e.references[0] for e in answers.examples.values()
    )
    if curly and not protocol.native:
        notes.append(
            f"Curly apostrophes do not match the references' straight ones. Replies with them "
            f"where the reference has one: {curly:,}."
        )
    if replies is not Form.RAW and "\n".join(answers.replies).islower():
        effect = (
            "keeps case, which costs them matches" if protocol.name == "paper" else "ignores case"
        )
        notes.append(f"The replies are lower-cased. --protocol {protocol.name} {effect}.")
    return notes
