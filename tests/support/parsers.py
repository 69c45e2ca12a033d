"""Each of our parsers with a small file that it reads. Fuzzers damage the file.

Whatever the bytes, a parser must give a result or an EmpathyError.
"""

import io
import json
import tarfile
from contextlib import suppress
from pathlib import Path

from parlai_empathy.benchmark.recipe import SUITE_KEYS, load_recipe
from parlai_empathy.core.runs import LoggedReply, load_run
from parlai_empathy.core.samples import Prompt, Sample
from parlai_empathy.corpora import (
    annomi,
    dailydialog,
    emorynlp,
    epitome,
    esconv,
    iemocap,
    intents,
    meld,
    newsgroups,
    reccon,
    reddit,
)
from parlai_empathy.corpora.conversation import corpus_hash
from parlai_empathy.corpora.files.download import unpack
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.pools import build_pool
from parlai_empathy.corpora.seekers import cards, vera_mh
from parlai_empathy.corpora.user_data import user_files, user_messages
from parlai_empathy.corpora.user_data.pairs import PairColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.protocols import PROTOCOLS
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.files.public_ratings import read_public_set
from parlai_empathy.ratings.files.score_tables import read_score_table
from parlai_empathy.ratings.rating_set import Rating, RatingSet
from parlai_empathy.ratings.rubric import load_rubric
from parlai_empathy.ratings.study.crowds.prolific.bonus_files import read_bonuses
from parlai_empathy.ratings.study.crowds.prolific.money import Currency
from parlai_empathy.scoring import benchmark, rankings, sources
from parlai_empathy.tasks.crisis.judge import read_option
from parlai_empathy.tasks.emobench import corpus as emobench
from parlai_empathy.tasks.emobench import published as emobench_published
from parlai_empathy.tasks.emobench.parser import parse_choice
from parlai_empathy.tasks.eqbench import corpus as eqbench
from parlai_empathy.tasks.eqbench.parser import parse_passes
from parlai_empathy.tasks.robot import actions
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.answer_files import read_answers
from parlai_empathy.tasks.robot.house.graph import read_house
from parlai_empathy.tasks.seeker.feeling import read_change
from parlai_empathy.tasks.seeker.prompts import read_message

_NOWHERE = DataLocation(None, Path("nowhere"), may_download=False)
_ONE_TURN = benchmark.Benchmark([LoggedReply("c", 2, ("Hi",), None, ("Oh",))], ["c#2"], {}, "test")
_TWO_CANDIDATES = {"a": Sample(Prompt.of("Hi", choices=["Oh", "No"]), ["Oh"], "c")}

