"""`empathy/reranker` in ParlAI."""

from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.models.reranking.model import Reranker


class RerankerAgent(TrainableAgent):
    model_type = Reranker
    # A turn takes 100 forward passes, so on a CPU a whole split would take longer than training.
    training_defaults = {
        "batchsize": 16,
        "validation_metric": "p@1,100",
        "validation_max_exs": 64,
        "short_final_eval": True,
    }
