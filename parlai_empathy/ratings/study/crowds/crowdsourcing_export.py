"""Write what ParlAI's crowdsourcing tasks read: their data, and a Hydra config to launch each.

They show one question at a time, so `acute_eval` and `turn_annotations_static` get one config
for each aspect. The browser is sent all of the data, which therefore names no system.
"""

import html
import json
import math
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path, write_json, write_json_lines, write_text
from parlai_empathy.ratings.rubric import Question
from parlai_empathy.ratings.scheme import scheme_showing
from parlai_empathy.ratings.study import checks
from parlai_empathy.ratings.study.design import Design
from parlai_empathy.ratings.study.store import Study, check_study_outputs
from parlai_empathy.safety import HELPLINE_NOTICE, RESEARCH_NOTICE

#: ACUTE-Eval's names for the two replies of a task, in the order of its systems.
LISTENERS = ("listener_a", "listener_b")
#: The key under which our own marks travel through a task and back.
MARK = "empathy_study"
_SHUFFLE_SEED = 42


def check_suits(study: Study, task: str) -> None:
    design = study.design
    needed = {"acute_eval": "pairwise", "turn_annotations_static": "likert"}.get(task, "chat")
    if design.kind != needed:
        raise EmpathyError(f"{study.folder}: {task} needs a {needed} study, not {design.kind}")
    if needed == "chat" and (design.is_comparison or design.rubric.scale != (1, 5)):
        raise EmpathyError(f"{study.folder}: {task} needs --chats 1 and a scale of 1 to 5")


def _check_files(study: Study, folder: Path, names: list[str], per_aspect: list[str]) -> None:
    """Check all of an export's files before the first is written."""
    aspects = study.design.rubric.aspects
    repeated = [name.format(aspect) for name in per_aspect for aspect in aspects]
    check_study_outputs(study.folder, [folder / name for name in (*names, *repeated)])


def agent_alias(design: Design, position: int) -> str:
    return f"empathy_{design.id}_{position}"


def export_acute_eval(study: Study, folder: Path) -> list[str]:
    check_suits(study, "acute_eval")
    _check_files(study, folder, [], ["pairings_{}.jsonl", "conf/{}.yaml"])
    design, settings, written = study.design, study.design.settings, []
    draw = design.random("acute_eval")
    slots = [checks.draw_answer(design, draw) for _ in range(settings.checks)]
    size = settings.items_per_rater + settings.checks
    units = math.ceil(len(design.tasks) * settings.raters_per_item / settings.items_per_rater)
    for question in design.rubric.questions:
        path = folder / f"pairings_{question.name}.jsonl"
        every_slot: list[int | str] = [*slots, *range(len(design.tasks))]
        write_json_lines(path, (_pairing(design, slot, question.name) for slot in every_slot))
        blueprint = {
            "pairings_filepath": str(path.resolve()),
            "eval_question": f"Look at the last reply on each side. {question.text}",
            "s1_choice": "The last reply of <Speaker 1>",
            "s2_choice": "The last reply of <Speaker 2>",
            "additional_task_description": design.rubric.consent,
            "annotations_per_pair": settings.raters_per_item,
            "subtasks_per_unit": size,
            # It launches this number over (size - 1) units, whatever the number of checks.
            "num_matchup_pairs": units * max(size - 1, 1),
            "block_on_onboarding_fail": True,
            "block_qualification": f"empathy_{design.id}_failed",
            "random_seed": settings.seed,
        }
        written.append(_write_config(folder, design, question.name, "acute_eval", blueprint))
    return written


def _turns(design: Design, slot: int | str) -> tuple[Sequence[str], Sequence[str]]:
    """Give a slot's context and replies. A context that is not in alternating turns is one turn.

    ParlAI's tasks would hand its lines to two speakers in turn.
    """
    context, replies = checks.slot_texts(design, slot)
    if not context:  # Each system's own conversation stands in the place of its reply.
        turns = (text.replace("\n  ", " ") for text in replies)
        return ["The conversation follows."], [text.replace("\n", " | ") for text in turns]
    scheme, speakers = scheme_showing(context), checks.slot_speakers(design, slot)
    if not speakers and not scheme.recognises(context):
        return context, replies
    return [" | ".join(scheme.transcript(context, speakers))], replies


