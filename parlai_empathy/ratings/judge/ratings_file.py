"""The file in which a judge's answers are saved beside its run. docs/judge.md has its fields.

It is JSON lines: a header, then each text that was shown, then each answer.
"""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.textfiles import read_json_lines, read_lines
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import write_json_lines
from parlai_empathy.ratings.items import System
from parlai_empathy.ratings.judge.judgements import STATUSES, Judgement, Judgements
from parlai_empathy.ratings.rating_set import RatedText, Unit

RATINGS_FORMAT = 1

_HEADER = "judge_ratings"
_VERDICTS = {"first": 1, "second": -1, "tie": 0}
_WORDS: dict[float | None, str] = {outcome: word for word, outcome in _VERDICTS.items()}


def ratings_paths(run_path: Path, count: int) -> list[Path]:
    """Name the files beside a judge's run: one, or one for each of `count` sets, from 1."""
    stem = str(run_path).removesuffix(".json")
    if count == 1:
        return [Path(f"{stem}.ratings.jsonl")]
    return [Path(f"{stem}.{number}.ratings.jsonl") for number in range(1, count + 1)]


def save_judgements(path: Path, judgements: Judgements) -> None:
    write_json_lines(path, _lines(judgements))


def _lines(judgements: Judgements) -> Iterator[dict[str, Any]]:
    yield {
        "kind": _HEADER,
        "format": RATINGS_FORMAT,
        "judged": judgements.name,
        "judge": judgements.judge,
        "questions": judgements.questions,
        "scales": judgements.scales,
        "systems": {
            name: {"signature": system.signature, "report": system.report}
            for name, system in judgements.systems.items()
        },
        "answers": len(judgements.answers),
    }
    for (item, system), text in judgements.texts.items():
        yield {"kind": "text", "item": item, "system": system, **asdict(text)}
    for answer in judgements.answers:
        given: dict[str, Any] = {"system": answer.systems[0], "score": answer.value}
        if len(answer.systems) == 2:
            first, second = answer.systems
            given = {"first": first, "second": second, "verdict": _WORDS.get(answer.value)}
        about = {"item": answer.item, "rater": judgements.rater, "aspect": answer.aspect}
        yield {"kind": "answer", **about, **given, "status": answer.status, **answer.details}


def is_judge_file(path: Path) -> bool:
    """Tell a judge's file from a table of ratings in JSON lines, by its first line."""
    if ".jsonl" not in path.suffixes or not path.is_file():
        return False
    lines: Any = read_lines(path)
    with closing(lines):
        _, first_line = next(lines, (0, ""))
    return f'"{_HEADER}"' in first_line


def load_judgements(path: Path) -> Judgements:
    """Read a judge's file. It is refused unless it holds all of the answers, each once."""
    (number, header), *lines = read_json_lines(path)
    if (version := header.get("format")) != RATINGS_FORMAT:
        raise EmpathyError(f"{path}: ratings format {version} is unknown; upgrade parlai_empathy")
    texts: dict[Unit, RatedText] = {}
    answers: dict[tuple[str, ...], Judgement] = {}
    try:
        scales = {aspect: (int(low), int(high)) for aspect, (low, high) in header["scales"].items()}
        systems = {
            name: System(dict(fields["signature"]), _figures(fields["report"]))
            for name, fields in header["systems"].items()
        }
        judge, questions = dict(header["judge"]), dict(header["questions"])
        for number, line in lines:
            if line["kind"] == "text":
                texts[line["item"], line["system"]] = _text(line)
                continue
            answer = _answer(line, texts, scales)
            key = (answer.aspect, answer.item, *answer.systems)
            if answers.setdefault(key, answer) is not answer:
                raise EmpathyError(f"{path}, line {number}: this answer is given twice")
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EmpathyError(f"{path}, line {number}: not as a judge saves it: {cause}") from error
    if len(answers) != header.get("answers"):
        raise EmpathyError(
            f"{path}: has {counted(len(answers), 'answer')}, but was saved with "
            f"{header.get('answers')}"
        )
    for aspect, item, *shown in answers:
        if (aspect, item, *reversed(shown)) not in answers:
            raise EmpathyError(f"{path}: the item {item} is compared in one order only")
    return Judgements(path.name, texts, systems, judge, scales, questions, list(answers.values()))


def _figures(saved: Mapping[str, Any]) -> dict[str, float]:
    return {key: value for key, value in saved.items() if isinstance(value, int | float)}


def _text(line: Mapping[str, Any]) -> RatedText:
    lists = [line[key] for key in ("context", "references", "speakers")]
    strings = [line["item"], line["system"], line["reply"] or "", *sum(lists, [])]
    if not all(isinstance(string, str) for string in strings):
        raise ValueError("a name or a text is no string")
    context, references, speakers = map(tuple, lists)
    if speakers and len(speakers) != len(context):
        raise ValueError("its speakers do not fit its context")
    metrics = _figures(line["metrics"])
    return RatedText(context, line["reply"], references, metrics, speakers=speakers)


def _answer(
    line: Mapping[str, Any], texts: Mapping[Unit, RatedText], scales: Mapping[str, tuple[int, int]]
) -> Judgement:
    item, aspect = line["item"], str(line["aspect"])
    value: float | None
    if "verdict" in line:
        systems: tuple[str, ...] = (line["first"], line["second"])
        if line["verdict"] not in (*_VERDICTS, None) or line["first"] == line["second"]:
            raise ValueError("a verdict is first, second, tie or null, and on two systems")
        value = _VERDICTS.get(line["verdict"])
    else:
        systems, value = (line["system"],), line["score"]
        low, high = scales[aspect]
        # An expected score may pass an end of the scale by a rounding error.
        is_on_scale = type(value) in (int, float) and low <= round(line["score"], 9) <= high
        if value is not None and not is_on_scale:
            raise ValueError(f"{value!r} is not a score from {low} to {high}")
    if line["status"] not in STATUSES:
        raise ValueError(f"a status is one of {', '.join(STATUSES)}")
    if not all((item, system) in texts for system in systems):
        raise ValueError("no earlier line has its text")
    return Judgement(item, systems, aspect, value, line["status"])
