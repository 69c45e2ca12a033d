"""Templates in the manner of Qwen3, gpt-oss and Llama 3.2, on a model whose words are scripted."""

import pytest
import torch
import transformers

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.base import LLMSettings, open_llm

USER = "[USER] {{ messages[0].content }} "
THINKING = USER + "[BOT]<think>\n{% if enable_thinking is false %}\n\n</think>\n\n{% endif %}"
CHANNELS = USER + "{% if false %}<|channel|>final<|message|>{% endif %}<|start|>assistant"
DATED = "{% macro day() %}{{ date_string or strftime_now('%d %b %Y') }}{% endmacro %}{{ day() }} "
TAGS = ["<think>", "</think>", "<|channel|>", "<|message|>", "<|start|>", "<|end|>"]
ANALYSIS = "<|channel|>analysis<|message|>Anger?"
HI = [lambda: iter(["Hi"])]


@pytest.fixture
def scripted(tiny_llms, tmp_path):
    """An LLM that writes `text`, and keeps the prompts that it was given in `seen`."""

    def build(template, text="joy[END]", special=True, arguments=None):
        tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_llms["chat"])
        tokenizer.add_tokens(TAGS, special_tokens=special)
        tokenizer.chat_template = template
        model = transformers.AutoModelForCausalLM.from_pretrained(tiny_llms["chat"])
        model.resize_token_embeddings(len(tokenizer))
        tokenizer.save_pretrained(tmp_path)
        model.save_pretrained(tmp_path)
        fields = {} if arguments is None else {"chat_template_kwargs": arguments}
        llm = open_llm(LLMSettings(str(tmp_path), request_fields=fields))
        llm.seen = []

        def generate(input_ids, **options):
            llm.seen.append(tokenizer.decode(input_ids[0]))
            return torch.cat([input_ids, torch.tensor([tokenizer(text)["input_ids"]])], dim=1)

        def likelihoods(ids, answers):
            llm.seen.append(tokenizer.decode(ids))
            return [0.0] * len(answers)

        llm._model.generate, llm._likelihoods = generate, likelihoods
        return llm

    return build


@pytest.mark.parametrize("special", [True, False])
@pytest.mark.parametrize(
    ("template", "thoughts", "turn_to_answer"),
    [
        (THINKING, "Anger?", "</think>\n\n"),
        (USER, "<think>Anger?", "</think>"),
        (CHANNELS, ANALYSIS, "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_thoughts_are_never_the_answer(scripted, template, thoughts, turn_to_answer, special):
    [done] = scripted(template, f"{thoughts}{turn_to_answer}joy[PAD][END]", special).complete(HI)
    assert (done.text, done.cut_off) == ("joy", False) and "Anger?" in done.raw_answer
    [done] = scripted(template, f"{thoughts}{turn_to_answer}It is", special).complete(HI)
    assert (done.text, done.cut_off) == ("It is", True)
    with pytest.raises(EmpathyError, match="before it began to answer.*raise --label-truncate"):
        scripted(template, thoughts, special).complete(HI)


def test_arguments_reach_the_template_and_the_signature(scripted):
    llm = scripted(THINKING, "It is", arguments={"enable_thinking": False})
    assert llm.complete(HI)[0].text == "It is"
    assert llm.seen == ["[USER] Hi [BOT]<think>\n\n</think>\n\n"]
    assert llm.signature()["chat_template_kwargs"] == {"enable_thinking": False}


@pytest.mark.parametrize(
    ("template", "arguments", "message"),
    [
        (THINKING, {"enable_thinkin": False}, "no chat template that takes enable_thinkin"),
        (THINKING, {"messages": []}, "no chat template that takes messages"),
        (THINKING, "enable_thinking", "must be a JSON object"),
        ("{{ raise_exception('Give a system turn') }}", None, "template fails: Give a system"),
    ],
)
def test_arguments_that_would_do_nothing_are_refused(scripted, template, arguments, message):
    with pytest.raises(EmpathyError, match=message):
        scripted(template, arguments=arguments)


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        (THINKING, "[BOT]<think>\n\n</think>\n\n"),
        (CHANNELS, "assistant<|channel|>final<|message|>"),
        (USER + "[BOT]", "Hi [BOT]"),
    ],
)
def test_likelihood_is_of_an_answer_and_not_of_a_thought(scripted, template, ending):
    llm = scripted(template)
    llm.score(HI[0], ["joy", "anger"])
    assert llm.seen[0].endswith(ending)


def test_the_date_in_a_prompt_is_fixed_and_signed(scripted):
    fixed = scripted(DATED + USER)
    chosen = scripted(DATED + USER, arguments={"date_string": "1 May 2030"})
    for llm in (fixed, chosen):
        llm.complete(HI)
    assert fixed.seen + chosen.seen == ["26 Jul 2024 [USER] Hi ", "1 May 2030 [USER] Hi "]
    assert fixed.signature()["template_date"] == "2024-07-26"
    assert "template_date" not in chosen.signature() | scripted(USER).signature()


def test_a_template_may_test_for_the_clock_and_compute_with_the_date(scripted):
    template = (
        "{%- if strftime_now is defined %}{% set form = '%Y-%m-%d' %}"
        "{{ strftime_now(form)[8:] | int - 1 }} {{ strftime_now('%A, %B') }} {% endif %}"
    )
    llm = scripted({"default": template + USER, "tool_use": USER})
    llm.complete(HI)
    assert llm.seen == ["25 Friday, July [USER] Hi "]
