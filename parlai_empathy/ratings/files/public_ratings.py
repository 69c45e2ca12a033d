"""Public sets of ratings, each told by its files. docs/analysing-ratings.md has them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from parlai_empathy.corpora.files.cells import identifier
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.corpora.files.textfiles import parse_json, read_json, read_lines
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.ratings.files import esconv_ratings
from parlai_empathy.ratings.files.chat_ratings import read_duo, read_exchanges
from parlai_empathy.ratings.files.outside_ratings import parse_score
from parlai_empathy.ratings.files.public_sources import PUBLIC_SETS
from parlai_empathy.ratings.rating_set import RatedText, Rating, RatingSet
from parlai_empathy.ratings.rubric import LIKERT
from parlai_empathy.ratings.stats.agreement import correlation

_ONE_TO_FIVE, _ONE_TO_THREE = (1, 5), (1, 3)
#: As the authors combine them. They leave out the reversed items, `^P` and `^A`.
_IEVAL_ASPECTS = {
    "empathy": ("EU", "ER"),
    "sense": ("A", "S"),
    "politeness": ("P",),
    "likability": ("L",),
    "repetitiveness": ("R",),
    "overall": ("Rating",),
}


def public_set(name: str, location: DataLocation | None = None) -> RatingSet:
    """Read one of `PUBLIC_SETS` from the data's `human_ratings`, downloaded if it can be."""
    if name not in PUBLIC_SETS:
        raise EmpathyError(f"unknown ratings {name!r}; choose from {', '.join(PUBLIC_SETS)}")
    location, files = location or DataLocation.of(), PUBLIC_SETS[name]
    path = files.locate(location)[0]
    if name == "esconv_feedback":
        return replace(esconv_ratings.read_feedback(path, location), name=name)
    return replace(_read(next(iter(files.remote)), path), name=name)


def read_public_set(folder: Path) -> RatingSet:
    """Read the set that a folder holds. The file that tells a set may be named in its place."""
    if folder.name in _READERS and folder.is_file():
        return _read(folder.name, folder)
    for name in _READERS:
        if (path := folder / name).is_file():
            return _read(name, path)
    raise EmpathyError(
        f"{folder}: not a study, nor a public set of ratings: it has none of {', '.join(_READERS)}"
    )


def public_set_files(folder: Path) -> list[Path]:
    """The files in a folder that one of the readers may open."""
    patterns = (*_READERS, "*_ratings.csv", "sample_*.csv", "empatheticdialogues/*/human_ref.txt")
    files = [path for pattern in patterns for path in folder.glob(pattern)]
    if (feedback := folder / "feedback.csv") in files:
        files += esconv_ratings.files_beside(feedback).values()
    return files


def _read(name: str, path: Path) -> RatingSet:
    try:
        return _READERS[name](path)
    except (KeyError, TypeError, AttributeError) as error:
        raise EmpathyError(f"{path}: not in its published layout ({error!r})") from error


def _expert_crowd_llm(path: Path) -> RatingSet:
    folder = path.parent

    def ratings_of(stem: str, rater: str) -> Iterator[Rating]:
        file = folder / f"{stem}_ratings.csv"
        for row in read_table(file, ("conv_id", *LIKERT.aspects)):
            place = f"{file}, line {row.line}"
            if not (item := row.cells["conv_id"].strip()):
                raise EmpathyError(f"{place}: no conv_id")
            for aspect in LIKERT.aspects:
                score = parse_score(row.cells[aspect], _ONE_TO_FIVE, place)
                yield Rating(item, "human", rater, aspect, score)

    utterances = defaultdict(list)
    for row in read_table(folder / "sample_empatheticdialogues.csv", ("conv_id", "utterance")):
        utterance = row.cells["utterance"].replace("_comma_", ",").strip()
        utterances[row.cells["conv_id"].strip()].append(utterance)
    outsiders = {"crowd": "crowd", **{m: f"{m} (model)" for m in ("gpt", "claude", "gemini")}}
    return RatingSet(
        name=folder.resolve().name,
        ratings=[r for n in "123" for r in ratings_of(f"expert{n}", f"expert{n}")],
        texts={(item, "human"): RatedText(tuple(said)) for item, said in utterances.items()},
        scales=dict.fromkeys(LIKERT.aspects, _ONE_TO_FIVE),
        outsiders=[r for stem, rater in outsiders.items() for r in ratings_of(stem, rater)],
        notes=["Three experts rated whole conversations. The crowd is the mean of two workers."],
    )


