import pytest

from parlai_empathy.corpora.labelled import LABEL_SETS, LabelledText
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.templates import Shot, Templates
from parlai_empathy.tasks.questions import label_shots


@pytest.mark.parametrize("name", LABEL_SETS)
def test_each_label_is_offered_and_can_be_defined(name):
    labels = LABEL_SETS[name].labels
    plain, defined = (
        next(Templates().prompt(name, ["A: {{ hi }}"], labels=labels, definitions=on)())
        for on in (False, True)
    )
    assert ", ".join(labels) in plain and "A: {{ hi }}" in plain
    assert all(f"\n{label}: " in defined and f"\n{label}: " not in plain for label in labels)


def test_old_turns_go_first_then_a_long_text_then_examples(tmp_path):
    (tmp_path / "reply.txt").write_text(
        "{{ lines | map('length') | join(',') }} {{ shots | length }}"
    )
    prompt = Templates(tmp_path).prompt("reply", ["a", "bb", "c" * 900], [Shot(("x",), "y")])
    assert list(prompt())[:6] == ["1,2,900 1", "2,900 1", "900 1", "600 1", "600 0", "400 0"]


def test_the_hash_follows_the_files_that_were_used(tmp_path):
    def hash_of(folder):
        templates = Templates(folder)
        templates.render("meld", {"lines": [], "shots": [], "labels": [], "definitions": False})
        return templates.hash

    (tmp_path / "reply.txt").write_text("Unused.")
    assert hash_of(tmp_path) == hash_of(None)
    (tmp_path / "label.txt").write_text("The frame that meld.txt extends.")
    assert hash_of(tmp_path) != hash_of(None)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("replies.txt", "", "replies.txt: --llm-prompts needs"),
        ("reply.txt", "\n{% if %}", "reply.txt, line 2"),
        ("reply.txt", "{{ emotion }}", "reply.txt.*'emotion' is undefined"),
    ],
)
def test_a_bad_template_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(EmpathyError, match=message):
        Templates(tmp_path).render("reply", {})


def test_shots_follow_the_seed_and_nest():
    examples = [LabelledText(f"old\nnew {n}", "joy") for n in range(50)]
    three = label_shots(examples, 3, 0, 1)
    assert three[:1] == label_shots(examples, 1, 0, 1) != label_shots(examples, 1, 1, 1)
    assert all(len(shot.lines) == 1 for shot in three) and len(set(three)) == 3
    with pytest.raises(EmpathyError, match="only 50"):
        label_shots(examples, 51, 0, 1)