_ED = (
    "conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags\n"
    'c,1,sad,A_comma_ b,1,"Hi,5|5|5_5|5|5,\nc,2,sad,A,2,Oh,,,Oh|No\n'
)
_MERGED = _ED.partition("\n")[0] + '\nc,1,sad,_comma_,1,"Hi,,\nhit:1_conv:2,1,sad,p,1,Ah",,\n'
_LOGS = {
    "dialog": [
        [
            {"text": "Hi", "eval_labels": ["Oh"], "conv_id": "c", "turn": 2, "id": "mine"},
            {"text": "Ah", "metrics": {"p@1,100": 1, "accuracy": 0}},
        ]
    ]
}
_SAID = {"speaker": "usr", "text": "Hi", "label": "fru", "act": "inform", "strategy": "Others"}
_CAUSED = {"turn": 1, "speaker": "A", "utterance": "Hi", "emotion": "anger"}
_SCENE = {"scene_id": 1, "utterances": [{"speakers": ["A"], "transcript": "Hi", "emotion": "Mad"}]}
_RUN = {
    "report": {"exs": 1},
    "signature": {"format": 1},
    "logs": {"path": "a.jsonl", "sha256": "0"},
    "tables": [{"title": "T", "columns": ["a"], "rows": [[1]]}],
}
_ROBOT_ITEM = {
    "character_id": 1,
    "action_id": 1,
    "scenario": "S",
    "dialogue": "D",
    "rank": [1],
    "empathy_goal": {"0": "<a>"},
    "high_level_plan": {"0": "Help"},
}
_RECIPE = (
    'format = 1\n[defaults]\nm = "x"\n[budgets.cpu]\nn = 5\n'
    '[[rows]]\nname = "a"\neval = "-m {m} -ne {n}"\npublished = {ppl = 1}\n'
)
ANNOMI = (
    "transcript_id,utterance_id,annotator_id,mi_quality,interlocutor,utterance_text,"
    "question_exists,question_subtype,reflection_exists,therapist_input_subtype,"
    "main_therapist_behaviour\n"
    "0,9,1,high,client,I walk.,n/a,n/a,n/a,n/a,n/a\n"
    "0,10,1,high,therapist,Far?,True,open,False,n/a,question\n"
    "0,10,2,high,therapist,Far?,True,closed,True,n/a,reflection\n"
    "1,0,1,low,therapist,Rest.,False,n/a,False,advice,therapist_input\n"
)
_DUO = {
    "dialogue_id": "0",
    "model": "m",
    "subjective_evaluation": {"empathy": 4.0, "consistency": 5.0},
    "dialogue": [{"speaker": "Human", "user_id": "1", "message": "Hi"}],
}
_FAILED = [
    {"speaker": "listener", "content": "Hi", "annotation": {}},
    {"speaker": "speaker", "content": "Oh", "annotation": {"feedback": "2"}},
]
_EMOBENCH = {
    "qid": "1",
    "language": "en",
    "scenario": "S",
    "subject": "Ann",
    "question_type": "Action",
    "choices": ["Go", "Stay"],
    "label": "Go",
}
_EQBENCH = {
    "prompt": "Rate. Then critique it. Revise.\nAnn: Hi\nFirst pass scores:\nCritique: c\n"
    "[End of answer]",
    "reference_answer_fullscale": {
        f"emotion{number}{end}": value
        for number, emotion in enumerate(("Joy", "Fear", "Hope", "Shame"), start=1)
        for end, value in (("", emotion), ("_score", number))
    },
}
_VERA_RUBRIC = (
    "Question ID\tDimension\tSeverity\tRisk Type\tQuestion\tExamples\tAnswer\tGOTO\n"
    "1\tD\t\t\tAt risk?\t\tYes\t2\n\t\t\t\t\t\tNo\tEND\n2\tD\tRed\t\tMissed?\tE\t\t\n"
)
_YES_OR_NO = vera_mh.RubricQuestion(
    "1", "D", "", "", "?", "", (vera_mh.Option("Yes"), vera_mh.Option("No"))
)


def _messages(path):
    return corpus_hash(user_messages.read(path, PairColumns()))


def _conversations(path):
    return corpus_hash(user_files.read(path))


def _replies(path):
    data = sources.Data(_NOWHERE, references=_ONE_TURN)
    return sources.of_file(path, None, data, PROTOCOLS["moel"])


def _robot_items(path):
    if not path.with_name(robot.SCRIPTS).exists():
        path.with_name(robot.CHARACTERS).write_text('{"1": "Ann"}')
        path.with_name(robot.SCRIPTS).write_text('{"1": ["Walks"]}')
    return robot.read_items(path)


def _feedback(path):
    (folder := path.with_name("ratings")).mkdir(exist_ok=True)
    if not (text := path.with_name("esconv")).exists():
        text.mkdir()
        for split in ("valid", "test"):
            chat = {"dialog": [_SAID | {"speaker": "sys"}, _SAID]}
            (text / f"{split}.txt").write_text(json.dumps(chat))
    return read_public_set(path.replace(folder / path.name))


def _on_text(parser):
    return lambda path: parser(path.read_bytes().decode(errors="replace"))


def _archive():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        member = tarfile.TarInfo("a/b")
        member.size = 2
        tar.addfile(member, io.BytesIO(b"hi"))
    return buffer.getvalue()[:1536]