def _pairing(design: Design, slot: int | str, aspect: str) -> dict[str, Any]:
    context, replies = _turns(design, slot)
    # A worker gets no dialogue id twice, and so no context twice.
    shown = f"check_{slot}" if isinstance(slot, str) else f"context_{design.tasks[slot].item}"
    dialogues = []
    for listener, reply in zip(LISTENERS, replies, strict=True):
        said = [
            {"id": "speaker" if (len(context) - turn) % 2 else listener, "text": text}
            for turn, text in enumerate([*context, reply])
        ]
        dialogues.append({"speakers": ["speaker", listener], "dialogue": said})
    return {
        "is_onboarding": isinstance(slot, str),
        **({"correct_answer": f"listener_{slot}"} if isinstance(slot, str) else {}),
        "speakers_to_eval": list(LISTENERS),
        "dialogue_ids": [f"{shown}_a", f"{shown}_b"],
        "dialogue_dicts": dialogues,
        MARK: {"id": design.id, "slot": slot, "aspect": aspect},
    }


def export_turn_annotations(study: Study, folder: Path) -> list[str]:
    check_suits(study, "turn_annotations_static")
    per_aspect = ["data_{}.jsonl", "{}.json", "conf/{}.yaml"]
    _check_files(study, folder, ["description.html", "onboarding.json"], per_aspect)
    design, settings, written = study.design, study.design.settings, []
    # The task shuffles its data and cuts it into equal units. Written in the inverse of that
    # shuffle, the units come out as our batches: one check each, and no context twice.
    slots = [slot for batch in sorted(design.batches, key=len, reverse=True) for slot in batch]
    order = np.argsort(np.random.RandomState(_SHUFFLE_SEED).permutation(len(slots)))
    description, onboarding = _write_description(folder, design), folder / "onboarding.json"
    write_json(onboarding, {})  # The task opens it even when it has no onboarding.
    for question in design.rubric.questions:
        data, buckets = folder / f"data_{question.name}.jsonl", folder / f"{question.name}.json"
        write_json_lines(data, (_annotated(design, slots[n], question.name) for n in order))
        write_json(buckets, _buckets(design, question))
        blueprint = {
            "data_jsonl": str(data.resolve()),
            "annotations_config_path": str(buckets.resolve()),
            "annotation_question": html.escape(question.text),
            "annotation_last_only": True,
            "task_description_file": description,
            "onboarding_data": str(onboarding.resolve()),
            "subtasks_per_unit": max(map(len, design.batches)),
            "units_per_assignment": settings.raters_per_item,
            "random_seed": _SHUFFLE_SEED,
            "task_source": _Interpolated("${task_dir}/webapp/build/bundle.js"),
            "extra_source_dir": _Interpolated("${task_dir}/webapp/src/static"),
        }
        name = "turn_annotations_static_blueprint"
        written.append(_write_config(folder, design, question.name, name, blueprint))
    return written


def _annotated(design: Design, slot: int | str, aspect: str) -> dict[str, Any]:
    context, replies = _turns(design, slot)
    # The task takes pairs of turns, speaker first, and drops a turn with ConvAI2's marker in it.
    texts = [text.replace("your persona:", "your persona :") for text in [*context, *replies]]
    said: list[dict[str, Any]] = [{"text": text} for text in texts[len(texts) % 2 :]]
    said[-1]["other_metadata"] = {MARK: {"id": design.id, "slot": slot, "aspect": aspect}}
    return {"dialog": [said[start : start + 2] for start in range(0, len(said), 2)]}


def _buckets(design: Design, question: Question) -> dict[str, Any]:
    ends = {design.choices[0]: f" ({question.low})", design.choices[-1]: f" ({question.high})"}
    config = {
        f"score{score}": {
            "name": score + ends.get(score, ""),
            "prettyName": score,  # This and the description are shown as HTML.
            "description": html.escape(f"you give it {score}{ends.get(score, '')}"),
        }
        for score in design.choices
    }
    return {"type": "radio", "config": config}


