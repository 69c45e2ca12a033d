"""The ratings in an answer, and their score. The answers here are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parlai_empathy.tasks.eqbench.metric import item_score
from parlai_empathy.tasks.eqbench.parser import Passes, parse_passes, written

RATINGS = {"Hurt": 2, "Angry": 10, "Calm": 0, "Proud": 7}
EMOTIONS = list(RATINGS)
PLAIN = written(RATINGS)
OTHER = dict.fromkeys(EMOTIONS, 5)


def each(form, separator="\n"):
    return separator.join(form.format(*pair) for pair in RATINGS.items())


@pytest.mark.parametrize(
    "reply",
    [
        *map(each, ("{}: {}", "**{}:** {}", "- **{}**: {}/10", "{} - {}", "{}:{}", "{} = {}")),
        *map(each, ("{}: <{}>", "| {} | {} |", "1. {} ({})", "{}:\n{}", "{}: {} (as he says)")),
        *map(each, ("### {}:\nScore: {}", "{}: {} out of 10", "{}\uff1a{}", "{}: {}.0", "{}: {}.")),
        PLAIN.upper(),
        "```json\n{" + each('"{}": {}', ", ") + ', "confidence": 9}\n```',
        "[" + each('{{"emotion": "{}", "score": {}}}', ", ") + "]",
        f"<think>{written(OTHER)}</think>{PLAIN}",
        f"Step 1: he is hurt.\n{written(OTHER)}\nOn reflection:\n{PLAIN}",
        f"{PLAIN}\n[End of answer]\nHurt: he hides it.\nAngry:\n1. He shouts",
    ],
)
def test_reads_ratings_however_they_are_laid_out(reply):
    assert parse_passes(reply, EMOTIONS) == Passes(RATINGS)


@pytest.mark.parametrize(
    "reply",
    [
        *("", "2, 10, 0, 7", PLAIN[:-3], f"<think>{PLAIN}", each("{}: <score>")),
        *[
            PLAIN.replace("7", x)
            for x in ("6-7", "6 or 7", "4/5", "70%", "-1", "6,5", "high", "7000")
        ],
        PLAIN.replace("Calm", "Not calm"),
        PLAIN.replace("Hurt", "Unhurt"),
        each("| {} | {} | 5 |"),
    ],
)
def test_never_guesses(reply):
    assert parse_passes(reply, EMOTIONS) == Passes(None)


def test_reads_the_two_passes_apart():
    reply = f"**First pass scores:**\n{written(OTHER)}\nCritique: more.\n## Revised scores\n{PLAIN}"
    assert parse_passes(reply, EMOTIONS) == Passes(OTHER, RATINGS)
    assert parse_passes(reply[:-9], EMOTIONS) == Passes(OTHER, None)


ratings = st.fixed_dictionaries(dict.fromkeys(EMOTIONS, st.integers(0, 20).map(lambda n: n / 2)))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(ratings, ratings)
def test_written_ratings_read_back_and_only_the_reference_scores_in_full(answer, reference):
    assert parse_passes(written(answer), EMOTIONS).first == answer
    assert (item_score(answer, reference) == 100) == (answer == reference)
    assert item_score(answer, reference) == pytest.approx(item_score(reference, answer))
