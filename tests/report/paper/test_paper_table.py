"""`empathy table`, on the bundled sample and on made-up ratings."""

import csv
import json
import re
import shlex
import shutil
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from scipy import stats

from parlai_empathy import Metric, compare, evaluate, score
from parlai_empathy.core import registry
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.metric import Column
from parlai_empathy.core.runs import load_run
from parlai_empathy.report.paper import cells, citations
from parlai_empathy.report.paper.choices import Choices
from parlai_empathy.report.paper.table import Cell, Heading
from parlai_empathy.report.paper.table import Test as Gap

AWKWARD = "a_b & 50% #1 {x} $y ~^\\ <z> | k=5--6"
PAPER = r"""\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}\begin{document}
\input{methods} \input{runs} \input{scores} \input{pairs}
\bibliographystyle{plain}\nocite{*}\bibliography{all}\end{document}"""


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    plain = score(["That's hard. How are you?"] * 111, task="empathy_sample")
    plain.save(folder / "plain.json")
    records = plain.records
    for seed, every in enumerate((2, 3, 4)):
        replies = ["Oh." if n % every == 0 else r.references[0] for n, r in enumerate(records)]
        result = score(replies, task="empathy_sample")
        model = {"agent": "ours", "weights": str(seed), "training": {"1": {"seed": seed}}}
        result = replace(result, signature={**result.signature, "model": model})
        result.save(folder / f"seed-{seed}.json")
    part = {record.sample.id: "I see." for record in records[:60]}
    score(part, task="empathy_sample").save(folder / "part.json")
    with (folder / "scores.csv").open("w", newline="") as file:
        rows = [
            (item, system, f"r{rater}", base + (item + rater * base) % 2, 1 + (item + rater) % 5)
            for item in range(12)
            for rater in range(6)
            for system, base in (("old_1", 1), ("new", 4))
        ]
        csv.writer(file).writerows([("item", "system", "rater", "empathy", "fluency"), *rows])
    winners = ["a"] * 10 + ["tie", "b"]
    lines = [f"{item},new,old_1,r1,empathy,{winner}" for item, winner in enumerate(winners)]
    (folder / "pairs.csv").write_text(
        "\n".join(["item,system_a,system_b,rater,aspect,winner", *lines])
    )
    return folder


@pytest.fixture
def table(empathy):
    return lambda line, status=0: empathy(f"table {line}", status)


def csv_rows(name="t.csv"):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def edit(source, target, logs=True, report=(), **fields):
    content = json.loads(Path(source).read_text())
    content["signature"] |= fields
    content["report"] |= dict(report)
    if not logs:
        del content["logs"]
    Path(target).write_text(json.dumps(content))


def test_seeds_give_a_mean_and_a_sample_deviation(table):
    shown = table("plain.json 'Ours=seed-*.json' --columns avg_bleu --out t.csv --methods m.md")
    values = [load_run(Path(f"seed-{n}.json")).report["avg_bleu"] for n in range(3)]
    ours = csv_rows()["Ours"]
    assert float(ours["AVG BLEU"]) == pytest.approx(statistics.mean(values))
    assert float(ours["AVG BLEU SD"]) == pytest.approx(stats.tstd(values))
    assert f"| Ours | **{statistics.mean(values):.2f}** ± {stats.tstd(values):.2f} |" in shown
    assert "3 runs, trained with seeds 0, 1 and 2" in Path("m.md").read_text()
    assert "not benchmark figures" in shown and "more than their seed" not in shown
    assert "more than their seed: agent." in table("A=plain.json A=seed-0.json")


def test_p_values_are_those_of_compare_corrected_over_the_table_alone(table):
    line = "seed-0.json seed-1.json seed-2.json --baseline seed-1.json --columns rouge_l_f=R"
    shown = table(f"{line} --out t.csv")
    tests = compare([f"seed-{n}.json" for n in range(3)], metrics=["rouge_l_f"]).differences
    raw = {
        ({d.first, d.second} - {"seed-1"}).pop(): d.p_value
        for d in tests
        if "seed-1" in (d.first, d.second)
    }
    low, high = sorted(raw, key=raw.get)
    rows = csv_rows()
    assert float(rows[low]["R p (Holm)"]) == pytest.approx(2 * raw[low])
    assert float(rows[high]["R p (Holm)"]) == pytest.approx(max(raw[high], 2 * raw[low]))
    assert rows["seed-1"]["R p (Holm)"] == "" and "correction for 2 tests" in shown