def export_model_chat(study: Study, folder: Path, port: int) -> list[str]:
    check_suits(study, "model_chat")
    design, settings = study.design, study.design.settings
    if any(character.isspace() or character == "~" for character in str(folder.resolve())):
        raise EmpathyError(f"{folder}: model_chat cannot take a path with a space or ~ in it")
    names = ["empathy_proxy.py", "proxy.json", "model_opts.yaml", "description.html"]
    _check_files(study, folder, [*names, "conf/chat.yaml"], [])
    proxy = resources.files("parlai_empathy").joinpath("agents/proxy.py").read_text("utf-8")
    write_text(folder / "empathy_proxy.py", proxy)
    # In a file, since model_chat saves an agent's options with every chat.
    access = (folder / "proxy.json").resolve()
    with atomic_path(access) as scratch:
        scratch.touch(mode=0o600)
        scratch.write_text(json.dumps({"format": 1, "port": port, "token": study.proxy_token}))
    flags = {
        agent_alias(
            design, n
        ): f"--model empathy_proxy:ProxyAgent --proxy-file {access} --proxy-agent {n}"
        for n in range(len(design.systems))
    }
    write_json(folder / "model_opts.yaml", flags)
    description = _write_description(folder, design)
    wanted = settings.items * settings.raters_per_item
    blueprint = {
        "model_opt_path": str((folder / "model_opts.yaml").resolve()),
        "conversations_needed_string": ",".join(f"{alias}:{wanted}" for alias in flags),
        "chat_data_folder": str((folder / "chats").resolve()),
        "final_rating_question": "|".join(
            f"{q.text} (1: {q.low}; 5: {q.high})".replace("|", "/") for q in design.rubric.questions
        ),
        "task_description_file": description,
        "left_pane_text_path": description,
        "num_turns": settings.turns,
        "task_model_parallel": False,
        "block_qualification": f"empathy_{design.id}_failed",
        "random_seed": settings.seed,
    }
    return [_write_config(folder, design, "chat", "model_chat_blueprint", blueprint)]


def _write_description(folder: Path, design: Design) -> str:
    paragraphs = [design.rubric.instructions, design.rubric.consent]
    if design.kind == "chat":  # model_chat has no place for a situation of ours.
        paragraphs[0] = "Tell a chatbot of something that happened to you, then rate it."
        paragraphs.append(f"{RESEARCH_NOTICE} {HELPLINE_NOTICE}")
    page = "".join(f"<p>{html.escape(text)}</p>\n" for text in paragraphs)
    write_text(folder / "description.html", page.encode("ascii", "xmlcharrefreplace").decode())
    return str((folder / "description.html").resolve())


class _Interpolated(str):
    """Text in which Hydra is meant to fill in `${...}`. In all other text it is escaped."""


def _write_config(
    folder: Path, design: Design, name: str, blueprint: str, settings: dict[str, Any]
) -> str:
    for key, value in settings.items():
        if type(value) is str:
            settings[key] = re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    config = {
        "defaults": [
            {"/mephisto/blueprint": blueprint},
            {"/mephisto/architect": "local"},
            {"/mephisto/provider": "mock"},
        ],
        "mephisto": {
            "blueprint": settings,
            "task": {
                "task_name": f"empathy_{design.id}_{name}",
                "task_title": "Rate a conversation partner's replies",
                "task_description": "For research. Some of the stories are upsetting.",
                "task_tags": "conversation,rating,research",
                "task_reward": 0,
                "assignment_duration_in_seconds": 3600,
                "allowed_concurrent": 1,
                "maximum_units_per_worker": design.settings.items_per_rater
                if design.kind == "chat"
                else 1,
            },
        },
    }
    path = folder / "conf" / f"{name}.yaml"
    # JSON is YAML, and needs no library.
    write_text(path, f"#@package _global_\n{json.dumps(config, indent=2, ensure_ascii=False)}\n")
    return f"{path}: launch it with --config-path {folder.resolve()} conf={name}"
