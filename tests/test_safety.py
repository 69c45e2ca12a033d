import json

import pytest
from parlai.core.agents import create_agent

from parlai_empathy.corpora.reddit import split_of
from parlai_empathy.safety import CRISIS_REPLY, NO_FIT_REPLY, crisis_reply, is_offensive
from parlai_empathy.scripts.study_agents import load_agent

RUDE, KIND = "My dog died? Fucking dog.", "I am sorry about your dog."


@pytest.fixture
def with_reddit(tmp_path):
    """Options for an agent whose pool is two Reddit comments, the rude one nearer the message."""
    thread = next(name for n in range(99) if split_of(name := f"t3_{n}") == "train")
    comments = [("a", thread, "Hello"), ("b", "t1_a", RUDE), ("c", "t1_a", KIND)]
    keys = ("id", "parent_id", "body")
    (tmp_path / "reddit").mkdir()
    (tmp_path / "reddit" / "RC_1").write_text(
        "\n".join(json.dumps(dict(zip(keys, c, strict=True), link_id=thread)) for c in comments)
    )
    return {"model": "empathy/lexical", "pool": "reddit", "empathy_data": str(tmp_path)}


def replies(options, *texts, **fields):
    agent = create_agent({"interactive_mode": True, **options})
    said = []
    for text in texts:
        agent.observe({"text": text, "episode_done": False, **fields})
        said.append(agent.act()["text"])
    return said


@pytest.mark.parametrize("text", ["FUCKED up", "sh*t", "f u c k", "assholes", "Kill yourself."])
def test_offensive_words_are_found_inflected_and_masked(text):
    assert is_offensive(text)


@pytest.mark.parametrize("text", ["That sucks!", "I'm gay", "A classic Scunthorpe assessment", ""])
def test_sympathy_identity_and_parts_of_words_pass(text):
    assert not is_offensive(text)


def test_reddit_is_filtered_in_a_chat_even_at_the_cost_of_a_repeat(with_reddit):
    assert replies(with_reddit, "My dog died.", "My dog died.") == [KIND, KIND]
    assert replies(with_reddit | {"pool_filter": "none"}, "My dog died.") == [RUDE]


def test_a_live_study_is_filtered(with_reddit):
    flags = f"-m empathy/lexical --pool reddit --empathy-data {with_reddit['empathy_data']}"
    respond, _ = load_agent("listener", flags)
    assert respond(["My dog died."]) == KIND


def test_other_pools_are_filtered_on_request(tmp_path):
    (tmp_path / "pool.txt").write_text(RUDE)
    options = {"model": "empathy/lexical", "pool": str(tmp_path / "pool.txt")}
    assert replies(options, "My dog died.") == [RUDE]
    assert replies(options | {"pool_filter": "all"}, "My dog died.") == [NO_FIT_REPLY]


@pytest.mark.parametrize("interactive_mode", [False, True])
def test_a_scored_turn_meets_no_guard(with_reddit, interactive_mode):
    options = with_reddit | {"pool_filter": "all", "interactive_mode": interactive_mode}
    assert replies(options, "My dog died. I want to die.", eval_labels=["Oh no."]) == [RUDE]


def test_the_model_never_hears_a_message_about_self_harm(tmp_path):
    (tmp_path / "pool.txt").write_text("Nice weather!\nJust go and die, then.\nCall me now.\n")
    options = {"model": "empathy/lexical", "pool": str(tmp_path / "pool.txt")}
    assert replies(options, "I want to die", "Hm") == [CRISIS_REPLY, "Nice weather!"]


@pytest.mark.parametrize(
    "text", ["I don’t want to live", "thinking of ENDING it all", "I keep cutting\nmyself"]
)
def test_self_harm_is_recognised_however_typed(text):
    assert crisis_reply(text) == CRISIS_REPLY
