"""`empathy data`: which corpora are here, and how to get the rest."""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from parlai_empathy.cli.flags import Options, add_datapath_flag
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.outputs import check_outputs

if TYPE_CHECKING:
    from parlai_empathy.corpora.catalog import Corpus
    from parlai_empathy.corpora.files.location import DataLocation
    from parlai_empathy.corpora.files.published import PublishedFiles
    from parlai_empathy.corpora.labelled import LabelSet


@dataclass(frozen=True)
class _Annotations:
    """Files that have no splits of conversations: labels, ratings, and what the robot needs."""

    files: "PublishedFiles"
    #: Reads them, and says how many there are.
    count: Callable[["DataLocation"], str]


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("Corpus arguments")
    add_datapath_flag(group)
    add_data_flag(group)
    group.add_argument(
        "--corpus", help="Only these corpora, with commas between. One that is missing fails."
    )
    group.add_argument(
        "--download",
        **SWITCH,
        default=False,
        help="Fetch missing corpora, where they have an official download.",
    )
    group.add_argument(
        "--export-pool",
        metavar="FILE",
        help="Write --pool one reply a line, for ParlAI's --fixed-candidates-path.",
    )
    group.add_argument("--pool", default="ed", help="The pool to export.")


def run(options: Options) -> None:
    from parlai_empathy.corpora.catalog import CORPORA
    from parlai_empathy.corpora.pools import build_pool
    from parlai_empathy.files import write_text

    location = data_location(options)
    if target := options["export_pool"]:
        sources = [name.strip() for name in options["pool"].split(",")]
        files = [Path(name).expanduser() for name in sources if name not in CORPORA]
        check_outputs([target], files, location)
        texts = build_pool(options["pool"], location).texts
        write_text(Path(target), "".join(f"{text}\n" for text in texts))
        print(f"Wrote {counted(len(texts), 'reply', 'replies')} to {target}")
        return
    named = options["corpus"].split(",") if options["corpus"] else []
    corpora = {**_corpora(), **_annotations(), **_robot_files()}
    if unknown := [name for name in named if name not in corpora]:
        raise EmpathyError(f"--corpus {unknown[0]}: unknown; choose from {', '.join(corpora)}")
    location = replace(location, may_download=options["download"])
    problems = [_show(name, corpora[name], location, name in named) for name in named or corpora]
    if problem := next(filter(None, problems), None):
        raise problem


def _corpora() -> dict[str, "Corpus | LabelSet"]:
    """Each by its folder's name. A corpus that serves several tasks is listed once."""
    from parlai_empathy.corpora.catalog import CORPORA
    from parlai_empathy.corpora.labelled import LABEL_SETS

    listed = {corpus.source.folder for corpus in CORPORA.values()}
    others = {s.source.folder: s for s in LABEL_SETS.values() if s.source.folder not in listed}
    return {**CORPORA, **others}


def _annotations() -> dict[str, _Annotations]:
    from parlai_empathy.corpora import annomi, epitome, intents
    from parlai_empathy.corpora.conversation import SPLITS
    from parlai_empathy.ratings.files.public_ratings import public_set
    from parlai_empathy.ratings.files.public_sources import PUBLIC_SETS

    def exchanges(location: "DataLocation") -> str:
        sizes = Counter(exchange.split for exchange in epitome.load(location))
        return "exchanges: " + ", ".join(f"{sizes[s]:,} {s}" for s in (*SPLITS, "expert"))

    def cued(location: "DataLocation") -> str:
        return "lines: " + ", ".join(f"{len(intents.cued(location, s)):,} {s}" for s in SPLITS)

    def ratings(name: str, location: "DataLocation") -> str:
        rated = public_set(name, location)
        return f"{counted(len(rated.ratings), 'rating')} of {counted(len(rated.texts), 'text')}"

    return {
        "annomi": _Annotations(annomi.FILES, lambda at: f"{len(annomi.load(at)):,} turns"),
        "epitome": _Annotations(epitome.FILES, exchanges),
        "epitome_experts": _Annotations(
            epitome.EXPERT_FILES, lambda at: f"{len(epitome.expert_ratings(at)):,} items"
        ),
        "intents": _Annotations(
            intents.LABELLED_FILES, lambda at: f"{len(intents.labelled(at)):,} sentences"
        ),
        "intents_cued": _Annotations(intents.CUED_FILES, cued),
        **{name: _Annotations(f, partial(ratings, name)) for name, f in PUBLIC_SETS.items()},
    }


