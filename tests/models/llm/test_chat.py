"""The bot as it is deployed: its system prompt, real roles, the whole history."""

import pytest
from parlai.core.agents import Agent
from parlai.core.loader import register_agent

from parlai_empathy import Prompt, Sample, Task, evaluate
from parlai_empathy.core.samples import Turn
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.base import Chat, LLMSettings, Sampling, open_llm
from parlai_empathy.models.llm.model import LanguageModel

SAID = ["one", "two", "three\n\nand more", "four", "five", "six", "seven"]
ROLES = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(SAID)]
SYSTEM = {"role": "system", "content": "Be kind.\nAsk first."}


class Long(Task):
    metrics = ("length",)

    def samples(self):
        yield Sample(Prompt.of(*SAID), ["gold"], "long")


def served(server, **settings):
    return evaluate(Long, "empathy/llm", llm="bot", llm_url=server.url, **settings)


def test_a_server_gets_the_system_prompt_every_turn_and_room(llm_server, tmp_path):
    (file := tmp_path / "v1.txt").write_bytes(b"\xef\xbb\xbfBe kind.\r\nAsk first.\r\n")
    llm_server.script = lambda prompt: 'Listener: "Oh."\n\nSpeaker: more'
    from_file = served(llm_server, system_prompt=file)
    assert llm_server.requests == [
        {"model": "bot", "messages": [SYSTEM, *ROLES], "temperature": 0, "max_tokens": 1024}
    ]
    assert from_file.records[0].reply == 'Listener: "Oh."\n\nSpeaker: more'
    assert served(llm_server, system_prompt=SYSTEM["content"]).signature == from_file.signature
    assert served(llm_server, system_prompt="Be curt.").signature != from_file.signature


def test_real_roles_need_no_system_prompt_and_limits_that_are_given_hold(llm_server):
    served(llm_server, llm_chat=True)
    served(llm_server, llm_chat=True, history_size=3, label_truncate=100)
    served(llm_server)
    whole, cut, released = llm_server.requests
    assert whole["messages"] == ROLES
    assert (cut["messages"], cut["max_tokens"]) == (ROLES[-3:], 100)
    assert (len(released["messages"]), released["max_tokens"]) == (1, 100)


def test_a_long_chat_loses_its_oldest_turns_and_never_the_system_prompt(llm_server):
    result = served(llm_server, system_prompt=SYSTEM["content"], text_truncate=22)
    assert llm_server.requests[0]["messages"] == [SYSTEM, *ROLES[-3:]]
    assert result.figures["llm_shortened"].value == 1


def test_turns_in_a_row_are_joined_and_the_user_has_the_last_word(llm_server):
    turns = [Turn("user", "a"), Turn("user", "b"), Turn("assistant", "c")]
    LanguageModel(llm="bot", llm_url=llm_server.url, llm_chat=True).answer([Prompt(turns)])
    assert [m["content"] for m in llm_server.requests[0]["messages"]] == ["a\nb", "c", "..."]


def test_a_function_gets_a_system_message():
    heard = []
    result = evaluate(Long, lambda m: heard.append(m) or "ok", system_prompt=SYSTEM["content"])
    assert heard == [[SYSTEM, *ROLES]]
    assert "system_prompt" in result.signature["model"]


@pytest.mark.parametrize("name", ["v2.txt", "prompts/v2", "my prompt.md"])
def test_a_mistyped_file_is_not_sent_as_text(name):
    with pytest.raises(EmpathyError, match="no such file"):
        evaluate(Long, lambda messages: "ok", system_prompt=name)


def test_a_model_that_follows_no_instructions_refuses_them(evaluated):
    with pytest.raises(EmpathyError, match="follows no instructions"):
        evaluate("empathy_sample", "empathy/lexical", system_prompt="Be kind.")
    with pytest.raises(EmpathyError, match="follows no instructions"):
        evaluated(model="empathy/lexical", system_prompt="Be kind.")


@register_agent("first_line_heard")
class FirstLineHeard(Agent):
    def act(self):
        return {"id": "first", "text": self.observation.get("text", "").split("\n")[0]}


@pytest.mark.parametrize("batchsize", [1, 3])
def test_a_parlai_agent_hears_it_first_in_both_commands(evaluated, batchsize):
    settings = {"system_prompt": "Be kind.", "batchsize": batchsize, "subset": 8}
    run = evaluated(model="first_line_heard", **settings)
    result = evaluate("empathy_sample", "first_line_heard", **settings)
    logged = {(r.conv_id, r.turn): (r.context, r.reply) for r in run.replies()}
    assert logged == {(r.conv_id, r.turn): (r.context, r.reply) for r in result.as_run().replies()}
    for (_, turn), (context, reply) in logged.items():
        assert (reply == "Be kind.") == (turn == 2) and "Be kind." not in context
    assert run.signature["model"] == result.signature["model"]


def test_eval_model_sends_a_server_the_same(llm_server, evaluated):
    settings = {"llm": "bot", "llm_url": llm_server.url, "system_prompt": "Be kind.", "subset": 4}
    run = evaluated(model="empathy/llm", **settings)
    result = evaluate("empathy_sample", "empathy/llm", **settings)
    assert result.figures["llm_requests"].value == 0 < len(llm_server.requests)
    assert run.signature["model"] == result.signature["model"]


def test_a_local_model_gets_its_template_and_samples_by_seed(tiny_llms):
    settings = {"llm": tiny_llms["chat"], "llm_dry_run": True, "system_prompt": "Be kind."}
    figures = evaluate(Long, "empathy/llm", **settings).figures
    wrapped = "".join(f"[USER] {text} " for text in ["Be kind.", *SAID]) + "[BOT]"
    assert figures["llm_prompt_tokens"].value == len(wrapped)  # A token is a byte.
    assert figures["llm_answer_tokens"].value == 512  # Half of its window.

    llm = open_llm(LLMSettings(tiny_llms["chat"], answer_tokens=8, batch_size=3))
    chats = [Chat([("user", "hi")], Sampling(2.0, seed)) for seed in (1, 2, 1)]
    first, second, again = llm.complete([lambda chat=chat: iter([chat]) for chat in chats])
    assert first.text == again.text != second.text