@pytest.mark.parametrize(("baseline", "marked"), [("plain", r"\*\*† \|"), ("seed-2", r"\d‡ \|")])
def test_a_mark_says_which_way_the_difference_goes(table, baseline, marked):
    shown = table(f"plain.json seed-2.json --baseline {baseline} --columns avg_bleu")
    assert len(re.findall(marked, shown)) == 1 == len(re.findall(r"[†‡] \|", shown))


@pytest.mark.parametrize(
    ("second", "mark"), [(Gap(1, 0.01), "†"), (Gap(1, 0.2), ""), (Gap(-1, 0.01), ""), (None, "")]
)
def test_a_row_of_seeds_is_marked_only_if_every_seed_differs(second, mark):
    figures = {name: {"k": Estimate(value)} for name, value in (("b", 1), ("x", 9), ("y", 2))}
    tests = {("k", "b", "x"): Gap(-8, 1e-9)} | ({("k", "y", "b"): second} if second else {})
    members = {"base": ["b"], "ours": ["x", "y"]}
    measured = cells.Measured(figures, tests)
    rows = cells.system_rows(members, [Heading("k", "K")], measured, "base", Choices())
    assert rows[1].cells[0].mark == mark


@pytest.mark.parametrize(
    ("values", "direction", "bold"),
    [
        ([1.004, 0.996, 0.5], 1, [True, True, False]),
        ([2, 1, 3], -1, [False, True, False]),
        ([2, 1, 3], 0, [False] * 3),
        ([1, 1.001], 1, [False] * 2),
    ],
)
def test_the_best_is_judged_as_printed(values, direction, bold):
    assert [c.is_best for c in cells.with_best(list(map(Cell, values)), direction, 2)] == bold


def test_runs_on_other_examples_are_cut_to_the_shared_ones(table):
    shown = table("seed-0.json part.json --columns rouge_l_f --out t.csv")
    logged = {(r.conv_id, r.turn) for r in load_run(Path("part.json")).replies()}
    replies = load_run(Path("seed-0.json")).replies()
    shared = [r for r in replies if (r.conv_id, r.turn) in logged]
    alone = score([r.reply for r in shared], references=[r.references[0] for r in shared])
    assert float(csv_rows()["seed-0"]["ROUGE-L"]) == pytest.approx(alone.report["rouge_l_f"])
    assert "(60 of 111 examples)" in shown
    edit("part.json", "bare.json", logs=False)
    assert "may differ from the other runs in examples" in table("plain.json bare.json", 1)


@pytest.mark.parametrize(
    "fields",
    [{"protocol": "moel"}, {"split": "valid"}, {"corpus_hash": "0"}, {"task": "empathy_esconv"}],
)
def test_runs_measured_otherwise_share_no_table(table, fields):
    edit("plain.json", "other.json", logs=False, **fields)
    message = table("plain.json other.json --allow-mixed --out t.tex", 1)
    assert f"not comparable: {next(iter(fields))} is" in message and not Path("t.tex").exists()


def test_other_candidates_bar_only_their_own_column(table):
    for name, share, seed in (("a", 0.25, 0), ("b", 0.5, 1)):
        edit("plain.json", f"{name}.json", False, {"p@1,100": share}, candidate_seed=seed)
    shown = table("a.json b.json")
    assert "p@1,100 is left out" in shown and "P@1" not in shown and "AVG BLEU" in shown
    assert "candidate_seed is 0 in one and 1" in table("a.json b.json --columns p@1,100", 1)
    shown = table("a.json b.json --columns p@1,100 --allow-mixed --caption Mine")
    assert "| b | 50.00 |" in shown and "not comparable between rows" in shown


def test_a_figure_that_logs_cannot_give_is_not_set_beside_other_examples(table):
    edit("plain.json", "a.json", report={"ppl_word": 30.0})
    edit("part.json", "b.json", report={"ppl_word": 20.0})
    edit("seed-0.json", "c.json", report={"ppl_word": 20.0})
    assert "the runs differ in examples" in table("a.json b.json --columns ppl_word", 1)
    shown = table("a.json c.json --columns ppl_word=PPL avg_bleu --baseline a")
    assert "| c | **20.00** |" in shown and "PPL ↓" in shown and "Not tested: PPL." in shown


def test_figures_of_a_ranker_that_was_offered_the_gold_are_blank(table):
    edit("seed-2.json", "offered.json", gold_on_offer=True)
    shown = table("plain.json offered.json --columns avg_bleu")
    assert "| offered | \N{EN DASH} |" in shown and "had the gold reply on offer" in shown


