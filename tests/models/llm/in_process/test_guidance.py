"""What keeps a small local model's answers usable."""

from dataclasses import replace

import pytest
import torch
import transformers

from parlai_empathy import Prompt
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.model import LanguageModel
from parlai_empathy.models.llm.questions import LabelQuestion, ReplyQuestion


def test_a_label_is_chosen_by_likelihood_without_ranking_replies(tiny_llms):
    questions = [LabelQuestion(labels=["ask", "advise"], field="strategy"), ReplyQuestion()]
    prompt = replace(Prompt.of("I am sad.", choices=["Oh no.", "Good."]), questions=questions)
    flags = {"llm": tiny_llms["chat"], "llm_likelihood": True, "label_truncate": 6}
    [ranked] = LanguageModel(**flags).answer([prompt])
    [unranked] = LanguageModel(llm_rank_candidates=False, **flags).answer([prompt])
    assert ranked.ranking and not unranked.ranking
    assert (unranked.text, unranked.fields) == (ranked.text, ranked.fields)
    assert unranked.fields["strategy"] in ("ask", "advise")


def test_a_prefilled_reply_goes_on_from_the_listeners_name(tiny_llms, tmp_path):
    (tmp_path / "reply.txt").write_text("{{ lines[0] }}")
    flags = {"llm": tiny_llms["chat"], "llm_prompts": str(tmp_path), "label_truncate": 8}
    ours = LanguageModel(llm_prefill=True, **flags)
    [answer] = ours.answer([Prompt.of("I am sad.")])
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_llms["chat"])
    ids = torch.tensor([tokenizer.encode("[USER] Speaker: I am sad. [BOT]Listener:")])
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_llms["chat"])
    written = model.generate(ids, max_new_tokens=8)[0, ids.shape[1] :]
    assert (
        answer.fields["raw_answer"] == tokenizer.decode(written, skip_special_tokens=True).strip()
    )
    assert ours.signature()["prefill"] and "prefill" not in LanguageModel(**flags).signature()


def test_a_server_takes_no_prefill(llm_server):
    with pytest.raises(EmpathyError, match="--llm-prefill needs a local model"):
        LanguageModel(llm="scripted", llm_url=llm_server.url, llm_prefill=True)
