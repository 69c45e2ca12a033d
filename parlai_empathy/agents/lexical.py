"""`empathy/lexical` in ParlAI."""

from parlai_empathy.agents.pooled import PooledAgent
from parlai_empathy.models.retrieval.lexical_model import LexicalRetriever


class LexicalAgent(PooledAgent):
    model_type = LexicalRetriever
