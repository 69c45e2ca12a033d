"""An overall figure is of all tasks, or absent."""

import json
from itertools import permutations

import pytest
import sacrebleu
from parlai.core.metrics import AverageMetric, LegacyMetric, SumMetric, dict_report
from parlai.scripts import train_model
from parlai.scripts.eval_model import EvalModel
from sklearn.metrics import f1_score

from parlai_empathy import compare, evaluate
from parlai_empathy.core.runs import read_world_logs
from parlai_empathy.core.samples import Answer, Prompt, Record, Sample
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.bleu import Bleu
from parlai_empathy.metrics.length import Length
from parlai_empathy.metrics.rouge import Rouge
from parlai_empathy.plugin.multitask import aggregate_tasks
from parlai_empathy.report import write_report
from parlai_empathy.teachers.figures import FigureMetric, LazyFigures, Ledger
from parlai_empathy.teachers.label_metrics import LabelScorer

LEXICAL = {"model": "empathy/lexical", "pool": "sample", "datatype": "test", "batchsize": 16}


@pytest.fixture
def small(tmp_path):
    """A task with too few replies for 100 candidates, and so without P@k."""
    chat = [{"role": "user", "content": "My cat is ill."}, {"role": "assistant", "content": "Oh."}]
    (tmp_path / "small.jsonl").write_text(json.dumps({"messages": chat}))
    return f"empathy_file:file={tmp_path / 'small.jsonl'}"


def overall(report):
    return {key: value for key, value in dict_report(report).items() if "/" not in key}


@pytest.mark.parametrize("micro", [False, True])
def test_one_tasks_precision_does_not_pass_for_that_of_all(small, micro):
    first, second = (
        EvalModel.main(task=",".join(tasks), aggregate_micro=micro, **LEXICAL)
        for tasks in permutations(["empathy_sample", small])
    )
    assert "empathy_sample/p@1,100" in first and "p@1,100" not in first
    assert (first["exs"], first["unranked_exs"], first[f"{small}/unranked_exs"]) == (112, 1, 1)
    assert overall(first) == pytest.approx(overall(second))


