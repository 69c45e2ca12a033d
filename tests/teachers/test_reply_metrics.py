import pickle

import pytest
import sacrebleu
from parlai.core.agents import Agent, register_agent
from parlai.core.metrics import aggregate_unnamed_reports
from parlai.scripts.eval_model import EvalModel
from parlai.utils import misc
from rouge_score.rouge_scorer import RougeScorer

from parlai_empathy.core.runs import load_run
from parlai_empathy.teachers.reply_metrics import ReplyScorer


@register_agent("scripted_ranker")
class ScriptedRanker(Agent):
    """Puts the gold reply first; `change` then edits the message."""

    change = None

    def act(self):
        if self.observation.is_padding():
            return {}
        [gold] = self.observation["eval_labels"]
        ranked = sorted(self.observation["label_candidates"], key=lambda text: text != gold)
        message = {"text": "I see.", "text_candidates": ranked}
        return message | ScriptedRanker.change(message, self.observation)


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(misc, "_seen_logs", set())
    monkeypatch.setattr(misc.logging, "warning", warnings.append)

    def run(model, change=None, task="empathy_sample", **options):
        monkeypatch.setattr(ScriptedRanker, "change", change)
        paths = {"report_filename": tmp_path / "run.json", "world_logs": tmp_path / "run.jsonl"}
        EvalModel.main(task=task, datatype="test", model=model, **paths, **options)
        return load_run(tmp_path / "run.json")

    run.warnings = warnings
    return run


def test_figures_equal_the_libraries_own_on_the_logged_replies(evaluate):
    run = evaluate("empathy/lexical", batchsize=7)
    replies = [logged.reply for logged in run.replies()]
    golds = [logged.references[0] for logged in run.replies()]
    pairs = list(zip(replies, golds, strict=True))
    bleu = [
        sacrebleu.BLEU(lowercase=True, smooth_method="none", max_ngram_order=order)
        .corpus_score(replies, [golds])
        .score
        for order in (1, 2, 3, 4)
    ]
    rouge = RougeScorer(["rougeL"])
    sentence = [sacrebleu.sentence_bleu(r, [g], lowercase=True).score for r, g in pairs]
    assert len(pairs) == 111 and bleu[1] > 0
    assert [run.report[f"corpus_bleu_{order}"] for order in (1, 2, 3, 4)] == pytest.approx(bleu)
    assert run.report["avg_bleu"] == pytest.approx(sum(bleu) / 4)
    assert run.report["sent_bleu"] == pytest.approx(sum(sentence) / 111)
    assert run.report["rouge_l_f"] == pytest.approx(
        100 * sum(rouge.score(g, r)["rougeL"].fmeasure for r, g in pairs) / 111
    )
    assert run.signature["gold_on_offer"] is False


def test_a_perfect_ranker_scores_one_and_dist_counts_over_all_replies(evaluate):
    report = evaluate("scripted_ranker", lambda *_: {}).report
    assert (report["p@1,100"], report["mean_length"]) == (1, 3)
    assert report["dist_1"] == pytest.approx(100 * 3 / 333)
    assert report["dist_2"] == pytest.approx(100 * 2 / 222)


def test_equal_scores_never_favour_gold(evaluate):
    report = evaluate("scripted_ranker", lambda *_: {"sorted_scores": [0.0] * 100}).report
    assert report["p@1,100"] == report["p@10,100"] == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda message, _: {"text_candidates": message["text_candidates"][:10]},
        lambda message, _: {"text_candidates": [*message["text_candidates"][:99], "another"]},
        lambda _, asked: {"text_candidates": None} if asked["turn"] == 6 else {},
    ],
    ids=["top-10", "other-candidates", "some-turns"],
)
def test_p_at_k_needs_exactly_the_teachers_candidates(evaluate, change):
    report = evaluate("scripted_ranker", change).report
    assert not [key for key in report if key.startswith("p@")]
    assert report["unranked_exs"] > 0
    assert any("P@k,100 is left out: the agent" in line for line in evaluate.warnings)


def test_a_reply_from_the_candidates_is_marked(evaluate):
    run = evaluate("random_candidate")
    assert run.signature["gold_on_offer"] is True
    assert run.report["p@1,100"] < 0.05
    assert any("--eval-candidates fixed" in line for line in evaluate.warnings)


def test_a_pool_of_test_replies_is_marked(evaluate, sample_folder):
    run = evaluate("empathy/lexical", pool=f"sample,{sample_folder / 'test.csv'}")
    assert run.signature["gold_on_offer"] is True
    assert run.report["source_sample"] + run.report["source_file"] == pytest.approx(1)


def test_missing_replies_count_as_empty(evaluate):
    run = evaluate("scripted_ranker", lambda _, asked: {"text": None} if asked["turn"] > 2 else {})
    assert run.report["mean_length"] == pytest.approx(3 * 48 / 111)


def test_each_of_several_tasks_keeps_its_figures(evaluate, sample_folder):
    alone = evaluate("empathy/lexical", pool="sample").report
    other = f"empathy_file:file={sample_folder / 'valid.csv'}"
    both = evaluate("empathy/lexical", task=f"empathy_sample,{other}", pool="sample")
    assert both.report["empathy_sample/avg_bleu"] == alone["avg_bleu"]
    assert both.signature["tasks"][other]["examples"] == 104


def test_the_reports_of_workers_add_up_exactly():
    pairs = [("a b c d", "a b c e"), ("a b", "a b c d e f"), ("", "x"), ("a b c x y", "a b c x")]

    def report(own):
        scorer = ReplyScorer(set())
        for reply, gold in own:
            scorer.score([], [gold], {"text": reply})
        return pickle.loads(pickle.dumps(scorer.corpus_metrics()))

    joined = aggregate_unnamed_reports([report(pairs[:1]), report(pairs[1:])])
    assert {key: metric.value() for key, metric in joined.items()} == {
        key: metric.value() for key, metric in report(pairs).items()
    }
