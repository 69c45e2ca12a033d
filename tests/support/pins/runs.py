"""Golden runs: the figures, signature and intervals of reply, label and robot tasks."""

import json
from pathlib import Path

from parlai_empathy.scoring import compare
from pins.names import plain
from pins.workspace import evaluate, parlai

_FIXED = "-m fixed_response --fixed-response"
_TEA = '<get_tea_puton_table>, <sit_sofa>, <dialogue>:"Tea?"'
_EVALUATIONS = {
    "lexical": "-t empathy_sample -m empathy/lexical --pool sample -bs 16",
    "fixed_reply": f"-t empathy_sample {_FIXED} 'I am so sorry to hear that.'",
    "labels": "-t empathy_situations -mf classifier -bs 16",
    "fixed_label": f"-t empathy_situations {_FIXED} afraid",
    "robot": f"-t empathy_robot {_FIXED} '{_TEA}'",
    "robot_repeating": f"-t empathy_robot {_FIXED} '{'<get_tea_puton_table>, ' * 4}{_TEA}'",
    "robot_repeating_references": f"-t empathy_robot --empathy-data repeating {_FIXED} '{_TEA}'",
    "robot_planning": "-t empathy_robot --stage planning -m empathy/lexical --pool sample",
}
_SCORINGS = {
    "standard": "replies.txt -t empathy_sample",
    "paper": "lower_replies.txt --references lower_references.txt --protocol paper",
    "paper_cased": "replies.txt -t empathy_sample --protocol paper",
    "moel": "replies.txt -t empathy_sample --protocol moel",
    "lexical_rescored": "lexical.json",
    "robot_answers": "actions.txt -t empathy_robot --stage actions",
    "robot_all_references": "actions.txt -t empathy_robot --stage actions --all-references",
}
#: eval_model saves no intervals, so those of its runs are pinned by comparing them.
_PAIRS = (
    ("lexical", "fixed_reply"),
    ("labels", "fixed_label"),
    ("robot", "robot_answers"),
)


def numbered(members):
    """A list as an object, so that a difference names the member."""
    return {"count": len(members), **{str(n): member for n, member in enumerate(members)}}


def saved_run(name):
    """What a run's file says, but for what depends on the machine or on wording."""
    content = json.loads(Path(f"{name}.json").read_text())
    del content["signature"]["versions"]
    content["signature"]["model"].pop("device", None)
    parts = {
        part: content[part] for part in ("report", "signature", "intervals") if part in content
    }
    for table in content.get("tables", ()):
        rows = [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]
        parts[f"table {table['title']}"] = numbered(rows)
    return parts


def comparison(*files):
    compared = compare(files)
    tests = {f"{d.metric}: {d.first} v {d.second}": plain(d) for d in compared.differences}
    return {"figures": plain(compared.figures), "differences": tests}


def observe():
    for name, flags in _EVALUATIONS.items():
        evaluate(name, flags)
    for name, arguments in _SCORINGS.items():
        parlai(f"empathy_score {arguments} --report-filename {name}.json")
    observed = {name: saved_run(name) for name in (*_EVALUATIONS, *_SCORINGS)}
    # The `paper` run pins every figure, on text where case plays no part. One shows the rest.
    cased = observed["paper_cased"]
    for part in ("report", "intervals"):
        cased[part] = {"avg_bleu": cased[part]["avg_bleu"]}
    for first, second in _PAIRS:
        observed[f"{first} v {second}"] = comparison(f"{first}.json", f"{second}.json")
    return observed
