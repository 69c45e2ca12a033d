"""`empathy/generator` in ParlAI."""

from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.models.generation.model import GenerativeListener


class GeneratorAgent(ListenerAgent):
    model_type = GenerativeListener
    training_defaults = {"batchsize": 16, "validation_metric": "ppl"}
