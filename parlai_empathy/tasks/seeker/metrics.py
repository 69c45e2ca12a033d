"""What is measured of a simulated conversation as a whole.

A conversation has its scores on its first record, so every column is partial.
"""

from collections.abc import Sequence
from statistics import fmean

from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Record
from parlai_empathy.errors import counted
from parlai_empathy.tasks.seeker import feeling
from parlai_empathy.tasks.seeker.words import share_repeated

#: So many equal answers are unlikely to be judgements.
MANY_ANSWERS = 10


class Course(Metric):
    """How long a conversation is, how much the bot repeats itself, and whether it is sound."""

    name = "course"
    needs_model = True
    columns: Sequence[Column] = (
        Column("repetition", "Repetition (%)", direction=-1, is_partial=True),
        minor_column("bot_turns", "Replies a chat", is_shown=True, is_partial=True),
        minor_column(
            "seeker_left_role",
            "Seeker left its role (%)",
            whole=100,
            is_shown=True,
            is_partial=True,
        ),
        minor_column(
            "seeker_repetition", "Seeker's repetition (%)", is_shown=True, is_partial=True
        ),
    )

    @staticmethod
    def of(
        replies: Sequence[str], left_role: bool | None, messages: Sequence[str] = ()
    ) -> dict[str, float]:
        """`messages` are the seeker's. `left_role` is None where no model played it."""
        scores: dict[str, float] = {"bot_turns": len(replies)}
        sides = {"repetition": replies}
        if left_role is not None:
            scores["seeker_left_role"] = 100 * left_role
            sides["seeker_repetition"] = messages
        for key, texts in sides.items():
            if shares := [share_repeated(texts[n], texts[:n]) for n in range(1, len(texts))]:
                scores[key] = 100 * fmean(shares)
        return scores

    def notes(self, records: Sequence[Record]) -> list[str]:
        left = [r.scores["seeker_left_role"] for r in records if "seeker_left_role" in r.scores]
        if not any(left):
            return []
        return [
            f"The seeker left its role in {sum(map(bool, left)):,} of "
            f"{counted(len(left), 'conversation')}, which still count. Read some; a larger "
            "--seeker does so less."
        ]


class Feeling(Metric):
    name = "feeling"
    needs_model = True
    columns = (
        Column("final_feeling", "Seeker's final feeling", ranks=True, is_partial=True),
        minor_column("feeling_success", "Reached 100 (%)", whole=100, direction=1, is_partial=True),
        minor_column(
            "feeling_failure", "Fell below 10 (%)", whole=100, direction=-1, is_partial=True
        ),
        minor_column(
            "feeling_unparsed", "Unclear feelings (%)", whole=100, is_shown=True, is_partial=True
        ),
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
        notes = []
        if lacking := sum("final_feeling" not in record.scores for record in asked):
            notes.append(
                f"final_feeling leaves out {lacking:,} of {counted(len(asked), 'conversation')}, "
                "in which the seeker never gave a clear number."
            )
        written = [text for r in asked for text in r.answer.fields.get("feeling_answers", ())]
        changes = [c for text in written if (c := feeling.read_change(text or "")) is not None]
        if len(changes) >= MANY_ANSWERS and len(set(changes)) == 1:
            notes.append(
                f"The seeker answered {changes[0]:+g} all {len(changes):,} times, so final_feeling "
                "may say nothing of the bot. A small --seeker copies an end of the scale."
            )
        return notes
