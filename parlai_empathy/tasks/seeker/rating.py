"""Judges and people rate a simulated conversation whole, and so on the interactive rubric."""

from parlai_empathy.ratings.items import CONVERSATION
from parlai_empathy.ratings.scheme import RatingScheme

SCHEME = RatingScheme(unit=CONVERSATION)
