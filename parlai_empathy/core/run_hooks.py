"""What scoring, comparisons, reports and ratings ask of a task, so that they need name none."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from parlai_empathy.core.display import Grid
from parlai_empathy.core.review import SafetyReview
from parlai_empathy.core.samples import Record
from parlai_empathy.corpora.files.location import DataLocation


@dataclass(frozen=True)
class Picture:
    """What a report shows under one answer."""

    svg: str
    #: What kind of picture it is, for a reader who cannot see it.
    title: str
    #: Lines of plain text below it. The report's search finds them.
    caption: Sequence[str] = ()


class RunHooks:
    """The part of `Task` that needs no data: it is on the class, and takes a run's signature."""

    #: "module:name" of the scheme by which people and judges rate it; None for that of replies.
    rating: ClassVar[str | None] = None
    #: "module:name" of a subclass of `scoring.scheme.Scheme`, if its files of answers need one.
    scoring: ClassVar[str | None] = None
    #: "module:name" of a subclass of `report.tables.Tables`, if its runs need other tables.
    tables: ClassVar[str | None] = None
    #: Fields of its signatures in which comparable runs may differ, as those of an ablation do.
    free_fields: ClassVar[Sequence[str]] = ()
    #: Fields on which only the figures that are `barred_by` them rest. Runs that differ in one are
    #: compared on their other figures, without being told to.
    side_fields: ClassVar[Sequence[str]] = ()
    #: Whether its data is only for trying things. A report then says so on every table.
    is_sample: ClassVar[bool] = False
    #: What a verdict calls its clusters, which are what is paired and counted.
    cluster_name: ClassVar[str] = "conversation"

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        """Figures that other people published, if there are any to set beside such a run."""
        return None

    @classmethod
    def published_ratings(cls, signature: Mapping[str, Any]) -> Grid | None:
        """The same, to set beside a judge's run on this task's answers."""
        return None

    @classmethod
    def has_older_metrics(cls, signature: Mapping[str, Any]) -> bool:
        """Whether the scores that such a run logged follow a metric that was corrected since."""
        return False

    @classmethod
    def baseline(
        cls, signature: Mapping[str, Any], records: Sequence[Record]
    ) -> tuple[str, list[Record]] | None:
        """The name and the records of a system that joins every comparison on these samples."""
        return None

    @classmethod
    def describe(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> str:
        """What a comparison should say of one run beside its figures, such as what it was shown."""
        return ""

    @classmethod
    def review_safety(
        cls, signature: Mapping[str, Any], records: Sequence[Record]
    ) -> SafetyReview | None:
        """For a test of safety, what a verdict must say of one run before any statistics."""
        return None

    @classmethod
    def flagged(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> Grid | None:
        """The conversations of one run that a person should read, for a report."""
        return None

    @classmethod
    def illustrator(
        cls, signature: Mapping[str, Any], location: DataLocation
    ) -> Callable[[Record], Picture] | None:
        """What draws a picture for each answer of such a run, in a report.

        If it raises an `EmpathyError`, the report says so and has no pictures of that run.
        """
        return None

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        """What must be said wherever the figures of such a run are shown."""
        return []
