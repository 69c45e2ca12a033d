from parlai_empathy import score
from parlai_empathy.report.groups import groups_of
from parlai_empathy.report.viewer import viewer_data
from parlai_empathy.scoring.comparing.named_runs import named_runs


def test_examples_are_in_the_order_of_their_numbers():
    ids = [str(number) for number in range(12)]
    references = [{"conv_id": name, "turn": 1, "reference": f"Gold {name}."} for name in ids]
    result = score([f"Reply {name}." for name in ids], references=references)
    [group] = groups_of(named_runs([result]))
    rows = viewer_data(group.entries)["rows"]
    assert [row["id"] for row in rows] == [f"{name}#1" for name in ids]
