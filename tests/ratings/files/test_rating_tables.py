"""Tables of ratings as people save them. Every score here was made up for the test."""

import json

import pytest

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.analysis.tables import analyze
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.stats.estimates import Rating
from parlai_empathy.ratings.study import csv_tables, results
from parlai_empathy.scripts.study import EmpathyStudy

WIDE = "item,system,rater,empathy\n"
WITH_EXCLUDED = "item,system,rater,empathy,excluded\n"
QUALTRICS = "ResponseId,Finished,item,system,rater,empathy\n"
LABELS = 'Response ID,Finished,item,system,rater,"How caring,\nin a word, is the reply?"\n'
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in range(6)) + "\n"
RESPONSES = "R_a,1,c1,x,r1,4\nR_b,1,c1,x,r2,5\nR_c,1,c2,x,r1,2\nR_d,1,c2,x,r2,3\n"


@pytest.fixture
def read(tmp_path):
    def of(text, name="ratings.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_ratings(tmp_path / name, **options)

    return of


def wide(scores):
    return WIDE + "".join(f'c{n // 2},x,r{n % 2},"{score}"\n' for n, score in enumerate(scores))


def means(rating_set):
    [table] = [table for table in analyze(rating_set) if table.title == "Mean ratings"]
    return {row[0]: dict(zip(table.columns, row, strict=True)) for row in table.rows}


@pytest.mark.parametrize(
    "second_file",
    [
        "item,system,rater,fluency,empathy\nc1,x,bob,5,1\n",
        "\ufeffItem,System,Rater,Fluency,Empathy\r\nc1,x,bob,5,1\r\n",
        '\n"fluency","rater","empathy","system","item"\n5,bob,1,x,c1\n',
    ],
)
def test_a_joined_file_is_read_by_its_own_header(read, second_file):
    figures = means(read("item,system,rater,empathy,fluency\nc1,x,ann,1,5\n" + second_file))
    assert [(row["ratings"], row["mean"]) for row in figures.values()] == [(2, 1), (2, 5)]


@pytest.mark.parametrize(
    "header",
    [
        "item,system,rater,fluency,relevance,excluded",
        "item_id,system,rater,fluency,empathy,excluded",
    ],
)
def test_a_joined_file_with_other_columns_is_refused(read, header):
    with pytest.raises(EmpathyError, match="line 3: a second header"):
        read(f"item,system,rater,empathy,fluency,excluded\nc1,x,a,1,5,\n{header}\nc1,x,b,5,1,\n")


@pytest.mark.parametrize("kind", ["item", "system", "rater"])
@pytest.mark.parametrize(
    "spellings",
    [
        ("ann", "Ann"),
        ("ann lee", "ann  lee"),
        ("ann lee", "ann\N{NO-BREAK SPACE}lee"),
        ("r1", "R 1"),
        ("ann", "ann\N{ZERO WIDTH SPACE}"),
        ("007", "7"),
    ],
)
def test_a_name_spelt_two_ways_is_refused(read, kind, spellings):
    rows = [
        {"item": f"c{n}", "system": "x", "rater": f"p{n}", kind: name}
        for n, name in enumerate(spellings)
    ]
    with pytest.raises(EmpathyError, match=f"line 3: the {kind} .* is also spelt"):
        read(WIDE + "".join(f"{','.join(row.values())},3\n" for row in rows))


@pytest.mark.parametrize(
    ("spellings", "raters"),
    [
        (("ann", " ann "), 1),
        (("Zo\u00eb", "Zoe\u0308"), 1),
        (("12", "12.0"), 1),
        (("1 12", "11 2"), 2),
        (("Zo\u00eb", "Zoe"), 2),
    ],
)
def test_names_that_are_plainly_one_or_plainly_two(read, spellings, raters):
    rows = "".join(f"c{n},x,{name},3\n" for n, name in enumerate(spellings))
    assert len({rating.rater for rating in read(WIDE + rows).ratings}) == raters


def test_a_study_warns_of_a_rater_spelt_two_ways(make_site):
    site = make_site()
    for name in ("ann", "Ann"):
        site.rater(name).finish()
    overview = analyze(results.rating_set(site.study))[0]
    assert "are counted as different raters, but may be one person" in overview.note
    assert "'Ann'" not in overview.note  # An analysis names raters by their pseudonyms alone.


@pytest.mark.parametrize(
    "cell", ["N", "n", "No", "NO.", "F", "FALSE", "0", "0.0", "FALSCH", "keep", "", "NA", "-"]
)
def test_a_row_that_is_not_excluded_counts(read, cell):
    rating_set = read(WITH_EXCLUDED + f"c1,x,a,3,{cell}\nc2,x,a,1,Y\n")
    assert rating_set.ratings == [Rating("c1", "x", "a", "empathy", 3)]


@pytest.mark.parametrize(
    "cell", ["Y", "yes", "T", "TRUE", "1", "1.0", "x", "WAHR", "bot", "no consent", "yes: odd"]
)
def test_an_excluded_row_is_left_out_and_listed(read, cell):
    rating_set = read(WITH_EXCLUDED + f"c1,x,a,3,N\nc2,x,b,1,{cell}\n")
    assert [rating.score for rating in rating_set.ratings] == [3]
    assert [(e.rater, e.reason, e.answers) for e in rating_set.exclusions] == [("b", cell, 1)]


@pytest.mark.parametrize("cell", ["?", "maybe", "2", "noo", "not sure", "no - it is fine"])
def test_an_excluded_cell_that_says_neither_is_refused(read, cell):
    with pytest.raises(EmpathyError, match="line 3: excluded is .* neither yes nor no"):
        read(WITH_EXCLUDED + f"c1,x,a,3,N\nc2,x,b,1,{cell}\n")


def test_a_studys_own_reasons_survive_its_export(make_site, tmp_path):
    site = make_site()
    site.rater("careful").finish()
    site.rater("hasty").finish(seconds=0.1)
    site.rater("careless").finish(answer="1")
    csv_tables.export_tables(site.study, tmp_path)
    stored, exported = results.rating_set(site.study), read_ratings(tmp_path / "ratings.csv")
    assert len(stored.exclusions) == 2
    assert (exported.ratings, exported.exclusions) == (stored.ratings, stored.exclusions)


def test_a_slider_is_known_by_its_scores_and_that_is_said(read):
    rating_set = read(wide([80, 70, 55, 35]))
    row = means(rating_set)["empathy"]
    assert (row["mean"], round(row["SE"], 3), row["95% high"]) == (60, 9.789, 100)
    assert "taken to be 0 to 100 for empathy" in analyze(rating_set)[0].note


def test_a_slider_does_not_widen_another_aspects_scale(read):
    rows = "c1,x,80,5\nc2,x,70,4\nc3,x,55,{}\n"
    assert read("item,system,empathy,fluency\n" + rows.format(3)).scales["fluency"] == (1, 5)
    with pytest.raises(EmpathyError, match="line 4, fluency: '33' is not a score from 1 to 5"):
        read("item,system,empathy,fluency\n" + rows.format(33))


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        ([3, 4, 99, 99, 99], "'99' is not a score from 1 to 5"),
        ([3, 4, 5, 2, 33, 44, 55], "'33' is not a score from 1 to 5"),
        ([80, 70, 55, -99], "'-99' is not a score from 0 to 100"),
        ([6, 7, 2], "--scale 1 7"),
        ([6, 9, 2], "--scale 0 10"),
        ([0.25, 0.5], "--scale 0 1,"),
        (["4 - Agree"], "write a plain number"),
    ],
)
def test_a_score_off_the_scale_is_refused_with_advice_that_fits(read, scores, cause):
    with pytest.raises(EmpathyError, match=cause):
        read(wide(scores))