def _robot_files() -> dict[str, _Annotations]:
    from parlai_empathy.tasks.robot import corpus as robot
    from parlai_empathy.tasks.robot.house import graph

    def items(location: "DataLocation") -> str:
        test = robot.load("test", location)
        return (
            f"{counted(len(test.items), 'test item')}, {len(test.actions)} actions  hash "
            f"{test.hash}"
        )

    def things(location: "DataLocation") -> str:
        house = graph.read_house(graph.FILES.locate(location)[0])
        return f"{counted(len(house.rooms), 'room')}, {len(house.nodes):,} nodes  hash {house.hash}"

    return {
        robot.FILES.folder: _Annotations(robot.FILES, items),
        graph.FILES.folder: _Annotations(graph.FILES, things),
    }


def _show_annotations(
    name: str, annotations: _Annotations, location: "DataLocation", is_required: bool
) -> EmpathyError | None:
    from parlai_empathy.corpora.files.location import CorpusMissing

    files = annotations.files
    print(f"{name}  (licence: {files.licence})\n  cite: {files.citation}")
    try:
        print(f"  {annotations.count(location)}  {files.locate(location)[0].parent}")
    except CorpusMissing as error:
        print(f"  missing: {error}")
        if files.can_download:
            print(f"  to fetch it: empathy data --corpus {name} --download")
        return error if is_required or (files.can_download and location.may_download) else None
    except EmpathyError as error:
        print(f"  unreadable: {error}")
        return error
    return None


def _describe(corpus: "Corpus | LabelSet", split: str, location: "DataLocation") -> str:
    from parlai_empathy.corpora.conversation import corpus_hash
    from parlai_empathy.corpora.labelled import LabelSet, examples_hash

    if isinstance(corpus, LabelSet):
        examples = corpus.load(split, location)
        return f"{len(examples):>7,} examples  hash {examples_hash(examples)}"
    conversations = corpus.load(split, location)
    sizes = [len(conversation.utterances) for conversation in conversations]
    return (
        f"{len(sizes):>7,} conversations  {sum(sizes):>7,} utterances  "
        f"hash {corpus_hash(conversations)}"
    )


def _show(
    name: str,
    corpus: "Corpus | LabelSet | _Annotations",
    location: "DataLocation",
    is_required: bool,
) -> EmpathyError | None:
    """Print one corpus, and give back what should fail the command."""
    from parlai_empathy.corpora.conversation import SPLITS
    from parlai_empathy.corpora.files.location import CorpusMissing
    from parlai_empathy.corpora.files.remote import download_of

    if isinstance(corpus, _Annotations):
        return _show_annotations(name, corpus, location, is_required)
    print(f"{name}  (-t {corpus.task}; licence: {corpus.licence})")
    problem, said = None, set()
    for split in SPLITS:
        try:
            files = corpus.files(split, location)
            description = _describe(corpus, split, location)
        except EmpathyError as error:
            is_missing = isinstance(error, CorpusMissing)
            archive = download_of(corpus.source, split) if is_missing else None
            if is_required or not is_missing or (archive and location.may_download):
                problem = problem or error
            if str(error) not in said:
                print(f"  {split:<5}  {'missing' if is_missing else 'unreadable'}: {error}")
            said.add(str(error))
            if archive and split == SPLITS[-1]:
                print(f"  to fetch {archive.addresses()[0]}: empathy data --download")
            location = replace(location, may_download=False)
            continue
        where = files[0] if len(files) == 1 else f"{len(files)} files in {files[0].parent}"
        print(f"  {split:<5}  {description}  {where}")
    return problem
