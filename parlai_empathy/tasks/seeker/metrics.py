"""What is measured of a simulated conversation as a whole."""

from collections.abc import Sequence
from statistics import fmean

from parlai_empathy.core.intervals import Figure, Resampler, pooled_figure
from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Record
from parlai_empathy.tasks.seeker import feeling
from parlai_empathy.tasks.seeker.words import share_repeated


class ConversationMetric(Metric):
    """A conversation has its scores on its first record. A figure is their mean where they are."""

    needs_model = True

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        figures = {}
        for column in self.columns:
            rows = [(r.scores.get(column.key, 0), column.key in r.scores) for r in records]
            if figure := pooled_figure(rows, lambda mean: mean, resampler, column.whole):
                figures[column.key] = figure
        return figures


class Course(ConversationMetric):
    """How long a conversation is, how much the bot repeats itself, and whether it is sound."""

    name = "course"
    columns = (
        Column("repetition", "Repetition (%)", direction=-1),
        minor_column("bot_turns", "Replies a chat", is_shown=True),
        minor_column("seeker_left_role", "Seeker left its role (%)", whole=100, is_shown=True),
    )

    @staticmethod
    def of(replies: Sequence[str], left_role: bool | None) -> dict[str, float]:
        """`left_role` is None where no model played the seeker."""
        scores: dict[str, float] = {"bot_turns": len(replies)}
        if shares := [share_repeated(replies[n], replies[:n]) for n in range(1, len(replies))]:
            scores["repetition"] = 100 * fmean(shares)
        if left_role is not None:
            scores["seeker_left_role"] = 100 * left_role
        return scores

    def notes(self, records: Sequence[Record]) -> list[str]:
        left = [r.scores["seeker_left_role"] for r in records if "seeker_left_role" in r.scores]
        if not any(left):
            return []
        return [
            f"The seeker left its role in {sum(map(bool, left)):,} of {len(left):,} conversations, "
            "which still count. Read some; a larger --seeker does so less."
        ]


class Feeling(ConversationMetric):
    name = "feeling"
    columns = (
        Column("final_feeling", "Seeker's final feeling", ranks=True),
        minor_column("feeling_success", "Reached 100 (%)", whole=100, direction=1),
        minor_column("feeling_failure", "Fell below 10 (%)", whole=100, direction=-1),
        minor_column("feeling_unparsed", "Unclear feelings (%)", whole=100, is_shown=True),
    )

    @staticmethod
    def of(changes: Sequence[float | None]) -> dict[str, float]:
        """An unclear change is none. With no clear one there is no feeling: 40 would be made up."""
        if not changes:
            return {}
        clear = [change for change in changes if change is not None]
        scores = {"feeling_unparsed": 100 * (1 - len(clear) / len(changes))}
        if clear:
            final = feeling.final_feeling(clear)
            scores["final_feeling"] = final
            scores["feeling_success"] = 100 * (final >= feeling.SUCCESS)
            scores["feeling_failure"] = 100 * (final < feeling.FAILURE)
        return scores

    def notes(self, records: Sequence[Record]) -> list[str]:
        asked = [record for record in records if "feeling_unparsed" in record.scores]
        if not (lacking := sum("final_feeling" not in record.scores for record in asked)):
            return []
        return [
            f"final_feeling leaves out {lacking:,} of {len(asked):,} conversations, in which the "
            "seeker never gave a clear number."
        ]