def test_macro_is_the_mean_of_tasks_and_micro_pools_their_examples(
    tmp_path, sample_folder, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    tasks = ["empathy_sample", "empathy_file"]
    options = {"task": ",".join(tasks), "file": str(sample_folder / "train.csv"), **LEXICAL}
    macro = dict_report(EvalModel.main(**options))
    for key in ("p@1,100", "avg_bleu", "dist_2", "f1"):
        assert macro[key] == pytest.approx(sum(macro[f"{task}/{key}"] for task in tasks) / 2)
    micro = dict_report(EvalModel.main(**options, aggregate_micro=True, world_logs="logs.jsonl"))
    logged = [e for task in tasks for e in read_world_logs(tmp_path / f"logs_{task}.jsonl")]
    replies, references = [e.reply for e in logged], [e.references[0] for e in logged]
    bleu = sacrebleu.corpus_bleu(replies, [references], smooth_method="none", lowercase=True)
    assert micro["corpus_bleu_4"] == pytest.approx(bleu.score)
    assert micro["p@1,100"] == pytest.approx(sum(e.metrics["p@1,100"] for e in logged) / 370)


def labelled(labels, pairs):
    scorer = LabelScorer(labels)
    for gold, answer in pairs:
        scorer.add(gold, answer)
    metrics = scorer.metrics(["f1_macro"])
    return {"exs": SumMetric(len(pairs)), **metrics, **metrics["f1_macro"].confusions()}


def test_f1_is_pooled_over_one_label_set_only():
    one, two = [("joy", "joy"), ("joy", "fear")], [("fear", "fear"), ("fear", "joy")] * 2
    reports = {"a": labelled(["joy", "fear"], one), "b": labelled(["fear", "joy"], two)}
    pooled = 100 * f1_score(*zip(*one, *two, strict=True), average="macro")
    assert overall(aggregate_tasks(reports, True)) == {"exs": 6, "f1_macro": pytest.approx(pooled)}
    reports["c"] = labelled(["yes", "no"], [("yes", "yes")])
    assert overall(aggregate_tasks(reports, True)) == {"exs": 7}
    assert "f1_macro" in aggregate_tasks(reports) and "a/confused_joy_as_fear" in aggregate_tasks(
        reports
    )


def replied(language=None):
    ledger = Ledger([Bleu(language=language), Rouge(language=language)])
    ledger.add(Record(Sample(Prompt(()), ["Poor thing."], "a"), Answer("Poor thing.")))
    return ledger.report()


@pytest.mark.parametrize("micro", [False, True])
def test_figures_that_only_share_a_name_have_no_overall_value(micro):
    other = LazyFigures(Length(), [])
    robot = {"rouge_l_f": AverageMetric(20), "corpus_bleu_4": FigureMetric("corpus_bleu_4", other)}
    for reports in (
        {"reply": replied(), "robot": robot},
        {"a:language=de": replied("de"), "b:language=fr": replied("fr")},
        {"a": {"calls": LegacyMetric(1)}, "b": {"calls": LegacyMetric(2)}},
    ):
        keys = {f"{task}/{key}" for task, report in reports.items() for key in report}
        assert aggregate_tasks(reports, micro).keys() == keys


def test_a_report_gives_two_settings_of_one_task_a_row_each(tmp_path):
    tasks = "empathy_sample:subset=20,empathy_sample:subset=50"
    report = EvalModel.main(task=tasks, report_filename=tmp_path / "run.json", **LEXICAL)
    write_report([tmp_path / "run.json"], tmp_path / "tables.csv")
    for task in tasks.split(","):
        assert f"run ({task}),{report[f'{task}/exs']}," in (tmp_path / "tables.csv").read_text()


def test_several_tasks_keep_their_intervals_and_are_not_compared(tmp_path, small):
    path = tmp_path / "run.json"
    EvalModel.main(task=f"empathy_sample,{small}", report_filename=path, **LEXICAL)
    alone = evaluate("empathy_sample", "empathy/lexical").figures["avg_bleu"]
    write_report([path], tmp_path / "tables.md")
    assert f"[{alone.low:.2f}, {alone.high:.2f}]" in (tmp_path / "tables.md").read_text()
    with pytest.raises(EmpathyError, match="holds several tasks"):
        compare([path, path])


@pytest.fixture
def train(tmp_path):
    def run(evaltask, **options):
        return train_model.TrainModel.main(
            task="empathy_sample",
            evaltask=evaltask,
            model_file=str(tmp_path / "model"),
            max_train_steps=2,
            validation_every_n_steps=1,
            **options,
        )[0]

    return run


@pytest.mark.parametrize("batchsize", [1, 8])
def test_validation_counts_each_of_two_files(train, tiny_encoder, small, sample_folder, batchsize):
    large = f"empathy_file:file={sample_folder / 'test.csv'}"
    options = {"model": "empathy/retriever", "encoder": tiny_encoder, "batchsize": 8}
    valid = train(f"{large},{small}", eval_batchsize=batchsize, **options)
    assert (valid["exs"], valid[f"{large}/exs"]) == (112, 111)
    assert f"{large}/p@1,100" in valid and "p@1,100" not in valid


def test_a_stock_agent_is_told_which_task_has_the_validation_metric(train, small):
    with pytest.raises(EmpathyError, match="-vmt p@1,100: .* give empathy_sample/p@1,100"):
        train(f"empathy_sample,{small}", model="random_candidate", validation_metric="p@1,100")


OWN_METRIC = """
from parlai_empathy import Column, Metric
class Brief(Metric):
    columns = (Column("brief", "Brief"),)
    def score(self, records):
        return [{"brief": len(record.reply) < 20} for record in records]
"""


def test_a_metric_of_replies_is_never_taken_on_replies_that_were_not_written(
    train, tiny_encoder, tmp_path
):
    (path := tmp_path / "brief.py").write_text(OWN_METRIC)
    options = {"model": "empathy/retriever", "encoder": tiny_encoder, "batchsize": 8}
    with pytest.raises(EmpathyError, match="-vmt brief: not reported; try .*p@1,100"):
        train("empathy_sample", add_metrics=str(path), validation_metric="brief", **options)


def test_a_model_of_ones_own_is_refused_before_training(train, tmp_path):
    (path := tmp_path / "own.py").write_text("import parlai_empathy as e\nclass Own(e.Model): ...")
    with pytest.raises(EmpathyError, match="can be evaluated, but not trained"):
        train("empathy_sample", model=str(path))
