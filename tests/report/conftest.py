import json

import pytest

from parlai_empathy.core.runs import Table, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.scoring import score

AWKWARD = (
    "</script><script>document.title = 'ran'</script>",
    "=SUM(A1)",
    "a | b",
    "50% & $_",
    "<img src=x onerror=\"document.title = 'ran'\">",
)


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """One run of each kind that a report must take, by name."""
    folder = tmp_path_factory.mktemp("runs")
    for name, texts in (("$odd_$ <b>", AWKWARD), ("plain", ["That's hard. How are you?"])):
        scores = score([texts[n % len(texts)] for n in range(111)], task="empathy_sample")
        scores.save(folder / f"{name}.json")
    fields = {key: value for key, value in scores.signature.items() if key != "model"}

    def save(name, report, fields, model=None, **options):
        save_run(
            folder / f"{name}.json", report, make_signature(fields, model or {}), {}, **options
        )

    bare = {"p@1,100": 0.25, "avg_bleu": 3.0, "ppl": 31.5, "ppl_word": 80.25}
    save("bare", bare, fields | {"seconds": 12.5}, {"parameters": 22_000_000})
    save("offered", {"p@1,100": 0.5, "avg_bleu": 55.55}, fields | {"gold_on_offer": True})
    save("ed", bare, fields | {"task": "empathetic_dialogues"})
    ratings = Table("Ratings", ["System", "Empathy"], [["=1+1", 3.25], ["<i>", None]], "5 is best.")
    save("rated", {}, {"task": "empathy_study"}, tables=[ratings])
    save("both", {"a/exs": 2, "a/ppl": 7.0, "b/exs": 3}, {"tasks": {x: {"task": x} for x in "ab"}})

    answers = [("joy", "Joy."), ("joy", "fear"), ("fear", "fear"), ("fear", "no idea")]
    logs = folder / "labels.jsonl"
    logs.write_text(
        "\n".join(
            json.dumps({"dialog": [[{"text": f"t{n}", "eval_labels": [gold]}, {"text": said}]]})
            for n, (gold, said) in enumerate(answers)
        )
    )
    labels = {"task": "empathy_erc", "kind": "labels", "labels": ["joy", "fear"], "examples": 4}
    save("labels", {"accuracy": 0.5, "f1_micro": 400 / 7}, labels, logs=logs)
    return {path.stem: path for path in sorted(folder.glob("*.json"))}
