"""`empathy report`, given ratings in place of a run."""

import json

import pytest

from parlai_empathy.cli import report
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.analysis.tables import analyze, save_analysis
from parlai_empathy.ratings.sources import Reading, read_sources

SCORES = [
    {
        "item": n,
        "rater": f"r{n % 6}",
        "system": system,
        "empathy": mean + n % 2,
        "fluency": 1 + (n + mean) % 5,
    }
    for n in range(30)
    for system, mean in (("cold", 1 + n % 3 // 2), ("warm", 4))
]


def table(path, rows):
    lines = [rows[0], *(row.values() for row in rows)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def written(out, *paths):
    report.run({"runs": list(map(str, paths)), "out": str(out)})
    return out.read_text()


def test_a_table_gives_the_report_of_its_saved_analysis(tmp_path):
    source = table(tmp_path / "pilot.csv", SCORES)
    ratings = read_sources([source], Reading())
    save_analysis(tmp_path / "pilot.json", ratings, analyze(ratings))
    text = written(tmp_path / "out.md", source)
    assert text == written(tmp_path / "saved.md", tmp_path / "pilot.json")
    assert "| empathy; highest rating | warm | 4.50 | cold | 1.83 | 2.67 [" in text
    assert "warm is rated highest on empathy: significantly above cold." in text
    assert "No system is significantly highest on fluency: " in text


def test_preferences_in_a_json_list_stand_beside_a_run_of_the_same_name(tmp_path, runs):
    pair = {"system_a": "cold", "system_b": "warm", "aspect": "empathy"}
    rows = [pair | {"item": n, "rater": n % 5, "winner": "ab"[n > 1]} for n in range(20)]
    (tmp_path / "bare.json").write_text(json.dumps(rows))
    text = written(tmp_path / "out.md", runs["bare"], tmp_path / "bare.json")
    assert "| bare | 111 |" in text and "bare (ratings): Pairwise comparisons" in text
    assert "| empathy; % of choices | warm | 90.00 | cold | 10.00 | 80.00 [" in text


def test_the_ratings_are_never_written_over(tmp_path):
    source = table(tmp_path / "pilot.csv", SCORES)
    before = source.read_text()
    with pytest.raises(EmpathyError, match="is read by this command"):
        written(source, source)
    assert source.read_text() == before


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "item,system,empathy\n1,x,high\n", "line 2.*'high'.*read as ratings"),
        ("a.json", '{"report": {}}', 'not a run: it needs "report" and "signature"'),
        ("a.json", '{"report": {', "^(?!.*read as ratings).*JSON"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": "Hi"}]}', "holds chats"),
    ],
)
def test_what_is_neither_gets_its_own_cause(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(EmpathyError, match=message):
        written(tmp_path / "out.md", tmp_path / name)
    assert not (tmp_path / "out.md").exists()
