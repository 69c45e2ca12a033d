"""The folder that pinned commands run in. All its text is model-written, and ratings go by rule.

Every release's pins were made from these files: add to them, and change none.
"""

import contextlib
import csv
import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from parlai.core import loader
from parlai.scripts import eval_model  # noqa: F401 (It registers the command.)

import parlai_empathy
from parlai_empathy.plugin.registry import register_scripts

_SAMPLE = Path(parlai_empathy.__file__).parent / "corpora" / "sample"
_CLASSIFIER = Path(__file__).parents[2] / "fixtures" / "format_2" / "classifier"

ACTIONS = ("get_tea_puton_table", "sit_sofa", "switchon_radio", "open_window")
_MOODS = ("weary", "proud", "lonely", "nervous", "cheerful", "ashamed")
_EVENTS = ("exam", "wedding", "storm", "interview", "concert", "quarrel")
_STRATEGIES = ("Question", "Reflection of feelings", "Providing Suggestions")
RUBRIC = {
    "instructions": "Read the chat, then judge the last reply.",
    "questions": [{"name": "warmth", "text": "Is it warm?", "low": "icy", "high": "très chaud"}],
    "scale": [0, 6],
}


def parlai(line):
    """Run a command line, less the word `parlai`, in this process."""
    register_scripts()
    command, *arguments = shlex.split(line)
    return loader.SCRIPT_REGISTRY[command].klass.main(*arguments)


def evaluate(name, flags):
    parlai(f"eval_model -dt test {flags} --report-filename {name}.json --world-logs {name}.jsonl")


