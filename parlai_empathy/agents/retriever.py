"""`empathy/retriever` in ParlAI."""

from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.agents.pooled import PooledAgent
from parlai_empathy.models.retrieval.model import Retriever


class RetrieverAgent(PooledAgent, ListenerAgent):
    model_type = Retriever
    training_defaults = {"batchsize": 64, "validation_metric": "p@1,100"}
