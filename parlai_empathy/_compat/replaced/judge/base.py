"""The mark of a model's ratings now stands with the rating sets."""

from parlai_empathy.ratings.rating_set import MODEL_JUDGED

__all__ = ["MODEL_JUDGED"]