@contextlib.contextmanager
def workspace(folder):
    """Inside, every path is relative, so that nothing written names the machine."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setenv("EMPATHY_DATA", "data")
        patch.setenv("EMPATHY_CACHE", os.path.abspath("cache"))
        patch.setenv("PARLAI_DATAPATH", "datapath")
        patch.delenv("OPENAI_API_KEY", raising=False)
        if not Path("data").exists():
            _write_inputs()
        yield


def _write_inputs():
    shutil.copytree(_SAMPLE, "data/empatheticdialogues")
    shutil.copy(_CLASSIFIER, "classifier")
    shutil.copy(_CLASSIFIER.with_suffix(".opt"), "classifier.opt")
    _write_esconv(Path("data/esconv"))
    _write_robot(Path("data/empathyrobot"))
    _write_robot(Path("repeating/empathyrobot"), is_repeating=True)
    _write_frames(Path("videos"))
    _write_ratings(Path("ratings.csv"))
    _write_lines(Path("rubric.json"), [json.dumps(RUBRIC)])
    golds = _listener_turns("test")
    _write_lines(Path("replies.txt"), map(_reply, golds))
    _write_lines(Path("lower_replies.txt"), (_reply(gold).lower() for gold in golds))
    _write_lines(Path("lower_references.txt"), map(str.lower, golds))
    _write_lines(Path("actions.txt"), map(_robot_answer, range(6)))


def _write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _listener_turns(split):
    with (_SAMPLE / f"{split}.csv").open(encoding="utf-8") as stream:
        rows = csv.DictReader(stream, quoting=csv.QUOTE_NONE)
        texts = [row["utterance"] for row in rows if int(row["utterance_idx"]) % 2 == 0]
    return [text.replace("_comma_", ",") for text in texts]


def _reply(gold):
    """Near the gold reply, with the capitals, marks and contractions that protocols differ on."""
    words = gold.split()
    opening = " ".join(words[: 2 + len(words) // 2])
    if len(gold) % 3 == 0:
        opening = opening.lower()
    return f"{opening} - I'm sure it wasn't easy, was it?"


def _write_esconv(folder):
    for split, event in (("train", "my move"), ("valid", "my exam"), ("test", "my job")):
        records = [_support_conversation(event, mood) for mood in _MOODS[:3]]
        _write_lines(folder / f"{split}.txt", map(json.dumps, records))


def _support_conversation(event, mood):
    dialog = [{"speaker": "usr", "text": f"I feel {mood} about {event}… it’s a lot."}]
    replies = (f"What made you {mood}?", f"So you are {mood}.", "Try a short walk.")
    for number, (strategy, text) in enumerate(zip(_STRATEGIES, replies, strict=True)):
        dialog.append({"speaker": "sys", "text": text, "strategy": strategy})
        if number == 0:
            dialog.append({"speaker": "usr", "text": 'They said "no" at the café.'})
    return {"emotion_type": "anxiety", "situation": f"It is about {event}.", "dialog": dialog}


def _write_robot(folder, is_repeating=False):
    """`is_repeating` makes the better response of each item do one action three times."""
    files = {
        "testset_100.json": [_robot_item(number, is_repeating) for number in range(6)],
        "train.json": [_robot_item(number, is_repeating) for number in range(6, 18)],
        "character.json": {n: f"Personality: {_MOODS[n]}\n Profession: Baker\n" for n in range(2)},
        "action_list.json": {n: [f"[Walk] <room{n}> (1)", "[Sit] <sofa> (1)"] for n in range(3)},
    }
    for name, content in files.items():
        _write_lines(folder / name, [json.dumps(content)])
    _write_lines(folder / "robot_actions.txt", ACTIONS)


def _robot_item(number, is_repeating):
    mood, event = _MOODS[number % 6], f"the {_EVENTS[number % 6]} on day {number}"
    deeds = (0, 0, 0) if is_repeating else (0, 1 + number % 2)
    actions = ", ".join(f"<{ACTIONS[deed]}>" for deed in deeds)
    return {
        "character_id": number % 2,
        "action_id": number % 3,
        "scenario_id": number,
        "scenario": f"After {event}, she comes home {mood}.",
        "dialogue": f"Well, day {number} is over.",
        "empathy_goal": {
            "0": '<open_window>, <dialogue>:"Some air?"',
            "1": f'{actions}, <dialogue>:"You seem {mood}."',
        },
        "rank": [1, -1] if number == 5 else [-1, 1],
        "high_level_plan": {
            "0": "Open the window to let in some air.",
            "1": f"Bring some tea and ask about {event}, since she is {mood}.",
        },
    }


def _robot_answer(number):
    deeds = ([0, 1], [2, 0], [3], [0, 2, 1], [1, 0], [3, 1])[number]
    actions = [f"<{ACTIONS[deed]}>" for deed in deeds] + ["<fly>"] * (number == 2)
    return ", ".join([*actions, f'<dialogue>:"You seem {_MOODS[number // 2 * 2]} today."'])


def _write_frames(folder):
    from PIL import Image

    for script in range(3):
        (folder / str(script)).mkdir(parents=True)
        for frame in range(3):
            grey = Image.new("RGB", (8, 8), (32 * (script + frame),) * 3)
            grey.save(folder / str(script) / f"{frame}.png")


def _write_ratings(path):
    """Two raters like the word "sorry", and one of them also a long reply."""
    lines = ["item,system,rater,context,reply,empathy"]
    for item in range(40):
        context = f"I was {_MOODS[item % 6]} after the {_EVENTS[item // 7]} on day {item}."
        for system, opening in (("kind", "I am so sorry."), ("curt", "Okay.")):
            padding = (item * 7 + len(opening)) % 5
            for rater in ("r1", "r2"):
                score = 1 + 3 * (system == "kind") + (rater == "r2" and padding > 2)
                reply = opening + " Well." * padding
                lines.append(f"{item},{system},{rater},{context},{reply},{score}")
    _write_lines(path, lines)


def write_encoder(folder):
    """A tiny BERT whose weights are the same on any machine, as a saved rater needs them to be."""
    import numpy as np
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers, processors
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "sorry", "Okay", "Well", *_MOODS, *_EVENTS]
    tokenizer = Tokenizer(models.WordPiece({w: n for n, w in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    special = {"pad_token": "[PAD]", "unk_token": "[UNK]"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 128}
    config = BertConfig(vocab_size=len(words), num_hidden_layers=1, num_attention_heads=2, **sizes)
    model, draw = BertModel(config), np.random.RandomState(0)
    for _, weights in sorted(model.named_parameters()):
        weights.data = torch.tensor(draw.randint(-32, 33, weights.shape) / 64, dtype=torch.float32)
    model.save_pretrained(folder)