def _gpt4_vs_human(path: Path) -> RatingSet:
    systems = ("human", "chatgpt", "chatgpt_empathy")
    columns = [f"{kind}_{system}" for kind in ("response", "rating") for system in systems]
    ratings, texts = [], {}
    for row in read_table(path, ("part_no", "dialog_id", "speaker_uttr", *columns)):
        cells, place = row.cells, f"{path}, line {row.line}"
        item, context = cells["dialog_id"].strip(), (cells["speaker_uttr"].strip(),)
        for system in systems:
            score = parse_score(cells[f"rating_{system}"], _ONE_TO_THREE, place)
            rater = f"{identifier(cells['part_no'], place)}:{system}"
            ratings.append(Rating(item, system, rater, "empathy", score))
            references = () if system == "human" else (cells["response_human"].strip(),)
            texts[item, system] = RatedText(
                context, cells[f"response_{system}"].strip(), references
            )
    name = path.parent.resolve().name
    return RatingSet(name, ratings, texts=texts, scales={"empathy": _ONE_TO_THREE})


def _ieval(path: Path) -> RatingSet:
    scales = {**dict.fromkeys(_IEVAL_ASPECTS, _ONE_TO_FIVE), "overall": _ONE_TO_THREE}
    ratings, texts, parts_of = [], {}, defaultdict(list)
    for number, task in enumerate(read_json(path), start=1):
        place = f"{path}, task {number}"
        for scene in (task["positive"], task["negative"]):
            for system in ("Pink", "Purple", "Yellow", "Green"):
                item, chat = scene["conv_id"], scene[system]
                lines = chat["chat_log"].removeprefix("- ").split("\n- ")
                texts[item, system] = RatedText(tuple(" ".join(line.split()) for line in lines))
                for aspect, keys in _IEVAL_ASPECTS.items():
                    parts = [parse_score(str(chat[key]), scales[aspect], place) for key in keys]
                    parts_of[aspect].append(parts)
                    score = sum(parts) / len(parts)
                    ratings.append(Rating(item, system, f"task{number}", aspect, score))
    notes = ["Whole chats were rated by the people who held them. High repetitiveness is bad."]
    for aspect in ("empathy", "sense"):
        pairs = parts_of[aspect]
        if (r := correlation([a for a, _ in pairs], [b for _, b in pairs]).pearson) is not None:
            notes.append(f"The two questions behind {aspect} correlate at {r:.3f}.")
    return RatingSet(path.parent.resolve().name, ratings, texts=texts, scales=scales, notes=notes)


def _grade(path: Path) -> RatingSet:
    """Only the ED part. The references are in other files, in the same order."""
    records = defaultdict(list)
    for record in read_json(path):
        if record["Dataset"] == "empatheticdialogues":
            records[record["DialogModel"]].append(record)
    ratings, texts = [], {}
    for system, replies in records.items():
        file = path.parent / "empatheticdialogues" / system / "human_ref.txt"
        references = [line for _, line in read_lines(file) if line.strip()]
        if len(references) != len(replies):
            raise EmpathyError(
                f"{file}: {counted(len(references), 'reference')} for "
                f"{counted(len(replies), 'reply', 'replies')}"
            )
        for number, (record, reference) in enumerate(zip(replies, references, strict=True), 1):
            item, place = f"context{number}", f"{path}, ID {record['ID']}"
            context = tuple(record["Context"].split("|||"))
            texts[item, system] = RatedText(context, record["Response"], (reference,))
            for listed in parse_json(record["HumanScores"], path):
                score = parse_score(str(listed), _ONE_TO_FIVE, place)
                ratings.append(Rating(item, system, "", "coherence", score))
    name = path.parent.resolve().name
    return RatingSet(name, ratings, texts=texts, scales={"coherence": _ONE_TO_FIVE})


_READERS: dict[str, Callable[[Path], RatingSet]] = {
    "expert1_ratings.csv": _expert_crowd_llm,
    "ratings.csv": _gpt4_vs_human,
    "ieval_data.json": _ieval,
    "human_judgement.json": _grade,
    "ed_en.jsonl": read_duo,
    "exchanges.csv": read_exchanges,
    # A folder that has both stands for the first: pooling the two would inflate correlations.
    "feedback.csv": esconv_ratings.read_feedback,
    "FailedESConv.json": esconv_ratings.read_failed,
}
