"""`parlai empathy_data`: which corpora are here, and how to get the rest."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript, register_script

from parlai_empathy.errors import EmpathyError
from parlai_empathy.teachers.options import add_data_flag, data_location

if TYPE_CHECKING:
    from parlai_empathy.corpora.location import DataLocation


@register_script("empathy_data")
class EmpathyData(ParlaiScript):
    @classmethod
    def setup_args(cls) -> Any:
        parser = ParlaiParser(False, False, "Show, download or export the empathy corpora")
        group = parser.add_argument_group("Corpus arguments")
        parser.add_parlai_data_path(group)
        add_data_flag(group)
        group.add_argument(
            "--corpus", help="Only these corpora, with commas between. One that is missing fails."
        )
        group.add_argument(
            "--download",
            type="bool",
            nargs="?",
            const=True,
            default=False,
            help="Fetch missing corpora, where they have an official download.",
        )
        group.add_argument(
            "--export-pool",
            metavar="FILE",
            help="Write --pool one reply a line, for ParlAI's --fixed-candidates-path.",
        )
        group.add_argument("--pool", default="ed", help="The pool to export.")
        return parser

    def run(self) -> None:
        from parlai_empathy.corpora.catalog import CORPORA
        from parlai_empathy.corpora.pools import build_pool
        from parlai_empathy.files import write_text

        location = data_location(self.opt)
        if target := self.opt["export_pool"]:
            texts = build_pool(self.opt["pool"], location).texts
            write_text(Path(target), "".join(f"{text}\n" for text in texts))
            print(f"Wrote {len(texts):,} replies to {target}")
            return
        named = self.opt["corpus"].split(",") if self.opt["corpus"] else []
        if unknown := [name for name in named if name not in CORPORA]:
            raise EmpathyError(f"--corpus {unknown[0]}: unknown; choose from {', '.join(CORPORA)}")
        location = replace(location, may_download=self.opt["download"])
        problems = [_show(name, location, name in named) for name in named or CORPORA]
        if problem := next(filter(None, problems), None):
            raise problem


def _show(name: str, location: "DataLocation", is_required: bool) -> EmpathyError | None:
    """Print one corpus, and give back what should fail the command."""
    from parlai_empathy.corpora.catalog import CORPORA
    from parlai_empathy.corpora.conversation import SPLITS, corpus_hash
    from parlai_empathy.corpora.location import CorpusMissing

    corpus = CORPORA[name]
    print(f"{name}  (-t {corpus.task}; licence: {corpus.licence})")
    problem, said = None, set()
    for split in SPLITS:
        try:
            files = corpus.files(split, location)
            conversations = corpus.load(split, location)
            sizes = [len(conversation.utterances) for conversation in conversations]
        except EmpathyError as error:
            is_missing = isinstance(error, CorpusMissing)
            archive = corpus.source.archive if is_missing else None
            if is_required or not is_missing or (archive and location.may_download):
                problem = problem or error
            if str(error) not in said:
                print(f"  {split:<5}  {'missing' if is_missing else 'unreadable'}: {error}")
            said.add(str(error))
            if archive and split == SPLITS[-1]:
                print(f"  to fetch {archive.addresses()[0]}: parlai empathy_data --download")
            location = replace(location, may_download=False)
            continue
        where = files[0] if len(files) == 1 else f"{len(files)} files in {files[0].parent}"
        print(
            f"  {split:<5}  {len(sizes):>7,} conversations  {sum(sizes):>7,} utterances  "
            f"hash {corpus_hash(conversations)}  {where}"
        )
    return problem