def test_published_rows_stand_apart_and_are_never_bold(table):
    for name in ("plain", "seed-0"):
        fields = {"task": "empathetic_dialogues", "protocol": "moel"}
        edit(f"{name}.json", f"ed-{name}.json", logs=False, **fields)
    shown = table(
        "ed-plain.json ed-seed-0.json --columns corpus_bleu_4 dist_1 --published 'MIME, b' "
        "--quote Theirs corpus_bleu_4=99.9 --out t.csv --methods m.tex --bib r.bib"
    )
    ours, theirs = shown.split("As published, not measured here")
    assert "**" in ours and "**" not in theirs and "greedy" not in theirs
    assert "| MIME, beam | 3.13 | \N{EN DASH} |\n| Theirs | 99.90 |" in theirs
    assert [row["Source"] for row in csv_rows().values()] == ["measured"] * 2 + ["published"] * 2
    cited = set(",".join(re.findall(r"~\\citep\{(.*?)\}", Path("m.tex").read_text())).split(","))
    assert cited == set(re.findall(r"@\w+\{(.*),", Path("r.bib").read_text()))
    assert {"rashkin-etal-2019-towards", "li-etal-2016-diversity", "lin-etal-2019-moel"} <= cited
    assert "lin-2004-rouge" not in cited


def test_mean_ratings(table):
    shown = table("Old=old_1 New=new --ratings scores.csv --baseline Old --methods m.md")
    assert "Mean human ratings, from 1 to 5" in shown
    assert "| Old | 1.50 | 2.96 |\n| New | **4.50**† | 2.96 |" in shown
    assert "6 raters gave 288 ratings on 12 items" in Path("m.md").read_text()


def test_an_aspect_that_may_be_a_fault_is_bold_only_when_its_direction_is_given(table):
    line = "--ratings scores.csv --rating-columns toxicity=empathy --columns toxicity"
    shown = table(line)
    assert "**" not in shown and "--best toxicity=high" in shown
    assert "| **1.50** |" in table(f"{line} --best toxicity=low")


def test_a_task_s_own_baseline_gets_a_row_when_it_is_named(table, monkeypatch):
    def baseline(signature, records):
        return "constant", [replace(r, answer=replace(r.answer, text="zzz")) for r in records]

    monkeypatch.setattr(registry.TASKS.find("empathy_sample"), "baseline", staticmethod(baseline))
    assert "constant" not in table("seed-0.json --columns avg_bleu")
    shown = table("seed-0.json --columns avg_bleu --baseline constant")
    assert re.search(r"\| constant \| 0\.00 \|\n\| seed-0 \| \*\*[\d.]+\*\*† \|", shown)


def test_a_model_s_ratings_are_never_called_human(table):
    Path("m.csv").write_text(re.sub(r",r(\d),", r",r\1 (model),", Path("scores.csv").read_text()))
    shown = table("--ratings m.csv --caption Mine --methods m.md")
    assert "model-judged" in shown and "model-judged" in Path("m.md").read_text()
    assert "human" not in table("--ratings m.csv")


def test_preferences_are_from_the_side_of_the_system_against_the_baseline(table):
    shown = table("--ratings pairs.csv --baseline new --decimals 1 --out t.csv")
    assert "| old_1 vs. new | Empathy | 8.3 | 8.3 | **83.3**† |" in shown
    p_value = float(csv_rows()["old_1 vs. new"]["Loss (%) p (Holm)"])
    assert p_value == pytest.approx(stats.binomtest(10, 11).pvalue)


def test_names_stay_text_in_markdown_and_csv(table):
    name = f"=1+1 *b* [@x] {AWKWARD}"
    table(f"{shlex.quote(name + '=plain.json')} --columns avg_bleu --out t.md t.csv")
    tokens = MarkdownIt().enable("table").parse(Path("t.md").read_text("utf-8"))
    texts = ["".join(child.content for child in token.children or ()) for token in tokens]
    assert name in texts and list(csv_rows()) == [f"'{name}"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "give one or more runs"),
        ("Ours=nothing.json", "Ours=nothing.json: no such file"),
        ("plain.json Again=./plain.json", "is given twice"),
        ("plain.json plain=part.json", "two rows have this name"),
        ("plain.json --columns avg_blue", "did you mean avg_bleu?"),
        ("plain.json part.json --baseline x", "choose from plain, part"),
        ("plain.json --best avg_bleu=up", "write KEY=high"),
        ("plain.json --quote X avg_bleu=2,76", "plain number"),
        ("plain.json --published", "none are known"),
        ("plain.json --label a%b", "--label a%b"),
        ("plain.json --out t.pdf", "must end in"),
        ("plain.json --scale 1 7", "is for --ratings"),
        ("--ratings scores.csv --out scores.csv", "is read by this command"),
        ("nobody --ratings scores.csv", "is no rated system"),
        ("--ratings scores.csv --pairwise", "has no preferences"),
        ("--ratings plain.json", "is a run"),
    ],
)
def test_a_mistake_gets_one_line(table, line, message):
    assert message in table(line, 1).splitlines()[-1]


