import math
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import _lcs_table

from parlai_empathy.tasks.robot.actions import (
    FAULTS,
    check,
    lcs,
    legality,
    overlap,
    parse_actions,
    tfidf,
)

LEGAL = ["sit_sofa", "get_tea", "open_door"]
NAMES = st.lists(st.sampled_from(LEGAL), min_size=1, max_size=5)
PIECES = [*'<>,:" \n', "<dialogue>", "<sit_sofa>", "<None>", "hi", "\ud800"]


@pytest.mark.parametrize(
    ("answer", "kinds"),
    [
        ('<sit_sofa>, <get_tea>, <dialogue>:"Rest, dear."', ""),
        ('<None>,<dialogue>: \u201cSay "when".\u201d\n', ""),
        (" \n", "empty"),
        ('<fly>, <Sit_sofa>, <dialogue>:"Hi"', "unknown_action unknown_action"),
        ('<get_tea>, <get_tea>, <dialogue>:"Hi"', "repeated_action"),
        ("<get_tea>", "missing_utterance"),
        ('<get_tea>, <dialogue>:""', "missing_utterance"),
        ("I would bring tea.", "broken_syntax missing_utterance"),
        ('<get_tea> <dialogue>:"Hi"', "broken_syntax"),
        ('<get_tea, <dialogue>:"Hi"', "unknown_action broken_syntax"),
        ('<dialogue>:"Hi"', "broken_syntax"),
        ('<get_tea>, <Dialogue>:"Hi"', "broken_syntax"),
        ('<get_tea>, <dialogue>:"Cut of', "broken_syntax"),
        ('<get_tea>, <dialogue>:"Hi", <sit_sofa>', "broken_syntax"),
    ],
)
def test_faults_are_told_by_kind(answer, kinds):
    assert [fault.kind for fault in check(answer, LEGAL)] == kinds.split()


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_parsed_as_published_and_checked(text):
    published = [name for name in re.findall("<(.*?)>", text) if name.lower() != "dialogue"]
    assert parse_actions(text) == published
    faults = check(text, LEGAL)
    assert {fault.kind for fault in faults} <= set(FAULTS)
    assert faults or legality(text, LEGAL) == 10


def test_a_long_run_of_marks_takes_no_time():
    assert check("<" * 500_000, LEGAL)[0].kind == "broken_syntax"


def test_legality_counts_dialogue_and_none():
    assert legality('<fly>, <None>, <get_tea>, <dialogue>:"Hi"', LEGAL) == 7.5
    assert legality("no tags", LEGAL) == 0


@given(NAMES, NAMES)
def test_lcs_agrees_with_rouge_score_and_tfidf_with_its_formula(answer, reference):
    longest = _lcs_table(reference, answer)[-1][-1]
    assert lcs(answer, reference) == pytest.approx(
        100 * longest / max(map(len, (answer, reference)))
    )
    both = set(answer) & set(reference)
    a, b = (
        {name: n * (1 if name in both else 1 + math.log(1.5)) for name, n in Counter(x).items()}
        for x in (answer, reference)
    )
    cosine = sum(a[n] * b[n] for n in both) / math.hypot(*a.values()) / math.hypot(*b.values())
    assert tfidf(answer, reference) == pytest.approx(100 * cosine)


@pytest.mark.parametrize("measure", [overlap, lcs, tfidf])
def test_the_ends_of_the_scale(measure):
    assert measure(LEGAL, LEGAL) == pytest.approx(100)
    assert measure([], LEGAL) == measure(["!"], ["?"]) == measure(["fly"], LEGAL) == 0


@given(NAMES, NAMES)
def test_overlap_never_passes_100_and_is_the_published_one_without_repeats(answer, reference):
    assert 0 <= overlap(answer, reference) <= 100
    reference = list(dict.fromkeys(reference))
    published = 200 * sum(name in answer for name in reference) / (len(answer) + len(reference))
    assert overlap(answer, reference) == published


def test_one_action_matches_one_entry_of_a_reference_that_repeats_it():
    assert overlap(["get_tea"], ["get_tea"] * 3) == 50


def test_repeats_lengthen_an_answer():
    assert overlap(["get_tea", "get_tea"], ["get_tea", "sit_sofa"]) == 50