def test_a_stated_scale_is_never_widened(read):
    with pytest.raises(EmpathyError, match="'80' is not a score from 1 to 5"):
        read(wide([80, 70, 55, 35]), scale=(1, 5))


@pytest.mark.parametrize(
    ("scores", "scale", "mean"),
    [
        (["3.6666666667", "4.3333333333"], None, 4),
        (["3,667", "4,333"], None, 4),
        ([".25", "0.75"], (0, 1), 0.5),
        (["\N{MINUS SIGN}50", "20.5"], (-50, 50), -14.75),
        (["0", "1000"], (0, 1000), 500),
    ],
)
def test_means_and_other_scales_are_ordinary(read, scores, scale, mean):
    assert means(read(wide(scores), scale=scale))["empathy"]["mean"] == pytest.approx(mean)


def test_a_comma_that_could_mark_thousands_is_refused(read):
    with pytest.raises(EmpathyError, match="'3,667' is not a score"):
        read(wide(["3,667"]), scale=(0, 10_000))


@pytest.mark.parametrize(
    "text",
    [
        QUALTRICS + LABELS + IMPORT_IDS + RESPONSES,
        QUALTRICS + LABELS + RESPONSES,
        QUALTRICS + IMPORT_IDS + RESPONSES,
        QUALTRICS + RESPONSES,
        "V1,V10,item,system,rater,empathy\nResponseID,Finished,a,b,c,How caring?\n" + RESPONSES,
        "".join(QUALTRICS + LABELS + IMPORT_IDS + row for row in RESPONSES.splitlines(True)),
    ],
)
def test_qualtrics_header_rows_are_no_ratings(read, text):
    row = means(read(text))["empathy"]
    assert (row["ratings"], row["mean"]) == (4, 3.5)


