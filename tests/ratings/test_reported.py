"""The report finds who leads in what a study and a judge really save. Scripts give the answers."""

import pytest

from parlai_empathy.cli import report
from parlai_empathy.cli.program import main
from parlai_empathy.errors import EmpathyError


def reported(source, tmp_path):
    report.run({"runs": [str(source)], "out": str(tmp_path / "report.md")})
    return (tmp_path / "report.md").read_text().replace("\\", "")


def test_a_study_is_analysed_once_it_has_ratings(make_site, tmp_path):
    site = make_site()
    with pytest.raises(EmpathyError, match="has no ratings that count"):
        reported(tmp_path / "study0", tmp_path)
    for name in "abcd":
        site.rater(name).finish()
    text = reported(tmp_path / "study0", tmp_path)
    assert "### study0 (ratings): Who leads" in text
    assert "| empathy; highest rating | gold | 5.00 | secret_warm | 4.00 | 1.00" in text
    assert "Fewer than the protocol's 100 ratings" in text.split("Who leads")[1]


@pytest.mark.parametrize(
    ("flags", "row"),
    [
        ((), "highest rating | warm | 5.00 | cold | 2.00 | 3.00"),
        (("--pairwise",), "% of choices | warm | 100.00 | cold | 0.00 | 100.00"),
    ],
)
def test_a_judge_s_run_and_its_ratings_give_one_leader(make_run, llm_server, tmp_path, flags, row):
    def answer(prompt):
        if flags:
            return "first" if "first reply: Kindly" in prompt else "second"
        return "5" if "reply: Kindly" in prompt else "2"

    llm_server.script = answer
    runs = [make_run("cold", "Coldly").path, make_run("warm", "Kindly").path]
    served = ["--llm", "m", "--llm-url", llm_server.url, "-rf", tmp_path / "judged.json"]
    main(list(map(str, ["judge", "--runs", *runs, "--items", 8, *flags, *served])))
    for name in ("judged.json", "judged.ratings.jsonl"):
        leads = reported(tmp_path / name, tmp_path).split("Who leads")[1]
        assert f"| empathy (model-judged); {row}" in leads
        assert "no test allows for its errors" in leads
