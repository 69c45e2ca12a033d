import pytest

from parlai_empathy.core.runs import save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.report import write_report


@pytest.mark.parametrize(
    ("fields", "row"),
    [
        ({"task": "empathy_erc", "corpus": "meld"}, "ChatGPT, 1-shot (published) | 58.63 |"),
        ({"task": "empathy_erc", "corpus": "dailydialog"}, "supervised (published) | 60.34 |"),
        ({"task": "empathy_cause", "corpus": "cause"}, "(published) | 80.24 | 90.48 | 70.00 |"),
        ({"task": "empathy_acts", "corpus": "acts"}, "3-shot (published) | 73.00 | 71.00 |"),
        ({"task": "empathy_situations", "corpus": "situations", "ed_cut": True}, "| 45.00 |"),
        ({"task": "empathy_strategies", "corpus": "strategies"}, "MISC (published) | 31.67 |"),
        ({"task": "empathy_esconv", "kind": None}, "MultiESC (published) | 42.01 |  |  | 21.65"),
    ],
)
def test_published_rows_stand_beside_runs_on_the_test_split_only(tmp_path, fields, row):
    for split in ("test", "valid"):
        signature = make_signature({"kind": "labels", **fields, "split": split}, {})
        save_run(tmp_path / "run.json", {"accuracy": 0.5}, signature, {})
        write_report([tmp_path / "run.json"], tmp_path / "report.md")
        assert (row in (tmp_path / "report.md").read_text()) == (split == "test")
