import pytest

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples


@pytest.fixture(scope="session")
def examples():
    return list(listener_examples(catalog.load("sample", "test")))


@pytest.fixture(scope="session")
def replies(examples):
    """A system with some n-grams right: the reference's start, then the speaker's last words."""
    return [" ".join(e.reply.split()[:5] + e.context[-1].split()[-4:]) for e in examples]
