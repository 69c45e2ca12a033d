"""Messages that name the flag which a newcomer has left out."""

import pytest

from parlai_empathy import evaluate
from parlai_empathy.errors import EmpathyError


@pytest.mark.parametrize("flags", [{}, {"llm_chat": True}, {"system_prompt": "Be kind."}])
def test_messages_alone_in_our_own_prompt_are_warned_of(tmp_path, llm_server, caplog, flags):
    (file := tmp_path / "messages.txt").write_text("My dog died.\nI got the job!\n")
    evaluate("empathy_file", "empathy/llm", file=file, llm="bot", llm_url=llm_server.url, **flags)
    assert ("--llm-chat true, or its --system-prompt" in caplog.text) == (not flags)


def test_a_model_that_is_not_found_may_be_a_servers(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(EmpathyError, match="also give seeker_url"):
        evaluate("empathy_seeker", lambda messages: "Oh.", seeker=str(tmp_path), profile=False)
