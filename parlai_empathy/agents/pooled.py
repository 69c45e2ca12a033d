"""An agent that replies from a pool, and ranks the teacher's candidates in the same pass."""

from typing import ClassVar

from parlai_empathy.agents.adapter import ModelAgent
from parlai_empathy.core.model import Model
from parlai_empathy.models.retrieval.pooled import PooledModel


class PooledAgent(ModelAgent):
    model_type: ClassVar[type[Model]] = PooledModel
