"""Items are now shared with the judge, in `ratings.items`."""

from parlai_empathy.ratings.items import GOLD, plain_line

__all__ = ["GOLD", "plain_line"]