@pytest.mark.parametrize(
    ("status", "finished", "reason"),
    [
        ("1", "1", "preview"),
        ("Survey Preview", "True", "preview"),
        ("Spam", "True", "spam"),
        ("IP Address", "False", "unfinished"),
    ],
)
def test_qualtrics_responses_that_do_not_count_are_listed(read, status, finished, reason):
    rows = f"0,R_a,1,c1,x,r1,4\n{status},R_b,{finished},c1,x,r2,1\n"
    rating_set = read("Status," + QUALTRICS + rows)
    assert [rating.score for rating in rating_set.ratings] == [4]
    assert rating_set.notes[0] == f"Rows left out: 1 (Qualtrics: {reason} response)."


def test_columns_that_were_guessed_are_said(read):
    rating_set = read("Conv ID,Model,WorkerId,Criterion,Rating\nc1,x,ann,warmth,4\n")
    assert rating_set.ratings == [Rating("c1", "x", "ann", "warmth", 4)]
    assert analyze(rating_set)[0].note.startswith(
        "Columns read: item=conv_id, system=model, rater=workerid, aspect=criterion, score=rating."
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ratings.csv", "Chat,Bot,PID,Q1,Q2\nc1,x,ann,4,1\n"),
        ("ratings.jsonl", json.dumps({"Chat": "c1", "Bot": "x", "PID": "ann", "Q1": 4, "Q2": 1})),
    ],
)
def test_the_user_can_name_the_columns(read, name, text):
    columns = {"item": "Chat", "system": "Bot", "rater": "PID", "warmth": "Q1"}
    rating_set = read(text, name, columns=columns)
    assert rating_set.ratings == [Rating("c1", "x", "ann", "warmth", 4)]
    assert rating_set.notes == ["These columns were not read: q2."]


@pytest.mark.parametrize(
    ("text", "columns", "cause"),
    [
        ("conv_id,item_id,system,score\n1,1,x,3\n1,2,x,3", {}, "in item_id or in conv_id"),
        ("item,system,score,empathy\n1,x,3,4", {}, "in score or in empathy"),
        ("chat,system,score\n1,x,3", {}, "--columns item=COLUMN"),
        ("item,bot,score\n1,x,3", {}, "--columns system=COLUMN"),
        (WIDE + "1,x,r,3", {"rater": "who"}, "no column who among item, system"),
        (WIDE + "1,x,r,3", {"item": "rater", "rater": "rater"}, "named for item and for rater"),
    ],
)
def test_columns_that_read_two_ways_or_none_are_refused(read, text, columns, cause):
    with pytest.raises(EmpathyError, match=cause):
        read(text, columns=columns)


