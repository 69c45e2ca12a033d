"""`empathy/generator` in ParlAI."""

from typing import Any

from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.models.generation.model import GenerativeListener


class GeneratorAgent(ListenerAgent):
    model_type = GenerativeListener
    training_defaults = {"batchsize": 16, "validation_metric": "ppl"}

    def task_defaults(self) -> dict[str, Any]:
        """An assistant that learnt the speaker's turns would tell of its own troubles."""
        return {"train_experiencer_only": True} if self.responder.network.chat else {}
