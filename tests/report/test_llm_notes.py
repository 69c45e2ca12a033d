"""What went wrong with a run's LLM is said beside its figures."""

import pytest

from parlai_empathy.core.runs import Table, load_run, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.report import write_report
from parlai_empathy.scoring import compare

TROUBLE = {"llm_refused": 0.25, "llm_shortened": 0.0, "llm_cut_off": 0.0001, "llm_unparsed": 0.5}


@pytest.fixture
def troubled(runs, tmp_path):
    run = load_run(runs["plain"])
    save_run(tmp_path / "troubled.json", {**run.report, **TROUBLE}, run.signature, {}, run.logs)
    return tmp_path / "troubled.json"


def test_a_comparison_gives_each_share_above_zero(runs, troubled):
    assert [note for note in compare([runs["plain"], troubled]).notes if "llm_" in note] == [
        "troubled: 25.0% of prompts were refused (llm_refused), under 0.1% of answers were cut "
        "off (llm_cut_off), 50.0% of answers could not be read (llm_unparsed)."
    ]


def test_a_report_gives_them_for_a_system_and_for_a_judge(runs, troubled, tmp_path):
    signature = make_signature({"task": "empathy_judge"}, {})
    tables = [Table("Ratings", ["Mean"], [[4.0]])]
    save_run(tmp_path / "judged.json", TROUBLE, signature, {}, tables=tables)
    write_report([runs["plain"], troubled, tmp_path / "judged.json"], tmp_path / "tables.csv")
    text = (tmp_path / "tables.csv").read_text()
    counts = [text.count(f"{name}: 25.0% of prompts") for name in ("plain", "troubled", "judged")]
    assert counts == [0, 2, 1]  # Under the leaderboard, and under who leads.
