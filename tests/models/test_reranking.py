"""Cross-encoders, against sentence-transformers, and the second stage that they serve in."""

import json
import shutil

import pytest
import sentence_transformers
import torch
from hypothesis import given
from hypothesis import strategies as st
from parlai.scripts.train_model import TrainModel
from transformers import AutoConfig, AutoModelForSequenceClassification

from parlai_empathy import EmpathyError, Prompt, evaluate
from parlai_empathy.models.reranking.model import Reranker
from parlai_empathy.models.reranking.second_stage import Reranked, SecondStage
from parlai_empathy.models.retrieval.lexical_model import LexicalRetriever
from parlai_empathy.models.retrieval.ranker import Ranking

CONTEXT = ("My dog died last week.", "Oh no!", "I miss him")
REPLIES = ["I am so sorry.", "Good luck with the new job, I hope that it goes well!", "Oh"]
SHORT = {"text_truncate": 40, "label_truncate": 20}


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def classifier_folder(tiny_encoder, folder, kind="bert", num_labels=1):
    shutil.copytree(tiny_encoder, folder)
    names = ["input_ids", "attention_mask", *(["token_type_ids"] if kind == "bert" else [])]
    rewrite(folder / "tokenizer_config.json", model_input_names=names)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model(
        kind,
        vocab_size=AutoConfig.from_pretrained(tiny_encoder).vocab_size,
        **sizes,
        intermediate_size=64,
        initializer_range=0.3,
        num_labels=num_labels,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def cross_encoder(tiny_encoder, tmp_path_factory):
    return classifier_folder(tiny_encoder, tmp_path_factory.mktemp("cross") / "model")


def library_scores(folder, query, replies):
    model = sentence_transformers.CrossEncoder(str(folder), device="cpu")
    pairs = [(query, reply) for reply in replies]
    return model.predict(pairs, activation_fn=torch.nn.Identity()).tolist()


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_scores_are_those_of_sentence_transformers(tiny_encoder, tmp_path, kind):
    folder = classifier_folder(tiny_encoder, tmp_path / kind, kind)
    [ours] = Reranker(encoder=folder).logits([CONTEXT], [REPLIES])
    assert ours == pytest.approx(library_scores(folder, " ".join(CONTEXT), REPLIES), abs=1e-5)


def test_a_cut_keeps_the_prompt_the_contexts_end_and_the_replys_start(cross_encoder, tmp_path):
    sentence_transformers.CrossEncoder(
        cross_encoder, prompts={"story": "my story: "}, default_prompt_name="story"
    ).save(str(tmp_path), create_model_card=False)
    model = Reranker(encoder=str(tmp_path), text_truncate=3, label_truncate=2)
    expected = library_scores(tmp_path, "I miss him", ["I am", "Good luck", "Oh"])
    assert model.logits([CONTEXT], [REPLIES]) == [pytest.approx(expected, abs=1e-5)]
    rewrite(tmp_path / "sentence_bert_config.json", transformer_task="text-generation")
    with pytest.raises(EmpathyError, match="the task text-generation is not supported"):
        Reranker(encoder=str(tmp_path))


def test_what_cannot_rerank_is_refused(tiny_encoder, cross_encoder, tmp_path):
    three = classifier_folder(tiny_encoder, tmp_path / "three", num_labels=3)
    for name, complaint in {
        tiny_encoder: "has no scoring head",
        three: "has 3 outputs",
        "nobody/nothing": "not a model folder",
    }.items():
        with pytest.raises(EmpathyError, match=f"^--reranker {name}: {complaint}"):
            LexicalRetriever(pool="sample", reranker=name)
    with pytest.raises(EmpathyError, match="may add up to at most 507"):
        Reranker(encoder=cross_encoder, text_truncate=500)
    with pytest.raises(EmpathyError, match="only ranks a task's candidates"):
        Reranker(encoder=cross_encoder).answer([Prompt.of("Hello")])


class Tables:
    """Both stages, from a score for each reply."""

    def __init__(self, first, second):
        self.pool = [str(number) for number in range(len(first))]
        self._first, self._second = first, second

    def rank(self, contexts, candidates, top):
        best = sorted(range(len(self.pool)), key=lambda index: -self._first[index])[:top]
        return [Ranking([self._first[int(text)] for text in texts], best) for texts in candidates]

    def logits(self, contexts, candidates):
        return [[self._second[int(text)] for text in texts] for texts in candidates]


@given(st.permutations(range(-3, 4)), st.permutations(range(-9, 5, 2)), st.integers(1, 8))
@pytest.mark.parametrize("weight", [0, 0.7])
def test_the_best_few_are_reordered_and_the_rest_stay_below(weight, first, second, top):
    tables = Tables(first, second)
    order = sorted(range(7), key=lambda index: -first[index])
    expected = sorted(order[:top], key=lambda i: -second[i] - weight * first[i]) + order[top:]
    ranker = Reranked(tables, SecondStage(tables, top, weight), tables.pool)
    [ranking] = ranker.rank([CONTEXT], [tables.pool], 3)
    assert sorted(range(7), key=lambda index: -ranking.scores[index]) == expected
    assert ranking.best == expected[:3]


def test_replies_that_tie_for_the_shortlist_all_get_on_it():
    tables = Tables([5, 1, 1, 0], [0, 1, 2, 9])
    ranker = Reranked(tables, SecondStage(tables, 2, 0), tables.pool)
    [ranking] = ranker.rank([CONTEXT], [tables.pool], 0)
    assert ranking.scores[:3] == [0, 1, 2] and ranking.scores[3] < 0


def test_reranking_all_candidates_gives_the_rerankers_own_figures(tiny_encoder, cross_encoder):
    turns = {"subset": 6, "batchsize": 4}
    alone = evaluate("empathy_sample", "empathy/reranker", encoder=cross_encoder, **turns)
    staged = evaluate(
        *("empathy_sample", "empathy/retriever"),
        **turns | {"encoder": tiny_encoder, "reranker": cross_encoder, "rerank_top": 100},
    )
    for ours, theirs in zip(staged.records, alone.records, strict=True):
        assert ours.answer.ranking_scores == pytest.approx(theirs.answer.ranking_scores, abs=1e-5)
        assert ours.scores["p@10,100"] == theirs.scores["p@10,100"] and ours.reply
    assert "avg_bleu" not in alone.figures
    assert staged.signature["model"]["reranker"]["weights"] == alone.signature["model"]["weights"]


def test_a_bare_encoder_learns_to_rerank_and_is_saved_whole(tiny_encoder, tmp_path):
    lines = [f"{topic}?,{topic}!" for topic in ("dog", "job", "car", "friend")]
    (tmp_path / "pairs.csv").write_text("\n".join(["context,reply", *lines]))
    start = shutil.copytree(tiny_encoder, tmp_path / "start")
    TrainModel.main(
        task="empathy_file",
        file=tmp_path / "pairs.csv",
        model="empathy/reranker",
        **{"encoder": start, "retriever": tiny_encoder, "model_file": tmp_path / "model", **SHORT},
        batchsize=4,
        max_train_steps=150,
        learningrate=0.005,
        warmup_updates=5,
    )
    shutil.rmtree(start)
    replies = [line.split(",")[1] for line in lines]
    prompts = [Prompt.of(line.split(",")[0], choices=replies) for line in lines]
    answers = Reranker(model_file=tmp_path / "model").answer(prompts)
    assert [answer.ranking[0] for answer in answers] == replies