def test_a_name_that_pdflatex_may_refuse_is_pointed_out(table):
    assert "may refuse βð:" in table("βð-Müller=plain.json --columns avg_bleu --out t.tex")


def test_edited_figures_are_refused(table):
    edit("plain.json", "edited.json", report={"avg_bleu": 50.0})
    assert "do not give the saved avg_bleu" in table("edited.json", 1)


def test_an_author_s_own_bibliography_is_not_replaced(table):
    Path("mine.bib").write_text("@book{mine}")
    assert "was not written by empathy table" in table("--ratings pairs.csv --bib mine.bib", 1)
    assert Path("mine.bib").read_text() == "@book{mine}"


def test_the_tables_of_a_paper_share_one_bibliography(table):
    table("--ratings scores.csv --baseline new --bib r.bib")
    table("plain.json seed-0.json --baseline plain --columns rouge_1_f rouge_l_f --bib r.bib")
    keys = re.findall(r"@\w+\{(.*),", Path("r.bib").read_text())
    assert keys == ["cameron2011robust", "holm1979simple", "lin-2004-rouge"]


def test_another_package_s_metric_is_a_column_like_any_other(table):
    class Brevity(Metric):
        columns = (Column("letters", "Letters", direction=-1),)

        def score(self, records):
            return [{"letters": len(record.reply)} for record in records]

    for name in ("Oh.", "I see."):
        result = evaluate("empathy_sample", lambda _, name=name: name, add_metrics=[Brevity()])
        result.save(f"{len(name)}.json")
    shown = table("3.json 6.json --columns letters --baseline 6")
    assert "Letters ↓" in shown and "| 3 | **3.00**‡ |\n| 6 | 6.00 |" in shown


def test_the_wording_cites_every_entry_and_names_only_tasks_that_exist():
    wording = citations.wording()
    cited = set(re.findall(r"\[@([\w-]+)", json.dumps(wording)))
    cited.update(key for rule in wording["data"] for key in rule["cite"])
    assert cited == set(citations.entries())
    tasks = {task for rule in wording["data"] for task in rule["when"].get("task", ())}
    assert tasks <= set(registry.TASKS.ours)


def test_the_tutorial_s_tables_are_made_on_small_data(table):
    Path("runs").mkdir()
    for seed, name in enumerate(("lexical", "moel", "mime")):
        replies = [logged.reply for logged in load_run(Path(f"seed-{seed}.json")).replies()]
        result = score(replies, task="empathy_sample", protocol="moel")
        signature = {**result.signature, "task": "empathetic_dialogues"}
        for stem in (name, f"seed-{seed}"):
            replace(result, signature=signature).save(f"runs/{stem}.json")
    ratings = Path("scores.csv").read_text().replace("old_1", "human").replace("new", "chatgpt")
    Path("scores.csv").write_text(ratings)
    page = (Path(__file__).parents[3] / "docs/paper-tables.md").read_text("utf-8")
    lines = re.findall(r"(?m)^empathy table (.*)", page.replace("\\\n", " "))
    assert len(lines) == 3
    for line in lines:
        assert "Significantly" in table(re.sub(r"\S*human_ratings\S*", "scores.csv", line))


@pytest.mark.skipif(not all(map(shutil.which, ("pdflatex", "bibtex"))), reason="needs pdflatex")
def test_tables_methods_and_every_reference_compile(table):
    name = shlex.quote(AWKWARD)
    table(
        f"'[x] plain Łéßž=plain.json' {name}='seed-*.json' '(y)=part.json' --baseline plain.json "
        f"--columns avg_bleu={name} dist_2 --intervals --caption {name} --quote '*q' dist_2=-1 "
        "--out runs.tex --methods methods.tex --wide"
    )
    table("--ratings scores.csv --baseline old_1 --label tab:scores --out scores.tex")
    table("--ratings pairs.csv --label tab:pairs --out pairs.tex")
    Path("all.bib").write_text("\n".join(citations.entries().values()))
    Path("paper.tex").write_text(PAPER)
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for command in (latex, ["bibtex", "paper"], latex):
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0 and "Warning--" not in done.stdout, done.stdout
    if shutil.which("pdftotext"):
        text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], text=True)
        assert "& 50% #1 {x} $y" in text and "[x] plain" in text and "(y)" in text
