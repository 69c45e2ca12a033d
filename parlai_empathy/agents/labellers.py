"""One of ParlAI's own classifiers, as the labeller of a prepend-label model."""

from collections.abc import Callable, Sequence
from pathlib import Path

from parlai.core.agents import create_agent_from_model_file
from parlai.core.message import Message
from torch import Tensor

from parlai_empathy.errors import EmpathyError


def load_parlai_classifier(
    model_file: Path, no_cuda: bool
) -> tuple[Sequence[str], Callable[[Sequence[str]], Tensor]]:
    """Give the classifier's labels, and a function from texts to their (texts, labels) scores."""
    overrides = {"dict_file": f"{model_file}.dict", "init_model": None, "datatype": "test"}
    on_cpu = {"no_cuda": True} if no_cuda else {}
    agent = create_agent_from_model_file(str(model_file), overrides | on_cpu)
    if not getattr(agent, "class_list", None):
        raise EmpathyError(f"{agent.opt['model']} is not a classifier")
    agent.model.eval()

    def scores(texts: Sequence[str]) -> Tensor:
        observed = []
        for text in texts:
            agent.reset()
            observed.append(agent.observe(Message(text=text or ".", episode_done=True)))
        batch = agent.batchify(observed)
        batch = batch.to("cuda") if agent.use_cuda else batch
        return agent.score(batch).float().cpu()[batch.valid_indices.cpu().argsort()]

    return agent.class_list, scores