def test_a_winner_may_be_named_by_its_column(read):
    rating_set = read("item,model_a,model_b,winner\n1,x,y,model_b\n2,x,y,model_a\n")
    assert [preference.outcome for preference in rating_set.preferences] == [-1, 1]


def test_two_replies_under_one_item_are_refused(read):
    text = "item,system,rater,empathy,reply\nc1,x,a,5,So sorry.\nc1,x,b,1,Good for you!\n"
    with pytest.raises(EmpathyError, match="line 3: the item c1 of x has another reply"):
        read(text)
    assert len(read(text, columns={"reply": ""}).ratings) == 2


@pytest.mark.parametrize(
    "row",
    [
        *(f"{item},x,r0,3" for item in ("Average", "MEAN:", "Grand Total", "SD", "Std. Dev.")),
        *("x Average,x,r0,3", "Mean (x),x,,3", "Total,,,9", "c0,x,Mean,4.5"),
    ],
)
def test_a_summary_row_is_refused_by_its_line(read, row):
    with pytest.raises(EmpathyError, match=r"line 4: the \w+ '.*' marks a summary row"):
        read(wide([4, 5]) + row)


@pytest.mark.parametrize(
    "rows",
    [
        "mean_1,x,Max,4\nPeople are mean,x,SD,5\n",
        "c1,average,r1,4\nc2,average,r1,5\n",
        "c1,x,mean,4\nc2,x,mean,5\n",
    ],
)
def test_names_that_resemble_a_summary_are_read(read, rows):
    assert [rating.score for rating in read(WIDE + rows).ratings] == [4, 5]


@pytest.mark.parametrize(
    ("second_file", "cause"),
    [
        ("item;system;rater;empathy\nc1;x;bob;3,5\n", "a second header, with ';' between"),
        ('"item";"system";"rater";"empathy"\n"c1";"x";"bob";3\n', "a second header, with ';'"),
        (f'\ufeff"Ratings, Bob"\n\n{WIDE}c1,x,bob,3\n', "'\"Ratings, Bob\"' is no row.*title"),
        (f"Bob's ratings,,,\n{WIDE}c1,x,bob,3\n", "no system, only .*title"),
    ],
)
def test_a_bad_join_is_refused_for_its_real_cause(read, second_file, cause):
    with pytest.raises(EmpathyError, match=f"line 4: {cause}"):
        read(wide([4, 5]) + second_file)


def test_a_second_header_that_shares_only_half_the_columns_is_named(read):
    first = "item,system,rater,empathy,relevance,fluency\nc1,x,ann,4,4,4\n"
    with pytest.raises(EmpathyError, match="line 3: a second header, with other columns"):
        read(first + "Date,item,system,rater,Q1,Q2,Q3\nMay,c1,x,bob,3,3,3\n")


def test_several_tables_give_the_figures_of_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ann.csv").write_text(f"Ann's ratings\n{WIDE}c1,x,ann,4\nc2,x,ann,5\n")
    (tmp_path / "bob.csv").write_text("Empathy;Model;Item;Rater\n1;x;c1;bob\n2;x;c2;bob\n")
    (tmp_path / "all.csv").write_text(f"{WIDE}c1,x,ann,4\nc2,x,ann,5\nc1,x,bob,1\nc2,x,bob,2\n")
    EmpathyStudy.main("analyze", "ann.csv", "bob.csv", "-rf", "two.json")
    EmpathyStudy.main("analyze", "all.csv", "-rf", "one.json")
    two, one = (load_run(tmp_path / name) for name in ("two.json", "one.json"))
    assert two.report == one.report == {"x/empathy": 3}
    assert two.signature["ratings_hash"] == one.signature["ratings_hash"]
    for arguments, message in (
        ("analyze bob.csv all.csv", "all.csv, line 4: bob already .* line 2 of bob.csv"),
        ("analyze ann.csv ./ann.csv", "is given twice"),
        ("analyze ann.csv bob.csv -rf bob.csv", "is read by this command"),
        ("export study bob.csv", "export takes one study"),
    ):
        with pytest.raises(EmpathyError, match=message):
            EmpathyStudy.main(*arguments.split())
