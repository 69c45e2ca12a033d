"""Choose the classifier of a prepend-label model, and train the default one."""

from collections.abc import Sequence
from pathlib import Path

from parlai_empathy import progress
from parlai_empathy.cache import cached_file
from parlai_empathy.core.model import ModelSettings
from parlai_empathy.core.options import positive_int, split_task
from parlai_empathy.core.settings import setting
from parlai_empathy.corpora import labelled
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import cache_folder, fingerprint
from parlai_empathy.models.checkpoint import Checkpoint, save_checkpoint
from parlai_empathy.models.classification.classifier import LinearClassifier
from parlai_empathy.models.classification.labeller_files import CLASSIFIER, load_labeller, unpack
from parlai_empathy.models.classification.prepend import Labeller, Prepender
from parlai_empathy.models.retrieval.ranker import Context

FOLDS = 4
LABEL_SETS = {"emotion": "situations", "topic": "topics"}

_LINEAR_FORMAT = 1  # Raise it when the linear classifier would learn something else.
_LINEAR_WORDS = 200


class PrependSettings(ModelSettings):
    prepend: str | None = setting(
        None,
        "Put a classifier's predicted labels before the context and each candidate.",
        choices=tuple(LABEL_SETS),
    )
    prepend_k: int = setting(1, "How many labels: 1, 3 or 5 in the paper.", type=positive_int)
    labeller: str | None = setting(
        None,
        "The classifier for --prepend: a trained ParlAI classifier's model file, or a Hugging "
        "Face text classifier. Without it, a linear one is trained and cached on first use.",
        metavar="MODEL_OR_NAME",
    )
    no_cuda: bool = False


def make_prepender(settings: PrependSettings, carried: Labeller | None = None) -> Prepender | None:
    """Load the labeller that is named, or else take the one `carried` by a checkpoint, or else
    train one. None without `prepend`."""
    kind, name, k = settings.prepend, settings.labeller, settings.prepend_k
    if not kind:
        if name:
            raise EmpathyError(f"--labeller {name}: needs --prepend emotion or --prepend topic")
        return None
    if name:
        labeller = load_labeller(name, settings.no_cuda)
    else:
        labeller = carried or _linear_labeller(kind, _examples(kind, settings))
    for other, label_set in LABEL_SETS.items():
        if other != kind and set(labeller.labels) == set(labelled.LABEL_SETS[label_set].labels):
            raise EmpathyError(f"--labeller {name}: predicts {other}s, but --prepend is {kind}")
    if k > len(labeller.labels):
        raise EmpathyError(f"--prepend-k {k}: the labeller has {len(labeller.labels)} labels")
    return Prepender(kind, k, labeller)


class TrainingLabels:
    """Labels for training text that are no better than they will be in use.

    The default emotion labeller learnt ED's training situations, which the training
    conversations retell. So each of those is labelled by a copy that never saw its situation.
    """

    def __init__(self, prepender: Prepender, settings: PrependSettings, is_default: bool) -> None:
        self._prepender = prepender
        self._held_out: dict[str, Labeller] = {}
        if is_default and prepender.kind == "emotion":
            examples = _examples("emotion", settings)
            for fold in range(FOLDS):
                labeller = _linear_labeller("emotion", [e for e in examples if _fold(e) != fold])
                self._held_out |= {e.conv_id: labeller for e in examples if _fold(e) == fold}

    def top(self, text: Context, conv_id: str | None) -> list[str]:
        labeller = self._held_out.get(conv_id or "", self._prepender.labeller)
        return labeller.top([text], self._prepender.k)[0]


def _fold(example: labelled.LabelledText) -> int:
    # By text: some situations open two conversations.
    return int(fingerprint(example.text), 16) % FOLDS


def _examples(kind: str, settings: PrependSettings) -> list[labelled.LabelledText]:
    if kind == "topic":
        return labelled.topics("train", settings.location)
    is_sample = all(split_task(task)[0] == "empathy_sample" for task in settings.task.split(","))
    return labelled.situations("train", settings.location, corpus="sample" if is_sample else "ed")


def _linear_labeller(kind: str, examples: Sequence[labelled.LabelledText]) -> Labeller:
    key = fingerprint([_LINEAR_FORMAT, labelled.examples_hash(examples)])

    def train(path: Path) -> None:
        classifier = LinearClassifier(labelled.LABEL_SETS[LABEL_SETS[kind]].labels, _LINEAR_WORDS)
        with progress.step(f"Training a linear {kind} labeller on {len(examples):,} texts"):
            classifier.fit([e.text.split("\n") for e in examples], [e.label for e in examples])
        tensors = {f"model/{name}": tensor for name, tensor in classifier.state_dict().items()}
        header = {"classifier": classifier.description()}
        save_checkpoint(path, Checkpoint(CLASSIFIER, header, tensors))

    return cached_file(
        cache_folder("labellers", f"{kind}-{key}"),
        read=lambda path: unpack("empathy", {"model": path.read_bytes()}),
        write=train,
    )
