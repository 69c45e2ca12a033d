"""The settings of `empathy/retriever`."""

import math

from parlai_empathy.core.options import positive_int
from parlai_empathy.core.settings import flag_of, setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.encoders.encoder import DEFAULT_ENCODER
from parlai_empathy.models.reranking.second_stage import RerankSettings
from parlai_empathy.models.retrieval import index
from parlai_empathy.models.retrieval.dense import POOL_PRECISIONS
from parlai_empathy.models.trainable.listener import ListenerSettings
from parlai_empathy.models.trainable.settings import learning_rate_setting


class RetrieverSettings(RerankSettings, ListenerSettings):
    learningrate: float = learning_rate_setting(2e-4)
    encoder: str = setting(
        DEFAULT_ENCODER,
        "A Hugging Face encoder, such as google-bert/bert-base-uncased.",
        metavar="NAME_OR_FOLDER",
    )
    temperature: float = setting(0.05, "Cosines are divided by this in the training loss.")
    habits: bool = setting(
        False, "Also learn to match how texts are typed: capitals, punctuation and length."
    )
    turn_marks: bool = setting(
        True,
        "Learn a mark for each token that tells replies from contexts, and recent utterances "
        "from old ones. With false, a model exports exactly; one that has marks runs without.",
    )
    hard_negatives: int = setting(
        0,
        "In training, add for each context so many replies of earlier batches: those that the "
        "model would wrongly pick.",
    )
    teacher: str | None = setting(
        None,
        "In training, also learn this model's scores: a trained empathy/retriever or "
        "empathy/reranker, or a pretrained cross-encoder.",
        metavar="MODEL_OR_NAME",
    )
    teacher_weight: float = setting(1.0, "What the loss against --teacher is multiplied by.")
    teacher_candidates: int = setting(
        8,
        "How many replies --teacher scores for each context, the gold one among them.",
        type=positive_int,
    )
    blend: str | None = setting(
        None,
        "Add another trained retriever's scores to this one's. Not for training.",
        metavar="MODEL_FILE",
    )
    blend_weight: float = setting(0.25, "What the scores of --blend are multiplied by.")
    hub_discount: float = setting(
        0.0,
        "Take this share of a reply's appeal after any context off its score; 1 is all of it. "
        "Not for training.",
    )
    pool_precision: str = setting(
        "float32",
        "int8 encodes the pool faster on a CPU, and changes a few replies but no P@1,100. "
        "Where it cannot be used, float32 is.",
        choices=POOL_PRECISIONS,
    )
    pool_search: str = setting(
        "auto",
        f"auto is exact up to {index.MOST_SEARCHED_EXACTLY:,} replies, and then faiss.",
        choices=index.SEARCHES,
    )
    pool_search_share: float = setting(
        index.DEFAULT_SHARE,
        "How much of the pool faiss reads for a reply. More is slower, and misses less.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.pool_search_share <= 1:
            raise EmpathyError("--pool-search-share must be above 0 and at most 1")
        for key in ("blend_weight", "hub_discount", "hard_negatives", "teacher_weight"):
            if not 0 <= getattr(self, key) < math.inf:
                raise EmpathyError(f"{flag_of(key)} must be a number from 0 up")
        if self.teacher_candidates < 2:
            raise EmpathyError("--teacher-candidates must be 2 or more")
        for key in ("blend", "hub_discount"):
            if getattr(self, key) and self.empathy_training:
                raise EmpathyError(f"{flag_of(key)} is for eval_model and chats: train without it")