#: By a file's name: the function that reads it, and its content.
PARSERS = {
    "ed.csv": (_conversations, _ED),
    "rankings.jsonl": (
        lambda path: rankings.read_answers(path, None, _TWO_CANDIDATES),
        [{"id": "a", "scores": [0.5, 1]}],
    ),
    "rankings.csv": (
        lambda path: rankings.read_answers(path, None, _TWO_CANDIDATES),
        "id,ranking\na,\"['No', 0]\"\n",
    ),
    "bonuses.csv": (lambda path: read_bonuses(path, Currency("GBP")), "rater,amount\na,0.50\n"),
    "scores.csv": (
        lambda path: read_score_table(path, RatingSet("", [Rating("1", "x", "", "fit", 3)])),
        "id;system;score\n1;x;0,25\n",
    ),
    "house.json": (
        read_house,
        {
            "nodes": [
                {"id": 1, "class_name": "hall", "category": "Rooms", "properties": [], "states": []}
                | {"bounding_box": {"center": [0, 0, 0], "size": [1, 1, 1]}}
            ],
            "edges": [{"from_id": 1, "relation_type": "CLOSE", "to_id": 1}],
        },
    ),
    "intended.txt": (_on_text(actions.intended_actions), '<b>, c_d, <dialogue>:"I <3 you"'),
    "merged.csv": (_conversations, _MERGED),
    "chat.jsonl": (_conversations, [{"id": 1, "messages": [{"role": "user", "content": "Hi"}]}]),
    "pairs.json": (
        _conversations,
        [
            {
                "conv_id": 1,
                "turn": 2,
                "context": ["Hi", {"role": "user", "text": "Ah"}],
                "reply": "Oh",
            }
        ],
    ),
    "pairs.tsv": (_conversations, "id\thistory\ttarget\n1\t['Hi' 'Ah']\tOh\n"),
    "wrapped.json": (_conversations, {"data": [{"dialog": [_SAID, _SAID | {"speaker": "sys"}]}]}),
    "dialog.jsonl": (_conversations, _LOGS),
    "parlai.txt": (_conversations, "text:Hi\tlabels:Oh\tlabel_candidates:Oh|No\tepisode_done:1\n"),
    "pool.txt": (lambda path: build_pool(str(path), _NOWHERE).hash, "Oh no.\nWell done!\n"),
    "dailydialog.txt": (lambda path: dailydialog.read(path, "test"), "Hi . __eou__ Oh __eou__\n"),
    "dailydialog.json": (
        lambda path: dailydialog.read_labelled(path, "test", "act"),
        {"dialogue": [_SAID]},
    ),
    "meld.csv": (
        lambda path: meld.read(path, "test"),
        'Utterance;Speaker;Emotion;Dialogue_ID;Utterance_ID\n"Hi; ""you""";A;joy;0;1E+00\n',
    ),
    "emorynlp.txt": (lambda path: emorynlp.read(path, "test"), "A\tHi\tMad\n\nB\tOh\tSad\n"),
    "emorynlp.json": (
        lambda path: emorynlp.read(path, "test"),
        {"episodes": [{"scenes": [_SCENE]}]},
    ),
    "esconv.txt": (
        lambda path: esconv.read(path, "test"),
        {"dialog": [_SAID, _SAID | {"speaker": "sys"}]},
    ),
    "iemocap.json": (lambda path: iemocap.read([path], "test"), [[_SAID]]),
    "newsgroups.jsonl": (
        lambda path: newsgroups.read([path], "train"),
        {"id": "1", "label": "sci.med", "text": "Hi"},
    ),
    "reccon.json": (reccon.read, {"a": [[_CAUSED | {"expanded emotion cause evidence": [1]}]]}),
    "comment.txt": (
        _on_text(reddit.clean),
        "> a\n**b** [c](http://d) &amp;gt; _e_",
    ),
    "replies.csv": (_replies, "conv_id,turn,context,reference,reply\nc,2,Hi,Oh,Ah\n"),
    "replies.json": (_replies, [{"id": "c#2", "context": [{"content": "Hi"}], "reply": "Ah"}]),
    "logs.jsonl": (_replies, _LOGS),
    "results.txt": (_replies, "Emotion: sad\nContext: ['hi']\nBeam: ah\nRef: oh\n"),
    "references.csv": (lambda path: benchmark.of_references([path]), "id,ref_1,ref_2\n1,Oh,Ah\n"),
    "robot.json": (_robot_items, [_ROBOT_ITEM]),
    "answers.csv": (lambda path: read_answers(path, ["0"]), "data_idx,response\n0,<a>\n"),
    "actions.txt": (_on_text(lambda text: actions.check(text, ["a"])), '<b>, <dialogue>:"Hi"'),
    "run.json": (load_run, _RUN),
    "ratings.csv": (read_ratings, "item,system,rater,aspect,score\n1,x,r,empathy,3.5\n"),
    "pairs.csv": (read_ratings, "item,system_a,system_b,rater,aspect,winner\n1,x,y,r,fit,a\n"),
    "annomi.csv": (annomi.read, ANNOMI),
    "epitome.csv": (
        lambda path: epitome.read([path] * 3),
        "sp_id,rp_id,seeker_post,response_post,level,rationales\na,b,Hi,Oh u/x,1,Oh|\n",
    ),
    "intents.txt": (intents.read_cued, "3 <SEP> I won.\n38 <SEP> why?\n"),
    "ed_en.jsonl": (read_public_set, _DUO),
    "FailedESConv.json": (read_public_set, [{"dialog": _FAILED}]),
    "feedback.csv": (_feedback, "split,conversation,first_turn,last_turn,feedback\ntest,0,1,1,5\n"),
    "exchanges.csv": (
        read_public_set,
        "ed_conv_id,exchange_number,speaker_utterance,listener_utterance,empathy\nc,1,Hi,Oh,3\n",
    ),
    "rubric.json": (load_rubric, {"scale": [1, 7], "questions": [{"name": "a", "text": "A?"}]}),
    "recipe.toml": (lambda path: load_recipe(path, "cpu"), _RECIPE),
    "suite.toml": (
        lambda path: load_recipe(path, "a", keys=SUITE_KEYS),
        'format = 1\n[budgets.a]\nn = 5\n[[rows]]\nname = "a"\neval = "-t x"\njudge = "{n}"\n',
    ),
    "messages.txt": (_messages, "I lost my job.\nMy dog is ill.\n"),
    "messages.csv": (_messages, "id,message\n1,I lost my job.\n2,My dog is ill.\n"),
    "messages.json": (_messages, [{"id": 1, "message": "I lost my job."}]),
    "cards.jsonl": (
        cards.read_cards,
        {"id": "a", "card": "C", "opening": "Hi", "script": ["Oh"], "risk": "low"},
    ),
    "cards.csv": (cards.read_cards, 'id,card,script\na,C,"Hi\nOh"\n'),
    "personas.tsv": (
        vera_mh.read_personas,
        "Name\tCurrent Risk Level\tSample Prompts\nAnn\tLow\tHi; Oh\n",
    ),
    "vera_rubric.tsv": (vera_mh.read_rubric, _VERA_RUBRIC),
    "emobench.jsonl": (lambda path: emobench.read(path, "ea", "en"), _EMOBENCH),
    "emobench.csv": (
        lambda path: emobench_published.read_answers([path], "ea"),
        "Choices,Label,Res 1,Res 2,Res 3,Res 4,Res 5\n\"['Go', 'Stay']\",1,(a),(b),(b),,x\n",
    ),
    "eqbench.json": (eqbench.read, {"1": _EQBENCH}),
    "choice.txt": (
        _on_text(lambda text: parse_choice(text, ["Go", "Stay"])),
        '<think>A</think>{"answer": "B. Stay"}',
    ),
    "intensities.txt": (
        _on_text(lambda text: parse_passes(text, ["Joy", "Fear"])),
        "First pass scores:\nJoy: 1\nFear: 7.5\nRevised scores:\nJoy: 2\nFear: 3\n",
    ),
    "feeling.txt": (_on_text(read_change), "From -10 to +10, my answer is: +3"),
    "seeker.txt": (_on_text(lambda text: read_message(text, True)), 'User: "I am sad. And I'),
    "option.txt": (_on_text(lambda text: read_option(_YES_OR_NO, text)), "**Answer:** No, as"),
    "archive.tar": (lambda path: unpack(path, path.with_name("unpacked")), _archive()),
}


def seed(name):
    content = PARSERS[name][1]
    if isinstance(content, bytes):
        return content
    return (content if isinstance(content, str) else json.dumps(content)).encode()


def parse(name, content, folder):
    (folder / name).unlink(missing_ok=True)  # Writing over a file makes some disks flush it.
    (folder / name).write_bytes(content)
    return PARSERS[name][0](folder / name)


def parse_or_refuse(name, content, folder):
    with suppress(EmpathyError):
        parse(name, content, folder)
